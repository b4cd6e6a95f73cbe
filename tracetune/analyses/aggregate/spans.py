"""Spans of time on locations, such as waits, and what the rows under them add up to."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.quantities import activity_mask
from tracetune.analyses.selection.rows import slots_of_rows
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.sharing import pieces_of, shared
from tracetune.basics.arrays import F64, I32, I64, U8, Array, GridBools, OutF64, OutI64
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.blocks import first_after
from tracetune.traces.codes import ACTIVITIES, ACTIVITY_MASK
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace

ANY_PATH = -1
_NO_SLOT = -1


@dataclass(frozen=True, eq=False)
class Spans(Table):
    """Sorted by location and time, and without overlaps."""

    location: I32
    row: I64  # at or before the start
    start: I64  # in ticks
    end: I64
    # Only the rows of this path count, which leaves out a task or a flush in the middle of a wait. May be ANY_PATH.
    path: I32

    def spans(self) -> "Spans":
        """Without the further columns of a subclass."""
        return Spans(self.location, self.row, self.start, self.end, self.path)

    def clipped(self, window: Window) -> tuple[Array, Array]:
        """The starts and ends, cut to the window."""
        return np.clip(self.start, window.start, window.end), np.clip(self.end, window.start, window.end)

    def on(self, location: int) -> slice:
        first, stop = np.searchsorted(self.location, [location, location + 1])
        return slice(first, stop)


def spans_between(trace: Trace, location: Array, start: Array, end: Array) -> Spans:
    """Sorted spans that count the rows of any path. Empty ones are dropped."""
    order = np.lexsort((start, location))
    order = order[(end > start)[order]]
    location = location[order]
    start = start[order]
    return Spans.of(location=location, row=rows_at(trace, location, start), start=start, end=end[order], path=ANY_PATH)


def rows_at(trace: Trace, location: Array, time: Array) -> Array:
    """The row that runs at each moment. Before a location's first event, that is its first row."""
    rows = np.empty(len(time), np.int64)
    _find_rows(trace.rows.time, trace.row_offsets, location.astype(np.int32), time.astype(np.float64), rows)
    return rows


def sole_slots(trace: Trace, spans: Spans) -> Array:
    """The slot of each span that lies within a single row, and -1 for the others."""
    rows = trace.rows
    next_row = np.minimum(spans.row + 1, trace.row_offsets[spans.location + 1] - 1)
    is_within_row = (rows.time[spans.row] <= spans.start) & (spans.end <= rows.time[next_row])
    row_counts = (spans.path == ANY_PATH) | (spans.path == rows.path[spans.row])
    return np.where(is_within_row & row_counts, slots_of_rows(trace, spans.row), _NO_SLOT)


def ticks_by_slot(trace: Trace, spans: Spans, window: Window, locations: Array, sole: Array | None = None) -> Array:
    """The ticks that the spans cover in each slot. With `sole`, from `sole_slots`, most rows need not be read."""
    if sole is None:
        sole = np.full(len(spans), _NO_SLOT)
    rows = trace.rows
    last_slot_of_path = np.zeros(len(trace.paths), np.int64)
    ticks = np.zeros(len(trace.slots))
    _sum_by_slot(
        rows.time, rows.path, rows.flags, trace.row_offsets, trace.slot_keys, locations.view(np.uint8),
        spans.location, spans.row, spans.start, spans.end, spans.path, sole, window.start, window.end,
        last_slot_of_path, ticks,
    )  # fmt: skip
    return ticks


def ticks_by_span(trace: Trace, spans: Spans, window: Window, wanted: Array | None = None) -> Array:
    """The ticks that each span covers. With `wanted`, from `rows_wanted`, only those rows count."""
    if wanted is None:
        wanted = rows_wanted(trace)
    pieces = [(spans.spans().take(piece), window, wanted) for piece in pieces_of(trace, len(spans))]
    parts = shared(trace, _ticks_by_span, pieces)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _ticks_by_span(trace: Trace, spans: Spans, window: Window, wanted: Array) -> Array:
    rows = trace.rows
    ticks = np.zeros(len(spans))
    _sum_by_span(
        rows.time, rows.path, rows.flags, trace.row_offsets, wanted,
        spans.location, spans.row, spans.start, spans.end, spans.path, window.start, window.end, ticks,
    )  # fmt: skip
    return ticks


def rows_wanted(trace: Trace, paths: Array | None = None, activities: tuple[int, ...] = ()) -> Array:
    """A mask of [path, activity] for the rows on the paths of this mask and in these activities; by default all."""
    wanted = np.ones((len(trace.paths), ACTIVITIES), bool)
    if paths is not None:
        wanted &= paths[:, None]
    if activities:
        wanted &= activity_mask(activities)
    return wanted


def ticks_by_row(trace: Trace, spans: Spans, location: int, first: int, stop: int, window: Window) -> Array:
    """The ticks that the spans cover in each of a location's rows from `first` to `stop`."""
    spans = spans.take(spans.on(location))
    if len(spans) == 0:
        return np.zeros(stop - first)
    edges = np.clip(trace.rows.time[first : stop + 1], window.start, window.end)

    # Up to each edge, the spans cover all of the earlier ones, and a part of the latest that has begun.
    covered_before_span = np.concatenate([[0], np.cumsum(spans.end - spans.start)])
    latest = np.maximum(np.searchsorted(spans.start, edges, "right") - 1, 0)
    latest_start = spans.start[latest]
    covered = covered_before_span[latest] + np.clip(edges, latest_start, spans.end[latest]) - latest_start

    span_of_row = np.maximum(np.searchsorted(spans.start, edges[1:]) - 1, 0)
    span_path = spans.path[span_of_row]
    row_counts = (span_path == ANY_PATH) | (span_path == trace.rows.path[first:stop])
    ticks: Array = np.diff(covered) * row_counts
    return ticks


@helper
def slot_with(slot_keys: Array, key: int) -> int:
    """The slot with this key, for kernels; see `slots_of`."""
    return min(first_after(slot_keys, 0, len(slot_keys), key - 1), len(slot_keys) - 1)


@kernel
def _find_rows(time: I64, row_offsets: I64, location: I32, moment: F64, rows: OutI64) -> None:
    for index in range(len(rows)):
        first = row_offsets[location[index]]
        stop = row_offsets[location[index] + 1]
        rows[index] = max(first_after(time, first, stop, moment[index]) - 1, first)


@kernel
def _sum_by_slot(
    time: I64,
    path: I32,
    flags: U8,
    row_offsets: I64,
    slot_keys: I64,
    in_scope: U8,
    span_location: I32,
    span_row: I64,
    span_start: I64,
    span_end: I64,
    span_path: I32,
    sole_slot: I64,
    window_start: float,
    window_end: float,
    last_slot_of_path: OutI64,
    ticks: OutF64,
) -> None:
    """A path's next row is nearly always in the same slot as its last, so `last_slot_of_path` saves most searches."""
    path_count = len(last_slot_of_path)
    for span in range(len(span_location)):
        location = span_location[span]
        start = max(span_start[span], window_start)
        end = min(span_end[span], window_end)
        if start >= end or not in_scope[location]:
            continue
        if sole_slot[span] != _NO_SLOT:
            ticks[sole_slot[span]] += end - start
            continue

        row = span_row[span]
        last_row = row_offsets[location + 1] - 1
        if start > span_start[span]:
            row = max(first_after(time, row, last_row, start) - 1, row)
        while row < last_row and time[row] < end:
            if span_path[span] == ANY_PATH or span_path[span] == path[row]:
                key = (location * path_count + path[row]) * ACTIVITIES + (flags[row] & ACTIVITY_MASK)
                slot = last_slot_of_path[path[row]]
                if slot_keys[slot] != key:
                    slot = slot_with(slot_keys, key)
                    last_slot_of_path[path[row]] = slot
                ticks[slot] += max(min(time[row + 1], end) - max(time[row], start), 0.0)
            row += 1


@kernel
def _sum_by_span(
    time: I64,
    path: I32,
    flags: U8,
    row_offsets: I64,
    wanted: GridBools,
    span_location: I32,
    span_row: I64,
    span_start: I64,
    span_end: I64,
    span_path: I32,
    window_start: float,
    window_end: float,
    ticks: OutF64,
) -> None:
    for span in range(len(span_location)):
        start = max(span_start[span], window_start)
        end = min(span_end[span], window_end)
        only_path = span_path[span]
        # An unsigned index spares numba's check for a negative one.
        row = np.uint64(span_row[span])
        last_row = np.uint64(row_offsets[span_location[span] + 1] - 1)
        total = 0.0
        while start < end and row < last_row and time[row] < end:
            next_row = row + np.uint64(1)
            is_on_path = only_path == ANY_PATH or only_path == path[row]
            if is_on_path and wanted[np.uint32(path[row]), flags[row] & ACTIVITY_MASK]:
                total += max(min(time[next_row], end) - max(time[row], start), 0.0)
            row = next_row
        ticks[span] = total
