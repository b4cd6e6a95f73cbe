"""Waiting, the critical path, delay costs and idle threads, as quantities that a profile can sum."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.aggregate.forks import master_of_locations, serial_spans
from tracetune.analyses.aggregate.quantities import Instances, Quantity, Seconds, Stretch
from tracetune.analyses.aggregate.spans import Spans, sole_slots, ticks_by_row, ticks_by_slot, ticks_by_span
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import MPI_ACTIVITIES, mpi_calls, paths_in
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import slots_of, slots_of_rows
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.waits.blame.critical_path import critical_path
from tracetune.analyses.waits.blame.delay_costs import delay_charges
from tracetune.analyses.waits.blame.intervals import synchronised_at
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.search import ClassifiedWaits, examined_calls, waits_of
from tracetune.basics.arrays import Array, ranges, run_starts, sums
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace


class TimeInSpans(Quantity):
    """The time that some spans cover. A subclass says which spans."""

    @abstractmethod
    def spans(self, trace: Trace) -> Spans: ...

    def by_slot(self, totals: SlotSums) -> Array:
        trace = totals.trace
        spans = self.spans(trace)
        cache = _sole_slots_cache(trace)
        if self not in cache:
            cache[self] = sole_slots(trace, spans)
        ticks = ticks_by_slot(trace, spans, totals.window, totals.locations, cache[self])
        return ticks / trace.header.ticks_per_second

    def by_row(self, rows: Stretch) -> Array:
        ticks = ticks_by_row(rows.trace, self.spans(rows.trace), rows.location, rows.first, rows.stop, rows.window)
        return ticks / rows.trace.header.ticks_per_second


@per_trace
def _sole_slots_cache(trace: Trace) -> dict[TimeInSpans, Array]:
    return {}


@dataclass(frozen=True)
class Waiting(TimeInSpans):
    """The time in the waits of these patterns."""

    patterns: tuple[Pattern, ...]

    def by_slot(self, totals: SlotSums) -> Array:
        if len(self.patterns) == 1:
            return super().by_slot(totals)
        # `totals` remembers each pattern's sums, so the metrics above a pattern do not sum its waits again.
        seconds = np.zeros(len(totals.trace.slots))
        for pattern in self.patterns:
            part = Waiting((pattern,))
            if len(part.spans(totals.trace)) > 0:
                seconds += totals.of(part)
        return seconds

    def spans(self, trace: Trace) -> ClassifiedWaits:
        cache = _waits_cache(trace)
        if self.patterns not in cache:
            waits = waits_of(trace)
            cache[self.patterns] = waits.take(waits.of_patterns(self.patterns))
        return cache[self.patterns]

    def instances(self, totals: SlotSums, paths: Array) -> Instances:
        """The single waits, and not the calls that they lie in."""
        trace = totals.trace
        waits = self.spans(trace)
        waits = waits.take(paths[waits.path] & totals.locations[waits.location])
        seconds = self._ticks(trace, waits, totals.window) / trace.header.ticks_per_second
        start, end = waits.clipped(totals.window)
        # A wait that a part of it has split is still one.
        is_first = run_starts(waits.row)
        is_first[1:] |= waits.start[1:] != waits.end[:-1]
        is_last = np.roll(is_first, -1)
        seconds = sums(np.cumsum(is_first) - 1, seconds, 0)
        instances = Instances(waits.location[is_first], waits.path[is_first], start[is_first], end[is_last], seconds)
        return instances.take(seconds > 0)

    def _ticks(self, trace: Trace, waits: ClassifiedWaits, window: Window) -> Array:
        return ticks_by_span(trace, waits, window)


@dataclass(frozen=True)
class WaitingBetweenCalls(Waiting):
    """For waits that are runs of calls: their whole length, which is charged to the path of the first call."""

    def by_slot(self, totals: SlotSums) -> Array:
        trace = totals.trace
        waits = self.spans(trace)
        ticks = self._ticks(trace, waits, totals.window) * totals.locations[waits.location]
        return sums(slots_of_rows(trace, waits.row), ticks, len(trace.slots)) / trace.header.ticks_per_second

    def by_row(self, rows: Stretch) -> Array:
        """A call also gets the time until the next one."""
        trace = rows.trace
        waits = self.spans(trace)
        waits = waits.take(waits.on(rows.location))
        whole_runs = replace(waits, path=waits.counted_paths())
        ticks = ticks_by_row(trace, whole_runs, rows.location, rows.first, rows.stop, rows.window)
        is_call = np.isin(trace.rows.path[rows.first : rows.stop], waits.path)
        latest_call = np.maximum.accumulate(np.where(is_call, np.arange(len(ticks)), 0))
        return sums(latest_call, ticks, len(ticks)) / trace.header.ticks_per_second

    def _ticks(self, trace: Trace, waits: ClassifiedWaits, window: Window) -> Array:
        start, end = waits.clipped(window)
        ticks: Array = end - start
        return ticks


@dataclass(frozen=True)
class InActivities(Quantity):
    """The part of a quantity that lies in some activities."""

    whole: Quantity
    activities: tuple[Activity, ...]

    def by_slot(self, totals: SlotSums) -> Array:
        part: Array = totals.of(self.whole) * np.isin(totals.trace.slots.activity, self.activities)
        return part

    def by_row(self, rows: Stretch) -> Array:
        part: Array = self.whole.by_row(rows) * np.isin(rows.activities, self.activities)
        return part

    def instances(self, totals: SlotSums, paths: Array) -> Instances | None:
        return self.whole.instances(totals, paths & paths_in(totals.trace, self.activities))


@per_trace
def _waits_cache(trace: Trace) -> dict[tuple[Pattern, ...], ClassifiedWaits]:
    return {}


@dataclass(frozen=True)
class CriticalPath(TimeInSpans):
    is_sparse = True

    def spans(self, trace: Trace) -> Spans:
        return critical_path(trace)

    def total(self, totals: SlotSums) -> float:
        spans = critical_path(totals.trace)
        start, end = spans.clipped(totals.window)
        is_in_scope = totals.locations[spans.location]
        return totals.trace.seconds((end - start)[is_in_scope].sum())


@dataclass(frozen=True)
class Examined(TimeInSpans):
    """The time in blocking MPI calls that some pattern has checked for waiting."""

    def spans(self, trace: Trace) -> Spans:
        return _examined_blocking_calls(trace)


@per_trace
def _examined_blocking_calls(trace: Trace) -> Spans:
    calls = examined_calls(trace)
    return calls.take(blocking_calls(trace)[calls.path])


@per_trace
def init_and_finalize_calls(trace: Trace) -> Array:
    """A mask of the paths of MPI_Init and MPI_Finalize."""
    return mpi_calls(trace, f"{call_kinds.INIT}|{call_kinds.FINALIZE}")


@per_trace
def blocking_calls(trace: Trace) -> Array:
    """A mask of the paths on which MPI time may be waiting, apart from MPI_Init and MPI_Finalize."""
    never_waits = mpi_calls(trace, call_kinds.LOCAL) | init_and_finalize_calls(trace)
    return ~(never_waits | paths_in(trace, (Activity.ONE_SIDED,)))


@dataclass(frozen=True)
class MpiTimeOn(Quantity):
    """The MPI time on some call paths."""

    paths: Callable[[Trace], Array]  # gives a mask of those paths

    def by_slot(self, totals: SlotSums) -> Array:
        is_on_path = self.paths(totals.trace)[totals.trace.slots.path]
        seconds: Array = totals.of(Seconds(MPI_ACTIVITIES)) * is_on_path
        return seconds

    def by_row(self, rows: Stretch) -> Array:
        is_on_path = self.paths(rows.trace)[rows.trace.rows.path[rows.first : rows.stop]]
        seconds: Array = Seconds(MPI_ACTIVITIES).by_row(rows) * is_on_path
        return seconds


@dataclass(frozen=True)
class IdleThreads(Quantity):
    """A master's time outside its parallel regions, counted once on each of its workers."""

    is_sparse = True

    def by_slot(self, totals: SlotSums) -> Array:
        trace = totals.trace
        slots = trace.slots
        workers = np.flatnonzero(trace.is_thread & ~trace.is_master & totals.locations)
        masters = master_of_locations(trace)[workers]
        is_their_master = np.isin(range(len(trace.locations)), masters)
        serial_ticks = ticks_by_slot(trace, serial_spans(trace), totals.window, is_their_master)

        # Pair each worker with every slot in which its master has serial time.
        serial_slots = np.flatnonzero(serial_ticks)
        first = np.searchsorted(slots.location[serial_slots], masters, "left")
        stop = np.searchsorted(slots.location[serial_slots], masters, "right")
        master_slot = serial_slots[ranges(first, stop)]
        worker = np.repeat(workers, stop - first)

        # The time goes to the worker's slot for the same path. If the worker has none, it stays on the master.
        path = slots.path[master_slot]
        worker_slot = slots_of(trace, worker, path, np.zeros(len(master_slot), np.int64))
        has_slot = (slots.location[worker_slot] == worker) & (slots.path[worker_slot] == path)
        charged_slot = np.where(has_slot, worker_slot, master_slot)
        return sums(charged_slot, serial_ticks[master_slot], len(slots)) / trace.header.ticks_per_second

    def by_row(self, rows: Stretch) -> Array:
        """Workers have no rows while they idle, so a row of the master gets the idle time of all its workers."""
        trace = rows.trace
        team_size = int(np.count_nonzero(trace.is_thread & (master_of_locations(trace) == rows.location)))
        worker_count = max(team_size - 1, 0)
        ticks = ticks_by_row(trace, serial_spans(trace), rows.location, rows.first, rows.stop, rows.window)
        seconds: Array = ticks * worker_count / trace.header.ticks_per_second
        return seconds


@dataclass(frozen=True)
class DelayCost(Quantity):
    """The waiting that code causes elsewhere. A window that holds half of a wait gets half of that wait's cost."""

    has_rows = False

    def by_slot(self, totals: SlotSums) -> Array:
        trace = totals.trace
        seconds = sums(delay_charges(trace).slot, _seconds_by_charge(totals), len(trace.slots))
        seconds_in_scope: Array = seconds * totals.locations[trace.slots.location]
        return seconds_in_scope

    def total(self, totals: SlotSums) -> float:
        waits = waits_of(totals.trace)
        start, end = waits.clipped(totals.window)
        ticks_in_scope = (end - start) * totals.locations[waits.cause]
        return float(ticks_in_scope @ _cost_per_tick(totals.trace))

    def by_row(self, rows: Stretch) -> Array:
        raise NotImplementedError("a delay belongs to an interval, not to a row; see `instances`")

    def instances(self, totals: SlotSums, paths: Array) -> Instances:
        """An instance is an interval in which a location fell behind, with the cost of one call path in it."""
        trace = totals.trace
        charges = delay_charges(trace)
        seconds = _seconds_by_charge(totals)
        location = trace.slots.location[charges.slot]
        path = trace.slots.path[charges.slot]
        end = trace.rows.time[waits_of(trace).cause_row[charges.wait]]
        start = np.minimum(synchronised_at(trace)[charges.wait], end)
        is_wanted = (seconds > 0) & paths[path] & totals.locations[location]
        return Instances(location, path, start, end, seconds).take(is_wanted).merged()


def _seconds_by_charge(totals: SlotSums) -> Array:
    """The cost of each delay charge, scaled by the share of its wait that lies in the window."""
    trace = totals.trace
    waits = waits_of(trace)
    charges = delay_charges(trace)
    start, end = waits.clipped(totals.window)
    seconds_per_cost_tick = (end - start) / ((waits.end - waits.start) * float(trace.header.ticks_per_second))
    seconds: Array = charges.cost * seconds_per_cost_tick[charges.wait]
    return seconds


@per_trace
def _cost_per_tick(trace: Trace) -> Array:
    """For each wait, the seconds of delay cost that one tick of it stands for."""
    waits = waits_of(trace)
    charges = delay_charges(trace)
    cost: Array = sums(charges.wait, charges.cost, len(waits)) / (waits.end - waits.start)
    return cost / trace.header.ticks_per_second
