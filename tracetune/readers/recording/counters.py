"""A thread's readings as counters."""

from collections.abc import Sequence

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import CounterMode

_ALWAYS = [
    ("cpu_time", "s", "CPU time of the thread, in the program and in the kernel"),
    ("context-switches", "", "Times that the thread gave up or lost its core"),
    ("page-faults", "", "Minor and major page faults"),
]


def reading_fields(recorded: int) -> int:
    return len(_ALWAYS) + 1 + 3 * recorded.bit_count()


def scaled(count: Array, enabled: Array, running: Array) -> Array:
    """A counter that shared its register counted only part of each interval, and is scaled up to the whole.

    An interval in which it never ran gets the rate of the next in which it did.
    """
    ran = np.flatnonzero(np.diff(np.maximum.accumulate(running), prepend=0) > 0)
    steps = [np.diff(each[ran], prepend=0).astype(np.float64) for each in (count, enabled, running)]
    totals = np.concatenate([[0], np.cumsum(steps[0] * steps[1] / steps[2])])
    counts: Array = np.interp(np.maximum.accumulate(enabled), np.concatenate([[0], enabled[ran]]), totals)
    return counts


def add_readings(
    definitions: Definitions,
    builder: LocationBuilder,
    readings: Array,
    names: Sequence[str],
    recorded: int,
    is_master: bool,
) -> None:
    """`readings` is [time, row and the fields, reading]; `recorded` has a bit for each of the names that has values."""
    if readings.shape[1] == 0:
        return
    time, row, cpu, switches, faults, resident, *perf = readings
    counters = [definitions.counter(name, CounterMode.CUMULATIVE, unit, about) for name, unit, about in _ALWAYS]
    values = [cpu / 1e9, switches.astype(np.float64), faults.astype(np.float64)]
    if is_master:
        counters.append(definitions.counter("resident_memory", CounterMode.LEVEL_AT_POINT, "bytes", "Of the process"))
        values.append(resident.astype(np.float64))
    for index, name in enumerate(name for bit, name in enumerate(names) if recorded >> bit & 1):
        count, enabled, running = perf[3 * index : 3 * index + 3]
        if running.any():
            is_time = name == "task-clock"
            counters.append(definitions.counter(name, CounterMode.CUMULATIVE, "s" * is_time, "From perf_event_open"))
            values.append(scaled(count, enabled, running) / (1e9 if is_time else 1))
    builder.add_readings(tuple(counters), time, row, values)
