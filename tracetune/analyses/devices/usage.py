"""How long each device computes, communicates and idles, over all of its streams together."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.devices.streams import devices_of
from tracetune.analyses.devices.work import Operations, Work, operations_of
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import Array, offsets_of
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Intervals:
    """Sorted, and without overlaps."""

    start: Array
    end: Array

    @classmethod
    def union(cls, start: Array, end: Array) -> "Intervals":
        order = np.argsort(start, kind="stable")
        start = start[order]
        reach = np.maximum.accumulate(end[order])
        is_first = start > np.append(-1, reach)[:-1]
        return cls(start[is_first], reach[np.roll(is_first, -1)])

    def ticks_within(self, start: Array, end: Array) -> Array:
        ticks: Array = self._ticks_before(end) - self._ticks_before(start)
        return ticks

    def _ticks_before(self, time: Array) -> Array:
        begun = np.searchsorted(self.start, time, "right")
        still_to_come = np.maximum(np.append(0, self.end)[begun] - time, 0)
        ticks: Array = offsets_of(self.end - self.start)[begun] - still_to_come
        return ticks


class Occupation(NamedTuple):
    """When one device does each kind of work."""

    computing: Intervals
    communicating: Intervals
    busy: Intervals
    in_collectives: Intervals
    computing_or_in_collectives: Intervals


class Usage(NamedTuple):
    """The seconds of one device in one window."""

    computing: float
    communicating: float
    busy: float
    in_collectives: float
    hidden_collectives: float
    length: float

    @property
    def idle(self) -> float:
        return self.length - self.busy

    @property
    def unhidden(self) -> float:
        """The communication during which no kernel computes."""
        return self.busy - self.computing


@per_trace
def occupations(trace: Trace) -> list[Occupation]:
    operations = operations_of(trace)
    return [_occupation(operations.take(operations.device == device)) for device in range(len(devices_of(trace)))]


def usage(trace: Trace, device: int, window: Window) -> Usage:
    ends = np.array([window.start]), np.array([window.end])
    seconds = [trace.seconds(float(intervals.ticks_within(*ends)[0])) for intervals in occupations(trace)[device]]
    computing, communicating, busy, in_collectives, in_either = seconds
    hidden = max(computing + in_collectives - in_either, 0.0)
    return Usage(computing, communicating, busy, in_collectives, hidden, trace.seconds(window.length))


def _occupation(operations: Operations) -> Occupation:
    def during(*kinds: Work) -> Intervals:
        chosen = np.isin(operations.kind, kinds)
        return Intervals.union(operations.start[chosen], operations.end[chosen])

    return Occupation(
        computing=during(Work.KERNEL),
        communicating=during(Work.COPY, Work.COLLECTIVE),
        busy=during(*Work),
        in_collectives=during(Work.COLLECTIVE),
        computing_or_in_collectives=during(Work.KERNEL, Work.COLLECTIVE),
    )
