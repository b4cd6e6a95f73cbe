"""A table of events sorted by slot, so that a window's sums take two searches a slot, however many events it holds."""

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
    def __init__(self, trace: Trace, events: Events) -> None:
        slot = slots_of_rows(trace, events.row)
        self._order = np.argsort(slot, kind="stable")
        starts = np.flatnonzero(run_starts(slot[self._order]))
        self.slots = slot[self._order[starts]]  # those that have events
        self._bounds = np.append(starts, len(slot))
        self._location = trace.slots.location[self.slots]
        self._time = events.time[self._order]
        self._totals: dict[Hashable, Array] = {}

    def between(self, start: float, end: float, locations: Array) -> tuple[Array, Array]:
        first, stop = np.empty((2, len(self.slots)), np.int64)
        for moment, found in ((start, first), (end, stop)):
            _search_runs(self._time, self._bounds, np.ceil(moment) - 1, found)
        return first, np.where(locations[self._location], stop, first)

    def running_total(self, name: Hashable, weights: Callable[[], Array]) -> Array:
        if name not in self._totals:
            self._totals[name] = offsets_of(weights()[self._order])
        return self._totals[name]


def event_index(trace: Trace, table: str) -> EventIndex:
    known = _indexes(trace)
    if table not in known:
        known[table] = EventIndex(trace, getattr(trace, table))
    return known[table]


@per_trace
def _indexes(trace: Trace) -> dict[str, EventIndex]:
    return {}


@kernel
def _search_runs(time: I64, bounds: I64, after: float, found: OutI64) -> None:
    for run in range(len(found)):
        found[run] = first_after(time, bounds[run], bounds[run + 1], after)
