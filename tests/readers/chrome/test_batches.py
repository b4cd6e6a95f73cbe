"""Events that are parsed in batches must come out as those that are parsed one by one."""

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import chrome_file
from tests.support.archives import converted
from tests.support.sketch import scratch_folder
from tests.support.work import assert_same_contents, python_calls
from tracetune.readers.chrome import batches, stream
from tracetune.readers.chrome.microseconds import ABSENT, ODD, Microseconds

VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**70), 2**70),
    st.floats(-1e30, 1e30),
    st.text(max_size=4),
    st.lists(st.integers(0, 3), max_size=2),
)
EVENTS = st.fixed_dictionaries(
    {
        "ph": st.sampled_from("XXXBEisfC"),
        "name": st.sampled_from(["a", "b", " a ", 7, "}, {"]),
        "ts": st.integers(0, 50) | st.floats(0.001, 50) | st.sampled_from(["12", "3.5"]),
    },
    optional={
        "dur": st.integers(0, 20) | st.floats(0.001, 20),
        "tid": st.sampled_from([1, 2, "2", "main"]),
        "cat": st.sampled_from(["cpu_op", "cuda_runtime"]),
        "tts": st.integers(0, 50),
        "tdur": st.integers(0, 20),
        "id": st.integers(0, 2),
        "args": st.dictionaries(st.sampled_from("xyz"), VALUES, max_size=2),
    },
)


def singly(path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches.BatchParser, "parse", lambda self, text: None)
        return converted(path)


@settings(max_examples=60, deadline=None)
@given(st.lists(EVENTS, min_size=2, max_size=25), st.sampled_from([",\n", "\n"]))
def test_any_events_come_out_the_same(events, gap):
    """The first calls define the names, since one by one an end cannot know a name that is only begun later."""
    first = [{"ph": "X", "name": name, "ts": 0, "dur": 1, "tid": 9} for name in ("a", "b", 7, "}, {")]
    file = scratch_folder() / "trace.json"
    file.write_text("[" + gap.join(map(json.dumps, first + events)) + "]")
    assert_same_contents(converted(file), singly(file))


def test_a_real_trace_comes_out_the_same(corpus, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 50_000)
    folder = corpus / "public/chrome/pytorch-2ranks"
    assert_same_contents(converted(folder), singly(folder))


@given(st.decimals(0, 2 * 10**15, places=7), st.decimals(0, 10**6, places=4))
def test_times_are_as_exact_as_decimals(start, length):
    parsed = Microseconds.parse(f"{start:f}".encode(), 1) + Microseconds.parse(f"{length:f}".encode(), 1)
    assert parsed.rounded().tolist() == [round((start + length) * 1000)]


def test_halves_round_to_even_and_odd_times_are_flagged():
    texts = ["0.0005", "0.0015", "", "1e3", "-1", "null", "9" * 30]
    times = Microseconds.parse("\0".join(texts).encode(), len(texts))
    assert times.rounded()[:2].tolist() == [round(Decimal(text) * 1000) for text in texts[:2]] == [0, 2]
    assert times.nanoseconds[2:].tolist() == [ABSENT, ODD, ODD, ODD, ODD]


def test_a_further_event_costs_no_call(tmp_path):
    """One by one, an event takes about 60."""
    events = []
    calls = []
    for size in (1e4, 3e6, 9e6):
        file = chrome_file.generate(tmp_path / f"{size}.json", size)
        with python_calls() as count:
            events.append(converted(file).locations.events.sum())
        calls.append(count.calls)
    assert (calls[2] - calls[1]) / (events[2] - events[1]) < 1
