"""The monitor's samples as curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.units import Unit
from tracetune.tuning.live.monitor import Sample

_MOST_POINTS = 500


@dataclass(frozen=True)
class Curves:
    title: str
    moments: Array
    lines: Array  # [line, moment]
    unit: Unit


def curves_of(samples: Sequence[Sample]) -> Iterator[Curves]:
    samples = samples[:: 1 + len(samples) // _MOST_POINTS]

    def column(name: str) -> Array:
        return np.array([getattr(each, name) for each in samples], float)

    def curves(title: str, lines: Array, unit: Unit) -> Curves:
        return Curves(title, column("at_s")[1:], np.atleast_2d(lines), unit)

    seconds = np.diff(column("at_s"))
    yield curves("Use of each core", column("cores")[1:].T, Unit.FRACTION)
    yield curves("A call of the kernel", np.where(column("call_s") > 0, column("call_s"), np.nan)[1:], Unit.SECONDS)
    yield curves("Memory", column("memory")[1:], Unit.BYTES)
    yield curves("Context switches a second", np.diff(column("switches")) / seconds, Unit.COUNT)
    if samples[-1].counts:
        cycles, instructions, misses = np.diff([each.counts or (0, 0, 0) for each in samples], axis=0).T
        yield curves("IPC", instructions / np.where(cycles > 0, cycles, np.nan), Unit.RATIO)
        yield curves("Cache misses a second", misses / seconds, Unit.COUNT)
