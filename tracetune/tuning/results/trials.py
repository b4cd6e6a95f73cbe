"""Trials, their runs, and the verdict of an experiment."""

import math
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from tracetune.tuning.experiments.settings import REFERENCE
from tracetune.tuning.experiments.status import TrialStatus
from tracetune.tuning.results.statistics import Estimate

BASELINE = 0  # the number of the baseline's trial
WORTH_A_CLAIM = 1.01  # the alignment of the code alone can change a run by this much


@dataclass(frozen=True)
class Trial:
    """One point of the search space that was tried, and how it did."""

    number: int
    settings: dict[str, str]
    labels: list[str]  # the settings as people read them
    strategy: str  # which proposed it
    status: TrialStatus = TrialStatus.RUNNING
    at_s: float = 0.0  # how much of the budget was spent when it was built
    log: str = ""  # why it failed
    compiler: str = ""
    flags: list[str] = field(default_factory=list)
    identity: str = ""  # equal for trials that run the same binary in the same way
    same_as: int | None = None  # the earlier trial with the same identity
    size: float | None = None
    compile_time: float | None = None
    costs: list[float] = field(default_factory=list)  # its objective over the baseline's, in each round of the search
    parent: int | None = None  # the trial whose hot code it was compared with before it ran
    predicted: float | None = None  # its speed-up over that trial, by a model of the processor

    @property
    def has_failed(self) -> bool:
        return self.status.is_failure

    @property
    def is_reference(self) -> bool:
        """Whether this is -O3 -march=native, for comparison. Its output is not checked, so it can never win."""
        return self.strategy == REFERENCE

    @property
    def measured_as(self) -> int:
        """The number of the trial whose runs count for this one: its own, unless it repeats an earlier binary."""
        return self.number if self.same_as is None else self.same_as

    @property
    def cost(self) -> float:
        """The median of its costs, where lower is better. It is infinite if the trial failed or has no runs."""
        if self.has_failed or not self.costs:
            return math.inf
        return median(self.costs)


@dataclass(frozen=True)
class Reading:
    """The value of each objective, from one run of a program."""

    time: float
    memory: float
    energy: float | None
    size: float
    compile_time: float
    printed: float | None = None


@dataclass(frozen=True)
class Run:
    """One run of a trial on one dataset, as it is stored."""

    trial: int
    round: int
    phase: str  # search, play-off, pruning, confirmation, cross-check or survey
    dataset: str
    time: float
    memory: float
    energy: float | None
    size: float
    compile_time: float
    worker: str = ""  # its address, on a cluster
    printed: float | None = None

    @classmethod
    def of(cls, reading: Reading, *, trial: int, round: int, phase: str, dataset: str, worker: str = "") -> "Run":
        return cls(trial=trial, round=round, phase=phase, dataset=dataset, worker=worker, **vars(reading))


@dataclass(frozen=True)
class Effect:
    """What one of the winner's settings contributes."""

    setting: str
    gain: Estimate | None  # of the winner over the winner without this setting; None if that was not measured


@dataclass(frozen=True)
class Verdict:
    """The outcome of an experiment. Its gains come from the confirming runs alone.

    A gain is the baseline's value over the finalist's, so above 1 is better.
    """

    finalist: int
    improved: bool
    pairs: int
    gain: Estimate  # in the objective
    speedup: Estimate  # in run time, whatever the objective is
    over_native: Estimate | None  # the winner's speed-up over the native reference, unless that failed
    datasets: dict[str, dict[str, Any]]
    effects: list[Effect]
    lacked_time: bool = False  # whether the budget ended before the search could say much

    @property
    def smallest_visible_gain(self) -> float | None:
        """The gain whose interval, if it were as wide as this one's, would just have made it a win."""
        if self.finalist == BASELINE:
            return None
        return WORTH_A_CLAIM * math.sqrt(self.gain.high / self.gain.low)

    @property
    def winner(self) -> int:
        return self.finalist if self.improved else BASELINE

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Verdict":
        """The reverse of `dataclasses.asdict`."""
        parsed = dict(fields)
        for key in ("gain", "speedup", "over_native"):
            parsed[key] = _estimate_from_json(fields[key])
        parsed["effects"] = [
            Effect(effect["setting"], _estimate_from_json(effect["gain"])) for effect in fields["effects"]
        ]
        return cls(**parsed)


def _estimate_from_json(fields: dict[str, float] | None) -> Estimate | None:
    return Estimate(**fields) if fields else None
