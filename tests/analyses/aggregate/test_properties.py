"""Profiles and instances against the naive ones, on random runs, windows and locations."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tracetune
from tests.support.naive import NAMES
from tests.support.scopes import cases, seeded
from tests.support.sketch import table
from tracetune.analyses.aggregate.instances import count_instances, worst_instances
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.selection.scopes import scope_of
from tracetune.analyses.selection.selection import Calls

SUMS = ["time", "mpi_time", "bytes_sent", "instructions"]
METRICS = [*SUMS, "inclusive_time", "visits", "mean_duration", "max_duration"]


def assert_same(actual, expected):
    if expected is None:
        assert actual is None
    else:
        assert actual == pytest.approx(expected, rel=1e-9, abs=1e-9)


def in_region(name, location=None):
    return lambda where, path: path[-1:] == (name,) and location in (None, where)


def on_path(location, callpath):
    return lambda where, path: where == location and path == callpath


def on_location(location):
    return lambda where, path: where == location


@seeded(150)
@given(cases(), st.sampled_from(METRICS), st.booleans())
def test_profile_by_region(case, metric, inclusive):
    run, scope, naive = case
    inclusive = inclusive and metric in SUMS
    actual = table(run.trace, metric, "region", inclusive=inclusive, **scope)
    for name in NAMES:
        expected = naive.value(metric, in_region(name), inclusive)
        if metric == "instructions" or name not in actual:
            # The naive sum is 0 where a counter is absent, and where a region has no row.
            assert_same(actual.get(name) or 0, expected or 0)
        else:
            assert_same(actual[name], expected)


@seeded(60)
@given(cases(), st.sampled_from(METRICS))
def test_profile_by_call_path_and_location(case, metric):
    run, scope, naive = case
    actual = table(run.trace, metric, ["callpath", "location"], **scope)
    called = list(dict.fromkeys((call.location, call.path) for call in naive.calls))
    for location, path in called[:60]:
        expected = naive.value(metric, on_path(location, path))
        assert_same(actual.get(("/".join(path), location, 0)) or 0, expected or 0)


@seeded(60)
@given(cases(), st.sampled_from(NAMES))
def test_balance(case, name):
    run, scope, naive = case
    times = [naive.value("time", in_region(name, location)) for location in scope["locations"]]
    expected = np.mean(times) / max(times) if max(times) else None
    assert_same(table(run.trace, "balance", "region", **scope).get(name), expected)


@seeded(60)
@given(cases())
def test_efficiency(case):
    run, scope, naive = case
    useful = [naive.value("useful_time", on_location(location)) for location in scope["locations"]]
    runtime = naive.end - naive.start
    load_balance = np.mean(useful) / max(useful) if max(useful) else math.nan
    factors = tracetune.metrics(run.trace, **scope).iloc[0]
    assert factors.parallel_efficiency == pytest.approx(np.mean(useful) / runtime)
    assert factors.communication_efficiency == pytest.approx(max(useful) / runtime)
    assert factors.load_balance == pytest.approx(load_balance, nan_ok=True)


@seeded(40)
@given(cases(), st.sampled_from([*SUMS, "visits"]))
def test_windows_that_partition_the_run_add_up(case, metric):
    run, scope, _ = case
    cuts = sorted({0, *scope["window"], run.trace.duration})
    total = defaultdict(float)
    for window in itertools.pairwise(cuts):
        for path, value in table(run.trace, metric, window=window).items():
            total[path] += value or 0
    for path, value in table(run.trace, metric).items():
        assert total[path] == pytest.approx(value or 0, abs=1e-9)


@seeded(200)
@given(cases(), st.sampled_from(SUMS), st.integers(0, 5), st.booleans(), st.sampled_from([1, 3, 1000]))
def test_instances(case, key, which_call, inclusive, top):
    run, scope, naive = case
    name = run.calls[which_call % len(run.calls)].path[-1]
    calls = Calls((name,), rooted=False, inclusive=inclusive)
    metric = find_metric(run.trace, key)
    profile = Profile(run.trace, scope_of(run.trace, **scope))

    worst = worst_instances(profile, metric, calls, top)
    expected = sorted(naive.instances(key, name, inclusive), reverse=True)
    assert np.nan_to_num(worst.value).tolist() == pytest.approx(expected[:top], abs=1e-9)
    assert count_instances(profile, metric, calls) == len(expected)
    true_spans = {
        (call.location, max(call.start, naive.start), min(call.end, naive.end))
        for call in naive.calls
        if call.path[-1] == name
    }
    assert set(zip(worst.location.tolist(), worst.start.tolist(), worst.end.tolist(), strict=True)) <= true_spans
