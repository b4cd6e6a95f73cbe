"""The fast paths against the naive ones, on random runs, windows and locations."""

import itertools
import math
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import tracetune
from tests.support.naive import NAMES, Naive, random_run
from tests.support.sketch import table
from tracetune.analyses.aggregate.instances import count_instances, worst_instances
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.selection.scopes import scope_of
from tracetune.analyses.selection.selection import Calls, Window
from tracetune.analyses.timeline.frames import NOTHING, Highlight, Lane, frame
from tracetune.analyses.timeline.overview import activity_over_time
from tracetune.analyses.timeline.timeline import box_at
from tracetune.traces.codes import Activity

SUMS = ["time", "mpi_time", "bytes_sent", "instructions"]
built_once = cache(random_run)


def seeded(examples):
    """A seed does not shrink, and trying takes minutes."""
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None, phases=[Phase.generate])


def has_every_metric(run):
    return run.trace.duration and len(run.trace.series) and len(run.trace.sends)


@st.composite
def cases(draw):
    """A run, options that choose a scope of it, and the naive view of that scope. Windows may halve a tick."""
    run = draw(st.integers(0, 59).map(built_once).filter(has_every_metric))
    moments = sorted({0, run.trace.duration, *(call.start for call in run.calls), *(call.end for call in run.calls)})
    moment = st.sampled_from(moments) | st.integers(0, 2 * run.trace.duration).map(lambda halves: halves / 2)
    start, end = sorted(draw(st.sets(moment, min_size=2, max_size=2) | st.just({0, run.trace.duration})))
    locations = draw(st.sets(st.integers(0, len(run.trace.locations) - 1), min_size=1))
    return run, {"window": (start, end), "locations": sorted(locations)}, Naive(run, start, end, locations)


def same(actual, expected):
    return actual is None if expected is None else actual == pytest.approx(expected, rel=1e-9, abs=1e-9)


@seeded(150)
@given(cases(), st.sampled_from([*SUMS, "inclusive_time", "visits", "mean_duration", "max_duration"]), st.booleans())
def test_profile_by_region(case, metric, inclusive):
    run, scope, naive = case
    inclusive &= metric in SUMS
    actual = table(run.trace, metric, "region", inclusive=inclusive, **scope)
    for name in NAMES:
        expected = naive.value(metric, lambda _, path, name=name: path[-1:] == (name,), inclusive)
        assert (
            same(actual.get(name) or 0, expected or 0)
            if metric == "instructions" or name not in actual
            else same(actual[name], expected)
        )


@seeded(60)
@given(cases(), st.sampled_from([*SUMS, "inclusive_time", "visits", "mean_duration", "max_duration"]))
def test_profile_by_call_path_and_location(case, metric):
    run, scope, naive = case
    actual = table(run.trace, metric, ["callpath", "location"], **scope)
    for key in list({(call.location, call.path): None for call in naive.calls})[:60]:
        expected = naive.value(metric, lambda *other, key=key: other == key)
        assert same(actual.get(("/".join(key[1]), key[0], 0)) or 0, expected or 0)


@seeded(60)
@given(cases(), st.sampled_from(NAMES))
def test_balance(case, name):
    run, scope, naive = case
    times = [
        naive.value("time", lambda where, path, at=at: where == at and path[-1:] == (name,))
        for at in scope["locations"]
    ]
    expected = np.mean(times) / max(times) if max(times) else None
    assert same(table(run.trace, "balance", "region", **scope).get(name), expected)


@seeded(60)
@given(cases())
def test_efficiency(case):
    run, scope, naive = case
    useful = [naive.value("useful_time", lambda where, _, at=at: where == at) for at in scope["locations"]]
    row = tracetune.metrics(run.trace, **scope).iloc[0]
    assert row.parallel_efficiency == pytest.approx(np.mean(useful) / (naive.end - naive.start))
    assert row.communication_efficiency == pytest.approx(max(useful) / (naive.end - naive.start))
    assert row.load_balance == pytest.approx(np.mean(useful) / max(useful) if max(useful) else math.nan, nan_ok=True)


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
def test_instances(case, metric, which, inclusive, top):
    run, scope, naive = case
    name = run.calls[which % len(run.calls)].path[-1]
    calls, chosen = Calls((name,), rooted=False, inclusive=inclusive), find_metric(run.trace, metric)
    profile = Profile(run.trace, scope_of(run.trace, **scope))
    found = worst_instances(profile, chosen, calls, top)
    expected = sorted(naive.instances(metric, name, inclusive), reverse=True)
    assert np.nan_to_num(found.value).tolist() == pytest.approx(expected[:top], abs=1e-9)
    assert count_instances(profile, chosen, calls) == len(expected)
    spans = {
        (call.location, max(call.start, naive.start), min(call.end, naive.end))
        for call in naive.calls
        if call.path[-1] == name
    }
    assert set(zip(found.location.tolist(), found.start.tolist(), found.end.tolist(), strict=True)) <= spans


@seeded(100)
@given(cases(), st.sampled_from([1, 2, 8, 32]), st.none() | st.sampled_from(NAMES))
def test_each_pixel_shows_what_dominates_it(case, width, lit_name):
    run, scope, _ = case
    trace, view = run.trace, Window(*scope["window"])
    lit = np.array([trace.path_name(path) == lit_name for path in range(len(trace.paths))])
    highlight = Highlight(lit, np.ones(len(trace.locations), bool)) if lit_name else None
    lanes = [Lane(location, depth) for location in scope["locations"] for depth in (0, 1, 3)]
    painted = frame(trace, lanes, view, width, highlight)
    for row, lane in enumerate(lanes):
        own = [each for each in run.segments if each.location == lane.location and len(each.path) >= lane.depth]
        for column in range(width):
            pixel = Window(*(view.start + (column + side) * view.length / width for side in (0, 1)))
            ticks = defaultdict(float)
            for segment in own:
                if (overlap := min(segment.end, pixel.end) - max(segment.start, pixel.start)) > 0:
                    ticks[segment.path[lane.depth - 1] if segment.path else trace.path_name(0)] += overlap
            name = painted.name[row, column]
            if not ticks:
                assert name == NOTHING
                continue
            assert painted.lit[row, column] == (lit_name in ticks)
            assert (
                trace.names[name] == lit_name if lit_name in ticks else ticks[trace.names[name]] == max(ticks.values())
            )
            box = box_at(trace, lane, pixel, name)
            assert trace.path_name(box.path) == trace.names[name]
            if box.path:
                call = (lane.location, trace.path_names(box.path), box.call.start, box.call.end)
                assert call in {(each.location, each.path, each.start, each.end) for each in run.calls}
                assert box.call.start < pixel.end and box.call.end > pixel.start


@seeded(40)
@given(cases(), st.sampled_from([1, 3, 50]))
def test_the_overview_has_the_share_of_mpi_in_each_pixel(case, width):
    trace = (run := case[0]).trace
    edges, everyone = np.linspace(0, trace.duration, width + 1), range(len(trace.locations))
    seconds = [Naive(run, *pixel, everyone).value("mpi_time", lambda *_: True) for pixel in itertools.pairwise(edges)]
    shares = activity_over_time(trace, width)[Activity.MPI]
    assert (shares * len(everyone) * trace.duration / width).tolist() == pytest.approx(seconds, abs=1e-6)
