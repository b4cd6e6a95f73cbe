"""The numbers behind the charts."""

import numpy as np
import pytest

import tracetune
from tests.support.programs import random_run
from tests.support.sketch import call, sketch, two_ranks
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.charts import call_series, histogram, over_time, source
from tracetune.analyses.charts.bursts import Bursts, bursts_formula
from tracetune.analyses.charts.messages import traffic
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window


@pytest.fixture(scope="module")
def trace():
    return two_ranks()


@pytest.mark.parametrize("seed", range(8))
def test_each_bin_selects_exactly_its_bursts(seed):
    run = random_run(np.random.default_rng(seed))
    window = Window(run.duration * 0.2, run.duration * 0.9)
    scope = Scope(window)
    metric = find_metric(run, "duration")
    scale = "log" if seed % 2 else "linear"
    edges = histogram.bin_edges([histogram.value_range(run, scope, metric)], 6, scale)
    cells = histogram.histogram(run, scope, metric, edges)
    assert cells.count.sum() == len(Bursts(run, scope).location)
    for column in range(len(edges) - 1):
        formula = bursts_formula([("duration", edges[column], edges[column + 1])])
        selected = tracetune.profile(run, formula, "location", window=(window.start, window.end))
        assert selected["Selected bursts"].tolist() == pytest.approx(cells.seconds[:, column])


def test_values_over_time(trace):
    steps = over_time.over_time(trace, find_metric(trace, "mpi_time"), [0, 1], Window(0, 15), 3)
    assert steps.tolist() == pytest.approx([0.7, 0.2, 0])
    lengths = over_time.over_time(trace, find_metric(trace, "duration where useful"), [0], Window(2, 6), 4)
    assert lengths.tolist() == pytest.approx([3, np.nan, np.nan, 10], nan_ok=True)


def test_the_matrix_has_both_the_message_and_its_wait(trace):
    messages = traffic(trace, Selection())
    assert messages.matrix_sheet().records() == [{"sender": 0, "receiver": 1, "messages": 1, "bytes": 8, "waiting": 3}]
    assert messages.sizes_sheet().records() == [{"from_bytes": 8, "below_bytes": 16, "messages": 1, "bytes": 8}]
    assert len(traffic(trace, Selection(calls=Calls(("b",)))).sender) == 0


@pytest.mark.parametrize("seed", range(5))
def test_iterations_and_phases_are_found(seed):
    random = np.random.default_rng(seed)
    phases = np.repeat([1000, 1600, 1000], [60, 30, 45])
    iterations = np.tile([1, 3, 0.5], 45)
    lengths = (phases * iterations * random.normal(1, 0.03, 135)).astype(int)
    ends = np.cumsum(lengths)
    run = sketch("".join(call(end - length, end, "step") for end, length in zip(ends, lengths, strict=True)))
    series = call_series.call_series(run, Selection(), find_metric(run, "time"))
    assert series.period == 3
    assert series.phases == [0, 60, 90, 135]
    assert series.iteration_of(4) == Window(ends[2], ends[5])
    noise = random.normal(1000, 200, 300)
    assert call_series.period_of(noise) == 1
    assert call_series.phase_starts(noise) == [0]


def test_sources_are_found_after_a_move(jacobi, tmp_path):
    moved = tmp_path / "new/src/x.c"
    moved.parent.mkdir(parents=True)
    moved.write_bytes(b"\xef\xbb\xbfint x;\r\n")
    old, new = source.remapping("/build/old/src/x.c", moved)
    assert source.find_source(jacobi[1], "/build/old/src/x.c", {}) is None
    assert source.read_source(source.find_source(jacobi[1], "/build/old/src/x.c", {old: new})) == "int x;\n"
