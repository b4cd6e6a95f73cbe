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
    rows: RowRanges
    start: Array
    end: Array
    cell_offsets: Array
    block_of_cell: Array

    def ranges(self, blocks: Array) -> RowRanges:
        return RowRanges(*(column[blocks] for column in vars(self.rows).values()))

    def touching(self, window: Window, locations: Array) -> Array:
        mask: Array = (self.end >= window.start) & (self.start <= window.end) & locations[self.rows.location]
        return mask


@per_trace
def block_index(trace: Trace) -> BlockIndex:
    blocks, time = trace.blocks, trace.rows.time
    stop, last = np.append(blocks.first_row[1:], len(time)), trace.row_offsets[blocks.location + 1] - 1
    cell_offsets = np.append(blocks.first_cell, len(trace.cells))
    return BlockIndex(
        RowRanges(blocks.location, blocks.first_row, stop, last),
        time[blocks.first_row],
        time[np.minimum(stop, last)],
        cell_offsets,
        np.repeat(np.arange(len(blocks), dtype=np.int32), np.diff(cell_offsets)),
    )


@dataclass(frozen=True)
class LongCallIndex:
    path: Array
    location: Array
    slot: Array
    start: Array
    end: Array
    flags: Array


@per_trace
def long_call_index(trace: Trace) -> LongCallIndex:
    first, rows = trace.long_calls.first_row, trace.rows
    return LongCallIndex(
        rows.path[first],
        trace.location_of_row(first),
        slots_of_rows(trace, first),
        rows.time[first],
        rows.time[trace.long_calls.stop_row],
        rows.flags[first],
    )


@per_trace
def reach(trace: Trace) -> Array:
    """Where each path's subtree ends. The root stands for time outside any region, and so calls nothing."""
    ends = trace.paths.subtree_end.astype(np.int64)
    ends[ROOT] = ROOT + 1
    return ends


def with_callees(trace: Trace, paths: Array) -> Array:
    """A mask of these paths and all below them."""
    count = len(trace.paths) + 1
    opened = np.bincount(paths, minlength=count) - np.bincount(reach(trace)[paths], minlength=count)
    return np.cumsum(opened)[:-1] > 0


def slots_of(trace: Trace, location: Array, path: Array, activity: Array) -> Array:
    found = np.searchsorted(trace.slot_keys, slot_keys(location, path, activity, len(trace.paths)))
    slots: Array = np.minimum(found, len(trace.slots) - 1)
    return slots


def slots_of_rows(trace: Trace, rows: Array) -> Array:
    return slots_of(trace, trace.location_of_row(rows), trace.rows.path[rows], trace.rows.flags[rows] & ACTIVITY_MASK)


def calls_of(trace: Trace, wanted: Array, blocks: Array | None = None) -> Iterator[tuple[Array, Array]]:
    """The first and stop rows of the calls of the wanted paths, in batches of whole locations, in their order.

    With `blocks`, a mask of consecutive blocks on each location, only the calls that reach into them
    are sure to be found, and these end with the last block at the latest.
    """
    index = block_index(trace)
    inside = with_callees(trace, np.flatnonzero(wanted))
    holding = index.block_of_cell[inside[trace.slots.path][trace.cells.slot]]
    holding = holding if blocks is None else holding[blocks[holding]]
    firsts = np.flatnonzero(run_starts(index.rows.location[holding]))
    start, last = index.rows.first[holding[firsts]], holding[np.roll(firsts, -1) - 1]
    stop = np.minimum(index.rows.stop[last], index.rows.last_of_location[last]) + 1
    if blocks is not None:
        start = _back_to_running_calls(trace, wanted, start)
    for batch in batches(stop - start):
        first_rows, stop_rows = find_calls(trace.rows, trace.paths, start[batch], stop[batch], wanted)
        if len(first_rows):
            yield first_rows, stop_rows


def _back_to_running_calls(trace: Trace, wanted: Array, rows: Array) -> Array:
    """For each first row of a block, that of the earliest wanted call that runs there."""
    long = trace.long_calls.take(wanted[long_call_index(trace).path])
    long = long.take(np.argsort(long.stop_row, kind="stable"))
    earliest = np.minimum.accumulate(np.append(long.first_row, len(trace.rows))[::-1])[::-1]
    starts: Array = np.minimum(rows, earliest[np.searchsorted(long.stop_row, rows, "right")])
    return starts
