"""Small files in the forms that other programs write, each with its right value."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from otf2.enums import MeasurementMode, MetricMode

import tracetune
from tests.support import samples
from tests.support.archives import converted, writing
from tests.support.command import run
from tests.support.sketch import table
from tracetune.readers.common.source import Unreadable

FILES = Path(__file__).parents[1] / "data" / "files"
US = 1e-6


def call(name, start, length, pid=1, **more):
    return {"ph": "X", "name": name, "ts": start, "dur": length, "pid": pid, "tid": pid, **more}


def of_text(folder, text, name="t.json", columns=None):
    (folder / name).write_text(text)
    return converted(folder / name, columns)


@pytest.mark.parametrize(
    ("file", "metric", "microseconds"),
    [
        (
            "chrome-bad-string/t.json",
            "time",
            {"load": 100, r"pkg\core\solve.py(3): step": 50, "solve": 300, "save": 500},
        ),
        ("chrome-crossed-ends/t.json", "max_duration", {"read": 50, "decode": 40}),
        ("chrome-rounded-overlap/t.json", "time", {"outer": 400, "outer/child": 500, "outer/child/leaf": 100}),
        ("chrome-samples/t.json", "time", {"main/fit": 200, "main/save": 100}),
        ("hdf5-real-layouts/t.h5", "time", {"step": 1.6, "step/halo": 0.4}),
        ("paraver-own-event-types/t.prv", "time", {"gemm": 1.5}),
        ("paraver-unsigned-values/t.prv", "time", {"alpha": 1}),
    ],
)
def test_times(file, metric, microseconds):
    found = {path: value / US for path, value in table(converted(FILES / file), metric).items() if value}
    assert found == pytest.approx(microseconds)


@pytest.mark.parametrize("file", ["cat2.json", "cat2list.json"])
def test_every_document_of_a_file_is_read(file):
    assert set(table(converted(FILES / "concatenated-json" / file))) == {"a", "b"}


@pytest.mark.parametrize("name", ["C:\\dir\\", 'say "hi", twice', "a\\u12"])
@pytest.mark.parametrize("position", range(3))
def test_a_bad_string_costs_nothing_else(name, position, tmp_path):
    events = [call(f"f{number}", 10 * number, 5, args={"list": [{"a": 1}, {"b": 2}]}) for number in range(3)]
    trace = of_text(tmp_path, json.dumps({"traceEvents": events, "unit": "ms"}).replace(f"f{position}", name))
    assert table(trace) == pytest.approx({name if n == position else f"f{n}": 5 * US for n in range(3)})
    assert "badly escaped" in trace.header.warnings[0]


def test_an_end_with_another_name_than_its_begin_still_ends_it(tmp_path):
    edges = [("B", "a", 0), ("E", "a", 5), ("B", "b", 10), ("E", "a", 30)]
    trace = of_text(tmp_path, json.dumps([{"ph": phase, "name": name, "ts": time} for phase, name, time in edges]))
    assert table(trace) == pytest.approx({"a": 5 * US, "b": 20 * US})


def test_an_end_without_a_begin_ends_no_other_call(tmp_path):
    """uftrace writes one whenever a thread was pre-empted."""
    edges = [("B", "a", 0), ("E", "linux:schedule", 5), ("E", "a", 30)]
    trace = of_text(tmp_path, json.dumps([{"ph": phase, "name": name, "ts": time} for phase, name, time in edges]))
    assert table(trace) == pytest.approx({"a": 30 * US})


def test_ends_may_cross_in_a_table_too(tmp_path):
    text = "time_us,event,name\n0,enter,read\n30,enter,decode\n50,leave,read\n70,leave,decode\n"
    assert table(of_text(tmp_path, text, "t.csv")) == pytest.approx({"read": 50 * US, "decode": 40 * US})


def test_a_profile_of_v8(tmp_path):
    names = {1: "(root)", 2: "main", 3: "fit"}
    nodes = [{"id": n, "callFrame": {"functionName": name}, "children": [n + 1]} for n, name in names.items()]
    profile = {"nodes": nodes, "startTime": 7, "samples": [2, 3, 3, 2], "timeDeltas": [1, 100, 100, 100]}
    trace = of_text(tmp_path, json.dumps(profile), "t.cpuprofile")
    assert table(trace) == pytest.approx({"main": 100 * US, "main/fit": 200 * US})
    assert trace.header.sampled


def test_many_calls_in_flight_keep_their_lengths(tmp_path):
    events = [
        {"name": "req", "ph": phase, "id": n, "ts": n + 30 * (phase == "e")} for n in range(200) for phase in "be"
    ]
    trace = of_text(tmp_path, json.dumps([event | {"ts": event["ts"] * 10} for event in events]))
    assert table(trace) == pytest.approx({"req": 200 * 300 * US})
    assert len(trace.locations) == 30


@pytest.mark.parametrize("case", ["otf2-counter-twice", "otf2-scoped-counter"])
def test_a_counter_counts_once_and_for_its_thread(case):
    trace = converted(FILES / case / "t")
    assert table(trace, "instructions") == {"solve": 200}
    assert table(trace, "ipc") == {"solve": 2}


def test_a_counter_in_two_metrics_counts_once(tmp_path):
    with writing(tmp_path) as archive:
        events = archive.ranks[0]
        x, y = (archive.define.metric_member(name, metric_mode=MetricMode.ACCUMULATED_START) for name in "xy")
        alone, together = archive.define.metric_class([x]), archive.define.metric_class([x, y])
        with archive.call(events, 0, 10, "a"):
            for time in (0, 10):
                events.metric(time, alone, [time])
                events.metric(time, together, [time, 2 * time])
    trace = converted(tmp_path)
    assert (table(trace, "x"), table(trace, "y")) == ({"a": 10}, {"a": 20})


def test_a_padded_paraver_header():
    trace = converted(FILES / "paraver-ovni-header" / "t.prv")
    assert trace.seconds(trace.duration) == 1 * US


def test_the_user_chooses_among_several_event_types(tmp_path):
    (tmp_path / "t.pcf").write_text(
        "EVENT_TYPE\n0 11 Task\nVALUES\n1 gemm\n2 trsm\n\nEVENT_TYPE\n0 12 Mode\nVALUES\n1 on\n"
    )
    records = ["0:11:0", "100:11:1", "400:11:2:12:1", "1000:11:0:12:0"]
    text = "#Paraver (x):1000_ns:0:1:1(1:1)\n" + "".join(f"2:0:1:1:1:{record}\n" for record in records)
    assert "It has 11 (Task), 12 (Mode)" in of_text(tmp_path, text, "t.prv").header.warnings[0]
    for choice in ("11", "task"):
        trace = converted(tmp_path / "t.prv", f"calls={choice}")
        assert table(trace) == pytest.approx({"gemm": 0.3 * US, "trsm": 0.6 * US})
        assert trace.header.warnings == ()


@pytest.mark.parametrize("dropped", ["nothing", ":40000012:", ":600:14"])
def test_time_with_tracing_off_is_no_loss_in_paraver(dropped, tmp_path):
    lines = (FILES / "paraver-tracing-off" / "t.prv").read_text().splitlines(keepends=True)
    trace = of_text(tmp_path, "".join(line for line in lines if dropped not in line), "t.prv")
    assert tracetune.metrics(trace).parallel_efficiency[0] == 1


def test_time_with_measurement_off_is_no_work_in_otf2(tmp_path):
    with writing(tmp_path) as archive, archive.call(archive.ranks[0], 0, 10, "main") as events:
        events.measurement_on_off(2, MeasurementMode.OFF)
        events.measurement_on_off(8, MeasurementMode.ON)
    trace = converted(tmp_path)
    assert table(trace) == {"main": 4, "main/[not recorded]": 6}
    assert tracetune.metrics(trace).parallel_efficiency[0] == 1


def test_hundreds_of_paraver_counters_need_little_memory(tmp_path):
    shutil.copytree(FILES / "paraver-counters", tmp_path / "run")
    assert run("info", tmp_path / "run", TRACETUNE_MEMORY_GB="1").returncode == 0


def test_the_text_of_a_deep_recursion_does_not_grow_with_its_depth(tmp_path):
    depth = 3000
    trace = of_text(tmp_path, json.dumps([call("f", level, 2 * (depth - level)) for level in range(depth)]))
    paths = tracetune.compare(trace, trace).callpath
    assert paths.nunique() == depth
    assert paths.str.len().max() < 1000
    assert "f/" * 12 + f"[{depth - 24} more]" + "/f" * 12 in set(paths)


def test_too_many_threads_are_refused_before_any_is_built(tmp_path, monkeypatch):
    monkeypatch.setattr("tracetune.readers.tables.events.MOST_LOCATIONS", 3)
    with pytest.raises(Unreadable, match="it has 4 threads"):
        of_text(tmp_path, "name,start_us,end_us,tid\n" + "".join(f"a,0,5,{tid}\n" for tid in range(4)), "t.csv")


def test_a_data_frame_opens_with_or_without_a_mapping():
    frame = pd.DataFrame(samples.CALLS).assign(notes=[{"a": 1}, None, 3, "x", [], 1.5])
    with pytest.raises(tracetune.ColumnsNeeded, match=r"^DataFrame: the unit"):
        tracetune.open_trace(frame)
    assert table(tracetune.open_trace(frame, columns="unit=us"))["main"] == pytest.approx(40 * US)
    named = frame.rename(columns={"start": "start_ms", "end": "end_ms"})
    assert tracetune.metrics(named).load_balance[0] == pytest.approx(82.5 / 95)


def test_tables_that_may_be_several_runs_are_joined_only_when_asked(tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        for number in range(2):
            file[f"part{number}"] = np.array([(b"f", 0, 5)], [("name", "S1"), ("start_s", "i8"), ("end_s", "i8")])
    with pytest.raises(Unreadable, match="several tables could be the events") as question:
        converted(tmp_path / "t.h5")
    assert question.value.choices["tables"]["/*"]["first_rows"] == [("part0", "f", "0", "5")]
    assert len(converted(tmp_path / "t.h5", "table=/part*,process=path part 1").processes) == 2
    assert converted(tmp_path / "t.h5", "table=/part0").header.records_left == {"rows of /part1": 1}


def test_differences_of_several_threads_need_the_users_word(tmp_path):
    text = "thread,name,start_delta_s,duration_s\n0,a,10,1\n1,b,10,1\n0,a,10,1\n"
    with pytest.raises(Unreadable, match="restart=never"):
        of_text(tmp_path, text, "t.csv")
    assert converted(tmp_path / "t.csv", "restart=never").duration == 21
    assert converted(tmp_path / "t.csv", "restart=location").duration == 11
