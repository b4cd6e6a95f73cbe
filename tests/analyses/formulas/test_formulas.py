"""The formula language."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracetune
from tests.support.answers import opened
from tests.support.sketch import two_ranks
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.basics.errors import FormulaError


@pytest.fixture(scope="module")
def trace():
    return two_ranks()


def by_location(trace, formula, **options):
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
    assert by_location(trace, formula) == pytest.approx(expected)


def test_a_window_cuts_the_sums_but_not_the_bursts(trace):
    assert by_location(trace, "time where useful and duration > 9s", window=(0, 7)) == [2, 0]


def test_what_has_no_value_is_absent(trace):
    assert np.isnan(by_location(trace, "time / bytes_sent")[1])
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
    text = " ".join(["time", *words])
    try:
        find_metric(trace, text)
    except tracetune.UsageError as error:
        assert str(error)
    else:
        assert len(tracetune.profile(trace, text, "location")) == 2


def test_counters_and_raw_events(corpus):
    epoch = opened(corpus / "public/paraver/pypop-epoch-2")
    assert by_location(epoch, "PAPI_L2_DCM / PAPI_L1_DCM") == pytest.approx(by_location(epoch, "l2_miss_ratio"))
    instructions = sum(by_location(epoch, "PAPI_TOT_INS where useful"))
    cycles = sum(by_location(epoch, "PAPI_TOT_CYC where useful"))
    assert instructions / cycles == pytest.approx(tracetune.metrics(epoch, window="whole").ipc[0])
    marks = epoch.marks.take(epoch.marks.kind == epoch.labels.text.index("Process IDentifier"))
    assert by_location(epoch, 'events("Process IDentifier")') == np.bincount(marks.location).tolist()
    assert by_location(epoch, 'event("Process IDentifier")', window="1:2") == pytest.approx(marks.value[::2].tolist())


def test_instances_of_filtered_time_are_the_bursts(trace):
    bursts = tracetune.instances(trace, "time where useful and duration < 9s")
    assert bursts[["start_s", "end_s", "callpath"]].values.tolist() == [[7, 15, "b"], [0, 3, "main/a"]]
