"""Turns a location's rows back into the enters and leaves that other formats are made of."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from tracetune.traces.codes import ACTIVITY_MASK, ENTER_FLAG, ROOT, Activity
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import span_on

_ROWS_AT_ONCE = 1 << 16

# The call paths that are left, innermost first, and those that are then entered, outermost first.
StackChange = tuple[tuple[int, ...], tuple[int, ...]]
# A row, its time, the activity from then on, and the two parts of its StackChange.
Step = tuple[int, int, int, tuple[int, ...], tuple[int, ...]]


def walk(trace: Trace, location: int) -> Iterator[Step]:
    """Goes through the location's rows as one plain call stack. A worker's stack begins at its parallel region."""
    teams = span_on(trace.teams, location)
    is_worker = not trace.is_master[location] and teams.start < teams.stop
    stacks = CallStacks(trace, location, with_inherited=not is_worker)
    previous_path = ROOT
    for row, time, path, flags in rows_of(trace, location):
        left, entered = stacks.change(previous_path, path, bool(flags & ENTER_FLAG))
        yield row, time, flags & ACTIVITY_MASK, left, entered
        previous_path = path


def rows_of(trace: Trace, location: int) -> Iterator[tuple[int, int, int, int]]:
    """Each row's index, time, call path and flags."""
    first, stop = trace.row_offsets[location : location + 2].tolist()
    for start in range(first, stop, _ROWS_AT_ONCE):
        rows = trace.rows.take(slice(start, min(start + _ROWS_AT_ONCE, stop)))
        yield from zip(range(start, stop), rows.time.tolist(), rows.path.tolist(), rows.flags.tolist(), strict=False)


class CallStacks:
    """Says which calls a location leaves and enters to get from one call path to another.

    A worker thread's call paths begin with those of the thread that forked it. Those calls are on its stack only
    `with_inherited`.
    """

    def __init__(self, trace: Trace, location: int, with_inherited: bool) -> None:
        first, stop = np.searchsorted(trace.slots.location, [location, location + 1])
        slots = trace.slots.take(slice(first, stop))
        if not with_inherited:
            slots = slots.take(slots.entered | (slots.activity != Activity.IDLE))
        self._written_paths = set(slots.path.tolist())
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
