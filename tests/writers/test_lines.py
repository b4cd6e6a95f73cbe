"""The exports make no call of Python's for each event, and still say the same wherever their pieces end."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.generate import generate
from tests.support.archives import converted
from tests.support.sketch import scratch_folder
from tests.support.work import python_calls
from tracetune.writers.common import walk
from tracetune.writers.common.lines import Lines, integer, microseconds
from tracetune.writers.common.text_files import nanoseconds
from tracetune.writers.export import export
from tracetune.writers.paraver import records


@given(st.lists(st.tuples(st.integers(-(2**63) + 1, 2**63 - 1), st.integers(0, 2**63 - 1)), min_size=1))
def test_numbers_are_written_as_python_writes_them(pairs):
    whole, time = np.array(pairs).T
    lines = Lines.of([f"µ{microseconds(1)} {integer(0)}{integer(0)}\n"], 0, whole, time)
    expected = "".join(f"µ{time // 1000}.{time % 1000:03} {whole}{whole}\n" for whole, time in pairs)
    assert bytes(lines.text()).decode() == expected


@given(st.integers(0, 2**60), st.sampled_from([10**9, 10**12, 2_445_404_413, 999_999_999_989]))
def test_ticks_become_the_nearest_nanosecond(ticks, rate):
    trace = SimpleNamespace(header=SimpleNamespace(ticks_per_second=rate))
    assert nanoseconds(trace, np.array([ticks])).tolist() == [(ticks * 10**9 + rate // 2) // rate]


@pytest.mark.parametrize("ending", ["otf2", "prv", "json"])
def test_the_size_of_the_pieces_does_not_show(jacobi, ending, monkeypatch):
    def written():
        folder = scratch_folder()
        export(jacobi[4], folder / f"trace.{ending}")
        files = sorted(file for file in folder.rglob("*") if file.suffix in (".evt", ".prv", ".json"))
        return [file.read_bytes().partition(b"):")[2] if ending == "prv" else file.read_bytes() for file in files]

    at_once = written()
    monkeypatch.setattr(walk, "ROWS_AT_ONCE", 128)
    monkeypatch.setattr(records, "ROWS_AT_ONCE", 128)
    assert at_once
    assert written() == at_once


@pytest.mark.parametrize("ending", ["otf2", "prv", "json"])
def test_a_further_event_costs_no_call(tmp_path, ending):
    events = []
    calls = []
    for steps in (1, 50, 250):
        trace = converted(generate(tmp_path / str(steps), ranks=2, steps=steps, counters=True))
        with python_calls() as count:
            export(trace, tmp_path / f"{steps}-export.{ending}")
        events.append(trace.locations.events.sum())
        calls.append(count.calls)
    assert (calls[2] - calls[1]) / (events[2] - events[1]) < 0.02
