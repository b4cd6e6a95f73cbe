"""Finding the calls of some paths within a scope: all of them, or only the longest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.quantities import Instances
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.selection.rows import block_index, calls_of, long_call_index
from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import Array
from tracetune.traces.calls import find_calls
from tracetune.traces.codes import ENTER_FLAG, ROOT, Activity
from tracetune.traces.trace import Trace

_FEWEST_BLOCKS_AT_ONCE = 16
_MOST_BLOCKS_AT_ONCE = 1024


@dataclass(frozen=True)
class CallRows:
    first: Array  # the row at which each call begins
    stop: Array  # the row that ends it

    def __len__(self) -> int:
        return len(self.first)

    def take(self, index: Array | slice) -> "CallRows":
        return CallRows(self.first[index], self.stop[index])


def with_durations(trace: Trace, window: Window, calls: CallRows) -> Instances:
    """The calls as instances, cut to the window, each with its duration in seconds as its value."""
    start = np.clip(trace.rows.time[calls.first], window.start, window.end)
    end = np.clip(trace.rows.time[calls.stop], window.start, window.end)
    seconds = (end - start) / trace.header.ticks_per_second
    return Instances(trace.location_of_row(calls.first), trace.rows.path[calls.first], start, end, seconds)


def calls_in_scope(totals: SlotSums, wanted: Array) -> Iterator[CallRows]:
    """The calls of the paths in the mask `wanted`, in batches of whole locations."""
    trace = totals.trace
    blocks = block_index(trace).touching(totals.window, totals.locations)
    for first, stop in calls_of(trace, wanted, blocks):
        calls = CallRows(first, stop)
        kept = _in_window(trace, totals.window, calls)
        if wanted[ROOT]:
            is_idle_outside = (trace.rows.path[first] == ROOT) & (trace.rows.flags[first] == Activity.IDLE)
            kept &= ~is_idle_outside
        if kept.any():
            yield calls.take(kept)


def longest_calls(totals: SlotSums, wanted: Array, top: int) -> Instances:
    """The `top` longest calls of the wanted paths, longest first.

    The calls that cross blocks are stored, and so is the longest call in each block. So blocks are read in the
    order of their longest call, until none that is left can improve the result.
    """
    trace = totals.trace
    long_calls = _long_calls(totals, wanted)
    long_call_ends = np.sort(_end_keys(trace, long_calls))
    blocks, longest_in_block = _blocks_by_longest_call(totals, wanted)

    longest = _longest_of(_instances_in_window(totals, long_calls), top)
    done = 0
    while done < len(blocks):
        if len(longest) >= top and longest.end[-1] - longest.start[-1] >= longest_in_block[done]:
            break
        batch_size = min(done + _FEWEST_BLOCKS_AT_ONCE, _MOST_BLOCKS_AT_ONCE)
        calls = _calls_within_blocks(trace, np.sort(blocks[done : done + batch_size]), wanted)
        done += batch_size
        # From inside its last block, the tail of a long call looks like a call of its own.
        calls = calls.take(~np.isin(_end_keys(trace, calls), long_call_ends))
        longest = _longest_of(Instances.joined(longest, _instances_in_window(totals, calls)), top)
    return longest


def _in_window(trace: Trace, window: Window, calls: CallRows) -> Array:
    start, end = window.bounds(trace)
    call_start = trace.rows.time[calls.first]
    call_end = trace.rows.time[calls.stop]
    has_time = call_end > np.maximum(call_start, start)
    # A call without length still counts if it is entered in the window, but not if it is only resumed there.
    is_entered = (trace.rows.flags[calls.first] & ENTER_FLAG != 0) & (call_start >= start)
    in_window: Array = (call_start < end) & (is_entered | has_time)
    return in_window


def _instances_in_window(totals: SlotSums, calls: CallRows) -> Instances:
    calls = calls.take(_in_window(totals.trace, totals.window, calls))
    return with_durations(totals.trace, totals.window, calls)


def _longest_of(instances: Instances, top: int) -> Instances:
    return instances.take(np.argsort(-instances.value, kind="stable")[:top])


def _long_calls(totals: SlotSums, wanted: Array) -> CallRows:
    index = long_call_index(totals.trace)
    stored = totals.trace.long_calls
    chosen = wanted[index.path] & totals.locations[index.location]
    return CallRows(stored.first_row, stored.stop_row).take(chosen)


def _end_keys(trace: Trace, calls: CallRows) -> Array:
    """One integer for each call's stop row and path, which together identify it."""
    keys: Array = calls.stop * len(trace.paths) + trace.rows.path[calls.first]
    return keys


def _blocks_by_longest_call(totals: SlotSums, wanted: Array) -> tuple[Array, Array]:
    """The blocks in scope that have a wanted path, and the ticks of the longest such call in each; longest first."""
    trace = totals.trace
    index = block_index(trace)
    cells = np.flatnonzero(wanted[trace.slots.path][trace.cells.slot])
    longest = np.full(len(trace.blocks), -1.0)
    np.maximum.at(longest, index.block_of_cell[cells], trace.cells.longest[cells])
    blocks = np.flatnonzero((longest >= 0) & index.touching(totals.window, totals.locations))
    blocks = blocks[np.argsort(-longest[blocks], kind="stable")]
    return blocks, longest[blocks]


def _calls_within_blocks(trace: Trace, blocks: Array, wanted: Array) -> CallRows:
    """The calls that end in the block in which they are found. The blocks must be sorted."""
    rows = block_index(trace).ranges(blocks)
    search_stop = np.minimum(rows.stop, rows.last_of_location) + 1
    first, stop = find_calls(trace.rows, trace.paths, rows.first, search_stop, wanted)
    block_of_call = np.searchsorted(rows.first, first, "right") - 1
    return CallRows(first, stop).take(stop < rows.stop[block_of_call])
