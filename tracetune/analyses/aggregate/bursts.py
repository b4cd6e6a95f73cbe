"""A location's time, cut into bursts of useful time and the library calls between them."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.quantities import Quantity, Stretch
from tracetune.analyses.memo import recent
from tracetune.analyses.selection.selection import whole
from tracetune.basics.arrays import I64, U8, Array, run_starts
from tracetune.traces.codes import ACTIVITY_MASK, Activity
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Intervals(Table):
    first: I64  # rows, counted from the location's first
    rows: I64  # how many each has
    start: I64
    end: I64
    activity: U8


def whole_location(trace: Trace, location: int) -> Stretch:
    first, stop = trace.row_offsets[location : location + 2].tolist()
    return Stretch(trace, location, first, max(stop - 1, first), whole(trace))


@recent
def intervals_on(trace: Trace, location: int) -> Intervals:
    own = whole_location(trace, location)
    rows = trace.rows.take(slice(own.first, own.stop))
    activity = rows.flags & ACTIVITY_MASK
    first = np.flatnonzero(run_starts(activity) | (run_starts(rows.path) & (activity != Activity.USEFUL.value)))
    stop = np.append(first, len(rows))[1:]
    return Intervals(first, stop - first, rows.time[first], trace.rows.time[own.first + stop], activity[first])


@recent
def interval_sums(trace: Trace, location: int, quantity: Quantity) -> Array:
    first, measured = intervals_on(trace, location).first, quantity.measured_on(trace)
    if len(first) == 0 or (measured is not None and not measured[location]):
        return np.full(len(first), np.nan)
    return np.add.reduceat(quantity.by_row(whole_location(trace, location)), first)


def longest_rows(ticks: Array, first: Array) -> Array:
    """Of each run of rows that begins at an entry of `first`, the one with the most ticks."""
    if len(first) == 0:
        return first
    most = np.repeat(np.maximum.reduceat(ticks, first), np.diff(first, append=len(ticks)))
    candidates = np.flatnonzero(ticks[first[0] :] == most) + first[0]
    rows: Array = candidates[np.searchsorted(candidates, first)]
    return rows
