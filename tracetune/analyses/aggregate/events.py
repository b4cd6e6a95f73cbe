"""Events sorted by slot, so that a window's sums take two searches a slot, however many events it holds."""

from collections.abc import Callable, Hashable

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import slots_of_rows
from tracetune.basics.arrays import I64, Array, OutI64, offsets_of, run_starts
from tracetune.basics.kernels import kernel
from tracetune.traces.blocks import first_after
from tracetune.traces.tables import Events
from tracetune.traces.trace import Trace


class EventIndex:
    """Each slot's events form one run, in the order of time."""

    def __init__(self, trace: Trace, events: Events) -> None:
        slot_of_event = slots_of_rows(trace, events.row)
        self._order = np.argsort(slot_of_event, kind="stable")
        starts = np.flatnonzero(run_starts(slot_of_event[self._order]))
        self.slots = slot_of_event[self._order[starts]]  # those that have events
        self._run_offsets = np.append(starts, len(slot_of_event))
        self._location = trace.slots.location[self.slots]
        self._time = events.time[self._order]
        self._running_totals: dict[Hashable, Array] = {}

    def between(self, start: float, end: float, locations: Array) -> tuple[Array, Array]:
        """For each slot, the range of its events with start <= time < end. It is empty on other locations."""
        first = self._first_from(start)
        stop = self._first_from(end)
        return first, np.where(locations[self._location], stop, first)

    def running_total(self, key: Hashable, weights: Callable[[], Array]) -> Array:
        """The sum of the weights before each position. `weights` is called only once for each key."""
        if key not in self._running_totals:
            self._running_totals[key] = offsets_of(weights()[self._order])
        return self._running_totals[key]

    def _first_from(self, moment: float) -> Array:
        positions = np.empty(len(self.slots), np.int64)
        last_tick_before = np.ceil(moment) - 1
        _search_runs(self._time, self._run_offsets, last_tick_before, positions)
        return positions


def event_index(trace: Trace, table: str) -> EventIndex:
    """`table` names one of the trace's tables of events, such as "sends"."""
    indexes = _indexes(trace)
    if table not in indexes:
        indexes[table] = EventIndex(trace, getattr(trace, table))
    return indexes[table]


@per_trace
def _indexes(trace: Trace) -> dict[str, EventIndex]:
    return {}


@kernel
def _search_runs(time: I64, run_offsets: I64, after: float, positions: OutI64) -> None:
    for run in range(len(positions)):
        positions[run] = first_after(time, run_offsets[run], run_offsets[run + 1], after)
