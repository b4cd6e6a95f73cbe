"""What a strategy is given, and what it gives back."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tracetune.tuning.experiments.dimensions import Dimension
from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.results.trials import Trial


@dataclass(frozen=True)
class History:
    """All that a strategy may know. It keeps no state of its own, so that any experiment can be resumed."""

    space: Space
    trials: list[Trial]
    ranking: list[Trial]  # those that work, the best first
    rng: random.Random  # seeded, and the only source of chance that a strategy may use

    @property
    def dimensions(self) -> list[Dimension]:
        return list(self.space.dimensions.values())

    def cost(self, trial: Trial) -> float:
        """Returns a trial's cost, also if it was measured as an earlier trial of the same binary."""
        return self.trials[trial.measured_as].cost

    def finished(self) -> list[tuple[Trial, float]]:
        """Returns the trials that were measured or have failed, each with its cost."""
        return [(trial, self.cost(trial)) for trial in self.trials if self.cost(trial) < math.inf or trial.has_failed]

    def random_choices(self, dimensions: Iterable[Dimension]) -> dict[str, str]:
        return {dimension.name: self.rng.choice(dimension.choices) for dimension in dimensions}


# Yields candidates, the most wanted first. The caller skips those that were tried or that break a constraint.
Strategy = Callable[[History], Iterator[Settings]]


class Proposal(NamedTuple):
    settings: Settings
    strategy: str  # the name of what proposed them
