"""Sums the time, visits and counters of ranges of rows, by call path and activity.

A conversion does this for every block, and stores the sums as cells. A profile of a window adds the stored cells of the
blocks that it covers, and does this again only for the blocks that it cuts.
"""

from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import (
    F64,
    I32,
    I64,
    U8,
    Array,
    GridI64,
    OutGridF64,
    OutGridI64,
    OutI32,
    OutI64,
    offsets_of,
)
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.calls import ends_call
from tracetune.traces.codes import ACTIVITIES, ACTIVITY_MASK, ENTER_FLAG, CounterMode
from tracetune.traces.tables import Paths, ReadingMoments, Readings, Rows, Series

# The columns of the two-dimensional arrays that the kernels work on:
_TICKS, _VISITS, _LONGEST, _CARRIED = range(4)  # a cell's totals
_FIRST_ROW, _CELL, _CALLER_PATH = range(3)  # a call that is open
_AMOUNT, _COVERED_TICKS = range(2)  # a cell's totals of a counter
_FIRST_RANGE, _STOP_RANGE, _FIRST_MOMENT, _FIRST_READING, _READING_COUNT, _MODE = range(6)  # a series to be summed


@dataclass(frozen=True)
class RowRanges:
    """Ranges of rows, each within one location."""

    location: Array
    first: Array
    stop: Array
    last_of_location: Array  # the location's last row, which has no length


@dataclass(frozen=True)
class Summed:
    """One cell for each (path, activity) that occurs in each range."""

    first_cell: Array  # for each range, and lastly the number of cells
    path: Array
    activity: Array
    ticks: Array
    visits: Array
    longest: Array  # of the calls, as far as they lie within the range
    carried: Array  # calls within the range that were running when the window began
    cell_of_row: Array  # for the ranges' rows, concatenated


def sum_rows(rows: Rows, paths: Paths, ranges: RowRanges, start: float, end: float) -> Summed:
    """Sums the rows between two times. Segments are clipped, and an enter is a visit if start <= its time < end."""
    lengths = ranges.stop - ranges.first
    most_cells = int(np.minimum(lengths, len(paths) * ACTIVITIES).sum())
    keys = np.empty(most_cells, np.int64)
    totals = np.empty((most_cells, 4))
    first_cell = np.zeros(len(lengths) + 1, np.int64)
    cell_of_row = np.empty(int(lengths.sum()), np.int32)
    cell_of_key = np.zeros(len(paths) * ACTIVITIES, np.int32)
    stack = np.empty((int(paths.depth.max()) + 1, 3), np.int64)
    _sum_rows(
        rows.time, rows.path, rows.flags, paths.subtree_end,
        ranges.first, ranges.stop, ranges.last_of_location, start, end,
        cell_of_key, stack, first_cell, keys, totals, cell_of_row,
    )  # fmt: skip
    count = first_cell[-1]
    ticks, visits, longest, carried = totals[:count].T.copy()
    path, activity = np.divmod(keys[:count], ACTIVITIES)
    return Summed(first_cell, path, activity, ticks, visits, longest, carried, cell_of_row)


@dataclass(frozen=True)
class CounterData:
    """The tables that hold a trace's counters."""

    series: Series
    moments: ReadingMoments
    readings: Readings
    mode_of_counter: Array


def sum_counter(
    rows: Rows,
    data: CounterData,
    ranges: RowRanges,
    series: Array,
    cell_of_row: Array,
    cell_count: int,
    start: float,
    end: float,
) -> tuple[Array, Array]:
    """Returns for each cell what these series add to it, and for how many of its ticks they have a value.

    The ranges must be sorted by location. A running total adds its change, and a level its integral over the ticks.
    """
    chosen = data.series.take(series)
    first_range = np.searchsorted(ranges.location, chosen.location)
    stop_range = np.searchsorted(ranges.location, chosen.location, "right")
    modes = data.mode_of_counter[chosen.counter]
    jobs = np.column_stack([first_range, stop_range, chosen.first_moment, chosen.first_reading, chosen.count, modes])
    totals = np.zeros((cell_count, 2))
    range_offsets = offsets_of(ranges.stop - ranges.first)
    _sum_counter(
        rows.time, ranges.first, ranges.stop, ranges.last_of_location, range_offsets,
        data.moments.time, data.moments.row, data.readings.value, jobs, start, end, cell_of_row, totals,
    )  # fmt: skip
    return totals[:, _AMOUNT], totals[:, _COVERED_TICKS]


@helper
def first_after(times: Array, low: int, high: int, moment: float) -> int:
    """Returns the first index in [low, high) whose time is later than `moment`, or `high`."""
    while low < high:
        middle = (low + high) >> 1
        if times[middle] <= moment:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _sum_rows(
    time: I64,
    path: I32,
    flags: U8,
    subtree_end: I32,
    firsts: I64,
    stops: I64,
    lasts: I64,
    start: float,
    end: float,
    cell_of_key: OutI32,
    stack: OutGridI64,
    first_cell: OutI64,
    keys: OutI64,
    totals: OutGridF64,
    cell_of_row: OutI32,
) -> None:
    """A key stands for a path and an activity.

    `cell_of_key` holds the key's latest cell plus one. Zero and a cell of an earlier range both mean that the present
    range has none yet, so the array need not be cleared.
    """
    cell_count = 0
    rows_done = np.uint64(0)  # an unsigned index spares numba's check for a negative one
    for row_range in range(len(firsts)):
        stop = stops[row_range]
        last = lasts[row_range]
        first_cell_of_range = first_cell[row_range]
        depth = 0
        open_path = -1
        now = time[min(firsts[row_range], last)]
        # One step past the range's end closes the calls that are still open.
        for row in range(firsts[row_range], stop + 1):
            is_past_end = row == stop
            row_path = 0 if is_past_end else path[np.uint64(row)]
            row_flags = 0 if is_past_end else flags[np.uint64(row)]
            while depth > 0 and (is_past_end or ends_call(open_path, row_path, row_flags, subtree_end)):
                depth -= 1
                began = np.uint64(stack[np.uint64(depth), _FIRST_ROW])
                cell = np.uint64(stack[np.uint64(depth), _CELL])
                duration = min(now, end) - max(time[began], start)
                totals[cell, _LONGEST] = max(totals[cell, _LONGEST], duration)
                if time[began] < start < now and not is_past_end and flags[began] & ENTER_FLAG:
                    totals[cell, _CARRIED] += 1
                open_path = stack[np.uint64(depth), _CALLER_PATH]
            if is_past_end:
                break

            key = np.uint64(row_path * ACTIVITIES + (row_flags & ACTIVITY_MASK))
            if cell_of_key[key] <= first_cell_of_range:
                keys[cell_count] = key
                for column in range(4):
                    totals[cell_count, column] = 0.0
                cell_count += 1
                cell_of_key[key] = cell_count
            cell = np.uint64(cell_of_key[key] - 1)

            row_end = time[np.uint64(min(row + 1, last))]
            totals[cell, _TICKS] += max(min(row_end, end) - max(now, start), 0.0)
            if row_flags & ENTER_FLAG and start <= now < end:
                totals[cell, _VISITS] += 1
            if open_path != row_path:
                stack[np.uint64(depth), _FIRST_ROW] = row
                stack[np.uint64(depth), _CELL] = cell
                stack[np.uint64(depth), _CALLER_PATH] = open_path
                open_path = row_path
                depth += 1
            cell_of_row[rows_done] = cell
            rows_done += np.uint64(1)
            now = row_end
        first_cell[row_range + 1] = cell_count


@helper
def _between_readings(mode: int, earlier: float, later: float, length: float, overlap: float) -> float:
    """What a counter adds in `overlap` of the `length` ticks between two readings."""
    if mode == CounterMode.CUMULATIVE:
        return (later - earlier) * (overlap / length)
    if mode == CounterMode.LEVEL_SINCE_LAST:
        return later * overlap
    if mode == CounterMode.LEVEL_UNTIL_NEXT:
        return earlier * overlap
    return (earlier + later) / 2 * overlap


@kernel
def _sum_counter(
    time: I64,
    firsts: I64,
    stops: I64,
    lasts: I64,
    range_offsets: I64,
    moment: I64,
    moment_row: I64,
    value: F64,
    jobs: GridI64,
    start: float,
    end: float,
    cell_of_row: I32,
    totals: OutGridF64,
) -> None:
    """Walks the intervals between a series' readings and the rows side by side, and shares each among the rows."""
    for job in range(len(jobs)):
        first_moment = jobs[job, _FIRST_MOMENT]
        stop_moment = first_moment + jobs[job, _READING_COUNT]
        moment_to_value = jobs[job, _FIRST_READING] - first_moment
        mode = jobs[job, _MODE]
        # These levels have one more interval, from the last reading to the location's end.
        holds_after_last = mode == CounterMode.LEVEL_UNTIL_NEXT or mode == CounterMode.LEVEL_AT_POINT
        stop_reading = stop_moment + 1 if holds_after_last else stop_moment

        for row_range in range(jobs[job, _FIRST_RANGE], jobs[job, _STOP_RANGE]):
            first, stop = firsts[row_range], stops[row_range]
            last = lasts[row_range]
            row_to_index = range_offsets[row_range] - first
            range_end = time[min(stop, last)]
            row = first
            # `reading` is the one that closes the present interval. It begins as the first within the range.
            reading = max(first_after(moment, first_moment, stop_moment, time[first] - 0.5), first_moment + 1)
            while reading < stop_reading and moment[reading - 1] <= range_end:
                opens = moment[reading - 1]
                closes = moment[reading] if reading < stop_moment else time[last]
                earlier = value[reading - 1 + moment_to_value]
                later = value[min(reading, stop_moment - 1) + moment_to_value]
                if closes == opens:
                    # A change that took no time goes to the row in which it was read.
                    if mode == CounterMode.CUMULATIVE and start <= opens < end and first <= moment_row[reading] < stop:
                        totals[cell_of_row[moment_row[reading] + row_to_index], _AMOUNT] += later - earlier
                else:
                    while row < stop:
                        row_end = time[np.uint64(min(row + 1, last))]
                        overlap = min(min(row_end, closes), end) - max(max(time[np.uint64(row)], opens), start)
                        if overlap > 0:
                            cell = np.uint32(cell_of_row[np.uint64(row + row_to_index)])
                            totals[cell, _AMOUNT] += _between_readings(mode, earlier, later, closes - opens, overlap)
                            totals[cell, _COVERED_TICKS] += overlap
                        if row_end > closes:
                            break
                        row += 1
                reading += 1
