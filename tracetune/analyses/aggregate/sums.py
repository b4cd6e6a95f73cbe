"""The raw sums of a scope, for each slot: stored cells for the blocks that it covers, rows for those it cuts."""

from functools import cached_property
from typing import Protocol

import numpy as np

from tracetune.analyses.aggregate.events import event_index
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import block_index, long_call_index, slots_of
from tracetune.analyses.selection.selection import Scope
from tracetune.basics.arrays import Array, offsets_of, ranges, sums
from tracetune.traces.blocks import CounterData, sum_counter, sum_rows
from tracetune.traces.codes import ENTER_FLAG
from tracetune.traces.trace import Trace


class Summable(Protocol):
    def by_slot(self, totals: "SlotSums") -> Array: ...


class SlotSums:
    def __init__(self, trace: Trace, scope: Scope) -> None:
        self.trace = trace
        self.window = scope.window_in(trace)
        self.locations = scope.location_mask(trace)
        self.start, self.end = self.window.bounds(trace)
        index = block_index(trace)
        touched = index.touching(self.window, self.locations)
        covered = touched & (index.start >= self.start) & (index.end < self.end)
        self._is_covered = covered[index.block_of_cell]
        self._cells = np.flatnonzero(self._is_covered)
        self._cut = index.ranges(np.flatnonzero(touched & ~covered))
        self._edges = edges = sum_rows(trace.rows, trace.paths, self._cut, self.start, self.end)
        edge_locations = np.repeat(self._cut.location, np.diff(edges.first_cell))
        self._edge_slots = slots_of(trace, edge_locations, edges.path, edges.activity)
        self._slots = np.concatenate([trace.cells.slot[self._cells], self._edge_slots])
        self._events: dict[str, tuple[Array, Array]] = {}
        self._counters: dict[int, tuple[Array, Array]] = {}
        self._amounts: dict[Summable, Array] = {}

    def of(self, quantity: Summable) -> Array:
        if quantity not in self._amounts:
            self._amounts[quantity] = quantity.by_slot(self)
        return self._amounts[quantity]

    @cached_property
    def ticks(self) -> Array:
        return self._added(self.trace.cells.ticks, self._edges.ticks)

    @cached_property
    def visits(self) -> Array:
        return self._added(self.trace.cells.visits, self._edges.visits)

    @cached_property
    def calls(self) -> Array:
        """The visits, and the calls that were already running when the window began."""
        long = long_call_index(self.trace)
        running = (long.start < self.start) & (long.end > self.start) & (long.flags & ENTER_FLAG != 0)
        carried = long.slot[running & self.locations[long.location]]
        count = len(self.trace.slots)
        total: Array = self.visits + sums(self._edge_slots, self._edges.carried, count)
        total += np.bincount(carried, minlength=count)
        return total

    @cached_property
    def longest(self) -> Array:
        longest = np.zeros(len(self.trace.slots))
        np.maximum.at(
            longest, self._slots, np.concatenate([self.trace.cells.longest[self._cells], self._edges.longest])
        )
        long = long_call_index(self.trace)
        clipped = np.minimum(long.end, self.end) - np.maximum(long.start, self.start)
        np.maximum.at(longest, long.slot, clipped * self.locations[long.location])
        return longest

    def events(self, table: str) -> tuple[Array, Array]:
        """For each slot of the table's index, where its events in the scope begin and end."""
        if table not in self._events:
            self._events[table] = event_index(self.trace, table).between(self.start, self.end, self.locations)
        return self._events[table]

    def counter(self, counter: int) -> tuple[Array, Array]:
        """What the counter adds to each slot, and for how many of the slot's ticks it has a value."""
        if counter not in self._counters:
            trace = self.trace
            series = np.flatnonzero(trace.series.counter == counter)
            location, first_entry = trace.series.location[series], _first_counter_cells(trace)
            cells = ranges(trace.cell_offsets[location], trace.cell_offsets[location + 1])
            entries = ranges(first_entry[series], first_entry[series + 1])[self._is_covered[cells]]
            slots = np.concatenate([trace.cells.slot[cells[self._is_covered[cells]]], self._edge_slots])
            cell_of_row, cell_count = self._edges.cell_of_row, len(self._edge_slots)
            amount, ticks = sum_counter(
                trace.rows, counter_data(trace), self._cut, series, cell_of_row, cell_count, self.start, self.end
            )
            self._counters[counter] = (
                sums(slots, np.concatenate([trace.counter_cells.amount[entries], amount]), len(trace.slots)),
                sums(slots, np.concatenate([trace.counter_cells.ticks[entries], ticks]), len(trace.slots)),
            )
        return self._counters[counter]

    def _added(self, stored: Array, at_edges: Array) -> Array:
        return sums(self._slots, np.concatenate([stored[self._cells], at_edges]), len(self.trace.slots))


def counter_data(trace: Trace) -> CounterData:
    return CounterData(trace.series, trace.reading_moments, trace.readings, trace.counters.mode)


@per_trace
def _first_counter_cells(trace: Trace) -> Array:
    return offsets_of(np.diff(trace.cell_offsets)[trace.series.location])
