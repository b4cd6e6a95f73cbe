"""Turns each process's ticks into nanoseconds of rank 0's clock."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.recording.processes import Process
from tracetune.readers.recording.thread_log import TICKS_MODULUS


@dataclass(frozen=True)
class Clock:
    origin_ticks: int
    origin_ns: int
    ns_per_tick: float

    def nanoseconds(self, ticks: Array) -> Array:
        elapsed: Array = (ticks - self.origin_ticks) * self.ns_per_tick
        return self.origin_ns + elapsed.astype(np.int64)

    def began_ns(self, process: Process) -> int:
        ticks, _ = process.clock_readings[0]
        return int(self.nanoseconds(np.array([ticks % TICKS_MODULUS]))[0])


def clocks_of(processes: Sequence[Process]) -> dict[str, Clock]:
    """Returns a Clock for each `Process.clock`. Converting all its processes alike keeps their events in order."""
    sharing = defaultdict(list)
    for process in processes:
        sharing[process.clock].append(process)
    return {name: _fit_clock(group, processes[0]) for name, group in sharing.items()}


def goes_by_time_of_day(processes: Sequence[Process]) -> bool:
    """Whether some clock was not compared with the first process's, because not all ranks were recorded."""
    compared = {process.clock for process in processes if process.clock_offsets}
    return bool({process.clock for process in processes if process.wall_ns} - compared - {processes[0].clock})


def _lead_by_time_of_day(first: Process, other: Process) -> int:
    if first.clock == other.clock or not (first.wall_ns and other.wall_ns):
        return 0
    return (first.began_ns - first.wall_ns) - (other.began_ns - other.wall_ns)


def _fit_clock(processes: list[Process], first: Process) -> Clock:
    readings = sorted(reading for process in processes for reading in process.clock_readings)
    first_ticks, first_ns = readings[0]
    last_ticks, last_ns = readings[-1]
    ns_per_tick = 1.0
    if last_ticks > first_ticks and last_ns > first_ns:
        ns_per_tick = (last_ns - first_ns) / (last_ticks - first_ticks)

    # Only one rank on each clock has measured its offset from rank 0.
    offsets = max((process.clock_offsets for process in processes), key=len)
    if not offsets:
        offsets = [(first_ns, _lead_by_time_of_day(first, processes[0]))]
    init_ns, init_lead = offsets[0]
    finalize_ns, finalize_lead = offsets[-1]
    drift = 0.0
    if finalize_ns > init_ns:
        drift = (finalize_lead - init_lead) / (finalize_ns - init_ns)

    origin_ns = first_ns + init_lead + round((first_ns - init_ns) * drift)
    return Clock(first_ticks % TICKS_MODULUS, origin_ns, ns_per_tick * (1 + drift))
