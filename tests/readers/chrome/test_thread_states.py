import json

import pytest

import tracetune
from tests.support.archives import converted
from tests.support.sketch import table
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.health import caveats


def chrome(folder, *events, **properties):
    events = [{"pid": 1, "tid": 1, "ph": "X"} | event for event in events]
    (folder / "t.json").write_text(json.dumps({"traceEvents": events, **properties}))
    return converted(folder / "t.json")


def microseconds(trace, metric):
    return {path: round(seconds * 1e6, 3) for path, seconds in table(trace, metric).items() if seconds}


def switch(seconds, old, state, new):
    return (
        f"  a task-{old}  (    1) [000] d..3 {seconds:.6f}: sched_switch: prev_comm=a task prev_pid={old} "
        f"prev_prio=120 prev_state={state} ==> next_comm=other next_pid={new} next_prio=120"
    )


def wakeup(seconds, thread):
    return f"  <idle>-0  [001] dNh4 {seconds:.6f}: sched_wakeup: comm=a task pid={thread} prio=120 target_cpu=000"


WITH_THREAD_CLOCKS = {
    "spans": [
        {"name": "main", "ts": 0, "dur": 1000, "tts": 50, "tdur": 400},
        {"name": "fetch", "ts": 200, "dur": 600, "tts": 250, "tdur": 100},
    ],
    "durations only": [
        {"name": "main", "ts": 0, "dur": 1000, "tdur": 400},
        {"name": "fetch", "ts": 200, "dur": 600, "tdur": 100},
    ],
    "edges": [
        {"ph": "B", "name": "main", "ts": 0, "tts": 50},
        {"ph": "B", "name": "fetch", "ts": 200, "tts": 250},
        {"ph": "E", "ts": 800, "tts": 350},
        {"ph": "E", "ts": 1000, "tts": 450},
    ],
}


@pytest.mark.parametrize("form", WITH_THREAD_CLOCKS)
def test_a_thread_clock_gives_time_off_the_processor_but_not_its_reason(tmp_path, form):
    trace = chrome(tmp_path, *WITH_THREAD_CLOCKS[form])
    assert microseconds(trace, "time") == {"main": 400, "main/fetch": 600}
    assert microseconds(trace, "useful_time") == {"main": 300, "main/fetch": 100}
    assert microseconds(trace, "blocked_time") == {"main": 100, "main/fetch": 500}
    assert table(trace, "visits") == {"main": 1, "main/fetch": 1}
    assert "cannot tell" in metrics_of(trace)["descheduled_time"].unavailable
    assert "without a core" in caveats(trace, "parallel_efficiency")[0]


@pytest.mark.parametrize("clock", [{"tts": 0, "tdur": 0}, {"tts": "x", "tdur": None}, {"tdur": -5}, {"tdur": 1e40}])
def test_a_thread_clock_that_stands_still_or_is_unsound_is_ignored(tmp_path, clock):
    trace = chrome(tmp_path, {"name": "main", "ts": 0, "dur": 1000} | clock)
    assert microseconds(trace, "useful_time") == {"main": 1000}
    assert metrics_of(trace)["blocked_time"].unavailable
    assert trace.header.warnings == ()


@pytest.mark.parametrize("offset", [0, 70])
def test_the_schedulers_events_tell_blocked_from_descheduled(tmp_path, offset):
    lines = [
        "# tracer: nop",
        f" x-9 [000] ...1 {offset + 4.9:.6f}: tracing_mark_write: trace_event_clock_sync: parent_ts=4.900000",
        switch(offset + 5.000100, 1, "R+", 9),
        switch(offset + 5.000300, 9, "S", 1),
        wakeup(offset + 5.000400, 1),  # it runs already
        switch(offset + 5.000500, 1, "S", 0),
        wakeup(offset + 5.000800, 1),
        switch(offset + 5.000850, 0, "R", 1),
        switch(offset + 6.0, 1, "D", 0),
    ]
    main = {"name": "main", "ts": 5_000_000, "dur": 1000}
    fetch = {"name": "fetch", "ts": 5_000_450, "dur": 500}
    trace = chrome(tmp_path, main, fetch, systemTraceEvents="\n".join(lines))
    assert trace.duration == 1_000_000
    assert microseconds(trace, "blocked_time") == {"main/fetch": 300}
    assert microseconds(trace, "descheduled_time") == {"main": 200, "main/fetch": 50}
    assert tracetune.metrics(trace).parallel_efficiency[0] == pytest.approx(0.7)


def test_scheduler_events_of_another_time_change_nothing(tmp_path):
    lines = [switch(90.0, 1, "S", 0), switch(91.0, 0, "R", 1)]
    trace = chrome(tmp_path, {"name": "main", "ts": 0, "dur": 1000}, systemTraceEvents="\n".join(lines))
    assert microseconds(trace, "useful_time") == {"main": 1000}
    assert metrics_of(trace)["descheduled_time"].unavailable


def test_a_named_sleep_is_blocked_but_a_function_called_select_is_not(tmp_path):
    names = ["time.sleep", "nanosleep", "select", "sched_yield"]
    trace = chrome(tmp_path, *({"name": name, "ts": 10 * index, "dur": 10} for index, name in enumerate(names)))
    assert microseconds(trace, "blocked_time") == {"time.sleep": 10, "nanosleep": 10}
    assert microseconds(trace, "spin_time") == {"sched_yield": 10}
    assert caveats(trace, "blocked_time") == []
