"""Counts a running process's hardware events, through Linux's `perf_event_open`."""

import ctypes
import os
import platform
import struct
from collections.abc import Sequence
from typing import NamedTuple


class Event(NamedTuple):
    """The `type` and `config` of a `perf_event_attr`."""

    type: int
    config: int


CYCLES = Event(type=0, config=0)
INSTRUCTIONS = Event(type=0, config=1)
CACHE_MISSES = Event(type=0, config=3)
HARDWARE_EVENTS = (CYCLES, INSTRUCTIONS, CACHE_MISSES)

# The C library has no wrapper for perf_event_open, so it is called by its number.
_SYSTEM_CALLS = {"x86_64": 298, "aarch64": 241, "ppc64le": 319}
# The first version of perf_event_attr: type, size, config, sample_period, sample_type, read_format, flags, and zeros.
_ATTRIBUTES = struct.Struct("IIQQQQQ16x")
_READING = struct.Struct("3Q")  # the count, and for how long the counter was enabled and running
_READ_WITH_TIMES = 0b11
_INHERIT = 1 << 1
_EXCLUDE_KERNEL = 1 << 5
_EXCLUDE_HYPERVISOR = 1 << 6
_CLOSE_ON_EXEC = 8
_THIS_PROCESS = 0
_ANY_CORE = -1
_NO_GROUP = -1


def has_counters() -> bool:
    """Tells whether this machine lets us count hardware events. Most virtual machines do not."""
    descriptors = open_counters(_THIS_PROCESS, HARDWARE_EVENTS)
    close_counters(descriptors)
    return bool(descriptors)


def open_counters(process: int, events: Sequence[Event]) -> list[int]:
    """Returns a descriptor for each event, or none at all if any cannot be counted.

    The counts include the threads and processes that the process starts from now on.
    """
    system_call = _SYSTEM_CALLS.get(platform.machine())
    if system_call is None:
        return []
    descriptors: list[int] = []
    for event in events:
        descriptor = _open_counter(system_call, process, event)
        if descriptor < 0:
            close_counters(descriptors)
            return []
        descriptors.append(descriptor)
    return descriptors


def _open_counter(system_call: int, process: int, event: Event) -> int:
    flags = _INHERIT | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
    attributes = _ATTRIBUTES.pack(event.type, _ATTRIBUTES.size, event.config, 0, 0, _READ_WITH_TIMES, flags)
    arguments = [ctypes.c_long(value) for value in (process, _ANY_CORE, _NO_GROUP, _CLOSE_ON_EXEC)]
    return int(ctypes.CDLL(None).syscall(ctypes.c_long(system_call), attributes, *arguments))


def read_counter(descriptor: int) -> float:
    """Returns the count so far. If the counter had to take turns with others, it is scaled up to the whole time."""
    count, time_enabled, time_running = _READING.unpack(os.read(descriptor, _READING.size))
    return float(count * time_enabled / time_running) if time_running else 0.0


def close_counters(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
