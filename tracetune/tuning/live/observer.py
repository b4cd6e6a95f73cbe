"""Samples a running program at intervals, and measures how its kernel is doing."""

import threading
import time
from dataclasses import dataclass, replace
from statistics import median
from typing import NoReturn

from tracetune.basics.errors import Cancelled
from tracetune.tuning.live.link import Link
from tracetune.tuning.live.monitor import Monitor, Sample

FAST_TICK_S = 0.02  # between samples while a decision is pending
SLOW_TICK_S = 0.25  # between samples otherwise
# A measurement needs at least this many calls of the kernel, and this much time.
FEWEST_CALLS = 4
SHORTEST_MEASUREMENT_S = 0.08
_CALLS_IN_A_SAMPLE = 5
_TICK_GROWTH = 1 / 50  # while waiting for the first call, the interval grows by this share of the time so far


@dataclass(frozen=True)
class Measurement:
    """How the program did between two samples."""

    first: Sample
    last: Sample
    kernel_share: float  # of the time
    call_seconds: float  # the median of the kernel's calls
    progress_rate: float  # the share of the run that it gets done in a second, or 0 if the program does not say


class Observer:
    """Every method that waits raises `Cancelled` once the program has ended."""

    def __init__(self, monitor: Monitor, link: Link, ended: threading.Event, samples: list[Sample]) -> None:
        """Each new sample is appended to `samples`."""
        self._monitor = monitor
        self._link = link
        self._ended = ended
        self._samples = samples
        self._sampling_cpu_seconds = 0.0

    @property
    def elapsed(self) -> float:
        """The seconds from the program's start to the latest sample."""
        return self._samples[-1].at_s

    def tick(self, seconds: float = FAST_TICK_S) -> None:
        """Waits, and then takes a sample."""
        if self._ended.wait(seconds):
            raise Cancelled("the program has ended")
        began = time.thread_time()
        sample = self._monitor.sample()
        latest_calls = self._link.calls_since_swap()[-_CALLS_IN_A_SAMPLE:]
        self._samples.append(replace(sample, call_s=_median_or_zero(latest_calls) or None))
        self._sampling_cpu_seconds += time.thread_time() - began

    def sample_until_the_end(self) -> NoReturn:
        while True:
            self.tick(SLOW_TICK_S)

    def wait_for_first_call(self) -> None:
        while not self._link.calls:
            self.tick(min(FAST_TICK_S + self.elapsed * _TICK_GROWTH, SLOW_TICK_S))

    def cost_of_sampling(self, seconds: float) -> float:
        """Returns the CPU time that slow ticks will take over that many seconds."""
        cpu_seconds_per_sample = self._sampling_cpu_seconds / len(self._samples)
        return cpu_seconds_per_sample * seconds / SLOW_TICK_S

    def measure(self, *, has_kernel: bool) -> Measurement:
        """Watches from the latest sample on, for just long enough to judge the program."""
        link = self._link
        first = self._samples[-1]
        calls_before = link.calls
        kernel_seconds_before = link.kernel_seconds
        progress_before = link.progress

        # One call has ended before the measurement begins, and counts towards the fewest.
        calls_to_reach = calls_before + FEWEST_CALLS - 1 if has_kernel else 0
        while self.elapsed - first.at_s < SHORTEST_MEASUREMENT_S or link.calls < calls_to_reach:
            self.tick()

        seconds = self.elapsed - first.at_s
        new_calls = link.calls - calls_before
        return Measurement(
            first,
            last=self._samples[-1],
            kernel_share=min((link.kernel_seconds - kernel_seconds_before) / seconds, 1),
            call_seconds=_median_or_zero(link.calls_since_swap()[-new_calls:]),
            progress_rate=(link.progress - progress_before) / seconds,
        )


def _median_or_zero(values: list[float]) -> float:
    return median(values) if values else 0
