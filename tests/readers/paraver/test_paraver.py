import csv
import gzip
import random

import numpy as np
import pytest

import tracetune
from tests.support.archives import converted
from tests.support.sketch import table
from tracetune.readers.common.source import Unreadable
from tracetune.readers.paraver import scan, thread
from tracetune.traces.codes import COLLECTIVE_OPERATIONS

PCF = """
EVENT_TYPE
0 70000001 Caller at level 1
0 70000002 Caller at level 2
VALUES
1 Unresolved
3 __mod_h..alo [__mod_halo]
4 step
EVENT_TYPE
0 80000001 Caller line at level 1
0 80000002 Caller line at level 2
VALUES
3 71 (halo.F90, app)
4 90 (halo.F90, app)
5 12 (main.F90, app)
EVENT_TYPE
0 30000100 Sampled line functions (depth 0)
VALUES
1 0 (Unresolved)
3 71 (halo.F90, app)
EVENT_TYPE
0 1000 Phase
VALUES
2 warm up
"""


def paraver(folder, records, header="100_ns:1(2):1:2(1:1,1:1)"):
    """Reads a trace of these records, which any white space may separate. By default it has two tasks."""
    (folder / "t.pcf").write_text(PCF)
    (folder / "t.prv").write_text(f"#Paraver (01/01/2020 at 00:00):{header}\n" + "\n".join(records.split()) + "\n")
    return converted(folder / "t.prv")


def ticks(trace, metric="time", by="callpath"):
    """Returns the profile in ticks, without its zeros."""
    seconds = table(trace, metric, by)
    return {key: round(value * trace.header.ticks_per_second) for key, value in seconds.items() if value}


def test_sampled_lines_divide_the_time(tmp_path):
    samples = " ".join(f"2:1:1:1:1:{time}:30000100:{value}" for time, value in ((10, 3), (20, 3), (30, 1), (40, 3)))
    trace = paraver(tmp_path, f"1:1:1:1:1:0:100:1 {samples}")
    first = tracetune.profile(trace, by="line").iloc[0]
    assert (first.file, first.line, first.samples) == ("halo.F90", 71, 3)
    assert first.time == pytest.approx(75e-9)


def time_of(record):
    return int(record.split(b":")[5])


@pytest.mark.parametrize("ranks", [1, 2, 4, 8, 16])
def test_epoch_gives_the_published_factors(corpus, ranks):
    with (corpus / "public/paraver/epoch-modelfactors.csv").open() as file:
        published = {name: values for name, *values in csv.reader(file, delimiter=";")}
    column = published["Number of processes"].index(str(ranks))
    trace = converted(corpus / f"public/paraver/pypop-epoch-{ranks}")
    row = tracetune.metrics(trace, window="whole").iloc[0]
    for name in ("Parallel efficiency", "Load balance", "Communication efficiency"):
        assert row[name.lower().replace(" ", "_")] == pytest.approx(float(published[name][column]) / 100, abs=1e-6)
    assert row.ipc == pytest.approx(float(published["Average IPC"][column]), rel=1e-3)
    assert row.unavailable["omp_load_balance"] == "no OpenMP threads in this trace"
    assert trace.header.warnings == ()
    assert tracetune.metrics(trace).window[0] == "mpi"
    assert {trace.path_name(path) for path in trace.rows.path[trace.receives.row]} <= {"MPI_Recv", "MPI_Sendrecv"}


def test_tasks_without_states_are_not_threads(corpus):
    trace = converted(corpus / "public/paraver/profet-lulesh-4+4")
    assert len(trace.locations) == 20
    assert tracetune.metrics(trace).threads[0] == 8


def test_neither_the_order_of_records_nor_the_size_of_batches_matters(corpus, tmp_path, monkeypatch):
    folder = corpus / "public/paraver/pypop-epoch-2"
    expected = converted(folder)
    header, *lines = gzip.decompress((folder / "epoch_2proc.prv.gz").read_bytes()).splitlines(keepends=True)
    communicators = lines[:3]
    records = lines[3:]
    rng = random.Random(1)
    delay = {time_of(record): rng.random() * 2e9 for record in records}  # records of one time keep their order
    records.sort(key=lambda record: time_of(record) + delay[time_of(record)])
    (tmp_path / "t.prv").write_bytes(b"".join([header, *communicators, *records]))
    (tmp_path / "t.pcf").write_bytes((folder / "epoch_2proc.pcf").read_bytes())
    monkeypatch.setattr(scan, "BLOCK_BYTES", 30_000)
    monkeypatch.setattr(thread, "BATCH_ITEMS", 200)
    actual = converted(tmp_path / "t.prv")
    for metric in ("time", "useful_time", "visits", "PAPI_TOT_INS", "bytes_sent", "bytes_received", "collective_bytes"):
        expected_table = table(expected, metric, "callpath,location")
        assert table(actual, metric, "callpath,location") == pytest.approx(expected_table), metric


def test_mpi_is_split_by_calling_line_and_a_burst_is_named_after_it(tmp_path):
    trace = paraver(
        tmp_path,
        """1:0:1:1:1:0:10:1  1:0:1:1:1:10:15:4  1:0:1:1:1:15:30:1  1:0:1:1:1:30:60:1  1:0:1:1:1:60:80:4
        1:0:1:1:1:80:100:1
        2:0:1:1:1:10:50000001:1  2:0:1:1:1:10:70000001:3:80000001:3:70000002:4:80000002:5  2:0:1:1:1:15:50000001:0
        2:0:1:1:1:60:50000001:1:70000001:3:80000001:4  2:0:1:1:1:80:50000001:0""",
    )
    assert ticks(trace) == {
        "compute before MPI_Send at halo.F90:71": 10,
        "called from __mod_halo (halo.F90:71)/MPI_Send": 5,
        "compute before MPI_Send at halo.F90:90": 45,
        "called from __mod_halo (halo.F90:90)/MPI_Send": 20,
        "compute before the end": 20,
    }
    assert trace.labels.text[trace.marks.value_label[0]] == "__mod_halo (halo.F90:71) ← step (main.F90:12)"


def test_states_alone_make_regions_and_a_gap_is_idle(tmp_path):
    trace = paraver(
        tmp_path, "1:0:1:1:1:0:20:2  1:0:1:1:1:20:50:1  1:0:1:1:1:50:60:3  1:0:1:1:1:70:100:1  1:0:1:2:1:0:100:1"
    )
    assert ticks(trace, by="region") == {
        "compute before Waiting a message": 30,
        "Waiting a message": 10,
        "compute before the end": 130,
    }
    assert ticks(trace, "useful_time", "location") == {(0, 0): 60, (1, 0): 100}


def test_messages_collectives_and_other_events(tmp_path):
    trace = paraver(
        tmp_path,
        """c:1:7:2:2:1  1:0:1:1:1:0:100:1  1:0:1:2:1:0:100:1
        2:0:1:1:1:10:50000001:1  2:0:1:1:1:12:50000001:0  2:0:1:2:1:5:50000001:2  2:0:1:2:1:20:50000001:0
        3:0:1:1:1:10:11:0:1:2:1:5:20:64:9
        2:0:1:1:1:30:50000002:7:50100002:8:50100004:7  2:0:1:2:1:31:50000002:7:50100001:8:50100003:1:50100004:7
        2:0:1:1:1:40:50000002:0  2:0:1:2:1:41:50000002:0  2:0:1:1:1:50:1000:2:2000:5""",
    )
    assert table(trace, "bytes_sent")["MPI_Send"] == 64
    assert table(trace, "bytes_received")["MPI_Recv"] == 64
    assert trace.sends.tag[0] == 9
    assert COLLECTIVE_OPERATIONS[trace.collectives.operation[0]] == "Bcast"
    assert trace.collectives.root.tolist() == [1, 1]
    assert trace.collectives.end_time.tolist() == [40, 41]
    assert trace.members.location.tolist() == [1, 0]
    assert [trace.labels.text[kind] for kind in trace.marks.kind] == ["Phase", "event type 2000"]
    assert trace.marks.value.tolist() == [2, 5]
    assert trace.labels.text[trace.marks.value_label[0]] == "warm up"


def test_a_short_header_without_a_unit_an_overflow_and_unknown_lines(tmp_path):
    trace = paraver(
        tmp_path,
        f"""2:0:1:1:1:200:42000050:{2**63 + 5}:42000059:10  1:0:1:1:1:0:200:1  2:0:1:1:1:100:42000050:30:42000059:10
        9:1:2:3  1:0:1:5:1:0:10:1""",
        header="50:1(1):1:1(1:1)",
    )
    assert trace.seconds(trace.duration) == 200e-6
    assert tracetune.metrics(trace).ipc[0] == 1.5
    assert trace.header.warnings == (
        "Skipped 2 lines of an unknown type or a wrong form, first line 5",
        "Took 1 overflowed counter value as 0",
    )


def test_a_file_that_ends_early_at_a_line_break(tmp_path):
    warning = paraver(tmp_path, "1:0:1:1:1:0:40:1").header.warnings[0]
    assert warning == "The file ends at line 2, after 40.0% of the run that its header declares; it may be cut off"


def test_a_last_line_that_may_have_lost_digits_is_dropped(tmp_path):
    (tmp_path / "t.prv").write_text(
        "#Paraver (01/01/2020 at 00:00):100_ns:1(1):1:1(1:1)\n1:0:1:1:1:0:40:1\n2:0:1:1:1:40:50000002:1"
    )
    trace = converted(tmp_path / "t.prv")
    assert trace.header.warnings[0].startswith("The file is cut off at line 3")
    assert not [name for name in trace.regions.name if name.startswith("MPI")]


def test_a_damaged_header(tmp_path):
    with pytest.raises(Unreadable, match="line 1: the Paraver header is damaged"):
        paraver(tmp_path, "1:0:1:1:1:0:40:1", header="100_ns:1(")


@pytest.mark.parametrize("seed", range(20))
def test_garbled_records_never_stop_the_reading(corpus, tmp_path, seed):
    rng = random.Random(seed)
    packed = (corpus / "public/paraver/pypop-epoch-2/epoch_2proc.prv.gz").read_bytes()
    text = bytearray(gzip.decompress(packed)[:60_000])
    for _ in range(200):
        text[rng.randrange(100, len(text))] = rng.choice(b"0123456789:\n-x\0")
    (tmp_path / "t.prv").write_bytes(text)
    trace = converted(tmp_path / "t.prv")
    assert any("Skipped" in warning for warning in trace.header.warnings)
    assert np.isfinite(tracetune.profile(trace, "time,PAPI_TOT_INS", "location").time).all()


def test_the_blocked_state_and_getrusage(tmp_path):
    records = """
        1:1:1:1:1:0:6000:1 2:1:1:1:1:0:45000000:0:45000001:0 1:1:1:1:1:6000:10000:9
        2:1:1:1:1:6000:45000000:4:45000001:2
    """
    trace = paraver(tmp_path, records, header="10000_ns:1(1):1:1(1:1)")
    assert ticks(trace, "blocked_time") == {"Blocked": 4000}
    assert sum(ticks(trace, "system_time").values()) == 2000
    assert sum(ticks(trace, "cpu_time").values()) == 6000
    assert set(table(trace, "descheduled_time").values()) == {None}


def test_a_whole_processs_getrusage_is_not_given_to_one_of_its_threads(tmp_path):
    records = "1:1:1:1:1:0:60:1 1:1:1:1:2:0:60:1 2:1:1:1:1:0:45000001:0 2:1:1:1:1:60:45000001:2"
    trace = paraver(tmp_path, records, header="60_ns:1(2):1:1(2:1)")
    assert set(table(trace, "system_time").values()) == {None}
