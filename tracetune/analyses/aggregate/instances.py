"""The single calls behind a number, worst first."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.metric import Metric, leaves_of, value_from_sums
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.aggregate.quantities import Instances, Quantity, Seconds, Stretch
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import block_index, calls_of, long_call_index, reach, with_callees
from tracetune.analyses.selection.selection import Calls, Window
from tracetune.basics.arrays import Array, run_starts
from tracetune.traces.calls import find_calls
from tracetune.traces.codes import ENTER_FLAG, ROOT, Activity, Op
from tracetune.traces.trace import Trace

_MOST_BLOCKS_AT_ONCE = 1024
_FEW_ROWS = 4096


def paths_behind(profile: Profile, metric: Metric, calls: Calls | None) -> Array:
    """The chosen call paths; if none is chosen, those that have some of the metric."""
    trace = profile.trace
    if calls is not None:
        return calls.paths(trace)
    values = profile.values(dataclasses.replace(metric, balance=False), groups.by_path(trace))
    return np.flatnonzero(np.nan_to_num(values[ROOT + 1 :]) != 0) + ROOT + 1


def worst_instances(profile: Profile, metric: Metric, calls: Calls | None, top: int) -> Instances:
    """The `top` worst within the profile's scope. Of two that are equally bad, the longer comes first."""
    trace = profile.trace
    if (own := _own_instances(profile, metric, calls)) is not None:
        return _worst_of(own, metric, top)
    wanted = _having_calls(trace, paths_behind(profile, metric, calls))
    paths = np.flatnonzero(wanted)
    inclusive = not metric.follows_expansion or (calls is not None and calls.inclusive)
    is_time = metric.amount == Seconds() and metric.formula is None
    if is_time and not wanted[ROOT] and (inclusive or np.all(reach(trace)[paths] == paths + 1)):
        longest = _longest(profile, wanted, top)
        return dataclasses.replace(longest, value=longest.value * np.nan) if metric.unavailable else longest

    best = _timed(trace, profile.sums.window, np.zeros(0, np.int64), np.zeros(0, np.int64))
    for found in _valued(profile, metric, wanted, inclusive):
        best = _worst_of(Instances.joined(best, _worst_of(found, metric, top)), metric, top)
    return best


def calls_with_values(profile: Profile, metric: Metric, calls: Calls) -> Instances:
    """Every one of these calls, with what it calls."""
    trace, nothing = profile.trace, np.zeros(0, np.int64)
    found = _valued(profile, metric, _having_calls(trace, calls.paths(trace)), inclusive=True, every=True)
    return Instances.joined(_timed(trace, profile.sums.window, nothing, nothing), *found)


def count_instances(profile: Profile, metric: Metric, calls: Calls | None) -> int:
    """How many there are. Stretches without an enter are in no summary, so those are counted one by one."""
    trace = profile.trace
    if (own := _own_instances(profile, metric, calls)) is not None:
        return len(own)
    wanted = _having_calls(trace, paths_behind(profile, metric, calls))
    if metric.amount.is_sparse:
        return sum(map(len, _valued(profile, metric, wanted, calls is not None and calls.inclusive)))
    slots = wanted[trace.slots.path] & (profile.sums.ticks + profile.sums.calls > 0)
    if trace.slots.entered[slots].all() and not trace.header.sampled and not _switches_tasks(trace):
        return int(profile.sums.calls[slots].sum())
    return sum(len(first) for first, _ in _calls_in_scope(profile, wanted))


def _own_instances(profile: Profile, metric: Metric, calls: Calls | None) -> Instances | None:
    trace = profile.trace
    paths = np.full(len(trace.paths), calls is None and not metric.unavailable)
    if calls is not None and not metric.unavailable:
        paths[with_callees(trace, calls.paths(trace)) if calls.inclusive else calls.paths(trace)] = True
    return metric.amount.instances(profile.sums, paths) if metric.per is None and metric.formula is None else None


@per_trace
def _switches_tasks(trace: Trace) -> bool:
    return bool(np.any(trace.thread_events.op == Op.TASK_SWITCH))


def _having_calls(trace: Trace, paths: Array) -> Array:
    """A mask of the paths; one without a row of its own, such as TASKS, is represented by those below it."""
    has_rows = np.zeros(len(trace.paths), bool)
    has_rows[trace.slots.path[trace.slots.entered | (trace.slots.activity != Activity.IDLE)]] = True
    wanted = np.zeros(len(trace.paths), bool)
    wanted[paths] = True
    while (empty := wanted & ~has_rows).any():
        empty_parent = empty[trace.paths.parent] & (trace.paths.parent > ROOT)
        wanted = wanted & has_rows | empty_parent
    return wanted


def _timed(trace: Trace, window: Window, first: Array, stop: Array) -> Instances:
    """These calls, each with its duration as its value."""
    start, end = (np.clip(trace.rows.time[row], window.start, window.end) for row in (first, stop))
    seconds = (end - start) / trace.header.ticks_per_second
    return Instances(trace.location_of_row(first), trace.rows.path[first], start, end, seconds)


def _in_window(trace: Trace, window: Window, first: Array, stop: Array) -> Array:
    start, end = window.bounds(trace)
    began, ended = trace.rows.time[first], trace.rows.time[stop]
    # A call without length is still a visit, but a stretch that resumes one for no time is nothing.
    is_visit = (trace.rows.flags[first] & ENTER_FLAG != 0) & (began >= start)
    overlaps: Array = (began < end) & (is_visit | (ended > np.maximum(began, start)))
    return overlaps


def _worst_of(instances: Instances, metric: Metric, top: int) -> Instances:
    rank = np.nan_to_num(instances.value if metric.low_is_bad else -instances.value, nan=np.inf)
    candidates = np.arange(len(rank))
    if len(rank) > top:
        candidates = np.flatnonzero(rank <= np.partition(rank, top - 1)[top - 1])
    lengths = instances.end[candidates] - instances.start[candidates]
    return instances.take(candidates[np.lexsort((-lengths, rank[candidates]))[:top]])


def _longest(profile: Profile, wanted: Array, top: int) -> Instances:
    """Reads only the blocks whose longest call could be among the top."""
    trace, window, locations = profile.trace, profile.sums.window, profile.sums.locations
    index, long = block_index(trace), long_call_index(trace)
    chosen = np.flatnonzero(wanted[long.path] & locations[long.location])
    long_first, long_stop = trace.long_calls.first_row[chosen], trace.long_calls.stop_row[chosen]
    long_keys = np.sort(long_stop * len(trace.paths) + long.path[chosen])

    def with_more(best: Instances | None, first: Array, stop: Array) -> Instances:
        kept = _in_window(trace, window, first, stop)
        found = _timed(trace, window, first[kept], stop[kept])
        found = found if best is None else Instances.joined(best, found)
        return found.take(np.argsort(-found.value, kind="stable")[:top])

    cells = np.flatnonzero(wanted[trace.slots.path][trace.cells.slot])
    bound = np.full(len(trace.blocks), -1.0)
    np.maximum.at(bound, index.block_of_cell[cells], trace.cells.longest[cells])
    blocks = np.flatnonzero((bound >= 0) & index.touching(window, locations))
    blocks = blocks[np.argsort(-bound[blocks], kind="stable")]

    best, done = with_more(None, long_first, long_stop), 0
    while done < len(blocks) and (len(best) < top or best.end[-1] - best.start[-1] < bound[blocks[done]]):
        batch = index.ranges(np.sort(blocks[done : done + min(done + 16, _MOST_BLOCKS_AT_ONCE)]))
        done += len(batch.first)
        ends = np.minimum(batch.stop, batch.last_of_location) + 1
        first, stop = find_calls(trace.rows, trace.paths, batch.first, ends, wanted)
        within = stop < batch.stop[np.searchsorted(batch.first, first, "right") - 1]
        first, stop = first[within], stop[within]
        # The tail of a long call looks like a call of its own from inside its last block.
        is_tail = np.isin(stop * len(trace.paths) + trace.rows.path[first], long_keys)
        best = with_more(best, first[~is_tail], stop[~is_tail])
    return best


def _calls_in_scope(profile: Profile, wanted: Array) -> Iterator[tuple[Array, Array]]:
    trace, window = profile.trace, profile.sums.window
    for first, stop in calls_of(trace, wanted, block_index(trace).touching(window, profile.sums.locations)):
        kept = _in_window(trace, window, first, stop)
        if wanted[ROOT]:
            kept &= (trace.rows.path[first] != ROOT) | (trace.rows.flags[first] != Activity.IDLE)
        if kept.any():
            yield first[kept], stop[kept]


def _in_stretches(profile: Profile, wanted: Array, by_location: bool) -> Iterator[tuple[Stretch, Array, Array]]:
    trace = profile.trace
    for firsts, stops in _calls_in_scope(profile, wanted):
        location = trace.location_of_row(firsts)
        # Neighbours go together only if few rows lie between them, which would be read for nothing.
        apart = run_starts(location) & (by_location | (firsts - np.roll(stops, 1) > _FEW_ROWS))
        for begin, end in pairwise([0, *np.flatnonzero(apart[1:]) + 1, len(firsts)]):
            first, stop = firsts[begin:end], stops[begin:end]
            rows = Stretch(trace, int(location[begin]), int(first.min()), int(stop.max()), profile.sums.window)
            yield rows, first, stop


def _valued(
    profile: Profile, metric: Metric, wanted: Array, inclusive: bool, every: bool = False
) -> Iterator[Instances]:
    """Unless `every` call is asked for, one that has none of a sparse metric is left out."""
    trace, window = profile.trace, profile.sums.window
    amounts = [each for leaf in leaves_of(metric.formula or metric) for each in (leaf.amount, leaf.per) if each]
    for rows, first, stop in _in_stretches(profile, wanted, not all(each.crosses_locations for each in amounts)):
        value = np.full(len(first), np.nan)
        if not metric.unavailable and all(each.has_rows for each in amounts):
            value = value_from_sums(metric, partial(_call_sums, rows=rows, first=first, stop=stop, inclusive=inclusive))
        found = dataclasses.replace(_timed(trace, window, first, stop), value=value)
        yield found.take(np.nan_to_num(value) != 0) if metric.amount.is_sparse and not every else found


def _call_sums(quantity: Quantity, rows: Stretch, first: Array, stop: Array, inclusive: bool) -> Array:
    measured = quantity.measured_on(rows.trace)
    if measured is not None and not measured[rows.location]:
        return np.full(len(first), np.nan)
    amounts, first, stop = quantity.by_row(rows), first - rows.first, stop - rows.first
    totals: Array = amounts[first]
    several = np.flatnonzero(stop > first + 1)
    if len(several) == 0:
        return totals
    first, stop = first[several], stop[several]
    if not inclusive:
        # Sorted by path, the rows that a call has to itself are consecutive.
        path = rows.trace.rows.path[rows.first : rows.stop]
        is_called = np.zeros(len(rows.trace.paths), bool)
        is_called[path[first]] = True
        own = np.flatnonzero(is_called[path])
        keys = np.sort(path[own].astype(np.int64) * len(path) + own, kind="stable")
        base = path[first].astype(np.int64) * len(path)
        amounts, first, stop = (
            amounts[keys % len(path)],
            np.searchsorted(keys, base + first),
            np.searchsorted(keys, base + stop),
        )
    running = np.concatenate([[0], np.cumsum(amounts, dtype=np.longdouble)])
    totals[several] = running[stop] - running[first]
    return totals
