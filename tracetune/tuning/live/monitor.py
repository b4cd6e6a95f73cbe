"""Takes samples of what a running program and the machine's cores do."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import psutil

from tracetune.tuning.live.counters import HARDWARE_EVENTS, Event, close_counters, open_counters, read_counter

_LISTING_INTERVAL_S = 1.0  # listing the program's processes reads all of /proc, so it is not done for each sample


@dataclass(frozen=True)
class Sample:
    """The program at one moment. Times, switches, bytes of I/O and counts are totals since its start."""

    at_s: float
    cpu_s: float
    cores: tuple[float, ...]  # the share of the time since the previous sample that each was busy, for any program
    memory: float  # resident now, in bytes
    switches: int
    sleeps: int  # the context switches that the program asked for
    io_bytes: int
    counts: tuple[float, ...]  # cycles, instructions and cache misses; empty without hardware counters
    call_s: float | None = None  # how long the kernel's latest calls took


class _Usage(NamedTuple):
    """What one process has used so far."""

    cpu_s: float
    switches: int
    sleeps: int
    io_bytes: int


class Monitor:
    """Watches the descendants of a process."""

    def __init__(self, parent: int, events: Sequence[Event] = HARDWARE_EVENTS) -> None:
        self._parent = psutil.Process(parent)
        self._began = time.monotonic()
        self._events = events
        self._counters: list[int] | None = None  # their descriptors; None until there is a process to count
        self._usage: dict[int, _Usage] = {}  # by process id; a process that has ended still counts
        self._processes: list[psutil.Process] = []
        self._listed_at = 0.0
        psutil.cpu_percent(percpu=True)  # each call measures since the previous one

    def close(self) -> None:
        close_counters(self._counters or [])

    def sample(self) -> Sample:
        memory = 0
        for process in self._current_processes():
            with suppress(psutil.Error):  # it may have ended
                with process.oneshot():
                    self._usage[process.pid] = _usage_of(process)
                    memory += process.memory_info().rss
                if self._counters is None:  # only the first process needs them, as all that it starts inherit them
                    self._counters = open_counters(process.pid, self._events)
        usages = self._usage.values()
        cores = tuple(percent / 100 for percent in psutil.cpu_percent(percpu=True))
        counts = tuple(read_counter(descriptor) for descriptor in self._counters or [])
        return Sample(
            at_s=time.monotonic() - self._began,
            cpu_s=sum(usage.cpu_s for usage in usages),
            cores=cores,
            memory=memory,
            switches=sum(usage.switches for usage in usages),
            sleeps=sum(usage.sleeps for usage in usages),
            io_bytes=sum(usage.io_bytes for usage in usages),
            counts=counts,
        )

    def _current_processes(self) -> list[psutil.Process]:
        if not self._processes or time.monotonic() > self._listed_at + _LISTING_INTERVAL_S:
            with suppress(psutil.Error):
                self._processes = self._parent.children(recursive=True)
                self._listed_at = time.monotonic()
        return self._processes


def _usage_of(process: psutil.Process) -> _Usage:
    switches = process.num_ctx_switches()
    io = process.io_counters()
    times = process.cpu_times()
    return _Usage(
        cpu_s=times.user + times.system,
        switches=switches.voluntary + switches.involuntary,
        sleeps=switches.voluntary,
        io_bytes=io.read_chars + io.write_chars,
    )
