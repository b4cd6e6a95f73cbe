"""Trials, their runs, and an experiment's outcome."""

import math
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from tracetune.tuning.results.statistics import Estimate

BASELINE = 0
RUNNING, MEASURED, DROPPED, SAME_BINARY = "running", "measured", "dropped", "same binary"


@dataclass(frozen=True)
class Trial:
    number: int
    settings: dict[str, str]
    labels: list[str]  # the settings, for people
    strategy: str
    status: str = RUNNING  # one of the above, or how it failed
    at_s: float = 0.0
    log: str = ""
    compiler: str = ""
    flags: list[str] = field(default_factory=list)
    identity: str = ""
    same_as: int | None = None
    size: float | None = None
    compile_time: float | None = None
    costs: list[float] = field(default_factory=list)  # the objective over the baseline's, in each round

    @property
    def has_failed(self) -> bool:
        return self.status not in (RUNNING, MEASURED, DROPPED, SAME_BINARY)

    @property
    def cost(self) -> float:
        return median(self.costs) if self.costs and not self.has_failed else math.inf


@dataclass(frozen=True)
class Run:
    trial: int
    round: int
    phase: str
    dataset: str
    time: float
    memory: float
    energy: float | None
    size: float
    compile_time: float
    worker: str = ""


@dataclass(frozen=True)
class Effect:
    setting: str
    gain: Estimate | None  # of the winner over the winner without it; none if it does not work without


@dataclass(frozen=True)
class Verdict:
    """From the confirming runs alone. Gains are the baseline's values over the finalist's."""

    finalist: int
    improved: bool
    pairs: int
    gain: Estimate
    speedup: Estimate
    over_native: Estimate | None
    datasets: dict[str, dict[str, Any]]
    effects: list[Effect]

    @property
    def winner(self) -> int:
        return self.finalist if self.improved else BASELINE

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Verdict":
        estimates: dict[str, Any] = {
            key: fields[key] and Estimate(**fields[key]) for key in ("gain", "speedup", "over_native")
        }
        effects: Any = [
            Effect(each["setting"], each["gain"] and Estimate(**each["gain"])) for each in fields["effects"]
        ]
        return cls(**fields | estimates | {"effects": effects})
