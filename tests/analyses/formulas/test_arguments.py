"""The arguments of calls, in each format that has them: kept, shown, filtered and grouped."""

import json

import pytest
from otf2.enums import ParameterType, Type

import tracetune
from tests.support.answers import nonzero, total
from tests.support.archives import converted, writing
from tests.support.exports import round_trip
from tracetune.analyses.selection.selection import Calls, Window
from tracetune.analyses.sheets.call_details import call_sections

# start, end, file, size
READS = [(0, 2, "a.h", 10), (2, 5, "b.c", 200), (6, 10, "a.h", 30)]


def chrome(folder):
    events = [{"ph": "X", "name": "parse", "ts": 7e6, "dur": 1e6}]
    for start, end, file, size in READS:
        events.append({"ph": "B", "name": "read", "ts": start * 1e6, "args": {"file": file}})
        events.append({"ph": "E", "ts": end * 1e6, "args": {"size": size}})
    (folder / "run.json").write_text(json.dumps(events))
    return converted(folder / "run.json")


def otf2(folder):
    with writing(folder / "run") as archive:
        (events,) = archive.ranks
        file_name = archive.define.parameter("file", parameter_type=ParameterType.STRING)
        size_attribute = archive.define.attribute("size", type=Type.INT16)
        for start, end, file, size in READS:
            events.enter(start, archive.define.region("read"))
            events.parameter_string(start, file_name, file)
            if start == 6:
                archive.leaf(events, 7, 8, "parse")
            events.leave(end, archive.define.region("read"), attributes={size_attribute: size})
    return converted(folder / "run")


@pytest.fixture(params=[chrome, otf2])
def trace(request, tmp_path):
    return request.param(tmp_path)


@pytest.mark.parametrize("ending", ["", ".json", ".otf2", ".h5"])
def test_an_argument_holds_for_its_call_and_the_callees(trace, ending, tmp_path):
    if ending:
        trace = round_trip(trace, tmp_path / f"copy{ending}")
    assert nonzero(trace, 'time where arg("file") == "*.h"') == {"read": 5, "read/parse": 1}
    assert total(trace, 'time where arg("size") > 20') == 7
    assert total(trace, 'arg_sum("size")') == 240


def test_a_profile_by_argument(trace):
    rows = tracetune.profile(trace, "time,visits", "arg:file,region").values.tolist()
    assert rows == [["a.h", "read", 5, 2], ["b.c", "read", 3, 1], ["a.h", "parse", 1, 1]]
    assert tracetune.profile(trace, "time", "arg:size", window=(0, 3)).values.tolist() == [[10, 2], [200, 1]]
    with pytest.raises(tracetune.UsageError, match="size"):
        tracetune.profile(trace, "time", "arg:sise")


def test_details_show_those_of_one_call_although_the_next_begins_as_it_ends(trace):
    (path,) = Calls(("read",)).paths(trace)
    second = trace.header.ticks_per_second
    for start, end, file, size in READS:
        (section,) = call_sections(trace, 0, path, Window(start * second, end * second))
        assert dict(section.facts) == {"file": file, "size": str(size)}


def test_an_event_of_paraver_holds_until_the_next(tmp_path):
    (tmp_path / "run.pcf").write_text("EVENT_TYPE\n0 1000 Phase\nVALUES\n1 setup\n2 solve\n")
    lines = ["1:1:1:1:1:0:30:1", "1:1:1:1:1:30:100:13", "2:1:1:1:1:0:1000:1", "2:1:1:1:1:30:1000:2"]
    (tmp_path / "run.prv").write_text("\n".join(["#Paraver (01/01/2024 at 10:00):100_us:1(1):1:1(1:1)", *lines]))
    by_phase = tracetune.profile(converted(tmp_path / "run.prv"), "time", "arg:Phase")
    assert dict(by_phase.values.tolist()) == pytest.approx({"solve": 70e-6, "setup": 30e-6})
