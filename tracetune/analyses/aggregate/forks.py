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
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Forks(Spans):
    region: I32  # the parallel region's call path


@per_trace
def forks_of(trace: Trace) -> Forks:
    """From each outermost fork of a master thread to its join; without such records, its parallel regions' calls."""
    events, rows = trace.thread_events, trace.rows
    own = events.take((events.op <= Op.JOIN) & trace.is_master[events.location])
    if len(own) == 0:
        return _parallel_calls(trace)
    step = np.where(own.op == Op.FORK, 1, -1)
    depth = nesting(own.location, step)
    begins = np.flatnonzero((step == 1) & (depth == 1))
    ends = np.flatnonzero(depth == 0)
    join = pick(np.append(ends, -1), np.searchsorted(ends, begins))
    location, row = own.location[begins], own.row[begins]
    last = trace.row_offsets[location + 1] - 1
    body = np.minimum(row + 1, last)
    return Forks.of(
        location=location,
        row=row,
        start=own.time[begins],
        end=np.where(pick(own.location, join) == location, own.time[join], rows.time[last]),
        path=ANY_PATH,
        region=np.where(rows.flags[body] & ENTER_FLAG != 0, rows.path[body], rows.path[row]),
    )


@per_trace
def serial_spans(trace: Trace) -> Spans:
    """On the master of each process that forks."""
    forks = forks_of(trace)
    firsts = run_starts(forks.location)
    lasts = np.roll(firsts, -1)
    masters, time = forks.location[firsts], trace.rows.time
    since = np.roll(forks.end, 1)
    since[firsts] = time[trace.row_offsets[masters]]
    return spans_between(
        trace,
        np.concatenate([forks.location, masters]),
        np.concatenate([since, forks.end[lasts]]),
        np.concatenate([forks.start, time[trace.row_offsets[masters + 1] - 1]]),
    )


def master_of_locations(trace: Trace) -> Array:
    """The first location of each one's process."""
    masters: Array = np.arange(len(trace.locations)) - trace.locations.thread
    return masters


def nesting(location: Array, step: Array) -> Array:
    """The depth after each step in (+1) or out (-1), which starts anew on each location and never goes below 0."""
    depth = np.empty(len(step), np.int64)
    bounds = np.append(np.flatnonzero(run_starts(location)), len(step)).tolist()
    for first, stop in itertools.pairwise(bounds):
        running = np.cumsum(step[first:stop])
        depth[first:stop] = running - np.minimum(np.minimum.accumulate(running), 0)
    return depth


def _parallel_calls(trace: Trace) -> Forks:
    regions = omp_parallel_regions(trace)
    outermost = regions & ~with_callees(trace, np.flatnonzero(regions))[trace.paths.parent]
    outermost |= regions & (trace.paths.depth == 1)
    time = trace.rows.time
    forks = Forks.joined(
        Forks.of(
            location=trace.location_of_row(first),
            row=first,
            start=time[first],
            end=time[stop],
            path=ANY_PATH,
            region=trace.rows.path[first],
        )
        for first, stop in calls_of(trace, outermost)
    )
    return forks.take(trace.is_master[forks.location])
