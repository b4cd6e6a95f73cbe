"""Turns the monitor's samples into the curves that the Live page plots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.units import Unit
from tracetune.tuning.live.monitor import Sample

_MOST_POINTS = 500
_NO_COUNTS = (0, 0, 0)


@dataclass(frozen=True)
class Curves:
    """The lines of one plot."""

    title: str
    moments: Array  # in seconds from the start
    lines: Array  # [line, moment]; NaN leaves a gap
    unit: Unit


def curves_of(samples: Sequence[Sample]) -> Iterator[Curves]:
    """Yields each plot's curves. A rate needs two samples, so all curves begin at the second one."""
    stride = 1 + len(samples) // _MOST_POINTS
    samples = samples[::stride]
    moments = np.array([sample.at_s for sample in samples], float)
    intervals = np.diff(moments)

    def curves(title: str, lines: Array, unit: Unit) -> Curves:
        return Curves(title, moments[1:], np.atleast_2d(lines), unit)

    core_use = np.array([sample.cores for sample in samples], float)
    yield curves("Use of each core", core_use[1:].T, Unit.FRACTION)

    call_seconds = np.array([sample.call_s for sample in samples], float)
    yield curves("A call of the kernel", _positive_or_nan(call_seconds[1:]), Unit.SECONDS)

    memory = np.array([sample.memory for sample in samples], float)
    yield curves("Memory", memory[1:], Unit.BYTES)

    switches = np.diff([sample.switches for sample in samples])
    yield curves("Context switches a second", switches / intervals, Unit.COUNT)

    if samples[-1].counts:
        counts = [sample.counts or _NO_COUNTS for sample in samples]
        cycles, instructions, misses = np.diff(counts, axis=0).T
        yield curves("IPC", instructions / _positive_or_nan(cycles), Unit.RATIO)
        yield curves("Cache misses a second", misses / intervals, Unit.COUNT)


def _positive_or_nan(values: Array) -> Array:
    return np.where(values > 0, values, np.nan)
