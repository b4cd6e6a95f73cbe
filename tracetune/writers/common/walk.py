"""Turns a location's rows back into the enters and leaves that other formats are made of."""

from functools import cache
from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import I64, Array, OutI64
from tracetune.basics.kernels import kernel
from tracetune.basics.numbering import distinct_pairs
from tracetune.traces.blocks import first_after
from tracetune.traces.codes import ACTIVITY_MASK, ENTER_FLAG, ROOT, Activity
from tracetune.traces.trace import Trace

ROWS_AT_ONCE = 1 << 17

# The call paths that are left, innermost first, and those that are then entered, outermost first.
StackChange = tuple[tuple[int, ...], tuple[int, ...]]


class Step(NamedTuple):
    """What happens at a row."""

    left: tuple[int, ...]
    entered: tuple[int, ...]
    activity: int  # from then on
    note: int  # whatever the writer has said of the row


class Walk:
    """Goes through each location's rows as one plain call stack. A run repeats the same few steps."""

    def __init__(self, trace: Trace, with_inherited: bool = False) -> None:
        """Without `with_inherited`, a worker's stack begins at its parallel region."""
        self._trace = trace
        slots = trace.slots
        is_worker = ~trace.is_master & np.isin(np.arange(len(trace.locations)), trace.teams.location)
        is_written = slots.entered | (slots.activity != Activity.IDLE) | ~is_worker[slots.location] | with_inherited
        location_ends = np.searchsorted(slots.location[is_written], np.arange(1, len(trace.locations)))
        written_paths = np.split(slots.path[is_written], location_ends)
        # Most locations write the same paths, and so can share their stacks.
        numbers: dict[bytes, int] = {}
        self._stacks_of_location = np.array(
            [numbers.setdefault(paths.tobytes(), len(numbers)) for paths in written_paths]
        )
        self._stacks = [CallStacks(trace, set(np.frombuffer(paths, np.int32).tolist())) for paths in numbers]

    def steps(
        self, location: Array, path: Array, previous: Array, flags: Array, note: Array
    ) -> tuple[list[Step], Array]:
        """Returns the distinct steps of some rows, and the index of each row's step. A note fits 16 bits."""
        stacks = self._stacks_of_location[location]
        examples, index = distinct_pairs(
            previous.astype(np.int64) << 32 | path, stacks << 24 | note.astype(np.int64) << 8 | flags
        )
        columns = (column[examples].tolist() for column in (stacks, previous, path, flags, note))
        steps = []
        for number, before, after, bits, said in zip(*columns, strict=True):
            left, entered = self._stacks[number].change(before, after, bool(bits & ENTER_FLAG))
            steps.append(Step(left, entered, bits & ACTIVITY_MASK, said))
        return steps, index

    def steps_of(self, rows: Array, location: Array, note: Array) -> tuple[list[Step], Array]:
        """The same, for rows that are given by their indices."""
        path = self._trace.rows.path
        previous = np.where(rows == self._trace.row_offsets[location], np.int32(ROOT), path[rows - 1])
        return self.steps(location, path[rows], previous, self._trace.rows.flags[rows], note)


def pieces_of_rows(first: int, stop: int) -> list[slice]:
    return [slice(start, min(start + ROWS_AT_ONCE, stop)) for start in range(first, stop, ROWS_AT_ONCE)]


def locations_of(trace: Trace, rows: slice) -> Array:
    """The location of each of some consecutive rows."""
    return np.repeat(np.arange(len(trace.locations)), np.diff(trace.row_offsets.clip(rows.start, rows.stop)))


class CallStacks:
    """Says which calls a location leaves and enters to get from one call path to another.

    A worker thread's call paths begin with those of the thread that forked it, which need not be among those written.
    """

    def __init__(self, trace: Trace, written_paths: set[int]) -> None:
        self._written_paths = written_paths
        self._parent = trace.paths.parent
        self.change = cache(self._change)  # a run repeats the same few changes

    def _change(self, before: int, after: int, is_enter: bool) -> StackChange:
        if self._parent[after] == before and after in self._written_paths:
            return (), (after,)
        if self._parent[before] == after and before in self._written_paths and not is_enter:
            return (before,), ()

        old_stack = self._stack(before)
        new_stack = self._stack(after)
        # An enter begins a new call, even if the same call path was open before.
        may_stay_open = new_stack[:-1] if is_enter else new_stack
        shared = 0
        while shared < min(len(old_stack), len(may_stay_open)) and old_stack[shared] == may_stay_open[shared]:
            shared += 1
        return tuple(reversed(old_stack[shared:])), tuple(new_stack[shared:])

    def _stack(self, path: int) -> list[int]:
        """Outermost first."""
        stack = []
        while path != ROOT:
            if path in self._written_paths:
                stack.append(path)
            path = int(self._parent[path])
        return stack[::-1]


def rows_before(trace: Trace, tick: int) -> Array:
    """On each location, the first row that does not begin before this tick."""
    rows = np.empty(len(trace.locations), np.int64)
    _search_locations(trace.rows.time, trace.row_offsets, tick, rows)
    return rows


@kernel
def _search_locations(time: I64, row_offsets: I64, tick: int, rows: OutI64) -> None:
    for location in range(len(rows)):
        rows[location] = first_after(time, row_offsets[location], row_offsets[location + 1], tick - 1)
