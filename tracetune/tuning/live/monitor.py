"""Samples of what a running program and the machine's cores do."""

import ctypes
import os
import platform
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

_SYSTEM_CALL = {"x86_64": 298, "aarch64": 241, "ppc64le": 319}
_HARDWARE = ((0, 0), (0, 1), (0, 3))  # perf's cycles, instructions and cache misses
_LISTING_S = 1.0  # it reads all of /proc
_INHERIT, _USER_ONLY, _WITH_TIMES, _CLOSE_ON_EXEC = 0b10, 0b1100000, 0b11, 8


@dataclass(frozen=True)
class Sample:
    """Totals since the start, apart from the cores and the memory."""

    at_s: float
    cpu_s: float
    cores: tuple[float, ...]  # each one's busy share since the sample before, by anybody
    memory: float
    switches: int
    sleeps: int  # the switches that it asked for
    io_bytes: int
    counts: tuple[float, ...]  # cycles, instructions and cache misses, or nothing
    call_s: float | None = None  # the kernel's latest


class Monitor:
    def __init__(self, parent: int, events: Sequence[tuple[int, int]] = _HARDWARE) -> None:
        """It watches the descendants of `parent`."""
        self._parent, self._began, self._events = psutil.Process(parent), time.monotonic(), events
        self._counters: dict[int, list[int]] = {}
        self._totals: dict[int, tuple[float, int, int, int]] = {}
        self._processes: list[psutil.Process] = []
        self._listed_at = 0.0
        psutil.cpu_percent(percpu=True)

    def close(self) -> None:
        for descriptor in (each for own in self._counters.values() for each in own):
            os.close(descriptor)

    def sample(self) -> Sample:
        memory = 0
        with suppress(psutil.Error):
            if not self._processes or time.monotonic() > self._listed_at + _LISTING_S:
                self._processes, self._listed_at = self._parent.children(recursive=True), time.monotonic()
        for process in self._processes:
            with suppress(psutil.Error):
                with process.oneshot():
                    switches, io = process.num_ctx_switches(), process.io_counters()
                    self._totals[process.pid] = (
                        sum(process.cpu_times()[:2]),
                        sum(switches),
                        switches.voluntary,
                        io.read_chars + io.write_chars,
                    )
                    memory += process.memory_info().rss
                if not self._counters:  # they are inherited by all that it starts
                    self._counters[process.pid] = _opened(process.pid, self._events)
        cpu, switches_in_all, sleeps, moved = (sum(each[at] for each in self._totals.values()) for at in range(4))
        cores = tuple(each / 100 for each in psutil.cpu_percent(percpu=True))
        counts = tuple(_read(each) for own in self._counters.values() for each in own)
        return Sample(
            time.monotonic() - self._began, cpu, cores, memory, int(switches_in_all), int(sleeps), int(moved), counts
        )


def has_counters() -> bool:
    descriptors = _opened(0, _HARDWARE)
    for each in descriptors:
        os.close(each)
    return bool(descriptors)


def _opened(process: int, events: Sequence[tuple[int, int]]) -> list[int]:
    """All of them, or none."""
    found = []
    for kind, config in events if platform.machine() in _SYSTEM_CALL else ():
        event = struct.pack("IIQQQQQ", kind, 64, config, 0, 0, _WITH_TIMES, _INHERIT | _USER_ONLY).ljust(64, b"\0")
        arguments = map(ctypes.c_long, (process, -1, -1, _CLOSE_ON_EXEC))
        found.append(ctypes.CDLL(None).syscall(ctypes.c_long(_SYSTEM_CALL[platform.machine()]), event, *arguments))
    if -1 not in found:
        return found
    for each in (each for each in found if each >= 0):
        os.close(each)
    return []


def _read(descriptor: int) -> float:
    count, enabled, running = struct.unpack("3Q", os.read(descriptor, 24))
    return float(count * enabled / running) if running else 0.0
