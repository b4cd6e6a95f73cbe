"""Stretches of time on locations, such as waits, and what the rows under them add up to."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.selection.rows import slots_of_rows
from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import F64, I32, I64, U8, Array, GridBools, OutF64, OutI64
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.blocks import first_after
from tracetune.traces.codes import ACTIVITIES, ACTIVITY_MASK
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace

ANY_PATH = -1


@dataclass(frozen=True, eq=False)
class Spans(Table):
    """Sorted by location and time, and without overlaps."""

    location: I32
    row: I64  # at or before the start
    start: I64
    end: I64
    path: I32  # only rows of this path count, which leaves out a task or a flush in the middle of a wait

    def spans(self) -> "Spans":
        """Without the further columns of a subclass."""
        return Spans(self.location, self.row, self.start, self.end, self.path)

    def clipped(self, window: Window) -> tuple[Array, Array]:
        return np.clip(self.start, window.start, window.end), np.clip(self.end, window.start, window.end)

    def on(self, location: int) -> slice:
        return slice(*np.searchsorted(self.location, [location, location + 1]))


def spans_between(trace: Trace, location: Array, start: Array, end: Array) -> Spans:
    """Of any path. Empty ones are dropped."""
    order = np.lexsort((start, location))
    order = order[(end > start)[order]]
    location, start = location[order], start[order]
    return Spans.of(location=location, row=rows_at(trace, location, start), start=start, end=end[order], path=ANY_PATH)


def rows_at(trace: Trace, location: Array, time: Array) -> Array:
    """The row that runs at each moment; before a location's first event, its first."""
    rows = np.empty(len(time), np.int64)
    _find_rows(trace.rows.time, trace.row_offsets, location.astype(np.int32), time.astype(np.float64), rows)
    return rows


def sole_slots(trace: Trace, spans: Spans) -> Array:
    """The slot of each span that lies within one row, or -1."""
    rows = trace.rows
    following = np.minimum(spans.row + 1, trace.row_offsets[spans.location + 1] - 1)
    is_within = (rows.time[spans.row] <= spans.start) & (spans.end <= rows.time[following])
    is_within &= (spans.path == ANY_PATH) | (spans.path == rows.path[spans.row])
    return np.where(is_within, slots_of_rows(trace, spans.row), -1)


def ticks_by_slot(trace: Trace, spans: Spans, window: Window, locations: Array, sole: Array | None = None) -> Array:
    """`sole`, from `sole_slots`, spares most spans a look at the rows."""
    ticks, rows = np.zeros(len(trace.slots)), trace.rows
    sole = np.full(len(spans), -1) if sole is None else sole
    _sum_by_slot(
        rows.time, rows.path, rows.flags, trace.row_offsets, trace.slot_keys, locations.view(np.uint8),
        spans.location, spans.row, spans.start, spans.end, spans.path, sole, window.start, window.end,
        np.zeros(len(trace.paths), np.int64), ticks,
    )  # fmt: skip
    return ticks


def ticks_by_span(trace: Trace, spans: Spans, window: Window, wanted: Array | None = None) -> Array:
    """`wanted` is a mask of [path, activity]; see `rows_wanted`."""
    ticks, rows = np.zeros(len(spans)), trace.rows
    _sum_by_span(
        rows.time, rows.path, rows.flags, trace.row_offsets, rows_wanted(trace) if wanted is None else wanted,
        spans.location, spans.row, spans.start, spans.end, spans.path, window.start, window.end, ticks,
    )  # fmt: skip
    return ticks


def rows_wanted(trace: Trace, paths: Array | None = None, activities: tuple[int, ...] = ()) -> Array:
    """Rows on the paths of this mask and in these activities; by default all."""
    wanted = np.ones((len(trace.paths), ACTIVITIES), bool)
    if paths is not None:
        wanted &= paths[:, None]
    if activities:
        wanted &= np.isin(np.arange(ACTIVITIES), activities)
    return wanted


def ticks_by_row(trace: Trace, spans: Spans, location: int, first: int, stop: int, window: Window) -> Array:
    own = spans.take(spans.on(location))
    if len(own) == 0:
        return np.zeros(stop - first)
    time = np.clip(trace.rows.time[first : stop + 1], window.start, window.end)
    before = np.concatenate([[0], np.cumsum(own.end - own.start)])
    latest = np.maximum(np.searchsorted(own.start, time, "right") - 1, 0)
    covered = before[latest] + np.clip(time, own.start[latest], own.end[latest]) - own.start[latest]
    path = own.path[np.maximum(np.searchsorted(own.start, time[1:]) - 1, 0)]
    ticks: Array = np.diff(covered) * ((path == ANY_PATH) | (path == trace.rows.path[first:stop]))
    return ticks


@helper
def slot_with(slot_keys: Array, key: int) -> int:
    return min(first_after(slot_keys, 0, len(slot_keys), key - 1), len(slot_keys) - 1)


@kernel
def _find_rows(time: I64, row_offsets: I64, location: I32, moment: F64, found: OutI64) -> None:
    for index in range(len(found)):
        first, stop = row_offsets[location[index]], row_offsets[location[index] + 1]
        found[index] = max(first_after(time, first, stop, moment[index]) - 1, first)


@kernel
def _sum_by_slot(
    time: I64,
    path: I32,
    flags: U8,
    row_offsets: I64,
    slot_keys: I64,
    in_scope: U8,
    location: I32,
    first_row: I64,
    start: I64,
    end: I64,
    only: I32,
    sole: I64,
    low: float,
    high: float,
    last_slot: OutI64,
    ticks: OutF64,
) -> None:
    for span in range(len(location)):
        left, right = max(start[span], low), min(end[span], high)
        if left >= right or not in_scope[location[span]]:
            continue
        if sole[span] >= 0:
            ticks[sole[span]] += right - left
            continue
        row, last = first_row[span], row_offsets[location[span] + 1] - 1
        if left > start[span]:
            row = max(first_after(time, row, last, left) - 1, row)
        while row < last and time[row] < right:
            if only[span] == ANY_PATH or only[span] == path[row]:
                key = (location[span] * len(last_slot) + path[row]) * ACTIVITIES + (flags[row] & ACTIVITY_MASK)
                if slot_keys[last_slot[path[row]]] != key:
                    last_slot[path[row]] = slot_with(slot_keys, key)
                ticks[last_slot[path[row]]] += max(min(time[row + 1], right) - max(time[row], left), 0.0)
            row += 1


@kernel
def _sum_by_span(
    time: I64,
    path: I32,
    flags: U8,
    row_offsets: I64,
    wanted: GridBools,
    location: I32,
    first_row: I64,
    start: I64,
    end: I64,
    only: I32,
    low: float,
    high: float,
    ticks: OutF64,
) -> None:
    for span in range(len(location)):
        left, right = max(start[span], low), min(end[span], high)
        row, last, total = first_row[span], row_offsets[location[span] + 1] - 1, 0.0
        while left < right and row < last and time[row] < right:
            if wanted[path[row], flags[row] & ACTIVITY_MASK] and (only[span] == ANY_PATH or only[span] == path[row]):
                total += max(min(time[row + 1], right) - max(time[row], left), 0.0)
            row += 1
        ticks[span] = total
