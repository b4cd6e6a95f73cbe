"""The raw sums of a scope, for each slot.

The store holds the sums of each block of rows, as *cells*. A scope adds up the stored cells of the blocks that it
covers whole. It reads rows only in the blocks that its window cuts, which are at most two on each location.
"""

from functools import cached_property
from typing import Protocol

import numpy as np

from tracetune.analyses.aggregate.events import event_index
from tracetune.analyses.contents.counters import find_counter, measured_counters
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import block_index, long_call_index, slots_of, slots_of_rows
from tracetune.analyses.selection.selection import Scope
from tracetune.basics.arrays import F64, I32, I64, Array, Bools, OutF64, offsets_of, sums
from tracetune.basics.kernels import kernel
from tracetune.traces.blocks import CounterData, sum_counter, sum_rows
from tracetune.traces.codes import ENTER_FLAG, VISITS
from tracetune.traces.trace import Trace


class Summable(Protocol):
    """What this module needs of a `Quantity`, which is built on it."""

    def by_slot(self, totals: "SlotSums") -> Array: ...


class SlotSums:
    """Each sum is computed when it is first asked for."""

    def __init__(self, trace: Trace, scope: Scope) -> None:
        self.trace = trace
        self.window = scope.window_in(trace)
        self.locations = scope.location_mask(trace)
        self.start, self.end = self.window.bounds(trace)

        index = block_index(trace)
        touched = index.touching(self.window, self.locations)
        covered = touched & (index.start >= self.start) & (index.end < self.end)
        self._cell_is_covered = covered[index.block_of_cell]
        self._covered_cells = np.flatnonzero(self._cell_is_covered)

        self._cut_blocks = index.ranges(np.flatnonzero(touched & ~covered))
        self._cut_cells = sum_rows(trace.rows, trace.paths, self._cut_blocks, self.start, self.end)
        cut_locations = np.repeat(self._cut_blocks.location, np.diff(self._cut_cells.first_cell))
        self._cut_slots = slots_of(trace, cut_locations, self._cut_cells.path, self._cut_cells.activity)
        self._slot_of_cell = self._in_scope(trace.cells.slot, self._cut_slots)

        self._events: dict[str, tuple[Array, Array]] = {}
        self._counters: dict[int, tuple[Array, Array]] = {}
        self._amounts: dict[Summable, Array] = {}

    def of(self, quantity: Summable) -> Array:
        if quantity not in self._amounts:
            self._amounts[quantity] = quantity.by_slot(self)
        return self._amounts[quantity]

    @cached_property
    def ticks(self) -> Array:
        ticks = self._in_scope(self.trace.cells.ticks, self._cut_cells.ticks)
        return sums(self._slot_of_cell, ticks, len(self.trace.slots))

    @cached_property
    def visits(self) -> Array:
        if not self.trace.header.has_time_axis:
            counter = find_counter(self.trace, VISITS)
            return np.zeros(len(self.trace.slots)) if counter is None else self.counter(counter)[0]
        visits = self._in_scope(self.trace.cells.visits, self._cut_cells.visits)
        return sums(self._slot_of_cell, visits, len(self.trace.slots))

    @cached_property
    def calls(self) -> Array:
        """The visits, and the calls that were already running when the window began."""
        slot_count = len(self.trace.slots)
        long_calls = long_call_index(self.trace)
        is_running = (long_calls.start < self.start) & (long_calls.end > self.start)
        is_running &= (long_calls.flags & ENTER_FLAG != 0) & self.locations[long_calls.location]
        running_long_calls = np.bincount(long_calls.slot[is_running], minlength=slot_count)
        running_short_calls = sums(self._cut_slots, self._cut_cells.carried, slot_count)
        calls: Array = self.visits + running_short_calls + running_long_calls
        return calls

    @cached_property
    def longest(self) -> Array:
        """The ticks of the longest call, as far as it lies in the window."""
        longest = np.zeros(len(self.trace.slots))
        np.maximum.at(longest, self._slot_of_cell, self._in_scope(self.trace.cells.longest, self._cut_cells.longest))
        long_calls = long_call_index(self.trace)
        ticks = np.minimum(long_calls.end, self.end) - np.maximum(long_calls.start, self.start)
        np.maximum.at(longest, long_calls.slot, ticks * self.locations[long_calls.location])
        return longest

    def events(self, table: str) -> tuple[Array, Array]:
        """For each slot of the table's `EventIndex`, where its events in the scope begin and end."""
        if table not in self._events:
            self._events[table] = event_index(self.trace, table).between(self.start, self.end, self.locations)
        return self._events[table]

    def counter(self, counter: int) -> tuple[Array, Array]:
        """What the counter adds to each slot, and for how many of the slot's ticks it has a value."""
        if counter not in self._counters:
            self._counters[counter] = self._sum_counter(counter)
        return self._counters[counter]

    def measurements(self, counter: int) -> tuple[Array, Array]:
        """The slot and the value of each of the counter's measurements in the scope."""
        entries = self.trace.measurements.take(self.trace.measurements.counter == counter)
        entries = entries.take(
            (entries.time >= self.start) & (entries.time < self.end) & self.locations[entries.location]
        )
        return slots_of_rows(self.trace, entries.row), entries.value

    def _sum_counter(self, counter: int) -> tuple[Array, Array]:
        trace = self.trace
        if counter in measured_counters(trace):
            return sums(*self.measurements(counter), len(trace.slots)), self.ticks
        series = np.flatnonzero(trace.series.counter == counter)
        slot_count = len(trace.slots)
        cut_amounts, cut_ticks = sum_counter(
            trace.rows, counter_data(trace), self._cut_blocks, series,
            self._cut_cells.cell_of_row, len(self._cut_slots), self.start, self.end,
        )  # fmt: skip
        amounts, ticks = np.zeros((2, slot_count))
        _add_counter_cells(
            trace.series.location[series], _counter_cell_offsets(trace)[series], trace.cell_offsets,
            self._cell_is_covered, trace.cells.slot, trace.counter_cells.amount, trace.counter_cells.ticks,
            amounts, ticks,
        )  # fmt: skip
        np.add.at(amounts, self._cut_slots, cut_amounts)
        np.add.at(ticks, self._cut_slots, cut_ticks)
        return amounts, ticks

    def _in_scope(self, of_stored_cells: Array, of_cut_cells: Array) -> Array:
        """One column for all cells of the scope: the covered ones among those stored, then those of the cut blocks."""
        return np.concatenate([of_stored_cells[self._covered_cells], of_cut_cells])


def counter_data(trace: Trace) -> CounterData:
    return CounterData(trace.series, trace.reading_moments, trace.readings, trace.counters.mode)


@per_trace
def _counter_cell_offsets(trace: Trace) -> Array:
    """Where each series begins in `trace.counter_cells`."""
    cells_on_location = np.diff(trace.cell_offsets)
    return offsets_of(cells_on_location[trace.series.location])


@kernel
def _add_counter_cells(
    location: I32,
    first_counter_cell: I64,
    cell_offsets: I64,
    is_covered: Bools,
    slot: I32,
    cell_amount: F64,
    cell_ticks: F64,
    amounts: OutF64,
    ticks: OutF64,
) -> None:
    """A series has one counter cell for each cell of its location."""
    for series in range(len(location)):
        first = cell_offsets[location[series]]
        for cell in range(first, cell_offsets[location[series] + 1]):
            if is_covered[cell]:
                amounts[slot[cell]] += cell_amount[first_counter_cell[series] + cell - first]
                ticks[slot[cell]] += cell_ticks[first_counter_cell[series] + cell - first]
