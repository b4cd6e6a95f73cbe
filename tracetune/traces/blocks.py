"""Sums over blocks of rows. The store keeps them for whole blocks; a window needs them for the blocks it cuts."""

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

_TICKS, _VISITS, _LONGEST, _CARRIED = range(4)


@dataclass(frozen=True)
class RowRanges:
    """Stretches of rows, each within one location."""

    location: Array
    first: Array
    stop: Array
    last_of_location: Array  # the row that has no length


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
    """Segments are clipped to the window; an enter counts if start <= its time < end."""
    lengths = ranges.stop - ranges.first
    most = int(np.minimum(lengths, len(paths) * ACTIVITIES).sum())
    keys, totals = np.empty(most, np.int64), np.empty((most, 4))
    first_cell = np.zeros(len(lengths) + 1, np.int64)
    cell_of_row = np.empty(int(lengths.sum()), np.int32)
    cell_of_key = np.zeros(len(paths) * ACTIVITIES, np.int32)
    stack = np.empty((int(paths.depth.max()) + 1, 2), np.int64)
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
    """For each cell, what these series add to it, and for how many of its ticks they have a value.

    The ranges are sorted by location. A level adds its integral over ticks.
    """
    chosen = data.series.take(series)
    first_range = np.searchsorted(ranges.location, chosen.location)
    stop_range = np.searchsorted(ranges.location, chosen.location, "right")
    modes = data.mode_of_counter[chosen.counter]
    jobs = np.column_stack([first_range, stop_range, chosen.first_moment, chosen.first_reading, chosen.count, modes])
    totals = np.zeros((cell_count, 2))
    _sum_counter(
        rows.time, ranges.first, ranges.stop, ranges.last_of_location, offsets_of(ranges.stop - ranges.first),
        data.moments.time, data.moments.row, data.readings.value, jobs, start, end, cell_of_row, totals,
    )  # fmt: skip
    return totals[:, 0], totals[:, 1]


@helper
def first_after(times: Array, low: int, high: int, moment: float) -> int:
    """The first index in [low, high) whose time is later than `moment`, or `high`."""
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
    """`cell_of_key` holds a cell plus one, so that zeros and earlier ranges both read as "none yet"."""
    cells, done = 0, 0
    for index in range(len(firsts)):
        stop, last, depth = stops[index], lasts[index], 0
        for row in range(firsts[index], stop + 1):
            now = time[min(row, last)]
            while depth > 0 and (
                row == stop or ends_call(path[stack[depth - 1, 0]], path[row], flags[row], subtree_end)
            ):
                depth -= 1
                began, cell = stack[depth, 0], stack[depth, 1]
                totals[cell, _LONGEST] = max(totals[cell, _LONGEST], min(now, end) - max(time[began], start))
                if time[began] < start < now and row < stop and flags[began] & ENTER_FLAG:
                    totals[cell, _CARRIED] += 1
            if row == stop:
                break

            key = path[row] * ACTIVITIES + (flags[row] & ACTIVITY_MASK)
            cell = cell_of_key[key] - 1
            if cell < first_cell[index]:
                cell = cells
                cells += 1
                cell_of_key[key] = cells
                keys[cell] = key
                for column in range(4):
                    totals[cell, column] = 0.0
            totals[cell, _TICKS] += max(min(time[min(row + 1, last)], end) - max(now, start), 0.0)
            if flags[row] & ENTER_FLAG and start <= now < end:
                totals[cell, _VISITS] += 1
            if depth == 0 or path[stack[depth - 1, 0]] != path[row]:
                stack[depth, 0] = row
                stack[depth, 1] = cell
                depth += 1
            cell_of_row[done] = cell
            done += 1
        first_cell[index + 1] = cells


@helper
def _between_readings(mode: int, earlier: float, later: float, length: float, overlap: float) -> float:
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
    row_offsets: I64,
    moment: I64,
    moment_row: I64,
    value: F64,
    jobs: GridI64,
    start: float,
    end: float,
    cell_of_row: I32,
    totals: OutGridF64,
) -> None:
    for job in range(len(jobs)):
        low, high, mode = jobs[job, 2], jobs[job, 2] + jobs[job, 4], jobs[job, 5]
        to_value = jobs[job, 3] - low
        holds_on = mode == CounterMode.LEVEL_UNTIL_NEXT or mode == CounterMode.LEVEL_AT_POINT
        for index in range(jobs[job, 0], jobs[job, 1]):
            first, stop, last = firsts[index], stops[index], lasts[index]
            to_cell = row_offsets[index] - first
            row, range_end = first, time[min(stop, last)]
            # The interval that `reading` ends; after the last reading, a level holds to the location's end.
            reading = max(first_after(moment, low, high, time[first] - 0.5), low + 1)
            while reading < high + holds_on and moment[reading - 1] <= range_end:
                opens, closes = moment[reading - 1], moment[reading] if reading < high else time[last]
                earlier, later = value[reading - 1 + to_value], value[min(reading, high - 1) + to_value]
                if closes == opens:
                    if mode == CounterMode.CUMULATIVE and start <= opens < end and first <= moment_row[reading] < stop:
                        totals[cell_of_row[moment_row[reading] + to_cell], 0] += later - earlier
                else:
                    while row < stop:
                        row_end = time[min(row + 1, last)]
                        overlap = min(min(row_end, closes), end) - max(max(time[row], opens), start)
                        if overlap > 0:
                            cell = cell_of_row[row + to_cell]
                            totals[cell, 0] += _between_readings(mode, earlier, later, closes - opens, overlap)
                            totals[cell, 1] += overlap
                        if row_end > closes:
                            break
                        row += 1
                reading += 1
