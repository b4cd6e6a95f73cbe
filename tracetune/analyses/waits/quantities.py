"""Waiting, the critical path, delay costs and idle threads, as things that add up."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.forks import master_of_locations, serial_spans
from tracetune.analyses.aggregate.quantities import Instances, Quantity, Seconds, Stretch
from tracetune.analyses.aggregate.spans import Spans, sole_slots, ticks_by_row, ticks_by_slot, ticks_by_span
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import MPI_ACTIVITIES, mpi_calls
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import slots_of
from tracetune.analyses.waits.critical_path import critical_path
from tracetune.analyses.waits.delays import delay_charges
from tracetune.analyses.waits.intervals import synchronised_at
from tracetune.analyses.waits.patterns import Pattern, Waits
from tracetune.analyses.waits.search import examined_calls, waits_of
from tracetune.basics.arrays import Array, ranges, sums
from tracetune.traces.trace import Trace


class Covered(Quantity):
    """The time under some spans."""

    @abstractmethod
    def spans(self, trace: Trace) -> Spans: ...

    def by_slot(self, totals: SlotSums) -> Array:
        trace, spans, known = totals.trace, self.spans(totals.trace), _sole_slots(totals.trace)
        if self not in known:
            known[self] = sole_slots(trace, spans)
        return ticks_by_slot(trace, spans, totals.window, totals.locations, known[self]) / trace.header.ticks_per_second

    def by_row(self, rows: Stretch) -> Array:
        ticks = ticks_by_row(rows.trace, self.spans(rows.trace), rows.location, rows.first, rows.stop, rows.window)
        return ticks / rows.trace.header.ticks_per_second


@per_trace
def _sole_slots(trace: Trace) -> dict[Covered, Array]:
    return {}


@dataclass(frozen=True)
class Waiting(Covered):
    patterns: tuple[Pattern, ...]

    def by_slot(self, totals: SlotSums) -> Array:
        if len(self.patterns) == 1:
            return super().by_slot(totals)
        parts = [totals.of(Waiting((each,))) for each in self.patterns if len(Waiting((each,)).spans(totals.trace))]
        return sum(parts, np.zeros(len(totals.trace.slots)))

    def spans(self, trace: Trace) -> Waits:
        known, waits = _by_patterns(trace), waits_of(trace)
        if self.patterns not in known:
            known[self.patterns] = waits.take(waits.of_kinds(self.patterns))
        return known[self.patterns]

    def instances(self, totals: SlotSums, paths: Array) -> Instances:
        trace, waits = totals.trace, self.spans(totals.trace)
        waits = waits.take(paths[waits.path] & totals.locations[waits.location])
        seconds = ticks_by_span(trace, waits, totals.window) / trace.header.ticks_per_second
        return Instances(waits.location, waits.path, *waits.clipped(totals.window), seconds).take(seconds > 0)


@per_trace
def _by_patterns(trace: Trace) -> dict[tuple[Pattern, ...], Waits]:
    return {}


@dataclass(frozen=True)
class CriticalPath(Covered):
    is_sparse = True

    def spans(self, trace: Trace) -> Spans:
        return critical_path(trace)

    def total(self, totals: SlotSums) -> float:
        path = critical_path(totals.trace)
        start, end = path.clipped(totals.window)
        return totals.trace.seconds((end - start)[totals.locations[path.location]].sum())


@dataclass(frozen=True)
class Examined(Covered):
    def spans(self, trace: Trace) -> Spans:
        return _examined_blocking_calls(trace)


@per_trace
def _examined_blocking_calls(trace: Trace) -> Spans:
    calls = examined_calls(trace)
    return calls.take(blocking_calls(trace)[calls.path])


@per_trace
def start_and_end_calls(trace: Trace) -> Array:
    return mpi_calls(trace, f"{call_kinds.INIT}|{call_kinds.FINALIZE}")


@per_trace
def blocking_calls(trace: Trace) -> Array:
    """The paths on which MPI time may be waiting, apart from MPI_Init and MPI_Finalize."""
    return ~(mpi_calls(trace, call_kinds.LOCAL) | start_and_end_calls(trace))


@dataclass(frozen=True)
class MpiTimeOn(Quantity):
    paths: Callable[[Trace], Array]

    def by_slot(self, totals: SlotSums) -> Array:
        seconds: Array = totals.of(Seconds(MPI_ACTIVITIES)) * self.paths(totals.trace)[totals.trace.slots.path]
        return seconds

    def by_row(self, rows: Stretch) -> Array:
        on_path = self.paths(rows.trace)[rows.trace.rows.path[rows.first : rows.stop]]
        seconds: Array = Seconds(MPI_ACTIVITIES).by_row(rows) * on_path
        return seconds


@dataclass(frozen=True)
class IdleThreads(Quantity):
    """A master's time outside its parallel regions, once on each of its workers."""

    is_sparse = True

    def by_slot(self, totals: SlotSums) -> Array:
        trace, slots = totals.trace, totals.trace.slots
        workers = np.flatnonzero(trace.is_thread & ~trace.is_master & totals.locations)
        masters = master_of_locations(trace)[workers]
        ticks = ticks_by_slot(trace, serial_spans(trace), totals.window, np.isin(range(len(trace.locations)), masters))
        serial = np.flatnonzero(ticks)
        first, stop = (np.searchsorted(slots.location[serial], masters, side) for side in ("left", "right"))
        source, worker = serial[ranges(first, stop)], np.repeat(workers, stop - first)
        target = slots_of(trace, worker, slots.path[source], np.zeros(len(source), np.int64))
        exists = (slots.location[target] == worker) & (slots.path[target] == slots.path[source])
        return sums(np.where(exists, target, source), ticks[source], len(slots)) / trace.header.ticks_per_second

    def by_row(self, rows: Stretch) -> Array:
        """A call of the master's has the idleness of all its workers."""
        trace = rows.trace
        workers = np.count_nonzero(trace.is_thread & (master_of_locations(trace) == rows.location)) - 1
        ticks = ticks_by_row(trace, serial_spans(trace), rows.location, rows.first, rows.stop, rows.window)
        seconds: Array = ticks * max(int(workers), 0) / trace.header.ticks_per_second
        return seconds


@per_trace
def _cost_per_tick(trace: Trace) -> Array:
    """In seconds, for each wait."""
    waits, charges = waits_of(trace), delay_charges(trace)
    cost: Array = sums(charges.wait, charges.cost, len(waits)) / (waits.end - waits.start)
    return cost / trace.header.ticks_per_second


@dataclass(frozen=True)
class DelayCost(Quantity):
    """It counts where its wait lies, so a window takes its share of that wait."""

    has_rows = False

    def by_slot(self, totals: SlotSums) -> Array:
        trace = totals.trace
        by_slot = sums(delay_charges(trace).slot, self._seconds(totals), len(trace.slots))
        in_scope: Array = by_slot * totals.locations[trace.slots.location]
        return in_scope

    def total(self, totals: SlotSums) -> float:
        waits = waits_of(totals.trace)
        start, end = waits.clipped(totals.window)
        return float(((end - start) * totals.locations[waits.cause]) @ _cost_per_tick(totals.trace))

    def by_row(self, rows: Stretch) -> Array:
        raise NotImplementedError("a delay belongs to an interval, not to a row; see `instances`")

    def instances(self, totals: SlotSums, paths: Array) -> Instances:
        """Each is the late side's interval, with what one of its call paths cost."""
        trace, charges, seconds = totals.trace, delay_charges(totals.trace), self._seconds(totals)
        location, path = trace.slots.location[charges.slot], trace.slots.path[charges.slot]
        end = trace.rows.time[waits_of(trace).cause_row[charges.wait]]
        found = Instances(location, path, np.minimum(synchronised_at(trace)[charges.wait], end), end, seconds)
        return found.take((seconds > 0) & paths[path] & totals.locations[location]).merged()

    def _seconds(self, totals: SlotSums) -> Array:
        trace, waits, charges = totals.trace, waits_of(totals.trace), delay_charges(totals.trace)
        start, end = waits.clipped(totals.window)
        share = (end - start) / ((waits.end - waits.start) * float(trace.header.ticks_per_second))
        seconds: Array = charges.cost * share[charges.wait]
        return seconds
