"""Finding rows, blocks and calls without reading the whole trace."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import Array, batches, run_starts
from tracetune.traces.blocks import RowRanges
from tracetune.traces.calls import find_calls
from tracetune.traces.codes import ACTIVITY_MASK, ROOT
from tracetune.traces.trace import Trace, slot_keys


@dataclass(frozen=True)
class BlockIndex:
    """The rows, the times and the cells of each stored block."""

    rows: RowRanges
    start: Array  # in ticks
    end: Array
    cell_offsets: Array
    block_of_cell: Array

    def ranges(self, blocks: Array) -> RowRanges:
        rows = self.rows
        return RowRanges(rows.location[blocks], rows.first[blocks], rows.stop[blocks], rows.last_of_location[blocks])

    def touching(self, window: Window, locations: Array) -> Array:
        """A mask of the blocks that reach into the window, on the locations of this mask."""
        mask: Array = (self.end >= window.start) & (self.start <= window.end) & locations[self.rows.location]
        return mask


@per_trace
def block_index(trace: Trace) -> BlockIndex:
    blocks = trace.blocks
    stop_row = np.append(blocks.first_row[1:], len(trace.rows))
    last_of_location = trace.row_offsets[blocks.location + 1] - 1
    cell_offsets = np.append(blocks.first_cell, len(trace.cells))
    return BlockIndex(
        rows=RowRanges(blocks.location, blocks.first_row, stop_row, last_of_location),
        start=trace.rows.time[blocks.first_row],
        end=trace.rows.time[np.minimum(stop_row, last_of_location)],
        cell_offsets=cell_offsets,
        block_of_cell=np.repeat(np.arange(len(blocks), dtype=np.int32), np.diff(cell_offsets)),
    )


@dataclass(frozen=True)
class LongCallIndex:
    """The calls that do not end in the block where they begin, in the order of `trace.long_calls`."""

    path: Array
    location: Array
    slot: Array
    start: Array  # in ticks
    end: Array
    flags: Array  # of the first row


@per_trace
def long_call_index(trace: Trace) -> LongCallIndex:
    first_row = trace.long_calls.first_row
    return LongCallIndex(
        path=trace.rows.path[first_row],
        location=trace.location_of_row(first_row),
        slot=slots_of_rows(trace, first_row),
        start=trace.rows.time[first_row],
        end=trace.rows.time[trace.long_calls.stop_row],
        flags=trace.rows.flags[first_row],
    )


@per_trace
def subtree_ends(trace: Trace) -> Array:
    """For each path, the first id after its callees. The root stands for time outside any region, so it has none."""
    ends = trace.paths.subtree_end.astype(np.int64)
    ends[ROOT] = ROOT + 1
    return ends


def path_mask(trace: Trace, paths: Array) -> Array:
    mask = np.zeros(len(trace.paths), bool)
    mask[paths] = True
    return mask


def with_callees(trace: Trace, paths: Array) -> Array:
    """A mask of these paths and all below them."""
    # A subtree is a range of ids, so count the ranges that are open at each id.
    count = len(trace.paths) + 1
    opened = np.bincount(paths, minlength=count)
    closed = np.bincount(subtree_ends(trace)[paths], minlength=count)
    return np.cumsum(opened - closed)[:-1] > 0


def slots_of(trace: Trace, location: Array, path: Array, activity: Array) -> Array:
    """The slot of each (location, path, activity). If the trace has no such slot, the next one that it has."""
    keys = slot_keys(location, path, activity, len(trace.paths))
    slots: Array = np.minimum(np.searchsorted(trace.slot_keys, keys), len(trace.slots) - 1)
    return slots


def slots_of_rows(trace: Trace, rows: Array) -> Array:
    return slots_of(trace, trace.location_of_row(rows), trace.rows.path[rows], trace.rows.flags[rows] & ACTIVITY_MASK)


def calls_of(
    trace: Trace, wanted: Array, blocks: Array | None = None, locations: slice | None = None
) -> Iterator[tuple[Array, Array]]:
    """The first and stop rows of the calls of the paths in the mask `wanted`, in batches of whole locations.

    `blocks` is a mask of blocks that are consecutive on each location. With it, only the calls that reach
    into those blocks are sure to be found, and each is cut off at the end of the last block.
    """
    start, stop = _rows_to_search(trace, wanted, blocks)
    if locations:
        is_chosen = (start >= trace.row_offsets[locations.start]) & (start < trace.row_offsets[locations.stop])
        start, stop = start[is_chosen], stop[is_chosen]
    for batch in batches(stop - start):
        first_rows, stop_rows = find_calls(trace.rows, trace.paths, start[batch], stop[batch], wanted)
        if len(first_rows):
            yield first_rows, stop_rows


def _rows_to_search(trace: Trace, wanted: Array, blocks: Array | None) -> tuple[Array, Array]:
    """On each location, the rows from the first to the last block that has a wanted path or one of its callees."""
    index = block_index(trace)
    is_inside = with_callees(trace, np.flatnonzero(wanted))
    candidates = index.block_of_cell[is_inside[trace.slots.path][trace.cells.slot]]
    if blocks is not None:
        candidates = candidates[blocks[candidates]]

    location_starts = np.flatnonzero(run_starts(index.rows.location[candidates]))
    first_block = candidates[location_starts]
    last_block = candidates[np.roll(location_starts, -1) - 1]
    start = index.rows.first[first_block]
    stop = np.minimum(index.rows.stop[last_block], index.rows.last_of_location[last_block]) + 1
    if blocks is not None:
        start = _back_to_running_calls(trace, wanted, start)
    return start, stop


def _back_to_running_calls(trace: Trace, wanted: Array, rows: Array) -> Array:
    """Move each of these first rows of blocks back to where the earliest wanted call that still runs there began."""
    calls = trace.long_calls.take(wanted[long_call_index(trace).path])
    calls = calls.take(np.argsort(calls.stop_row, kind="stable"))
    # earliest[i] is the least first row of call i and all that end after it.
    first_rows = np.append(calls.first_row, len(trace.rows))
    earliest = np.minimum.accumulate(first_rows[::-1])[::-1]
    first_not_ended = np.searchsorted(calls.stop_row, rows, "right")
    starts: Array = np.minimum(rows, earliest[first_not_ended])
    return starts
