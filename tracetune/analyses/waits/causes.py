"""Follows a wait to what the late side was doing, and on through the waits that made that one late."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.spans import rows_at, spans_between, ticks_by_slot, ticks_by_span
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.waits.intervals import last_synchronised, synchronised_at
from tracetune.analyses.waits.patterns import COMPLETIONS, Pattern
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import Unit, show
from tracetune.traces.trace import Trace

_MOST_HOPS = 1000


@dataclass(frozen=True)
class Hop:
    location: int
    path: int
    span: Window
    wait: int | None  # among the trace's waits; None for the work at the end of a chain
    ticks: float  # the wait's length, or how much longer the work took than on the waiting side

    def pattern(self, trace: Trace) -> Pattern | None:
        return None if self.wait is None else Pattern(waits_of(trace).pattern[self.wait])

    def sentence(self, trace: Trace) -> str:
        who, name = trace.location_name(self.location), trace.path_name(self.path)
        length = show(trace.seconds(self.ticks), Unit.SECONDS)
        if self.wait is None:
            return f"{who} was late because it spent {length} more in {name}."
        cause = int(waits_of(trace).cause[self.wait])
        return f"{who} waits {length} in {name} for {trace.location_name(cause)}."


def wait_within(trace: Trace, location: int, span: Window) -> int | None:
    """The longest wait that overlaps the span."""
    waits = waits_of(trace)
    own = waits.on(location)
    first = own.start + int(np.searchsorted(waits.end[own], span.start, "right"))
    near = waits.take(slice(first, own.start + int(np.searchsorted(waits.start[own], span.end))))
    start, end = near.clipped(span)
    lengths = (end - start) * ~near.of_kinds(COMPLETIONS)
    return first + int(lengths.argmax()) if lengths.any() else None


def hop_of(trace: Trace, wait: int) -> Hop:
    waits = waits_of(trace)
    span = Window(float(waits.start[wait]), float(waits.end[wait]))
    return Hop(int(waits.location[wait]), int(waits.path[wait]), span, wait, span.length)


def next_hop(trace: Trace, wait: int) -> Hop | None:
    """The late side's longest wait, if it waited more than it worked in excess; or else that work."""
    waits = waits_of(trace)
    late, since = (
        int(waits.cause[wait]),
        float(synchronised_at(trace)[wait] or last_synchronised(trace, waits.take(slice(wait, wait + 1)))[0]),
    )
    if waits.pattern[wait] == Pattern.OMP_LOCK_WAIT:
        since = max(since, float(waits.start[wait]))
    interval = Window(since, max(float(trace.rows.time[waits.cause_row[wait]]), since))
    work, waited = _work(trace, late, interval)
    excess = np.maximum(work - _work(trace, int(waits.location[wait]), Window(since, float(waits.start[wait])))[0], 0)
    if waited > excess.sum() and (earlier := wait_within(trace, late, interval)) is not None:
        return hop_of(trace, earlier)
    if not excess.any():
        return None
    path = int(excess.argmax())
    first, last = rows_at(trace, np.array([late, late]), np.array([interval.start, interval.end]))
    time = np.clip(trace.rows.time[first : min(last + 2, trace.row_offsets[late + 1])], interval.start, interval.end)
    row = int((np.diff(time) * (trace.rows.path[first : first + len(time) - 1] == path)).argmax())
    return Hop(late, path, Window(float(time[row]), float(time[row + 1])), None, float(excess[path]))


def chain(trace: Trace, wait: int) -> list[Hop]:
    hops, seen = [hop_of(trace, wait)], {wait}
    while (last := hops[-1].wait) is not None and len(hops) < _MOST_HOPS:
        if (hop := next_hop(trace, last)) is None or hop.wait in seen:
            break
        hops.append(hop)
        seen.add(-1 if hop.wait is None else hop.wait)
    return hops


def _work(trace: Trace, location: int, interval: Window) -> tuple[Array, float]:
    """The ticks by path that are not waiting, and those that are."""
    whole = spans_between(trace, np.array([location]), np.array([int(interval.start)]), np.array([int(interval.end)]))
    waits, everywhere = waits_of(trace), np.ones(len(trace.locations), bool)
    waits = waits.take(waits.on(location))
    waits = waits.take(~waits.of_kinds(COMPLETIONS))
    ticks = ticks_by_slot(trace, whole, interval, everywhere) - ticks_by_slot(trace, waits, interval, everywhere)
    return sums(trace.slots.path, ticks, len(trace.paths)), float(ticks_by_span(trace, waits, interval).sum())
