"""The parallel regions that master threads run, and the serial stretches between them."""

import itertools
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.spans import ANY_PATH, Spans, spans_between
from tracetune.analyses.contents.call_kinds import omp_parallel_regions
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import calls_of, with_callees
from tracetune.basics.arrays import I32, Array, pick, run_starts
from tracetune.traces.codes import ENTER_FLAG, Op
from tracetune.traces.tables import ThreadEvents
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Forks(Spans):
    region: I32  # the parallel region's call path


@per_trace
def forks_of(trace: Trace) -> Forks:
    """The outermost parallel regions of the master threads, from records of forks and joins if there are any."""
    events = trace.thread_events
    forks_and_joins = events.take((events.op <= Op.JOIN) & trace.is_master[events.location])
    if len(forks_and_joins) == 0:
        return _from_calls(trace)
    return _from_records(trace, forks_and_joins)


@per_trace
def serial_spans(trace: Trace) -> Spans:
    """On each master that forks, the time before, between and after its parallel regions."""
    forks = forks_of(trace)
    is_first = run_starts(forks.location)
    is_last = np.roll(is_first, -1)
    masters = forks.location[is_first]
    master_start = trace.rows.time[trace.row_offsets[masters]]
    master_end = trace.rows.time[trace.row_offsets[masters + 1] - 1]
    previous_end = np.roll(forks.end, 1)
    previous_end[is_first] = master_start
    # One span leads up to each fork, and one more follows each master's last join.
    return spans_between(
        trace,
        location=np.concatenate([forks.location, masters]),
        start=np.concatenate([previous_end, forks.end[is_last]]),
        end=np.concatenate([forks.start, master_end]),
    )


def master_of_locations(trace: Trace) -> Array:
    """For each location, the first location of its process."""
    masters: Array = np.arange(len(trace.locations)) - trace.locations.thread
    return masters


def nesting(location: Array, step: Array) -> Array:
    """The depth after each step in (+1) or out (-1). It starts anew on each location, and never goes below 0."""
    depth = np.empty(len(step), np.int64)
    offsets = np.append(np.flatnonzero(run_starts(location)), len(step)).tolist()
    for first, stop in itertools.pairwise(offsets):
        running = np.cumsum(step[first:stop])
        unmatched_exits = -np.minimum(np.minimum.accumulate(running), 0)
        depth[first:stop] = running + unmatched_exits
    return depth


def _from_records(trace: Trace, events: ThreadEvents) -> Forks:
    rows = trace.rows
    is_fork = events.op == Op.FORK
    depth = nesting(events.location, np.where(is_fork, 1, -1))
    fork = np.flatnonzero(is_fork & (depth == 1))
    joins = np.flatnonzero(depth == 0)
    join = pick(np.append(joins, -1), np.searchsorted(joins, fork))

    location = events.location[fork]
    row = events.row[fork]
    last_row = trace.row_offsets[location + 1] - 1
    # A fork without a join lasts until its location ends.
    is_joined = pick(events.location, join) == location
    # The parallel region is the call that follows the fork, where the trace has one.
    next_row = np.minimum(row + 1, last_row)
    enters_region = rows.flags[next_row] & ENTER_FLAG != 0
    return Forks.of(
        location=location,
        row=row,
        start=events.time[fork],
        end=np.where(is_joined, events.time[join], rows.time[last_row]),
        path=ANY_PATH,
        region=np.where(enters_region, rows.path[next_row], rows.path[row]),
    )


def _from_calls(trace: Trace) -> Forks:
    is_parallel = omp_parallel_regions(trace)
    is_in_parallel = with_callees(trace, np.flatnonzero(is_parallel))
    is_outermost = is_parallel & (~is_in_parallel[trace.paths.parent] | (trace.paths.depth == 1))
    forks = Forks.joined(
        Forks.of(
            location=trace.location_of_row(first),
            row=first,
            start=trace.rows.time[first],
            end=trace.rows.time[stop],
            path=ANY_PATH,
            region=trace.rows.path[first],
        )
        for first, stop in calls_of(trace, is_outermost)
    )
    return forks.take(trace.is_master[forks.location])
