"""How each objective is named and shown."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tracetune.basics.units import Unit, show
from tracetune.tuning.experiments.experiment import PRINTED
from tracetune.tuning.results.statistics import Estimate


class ObjectiveWords(NamedTuple):
    column: str  # in tables and in JSON
    label: str
    better: str  # as in "1.20× faster than the baseline"
    show: Callable[[float], str]


_show_seconds = partial(show, unit=Unit.SECONDS)
_show_bytes = partial(show, unit=Unit.BYTES)

# By the objective's name in an experiment, which is also the field of a run that holds it
OBJECTIVES = {
    "time": ObjectiveWords("time_s", "Run time", "faster", _show_seconds),
    "size": ObjectiveWords("size_bytes", "Code size", "smaller", _show_bytes),
    "compile_time": ObjectiveWords("compile_s", "Compile time", "faster to compile", _show_seconds),
    "memory": ObjectiveWords("memory_bytes", "Memory", "leaner in memory", _show_bytes),
    "energy": ObjectiveWords("energy_j", "Energy", "leaner in energy", "{:.3g} J".format),
    PRINTED: ObjectiveWords("printed", "The printed number", "better", "{:.4g}".format),
}


def times(ratio: float) -> str:
    """Shows a ratio as `1.25×`."""
    return f"{ratio:.2f}×"


def with_interval(estimate: Estimate) -> str:
    return f"{times(estimate.ratio)} ({estimate.low:.2f} to {estimate.high:.2f})"
