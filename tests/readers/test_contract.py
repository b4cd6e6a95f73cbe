"""What every reader promises, shown on one small run that each format spells in its own way."""

import gzip
import json

import h5py
import numpy as np
import pandas as pd
import pytest

import tracetune
from tests.support.archives import converted, writing
from tests.support.sketch import table

# rank, region, start and end in microseconds
CALLS = [
    (0, "main", 0, 100),
    (0, "größe berechnen", 10, 60),
    (0, "MPI_Barrier", 60, 90),
    (1, "main", 0, 100),
    (1, "größe berechnen", 10, 85),
    (1, "MPI_Barrier", 85, 90),
]
EDGES = sorted(
    [(start, 1, -end, rank, name) for rank, name, start, end in CALLS]
    + [(end, 0, -start, rank, name) for rank, name, start, end in CALLS]
)
PCF = (
    "EVENT_TYPE\n0 60000019 User function\nVALUES\n0 End\n1 main\n2 größe berechnen\n\n"
    "EVENT_TYPE\n9 50000002 MPI\nVALUES\n8 MPI_Barrier\n"
)


def otf2(folder):
    with writing(folder, ranks=2, ticks_per_second=10**6) as archive:
        for time, is_enter, _, rank, name in EDGES:
            (archive.ranks[rank].enter if is_enter else archive.ranks[rank].leave)(time, archive.define.region(name))
    return folder / "traces.otf2"


def paraver(folder):
    codes = {"main": (60000019, 1), "größe berechnen": (60000019, 2), "MPI_Barrier": (50000002, 8)}
    lines = ["#Paraver (01/01/2020 at 00:00):100_us:1(2):1:2(1:1,1:1)"]
    for rank, _, start, end in (call for call in CALLS if call[1] == "MPI_Barrier"):
        lines += [f"1:0:1:{rank + 1}:1:{span}" for span in (f"0:{start}:1", f"{start}:{end}:5", f"{end}:100:1")]
    lines += [
        f"2:0:1:{rank + 1}:1:{time}:{codes[name][0]}:{codes[name][1] * is_enter}"
        for time, is_enter, _, rank, name in EDGES
    ]
    (folder / "run.pcf").write_text(PCF)
    (folder / "run.prv").write_text("\n".join(lines) + "\n")
    return folder / "run.prv"


def chrome(folder):
    events = [
        {"ph": "X", "pid": rank, "tid": 7, "name": name, "ts": start, "dur": end - start}
        for rank, name, start, end in reversed(CALLS)
    ]
    (folder / "run.json").write_text(json.dumps({"traceEvents": events}, indent=1, ensure_ascii=False))
    return folder / "run.json"


def chrome_edges(folder):
    events = [
        {"ph": "EB"[is_enter], "pid": f"rank {rank}", "name": name, "ts": str(time)}
        for time, is_enter, _, rank, name in EDGES
    ]
    (folder / "run.json").write_text("[" + "".join(json.dumps(event) + ",\n" for event in events))
    return folder / "run.json"


def compound(folder):
    rows = [(rank, name.encode(), start, end) for rank, name, start, end in CALLS]
    with h5py.File(folder / "run.h5", "w") as file:
        file["deep/inside/log"] = np.array(
            rows, [("RANK", "i4"), ("Function", "S32"), ("T_Start", "u8"), ("T_End", "u8")]
        )
        file.attrs["time_unit"] = "microseconds"
    return folder / "run.h5"


def columns_with_ids(folder):
    names = sorted({name for _, name, _, _ in CALLS})
    with h5py.File(folder / "run.h5", "w") as file:
        file["region_names"] = names
        file["events/timestamp"] = [edge[0] / 1e6 for edge in EDGES]
        file["events/timestamp"].attrs["units"] = "s"
        file["events/kind"] = [edge[1] for edge in EDGES]
        file["events/process"] = [edge[3] for edge in EDGES]
        file["events/region_id"] = [names.index(edge[4]) for edge in EDGES]
    return folder / "run.h5"


def pandas_fixed(folder):
    rows = [(time * 1000, ["Leave", "Enter"][is_enter], name, 0, rank) for time, is_enter, _, rank, name in EDGES]
    pd.DataFrame(rows, columns=["Timestamp (ns)", "Event Type", "Name", "Thread", "Process"]).to_hdf(
        folder / "run.h5", key="events"
    )
    return folder / "run.h5"


def pandas_table(folder):
    frame = pd.DataFrame(
        [(rank, name, start / 1e3, (end - start) / 1e3) for rank, name, start, end in CALLS],
        columns=["rank", "name", "start_ms", "duration_ms"],
    )
    frame.to_hdf(folder / "run.h5", key="trace", format="table", complib="blosc", complevel=5)
    return folder / "run.h5"


def pandas_categories(folder):
    frame = pd.DataFrame(CALLS, columns=["rank", "name", "start", "end"]).astype({"name": "category"})
    frame = frame.assign(start=pd.to_datetime(frame.start, unit="us"), end=pd.to_datetime(frame.end, unit="us"))
    frame.to_hdf(folder / "run.h5", key="trace", format="table", data_columns=["rank"])
    return folder / "run.h5"


TEXTS = [paraver, chrome, chrome_edges]
ALL = [otf2, *TEXTS, compound, columns_with_ids, pandas_fixed, pandas_table, pandas_categories]


def check(trace):
    times = {"main": 40e-6, "main/größe berechnen": 125e-6, "main/MPI_Barrier": 35e-6}
    assert table(trace) == pytest.approx(times)
    assert table(trace, "visits") == dict.fromkeys(times, 2)
    assert table(trace, "mpi_time", "location") == pytest.approx({(0, 0): 30e-6, (1, 0): 5e-6})
    assert tracetune.metrics(trace).load_balance[0] == pytest.approx(82.5 / 95)
    assert trace.header.warnings == ()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "ein Lauf ü").mkdir()
    return tmp_path / "ein Lauf ü"


@pytest.mark.parametrize("write", ALL)
def test_it_is_recognised_by_content_and_read_right(write, folder):
    check(converted(write(folder)))
    check(converted(folder))
    (path,) = (each for each in folder.iterdir() if each.suffix in (".otf2", ".prv", ".json", ".h5"))
    check(tracetune.open_trace(path.rename(folder / "blob.dat")))


@pytest.mark.parametrize("write", ALL)
@pytest.mark.parametrize("ending", [".otf2", ".prv", ".json"])
@pytest.mark.one_in(2)
def test_a_round_trip_changes_nothing(write, ending, folder, tmp_path):
    tracetune.convert(converted(write(folder)), tmp_path / f"copy{ending}")
    check(converted(tmp_path / f"copy{ending}"))


@pytest.mark.parametrize("write", TEXTS)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n \n" + text.replace("\n", " \t\n\n")).encode(),
        lambda text: text.replace(":", " : ").encode(),
        lambda text: text.rstrip().encode(),
    ],
    ids=["crlf", "cr", "bom", "utf-16", "blank lines", "spaces", "no last line break"],
)
def test_text_as_people_save_it(write, save, folder):
    path = write(folder)
    for file in folder.iterdir():
        file.write_bytes(save(file.read_text()))
    check(converted(path))


@pytest.mark.parametrize("write", TEXTS)
def test_gzip_in_several_members(write, folder):
    content = (path := write(folder)).read_bytes()
    path.write_bytes(gzip.compress(content[:200]) + gzip.compress(content[200:]))
    check(converted(path))


@pytest.mark.parametrize("write", TEXTS)
@pytest.mark.parametrize("packed", [False, True])
def test_a_cut_file_opens_as_far_as_it_goes_and_names_the_line(write, packed, folder):
    content = (path := write(folder)).read_bytes()
    kept = content[: content.index(b"\n", len(content) * 3 // 4) + 6]
    # Stored without compression, after a header of 15 bytes.
    path.write_bytes(gzip.compress(content, 0)[: 15 + len(kept)] if packed else kept)
    trace = converted(path)
    line = int(trace.header.warnings[0].partition("is cut off at line ")[2].partition(";")[0])
    last_line, lines_of_an_event = kept.count(b"\n") + 1, 8 if write is chrome else 1
    assert last_line - lines_of_an_event < line <= last_line
    assert table(trace, "visits", "region")["größe berechnen"] > 0
