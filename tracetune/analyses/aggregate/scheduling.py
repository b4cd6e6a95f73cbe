"""Quantities for the time that threads spend off the processor."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.quantities import CounterSum, Quantity, Seconds, Stretch, activity_mask
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.contents.clocks import find_clock
from tracetune.basics.arrays import Array
from tracetune.traces.codes import Activity, ThreadClock
from tracetune.traces.trace import Trace

NOTICEABLY_DESCHEDULED = 0.05  # from this share of the run, every factor is in doubt

_IN_OWN_CODE = Seconds((Activity.BLOCKED,))
_IS_LIBRARY = ~activity_mask((Activity.USEFUL, Activity.IDLE, Activity.BLOCKED, Activity.SPIN))


@dataclass(frozen=True)
class BlockedSeconds(Quantity):
    """The blocked segments, and what the thread's clock counts as blocked within libraries' calls.

    A wait in pthread_join, say, is a segment of thread synchronisation. Only the clock knows how long it slept.
    """

    counter: int | None
    is_sparse = True

    def by_slot(self, totals: SlotSums) -> Array:
        seconds = totals.of(_IN_OWN_CODE)
        if self.counter is None:
            return seconds
        counted = totals.of(CounterSum(self.counter))
        return np.where(_IS_LIBRARY[totals.trace.slots.activity], counted, seconds)

    def by_row(self, rows: Stretch) -> Array:
        seconds = _IN_OWN_CODE.by_row(rows)
        if self.counter is None:
            return seconds
        counted = CounterSum(self.counter).by_row(rows)
        return np.where(_IS_LIBRARY[rows.activities], counted, seconds)


def clock_by_slot(totals: SlotSums, clock: ThreadClock) -> Array:
    """The seconds that a clock advanced in each slot of the counted threads. Without the clock they are all zero."""
    trace = totals.trace
    counter = find_clock(trace, clock)
    if counter is None:
        return np.zeros(len(trace.slots))
    return np.where(trace.is_thread[trace.slots.location], totals.of(CounterSum(counter)), 0.0)


def clock_at(trace: Trace, clock: ThreadClock, locations: Array, moments: Array) -> Array:
    """The sum of a clock over the locations of this mask, at each of these moments."""
    total = np.zeros(len(moments))
    counter = find_clock(trace, clock)
    if counter is None:
        return total
    series = trace.series.take((trace.series.counter == counter) & locations[trace.series.location])
    for first_moment, first_reading, count in zip(series.first_moment, series.first_reading, series.count, strict=True):
        time = trace.reading_moments.time[first_moment : first_moment + count]
        seconds = trace.readings.value[first_reading : first_reading + count]
        total += np.interp(moments, time, seconds)
    return total


def descheduled_share(totals: SlotSums) -> float:
    """The share of the run in which its threads had no core.

    It is taken of the time in which they could run, so that sleeping or short-lived threads do not dilute it. If that
    is less than the window, as in a program that mostly sleeps, it is taken of the window.
    """
    descheduled = float(clock_by_slot(totals, ThreadClock.DESCHEDULED).sum())
    if descheduled <= 0:
        return 0.0
    runnable = descheduled + float(clock_by_slot(totals, ThreadClock.CPU).sum())
    return descheduled / max(runnable, totals.trace.seconds(totals.window.length))
