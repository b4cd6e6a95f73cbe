"""What a strategy knows."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tracetune.tuning.experiments.space import Dimension, Settings, Space
from tracetune.tuning.results.trials import Trial


@dataclass(frozen=True)
class History:
    space: Space
    trials: list[Trial]
    ranking: list[Trial]  # those that work, the best first
    chance: random.Random

    def cost(self, trial: Trial) -> float:
        return (trial if trial.same_as is None else self.trials[trial.same_as]).cost

    def finished(self) -> list[tuple[Trial, float]]:
        return [(each, cost) for each in self.trials if (cost := self.cost(each)) < math.inf or each.has_failed]

    def random_choices(self, dimensions: Iterable[Dimension]) -> dict[str, str]:
        return {each.name: self.chance.choice(each.choices) for each in dimensions}


# Yields candidates, the most wanted first. Those that were tried, or break a constraint, are skipped for it.
Strategy = Callable[[History], Iterator[Settings]]
