"""The formula language, and the charts that are made with it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracetune
from tests.support.answers import opened
from tests.support.programs import random_run
from tests.support.sketch import call, sketch, table
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.charts import call_series, histogram, over_time, source
from tracetune.analyses.charts.bursts import Bursts, bursts_formula
from tracetune.analyses.charts.messages import traffic
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.basics.errors import FormulaError


@pytest.fixture(scope="module")
def trace():
    """Rank 0 has bursts of 3 and 10 s, and rank 1 one of 8 s."""
    first = call(1, 3, "a") + call(3, 5, "MPI_Send", "send=1") + call(5, 9, "a") + call(9, 15, "b")
    return sketch(f"0:+main {first} 15:-main", call(0, 7, "MPI_Recv", "recv=0") + call(7, 15, "b"))


def value(trace, formula, **options):
    return tracetune.profile(trace, formula, "location", **options).iloc[:, -1].tolist()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("time - 2 * mpi_time ^ 2 / -4", [17, 39.5]),
        ("time where useful and duration > 3s", [10, 8]),
        ("time where useful and 3s <= duration < 9000ms", [3, 8]),
        ('time where region("a") or mpi', [8, 7]),
        ('time where inside("ma*") and not useful', [2, 0]),
        ("visits where process == 1", [0, 2]),
        ("time where late_sender > 0", [0, 7]),
        ("duration where useful", [109 / 13, 8]),
        ("useful", [13 / 15, 8 / 15]),
        ("(time where useful) / max(bytes_sent, 1)", [13 / 8, 8]),
        ("long = time where duration > 5s; `my share` = long / time", [10 / 15, 1]),
        ("time = time where mpi", [2, 7]),
        ("time × 50% where region(“b”)", [3, 4]),
    ],
)
def test_values(trace, formula, expected):
    assert value(trace, formula) == pytest.approx(expected)


def test_a_window_cuts_the_sums_but_not_the_bursts(trace):
    assert value(trace, "time where useful and duration > 9s", window=(0, 7)) == [2, 0]


def test_what_has_no_value_is_absent(trace):
    assert np.isnan(value(trace, "time / bytes_sent")[1])
    reasons = tracetune.profile(trace, "x = time where ipc > 1").attrs["unavailable"]
    assert reasons == {"x": "no instruction counter in this trace"}


@pytest.mark.parametrize(
    ("formula", "column", "problem"),
    [
        ("time / vists", 8, "did you mean 'visits'"),
        ("time *", 7, "a value is missing"),
        ("(time + 1", 1, "not closed"),
        ("time where visits", 12, "a condition is needed"),
        ("time where process = 1", 20, "compare with =="),
        ("time 2", 6, "an operator is missing"),
        ("max_duration where mpi", 1, "no value at a moment"),
        ("x = y; y = x", 5, "defined by itself"),
        ('time where region("nope")', 19, "no region 'nope'"),
        ("__import__('os').system('true')", 17, "means nothing here"),
        ("(" * 500 + "time", 42, "nested too deeply"),
        ("1 + 2", 1, "same number everywhere"),
    ],
)
def test_errors_point_at_their_place(trace, formula, column, problem):
    with pytest.raises(FormulaError, match=problem) as error:
        find_metric(trace, formula)
    assert error.value.position + 1 == column


WORDS = (
    "time duration useful ipc process balance delay_cost x = ; where and not ( ) , + / ^ - < == 0 1ms max inside 'a'"
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=7))
def test_any_text_gives_values_or_a_message(trace, words):
    try:
        find_metric(trace, text := " ".join(["time", *words]))
    except tracetune.UsageError as error:
        assert str(error)
    else:
        assert len(tracetune.profile(trace, text, "location")) == 2


def test_counters_and_raw_events(corpus):
    epoch = opened(corpus / "public/paraver/pypop-epoch-2")
    assert value(epoch, "PAPI_L2_DCM / PAPI_L1_DCM") == pytest.approx(value(epoch, "l2_miss_ratio"))
    useful = [sum(value(epoch, f"{name} where useful")) for name in ("PAPI_TOT_INS", "PAPI_TOT_CYC")]
    assert useful[0] / useful[1] == pytest.approx(tracetune.metrics(epoch, window="whole").ipc[0])
    marks = epoch.marks.take(epoch.marks.kind == epoch.labels.text.index("Process IDentifier"))
    assert value(epoch, 'events("Process IDentifier")') == np.bincount(marks.location).tolist()
    assert value(epoch, 'event("Process IDentifier")', window="1:2") == pytest.approx(marks.value[::2].tolist())


def test_instances_of_filtered_time_are_the_bursts(trace):
    found = tracetune.instances(trace, "time where useful and duration < 9s")
    assert found[["start_s", "end_s", "callpath"]].values.tolist() == [[7, 15, "b"], [0, 3, "main/a"]]


@pytest.mark.parametrize("seed", range(8))
def test_each_bin_selects_exactly_its_bursts(seed):
    run = random_run(np.random.default_rng(seed))
    scope, metric = Scope(Window(run.duration * 0.2, run.duration * 0.9)), find_metric(run, "duration")
    edges = histogram.bin_edges([histogram.value_range(run, scope, metric)], 6, "log" if seed % 2 else "linear")
    found = histogram.histogram(run, scope, metric, edges)
    assert found.count.sum() == len(Bursts(run, scope).location)
    for column in range(len(edges) - 1):
        formula = bursts_formula([("duration", edges[column], edges[column + 1])])
        assert value(run, formula, window=(scope.window.start, scope.window.end)) == pytest.approx(
            found.seconds[:, column]
        )


def test_values_over_time(trace):
    steps = over_time.over_time(trace, find_metric(trace, "mpi_time"), [0, 1], Window(0, 15), 3)
    assert steps.tolist() == pytest.approx([0.7, 0.2, 0])
    lengths = over_time.over_time(trace, find_metric(trace, "duration where useful"), [0], Window(2, 6), 4)
    assert lengths.tolist() == pytest.approx([3, np.nan, np.nan, 10], nan_ok=True)


def test_the_matrix_has_both_the_message_and_its_wait(trace):
    found = traffic(trace, Selection())
    assert found.matrix_sheet().records() == [{"sender": 0, "receiver": 1, "messages": 1, "bytes": 8, "waiting": 3}]
    assert found.sizes_sheet().records() == [{"from_bytes": 8, "below_bytes": 16, "messages": 1, "bytes": 8}]
    assert len(traffic(trace, Selection(calls=Calls(("b",)))).sender) == 0


@pytest.mark.parametrize("seed", range(5))
def test_iterations_and_phases_are_found(seed):
    random, lengths = np.random.default_rng(seed), np.repeat([1000, 1600, 1000], [60, 30, 45])
    lengths = (lengths * np.tile([1, 3, 0.5], 45) * random.normal(1, 0.03, 135)).astype(int)
    ends = np.cumsum(lengths)
    run = sketch("".join(call(end - length, end, "step") for end, length in zip(ends, lengths, strict=True)))
    found = call_series.call_series(run, Selection(), find_metric(run, "time"))
    assert (found.period, found.phases) == (3, [0, 60, 90, 135])
    assert found.iteration_of(4) == Window(ends[2], ends[5])
    noise = random.normal(1000, 200, 300)
    assert (call_series.period_of(noise), call_series.phase_starts(noise)) == (1, [0])


def test_sources_are_found_after_a_move(jacobi, tmp_path):
    moved = tmp_path / "new/src/x.c"
    moved.parent.mkdir(parents=True)
    moved.write_bytes(b"\xef\xbb\xbfint x;\r\n")
    old, new = source.remapping("/build/old/src/x.c", moved)
    assert source.find_source(jacobi[1], "/build/old/src/x.c", {}) is None
    assert source.read_source(source.find_source(jacobi[1], "/build/old/src/x.c", {old: new})) == "int x;\n"


def test_comparison(trace):
    other = sketch("0:+main" + call(1, 3, "a") + call(3, 30, "c") + "30:-main")
    found = tracetune.compare(trace, other)
    assert found.iloc[0, :4].tolist() == ["main/c", 0, 27, 27]
    assert dict(zip(found.callpath, found.a, strict=True)) == table(trace) | {"main/c": 0}
    assert found.change.abs().is_monotonic_decreasing
    assert tracetune.compare(trace, other, metric="visits", per_thread=True).set_index("callpath").a["main/a"] == 1
    assert tracetune.compare(trace, other, trace).trace.nunique() == 2
