"""Finds a thread's time off the processor from its events' thread clock: the fields `tts` and `tdur`.

That clock only says how much of the time between two events the thread ran. So the rest is put at the end of that
interval, and counts as blocked, although the thread may have been waiting for a core.
"""

from array import array
from dataclasses import dataclass, field

import numpy as np

from tracetune.basics.arrays import Array, run_starts
from tracetune.readers.common.tracks import Track
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import ThreadClock

_NS_PER_SECOND = 1e9
_ROUNDING_NS = 2000  # both clocks are usually written in whole microseconds


@dataclass
class ThreadTimes:
    """What one thread's events say of its CPU time, in nanoseconds."""

    readings: "array[int]" = field(default_factory=lambda: array("q"))  # (time, CPU time)
    spans: "array[int]" = field(default_factory=lambda: array("q"))  # (start, end, CPU time), of those without `tts`

    def add_to(self, track: Track, definitions: Definitions) -> None:
        readings = np.frombuffer(self.readings, np.int64).reshape(-1, 2)
        if len(readings) == 0:
            readings = _readings_of_spans(np.frombuffer(self.spans, np.int64).reshape(-1, 3))
        time, cpu = readings[np.lexsort((readings[:, 1], readings[:, 0]))].T
        is_first_at_its_time = run_starts(time)
        time = time[is_first_at_its_time]
        cpu = np.maximum.accumulate(cpu[is_first_at_its_time])
        if len(time) < 2 or cpu[-1] == cpu[0]:
            return  # a writer without a thread clock may fill in zeros

        cpu = cpu - cpu[0]
        off_processor = np.maximum.accumulate(time - time[0] - cpu)
        lengths = np.diff(off_processor)
        is_pause = lengths > _ROUNDING_NS
        ends = time[1:][is_pause]
        track.add_blocked(ends - lengths[is_pause], ends)
        track.add_readings(definitions.thread_clock(ThreadClock.CPU), time, cpu / _NS_PER_SECOND)
        track.add_readings(definitions.thread_clock(ThreadClock.BLOCKED), time, off_processor / _NS_PER_SECOND)


def _readings_of_spans(spans: Array) -> Array:
    """Makes up a thread clock from the CPU time of nested spans. Outside all spans, the thread is taken to run."""
    spans = spans[np.lexsort((-spans[:, 1], spans[:, 0]))]
    start, end, cpu = spans.T
    length = end - start
    parent = _parents(start.tolist(), end.tolist())
    has_parent = parent >= 0

    def exclusive(amount: Array) -> Array:
        remainder: Array = amount - np.bincount(parent[has_parent], amount[has_parent], len(spans))
        return remainder

    # Each span runs at one rate for as long as it is the innermost, so the rate changes at its two ends.
    rate = np.clip(exclusive(cpu) / np.maximum(exclusive(length), 1), 0, 1)
    change = rate - np.where(has_parent, rate[parent], 1.0)
    time = np.concatenate([start, end])
    order = np.argsort(time, kind="stable")
    time = time[order]
    rate_from = 1 + np.cumsum(np.concatenate([change, -change])[order])
    clock = np.cumsum(np.diff(time, prepend=time[:1]) * np.roll(rate_from, 1))
    return np.column_stack([time, clock.round().astype(np.int64)])


def _parents(starts: list[int], ends: list[int]) -> Array:
    """The span that encloses each of these sorted spans, or -1."""
    parents = []
    open_spans: list[int] = []
    for span, (start, end) in enumerate(zip(starts, ends, strict=True)):
        while open_spans and (ends[open_spans[-1]] <= start or ends[open_spans[-1]] < end):
            open_spans.pop()
        parents.append(open_spans[-1] if open_spans else -1)
        open_spans.append(span)
    return np.array(parents, np.int64)
