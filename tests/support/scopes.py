"""Random runs with random scopes, for the tests that hold the fast paths to the naive ones."""

from functools import cache

from hypothesis import Phase, settings
from hypothesis import strategies as st

from tests.support.naive import Naive, random_run

_built_once = cache(random_run)


def seeded(examples):
    """The same examples in every run. They are not shrunk: a run's seed cannot be, and trying takes minutes."""
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None, phases=[Phase.generate])


@st.composite
def cases(draw):
    """A run, the options that choose a scope of it, and the naive view of that scope."""
    run = draw(st.integers(0, 59).map(_built_once).filter(_has_every_metric))
    duration = run.trace.duration
    # A window's ends fall on events, where mistakes at the bounds show, or on any half of a tick.
    event_times = sorted({0, duration, *(call.start for call in run.calls), *(call.end for call in run.calls)})
    half_ticks = st.integers(0, 2 * duration).map(lambda halves: halves / 2)
    any_window = st.sets(st.sampled_from(event_times) | half_ticks, min_size=2, max_size=2)
    start, end = sorted(draw(any_window | st.just({0, duration})))
    locations = draw(st.sets(st.integers(0, len(run.trace.locations) - 1), min_size=1))
    scope = {"window": (start, end), "locations": sorted(locations)}
    return run, scope, Naive(run, start, end, locations)


def _has_every_metric(run):
    return run.trace.duration > 0 and len(run.trace.series) > 0 and len(run.trace.sends) > 0
