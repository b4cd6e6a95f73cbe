"""A location's time, cut into intervals: bursts of useful time, and the library calls between them."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.quantities import Quantity, Stretch
from tracetune.analyses.memo import recent
from tracetune.analyses.selection.selection import whole
from tracetune.basics.arrays import I64, U8, Array, run_starts
from tracetune.traces.codes import Activity
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Intervals(Table):
    first: I64  # the first row, counted from the location's first
    row_count: I64
    start: I64  # in ticks
    end: I64
    activity: U8


def whole_location(trace: Trace, location: int) -> Stretch:
    """All of a location's rows but the last, which has no length."""
    first, stop = trace.row_offsets[location : location + 2].tolist()
    return Stretch(trace, location, first, max(stop - 1, first), whole(trace))


@recent
def intervals_on(trace: Trace, location: int) -> Intervals:
    """A burst goes on from function to function. Any other interval ends when the call path changes."""
    rows = whole_location(trace, location)
    activity = rows.activities
    starts_call = run_starts(rows.paths) & (activity != Activity.USEFUL.value)
    first = np.flatnonzero(run_starts(activity) | starts_call)
    stop = np.append(first, rows.count)[1:]
    return Intervals(
        first=first,
        row_count=stop - first,
        start=trace.rows.time[rows.first + first],
        end=trace.rows.time[rows.first + stop],
        activity=activity[first],
    )


@recent
def interval_sums(trace: Trace, location: int, quantity: Quantity) -> Array:
    first = intervals_on(trace, location).first
    if len(first) == 0 or not quantity.is_measured_on(trace, location):
        return np.full(len(first), np.nan)
    return np.add.reduceat(quantity.by_row(whole_location(trace, location)), first)


def longest_rows(lengths: Array, first: Array) -> Array:
    """`first` cuts the rows into runs. Of each run, the row with the greatest length; of equal ones, the earliest."""
    if len(first) == 0:
        return first
    greatest = np.maximum.reduceat(lengths, first)
    greatest_by_row = np.repeat(greatest, np.diff(first, append=len(lengths)))
    candidates = np.flatnonzero(lengths[first[0] :] == greatest_by_row) + first[0]
    rows: Array = candidates[np.searchsorted(candidates, first)]
    return rows
