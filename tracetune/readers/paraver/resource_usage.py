"""Turns Extrae's getrusage events into a thread's CPU time and system time."""

import numpy as np

from tracetune.basics.arrays import Array, run_starts
from tracetune.readers.paraver import extrae
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import LocationKind, ThreadClock

_MICROSECONDS_PER_SECOND = 1e6


class ResourceUsage:
    """Each event has the microseconds since the one before. They are too rare to share the other counters' moments."""

    def __init__(self) -> None:
        self._pieces: list[Array] = []

    def collect(self, time: Array, row: Array, event_type: Array, value: Array) -> None:
        is_usage = (event_type == extrae.USER_TIME) | (event_type == extrae.SYSTEM_TIME)
        if is_usage.any():
            self._pieces.append(np.array([time[is_usage], row[is_usage], event_type[is_usage], value[is_usage]]))

    def add_to(self, builder: LocationBuilder, definitions: Definitions) -> None:
        """Extrae asks for the whole process's usage, which is a thread's own only if the process has no other."""
        if not self._pieces or not _is_only_thread(definitions, builder.index):
            return
        time, row, event_type, value = np.concatenate(self._pieces, axis=1)
        seconds = np.maximum(value, 0) / _MICROSECONDS_PER_SECOND
        cpu = np.cumsum(seconds)
        system = np.cumsum(np.where(event_type == extrae.SYSTEM_TIME, seconds, 0.0))
        is_last_at_its_time = np.roll(run_starts(time), -1)
        counters = (definitions.thread_clock(ThreadClock.CPU), definitions.thread_clock(ThreadClock.SYSTEM))
        values = [cpu[is_last_at_its_time], system[is_last_at_its_time]]
        builder.add_readings(counters, time[is_last_at_its_time], row[is_last_at_its_time], values)


def _is_only_thread(definitions: Definitions, location: int) -> bool:
    process = definitions.locations[location]["process"]
    kinds = [other["kind"] for other in definitions.locations if other["process"] == process]
    return kinds.count(LocationKind.THREAD) == 1
