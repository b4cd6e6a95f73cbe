import gzip
import json
from collections import Counter

import pytest

import tracetune
from tests.support.archives import converted
from tests.support.sketch import table
from tracetune.readers.chrome import stream
from tracetune.readers.common.source import Unreadable


def chrome(folder, *events):
    """Reads a trace of these events, which are on process 1 and thread 1 unless they say otherwise."""
    (folder / "t.json").write_text(json.dumps([{"pid": 1, "tid": 1} | event for event in events]))
    return converted(folder / "t.json")


def span(name, start, length, **more):
    return {"ph": "X", "name": name, "ts": start, "dur": length} | more


def microseconds(trace, by="callpath,location"):
    return {key: round(value * 1e6, 3) for key, value in table(trace, by=by).items()}


def events_in(file):
    content = file.read_bytes()
    if file.suffix == ".gz":
        content = gzip.decompress(content)
    return json.loads(content)["traceEvents"]


@pytest.mark.having("*.json.gz", "main.json", "multithread.json")
def test_real_traces_keep_every_span(archive, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 5000)
    spans = [event for file in archive.iterdir() for event in events_in(file) if event["ph"] in ("X", "b")]
    trace = converted(archive)
    assert table(trace, "visits", "region") == Counter(event["name"] for event in spans)
    longest = Counter()
    for event in spans:
        if "dur" in event:
            longest[event["name"]] = max(longest[event["name"]], event["dur"] / 1e6)
    actual = table(trace, "max_duration", "region")
    assert {name: actual[name] for name in longest} == pytest.approx(dict(longest), abs=3e-9)
    assert trace.header.warnings == ()


def test_pytorch_streams_are_not_threads_and_launches_are_arrows(corpus):
    trace = converted(corpus / "public/chrome/pytorch-alexnet")
    assert tracetune.metrics(trace).threads[0] == 1
    assert table(trace, "accelerator_api_time", "region")["cudaLaunchKernel"] > 0
    assert "cudaLaunchKernel" in {trace.path_name(path) for path in trace.rows.path[trace.sends.row]}


def test_spans_that_overlap_go_to_a_lane_that_is_no_thread(tmp_path):
    trace = chrome(tmp_path, span("late", 5, 10), span("inner", 1, 2), span("early", 0, 10))
    assert microseconds(trace) == {("early", 0, 0): 8, ("early/inner", 0, 0): 2, ("late", 0, 1): 10}
    assert table(trace, "useful_time", "location")[0, 1] == 0
    assert tracetune.metrics(trace).threads[0] == 1


def test_complete_events_nest_with_begins_and_ends(tmp_path):
    trace = chrome(
        tmp_path,
        {"ph": "E", "ts": 9},
        span("inner", 2, 3),
        {"ph": "B", "name": "outer", "ts": 0},
        {"ph": "B", "name": "open", "ts": 9},
        span("z", 10, 1),
    )
    assert microseconds(trace, "callpath") == {"outer": 6, "outer/inner": 3, "open": 1, "open/z": 1}
    assert trace.header.repairs == 1


def test_calls_that_touch_are_not_nested_when_written_out_of_order(tmp_path):
    edges = [("B", "b", 10), ("E", "b", 20), ("B", "z", 20), ("E", "z", 20), ("B", "a", 0), ("E", "a", 10)]
    trace = chrome(tmp_path, *({"ph": phase, "name": name, "ts": time} for phase, name, time in edges))
    assert microseconds(trace, "callpath") == {"a": 10, "b": 10, "z": 0}
    assert trace.header.repairs == 0


def test_fractions_survive_times_since_1970(tmp_path):
    (tmp_path / "t.json").write_text('[{"ph":"X","name":"a","ts":1700000000000000.001,"dur":0.003}]')
    assert converted(tmp_path / "t.json").duration == 3


def test_async_counters_flows_and_names(tmp_path):
    requests = [
        {"ph": phase, "cat": "net", "name": "request", "id": request, "ts": time, "tid": tid}
        for phase, request, time, tid in [("b", "a", 0, 1), ("b", "b", 2, 1), ("e", "a", 5, "io"), ("e", "b", 9, "io")]
    ]
    heap_readings = [
        {"ph": "C", "name": "heap", "ts": time, "args": {"used": used, "free": 1}}
        for time, used in [(0, 10), (8, 60), (10, 0)]
    ]
    trace = chrome(
        tmp_path,
        {"ph": "M", "name": "process_name", "args": {"name": "server"}},
        {"ph": "M", "name": "thread_name", "tid": "io", "args": {"name": "reader"}},
        span("post", 0, 4),
        span("handle", 6, 4, tid="io"),
        {"ph": "s", "id": "0x1", "ts": 1},
        {"ph": "f", "id": "0x1", "ts": 6, "tid": "io"},
        *requests,
        *heap_readings,
    )
    assert [trace.location_name(location) for location in (0, 1)] == ["server · Thread 1", "server · reader"]
    assert table(trace, "inclusive_time", "region")["request"] == pytest.approx(12e-6)
    assert table(trace, "heap.used", "process") == {0: 20}
    assert trace.path_name(trace.rows.path[trace.sends.row[0]]) == "post"
    assert trace.path_name(trace.rows.path[trace.receives.row[0]]) == "handle"
    assert tracetune.metrics(trace).threads[0] == 2
    assert trace.header.warnings == ()


def test_unsound_events_are_counted(tmp_path):
    trace = chrome(
        tmp_path, span("a", 0, 1), span("b", None, 1), span("c", 0, -1), span("d", "NaN", 1), {"ph": "O", "ts": 0}
    )
    assert list(table(trace)) == ["a"]
    assert [warning.split(" event")[0] for warning in trace.header.warnings] == ["The file has 3", "The file has 1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"name": "my-package"}', "holds no trace events"),
        ("[]", "holds no trace events"),
        ('{"a":\n[1,', "is cut off at line 2"),
    ],
)
def test_json_that_is_no_trace(tmp_path, text, cause):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(Unreadable, match=cause):
        converted(tmp_path / "t.json")
