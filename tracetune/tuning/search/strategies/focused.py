"""Draws each choice by a weight, which faster trials raise and slower ones lower."""

import math
from collections.abc import Iterator

from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.search.strategies.history import History

_LEARNING_RATE = 0.3
_LARGEST_LOG_WEIGHT = 4.0  # in either direction, so that no choice is ever quite ruled out


def propose(history: History) -> Iterator[Settings]:
    log_weights = _log_weights(history)
    while True:
        settings = {}
        for name, by_choice in log_weights.items():
            weights = [math.exp(log_weight) for log_weight in by_choice.values()]
            (settings[name],) = history.rng.choices(list(by_choice), weights)
        yield settings


def _log_weights(history: History) -> dict[str, dict[str, float]]:
    """Returns them by dimension and choice. All start equal, and each trial moves those of its own choices."""
    dimensions = history.dimensions
    log_weights = {dimension.name: dict.fromkeys(dimension.choices, 0.0) for dimension in dimensions}
    earlier_costs = [1.0]  # the baseline's
    for trial, cost in history.finished()[1:]:
        reward = _LEARNING_RATE * _standing(cost, earlier_costs)
        earlier_costs.append(cost)
        for dimension in dimensions:
            by_choice = log_weights[dimension.name]
            choice = dimension.choice_in(trial.settings)
            by_choice[choice] = min(max(by_choice[choice] + reward, -_LARGEST_LOG_WEIGHT), _LARGEST_LOG_WEIGHT)
    return log_weights


def _standing(cost: float, earlier_costs: list[float]) -> float:
    """Returns from 1, if the cost beats all the earlier ones, to -1, if it loses to all."""
    wins = sum(cost < earlier for earlier in earlier_costs)
    losses = sum(cost > earlier for earlier in earlier_costs)
    return (wins - losses) / len(earlier_costs)
