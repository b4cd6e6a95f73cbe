"""The instances behind a number, worst first. They are single calls, unless the quantity has its own, such as waits."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.calls import CallRows, calls_in_scope, longest_calls, with_durations
from tracetune.analyses.aggregate.metric import Metric, value_from_sums
from tracetune.analyses.aggregate.profile import Profile, running_sum
from tracetune.analyses.aggregate.quantities import Instances, Quantity, Seconds, Stretch
from tracetune.analyses.contents.records import has_task_switches
from tracetune.analyses.selection.rows import path_mask, subtree_ends, with_callees
from tracetune.analyses.selection.selection import Calls
from tracetune.basics.arrays import Array, run_starts
from tracetune.traces.codes import ROOT, Activity
from tracetune.traces.trace import Trace

_MOST_ROWS_BETWEEN = 4096  # two locations' calls, for them to be read in one stretch


def paths_behind(profile: Profile, metric: Metric, calls: Calls | None) -> Array:
    """The chosen call paths; if none is chosen, those that have some of the metric."""
    if calls is not None:
        return calls.paths(profile.trace)
    values = profile.values(replace(metric, balance=False), groups.by_path(profile.trace))
    has_some = np.nan_to_num(values) != 0
    has_some[ROOT] = False
    return np.flatnonzero(has_some)


def worst_instances(profile: Profile, metric: Metric, calls: Calls | None, top: int) -> Instances:
    """The `top` worst within the profile's scope. Of two that are equally bad, the longer comes first."""
    special = _special_instances(profile, metric, calls)
    if special is not None:
        return _worst_of(special, metric, top)

    wanted = _paths_with_calls(profile.trace, paths_behind(profile, metric, calls))
    inclusive = not metric.follows_expansion or (calls is not None and calls.inclusive)
    if _value_is_duration(profile.trace, metric, wanted, inclusive):
        longest = longest_calls(profile.sums, wanted, top)
        if metric.unavailable:
            return replace(longest, value=np.full(len(longest), np.nan))
        return longest

    worst = _no_calls(profile)
    for batch in _valued_calls(profile, metric, wanted, inclusive):
        worst_of_batch = _worst_of(_without_empty(batch, metric), metric, top)
        worst = _worst_of(Instances.joined(worst, worst_of_batch), metric, top)
    return worst


def calls_with_values(profile: Profile, metric: Metric, calls: Calls) -> Instances:
    """Every one of these calls, with its inclusive value."""
    wanted = _paths_with_calls(profile.trace, calls.paths(profile.trace))
    return Instances.joined(_no_calls(profile), *_valued_calls(profile, metric, wanted, inclusive=True))


def count_instances(profile: Profile, metric: Metric, calls: Calls | None) -> int:
    special = _special_instances(profile, metric, calls)
    if special is not None:
        return len(special)

    trace = profile.trace
    wanted = _paths_with_calls(trace, paths_behind(profile, metric, calls))
    if metric.amount.is_sparse:
        batches = _valued_calls(profile, metric, wanted, inclusive=calls is not None and calls.inclusive)
        return sum(len(_without_empty(batch, metric)) for batch in batches)

    # The summaries count only calls that begin with an enter. Sampled calls and resumed tasks have none.
    slots = wanted[trace.slots.path] & (profile.sums.ticks + profile.sums.calls > 0)
    if trace.slots.entered[slots].all() and not trace.header.sampled and not has_task_switches(trace):
        return int(profile.sums.calls[slots].sum())
    return sum(len(batch) for batch in calls_in_scope(profile.sums, wanted))


def _special_instances(profile: Profile, metric: Metric, calls: Calls | None) -> Instances | None:
    """The quantity's own instances, or None if the metric's instances are calls."""
    if metric.per is not None or metric.formula is not None:
        return None
    trace = profile.trace
    if metric.unavailable:
        paths = np.zeros(len(trace.paths), bool)
    elif calls is None:
        paths = np.ones(len(trace.paths), bool)
    elif calls.inclusive:
        paths = with_callees(trace, calls.paths(trace))
    else:
        paths = path_mask(trace, calls.paths(trace))
    return metric.amount.instances(profile.sums, paths)


def _paths_with_calls(trace: Trace, paths: Array) -> Array:
    """A mask of these paths, in which one without rows of its own, such as TASKS, gives way to its children."""
    slots = trace.slots
    has_rows = path_mask(trace, slots.path[slots.entered | (slots.activity != Activity.IDLE)])
    wanted = path_mask(trace, paths)
    without_rows = wanted & ~has_rows
    while without_rows.any():
        children = without_rows[trace.paths.parent] & (trace.paths.parent > ROOT)
        wanted = (wanted & has_rows) | children
        without_rows = wanted & ~has_rows
    return wanted


def _value_is_duration(trace: Trace, metric: Metric, wanted: Array, inclusive: bool) -> bool:
    """If so, the summaries tell where the worst calls are, and most rows need not be read."""
    if metric.amount != Seconds() or metric.formula is not None or wanted[ROOT]:
        return False
    paths = np.flatnonzero(wanted)
    are_leaves = np.all(subtree_ends(trace)[paths] == paths + 1)
    return inclusive or bool(are_leaves)


def _no_calls(profile: Profile) -> Instances:
    no_rows = np.zeros(0, np.int64)
    return with_durations(profile.trace, profile.sums.window, CallRows(no_rows, no_rows))


def _without_empty(instances: Instances, metric: Metric) -> Instances:
    """A call that has none of a sparse quantity is no instance of it."""
    if not metric.amount.is_sparse:
        return instances
    return instances.take(np.nan_to_num(instances.value) != 0)


def _worst_of(instances: Instances, metric: Metric, top: int) -> Instances:
    # The lowest rank is the worst, and an absent value comes last.
    rank = instances.value if metric.low_is_bad else -instances.value
    rank = np.nan_to_num(rank, nan=np.inf)
    candidates = np.arange(len(rank))
    if len(rank) > top:
        last_rank = np.partition(rank, top - 1)[top - 1]
        candidates = np.flatnonzero(rank <= last_rank)
    lengths = instances.end[candidates] - instances.start[candidates]
    order = np.lexsort((-lengths, rank[candidates]))
    return instances.take(candidates[order[:top]])


def _valued_calls(profile: Profile, metric: Metric, wanted: Array, inclusive: bool) -> Iterator[Instances]:
    """The calls of the wanted paths with their values of the metric, in batches."""
    quantities = metric.quantities
    has_values = not metric.unavailable and all(quantity.has_rows for quantity in quantities)
    by_location = not all(quantity.crosses_locations for quantity in quantities)
    for rows, calls in _in_stretches(profile, wanted, by_location):
        if has_values:
            value = value_from_sums(metric, partial(_call_sums, rows=rows, calls=calls, inclusive=inclusive))
        else:
            value = np.full(len(calls), np.nan)
        yield replace(with_durations(profile.trace, profile.sums.window, calls), value=value)


def _in_stretches(profile: Profile, wanted: Array, by_location: bool) -> Iterator[tuple[Stretch, CallRows]]:
    """Batches of calls, each with the stretch of rows that holds it."""
    trace = profile.trace
    for calls in calls_in_scope(profile.sums, wanted):
        location = trace.location_of_row(calls.first)
        starts_batch = run_starts(location)
        if not by_location:
            # Locations share a stretch only if few rows lie between their calls, as those are read for nothing.
            starts_batch &= calls.first - np.roll(calls.stop, 1) > _MOST_ROWS_BETWEEN
            starts_batch[0] = True
        for begin, end in pairwise([*np.flatnonzero(starts_batch), len(calls)]):
            batch = calls.take(slice(begin, end))
            first_row = int(batch.first.min())
            stop_row = int(batch.stop.max())
            yield Stretch(trace, int(location[begin]), first_row, stop_row, profile.sums.window), batch


def _call_sums(quantity: Quantity, rows: Stretch, calls: CallRows, inclusive: bool) -> Array:
    if not quantity.is_measured_on(rows.trace, rows.location):
        return np.full(len(calls), np.nan)
    amounts = quantity.by_row(rows)
    first = calls.first - rows.first
    stop = calls.stop - rows.first

    # Most calls have a single row, whose amount is exact. Only the others need a running sum.
    totals: Array = amounts[first]
    longer = np.flatnonzero(stop > first + 1)
    if len(longer) == 0:
        return totals
    first = first[longer]
    stop = stop[longer]
    if not inclusive:
        order, first, stop = _exclusive_rows(rows, first, stop)
        amounts = amounts[order]
    running = running_sum(amounts)
    totals[longer] = running[stop] - running[first]
    return totals


def _exclusive_rows(rows: Stretch, first: Array, stop: Array) -> tuple[Array, Array, Array]:
    """Sort the rows by path, which makes those that a call has to itself consecutive.

    Returns the sorted rows, and where each call's rows begin and end among them.
    """
    path = rows.paths
    is_called = path_mask(rows.trace, path[first])
    exclusive = np.flatnonzero(is_called[path])
    keys = np.sort(path[exclusive].astype(np.int64) * len(path) + exclusive, kind="stable")
    path_key = path[first].astype(np.int64) * len(path)
    return keys % len(path), np.searchsorted(keys, path_key + first), np.searchsorted(keys, path_key + stop)
