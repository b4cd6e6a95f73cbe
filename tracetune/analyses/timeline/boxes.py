"""Finds the call that lies under the pointer."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.selection.rows import block_index, long_call_index
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.frames import NOTHING, Lane, shown_paths
from tracetune.basics.arrays import Array
from tracetune.traces.calls import find_calls
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Box:
    location: int
    path: int
    call: Window | None  # None where the path is inherited from the forking thread


def box_at(trace: Trace, lane: Lane, pixel: Window, name: int) -> Box | None:
    """The call that gives a pixel its colour: of those with that name, the one on the path with the most time."""
    first, stop = _rows_in(trace, lane.location, pixel)
    if first >= stop:
        return None
    shown = shown_paths(trace, lane.depth)[trace.rows.path[first:stop]]
    has_name = (shown != NOTHING) & (trace.name_of_path[shown] == name)
    ticks_in_pixel = np.diff(np.clip(trace.rows.time[first : stop + 1], pixel.start, pixel.end))
    ticks = np.where(has_name, ticks_in_pixel, 0)
    if not ticks.any():
        return None
    path = int(np.bincount(np.maximum(shown, 0), ticks).argmax())
    longest_row = first + int(np.where(shown == path, ticks, 0).argmax())
    return Box(lane.location, path, _call_around(trace, longest_row, path))


def _rows_in(trace: Trace, location: int, window: Window) -> tuple[int, int]:
    """The range of the location's rows whose segments overlap the window."""
    offset, next_offset = trace.row_offsets[location : location + 2].tolist()
    time = trace.rows.time[offset:next_offset]
    first = int(np.searchsorted(time, int(np.floor(window.start)), "right")) - 1
    stop = int(np.searchsorted(time, int(np.ceil(window.end))))
    return offset + max(first, 0), offset + min(stop, len(time) - 1)


def _call_around(trace: Trace, row: int, path: int) -> Window | None:
    """The call on this path that holds the row. It is either listed as a long call, or lies within the row's block."""
    first_rows = trace.long_calls.first_row
    stop_rows = trace.long_calls.stop_row
    holds_row = (long_call_index(trace).path == path) & (first_rows <= row) & (row < stop_rows)
    if not holds_row.any():
        first_rows, stop_rows = _calls_in_block_of(trace, row, path)
        holds_row = (first_rows <= row) & (row < stop_rows)
    if not holds_row.any():
        return None
    call = holds_row.argmax()
    return Window(float(trace.rows.time[first_rows[call]]), float(trace.rows.time[stop_rows[call]]))


def _calls_in_block_of(trace: Trace, row: int, path: int) -> tuple[Array, Array]:
    blocks = block_index(trace).rows
    block = np.searchsorted(blocks.first, row, "right") - 1
    stop = min(blocks.stop[block], blocks.last_of_location[block]) + 1
    is_wanted = np.arange(len(trace.paths)) == path
    return find_calls(trace.rows, trace.paths, blocks.first[block], stop, is_wanted)
