"""Archives as they arrive after a killed job, a full disk or a careless copy."""

import random
import shutil
from pathlib import Path

import pytest

import tracetune
from tests.support.archives import converted, copy_of_demo, writing
from tests.support.sketch import table
from tracetune import FileError
from tracetune.readers.common.source import Unreadable
from tracetune.traces.building.merge import NoEvents


@pytest.fixture
def demo(tmp_path):
    return copy_of_demo(tmp_path)


def cut(file, size):
    file.write_bytes(file.read_bytes()[:size])


def empty(file):
    cut(file, 0)


def times_of_rows(trace, count):
    return (trace.rows.time[:count] + trace.header.origin).tolist()


def paths_of_rows(trace, count):
    return [trace.path_names(path) for path in trace.rows.path[:count]]


@pytest.mark.parametrize(("damage", "problem"), [(Path.unlink, "is missing"), (empty, "is empty")])
def test_a_lost_event_file_costs_only_its_rank(demo, jacobi, damage, problem):
    damage(demo / "traces" / "2.evt")
    trace = converted(demo)
    assert trace.header.warnings[0] == f"MPI Rank 2: no events, because traces/2.evt {problem}"
    assert table(trace, locations="0,1,3") == table(jacobi[4], locations="0,1,3")
    assert tracetune.metrics(trace).threads[0] == 3


def test_a_file_cut_anywhere_gives_a_true_beginning(demo, jacobi):
    whole = jacobi[4]
    file = demo / "traces" / "0.evt"
    content = file.read_bytes()
    for size in [*range(40, 400, 17), *range(2000, 2035), *range(len(content) - 12, len(content))]:
        file.write_bytes(content[:size])
        trace = converted(demo)
        assert "traces/0.evt is cut off" in trace.header.warnings[0], size
        row_count = max(trace.row_offsets[1] - 1, 0)  # without the last row, which closes the open calls
        assert times_of_rows(trace, row_count) == times_of_rows(whole, row_count), size
        assert paths_of_rows(trace, row_count) == paths_of_rows(whole, row_count), size
    assert row_count > 400


@pytest.mark.parametrize("size", [2**20 + 300_000, 2**20 + 5, 2**20])
def test_a_cut_after_the_first_chunk_does_not_replay_old_events(tmp_path, size):
    with writing(tmp_path) as archive:
        region = archive.define.region("f")
        for call in range(80_000):
            archive.ranks[0].enter(2 * call, region)
            archive.ranks[0].leave(2 * call + 1, region)
    cut(tmp_path / "traces" / "0.evt", size)
    trace = converted(tmp_path)
    bytes_per_event = 11
    assert trace.locations.events[0] == pytest.approx(size / bytes_per_event, abs=10)
    assert "is cut off" in trace.header.warnings[0]
    assert not any("back in time" in warning for warning in trace.header.warnings)


def test_overwritten_events_are_reported(demo):
    file = demo / "traces" / "1.evt"
    content = bytearray(file.read_bytes())
    content[3000:3064] = bytes(64)
    file.write_bytes(content)
    assert converted(demo).header.warnings[0].startswith("MPI Rank 1: traces/1.evt is damaged; read ")


def test_missing_local_definitions_are_reported(demo):
    (demo / "traces" / "3.def").unlink()
    assert "traces/3.def" in converted(demo).header.warnings[0]


def test_cut_global_definitions_give_what_is_left(demo):
    cut(demo / "traces.def", -200)
    trace = converted(demo)
    assert trace.header.warnings[0].startswith("traces.def is cut off or damaged")
    assert table(trace, "visits", "region")["sweep"] == 80


def test_line_breaks_added_to_every_file_change_nothing(demo, jacobi):
    for file in filter(Path.is_file, demo.rglob("*")):
        file.write_bytes(file.read_bytes() + b"\n")
    trace = converted(demo)
    assert table(trace) == table(jacobi[4])
    assert trace.header.warnings == ()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda demo: (demo / "traces.otf2").unlink(), "there are OTF2 event files, but no anchor file"),
        (lambda demo: cut(demo / "traces.otf2", 20), "the OTF2 anchor file is damaged"),
        (lambda demo: cut(demo / "traces.otf2", 0), "the OTF2 anchor file traces.otf2 is damaged"),
        (lambda demo: (demo / "traces.def").unlink(), r"the OTF2 archive's definitions \(traces.def\) are missing"),
        (lambda demo: cut(demo / "traces.def", 0), "traces.def, is empty"),
        (lambda demo: cut(demo / "traces.def", 300), "definitions"),
        (lambda demo: shutil.rmtree(demo / "traces"), "no events could be read .*traces/0.evt is missing"),
    ],
)
def test_an_unusable_archive_gets_one_message(demo, damage, cause):
    damage(demo)
    with pytest.raises(FileError, match=cause) as caught:
        tracetune.open_trace(demo)
    assert str(caught.value).startswith(f"{demo}: ")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.one_in(2)
def test_garbled_event_files_never_stop_the_reading(demo, jacobi, seed):
    rng = random.Random(seed)
    file = demo / "traces" / "1.evt"
    content = bytearray(file.read_bytes())
    start = rng.randrange(len(content) - 64)
    size = rng.choice([1, 8, 64])
    content[start : start + size] = rng.randbytes(size)
    file.write_bytes(content)
    try:
        trace = converted(demo)
    except (Unreadable, NoEvents) as error:
        pytest.fail(f"the other ranks are sound, yet: {error}")
    assert table(trace, "visits", locations="0") == table(jacobi[4], "visits", locations="0")
    assert trace.locations.events[1] == jacobi[4].locations.events[1] or trace.locations.damaged[1]
    assert trace.duration < 10 * jacobi[4].duration
