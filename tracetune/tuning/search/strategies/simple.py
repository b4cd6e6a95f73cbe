"""Exhaustive, random and focused search."""

import math
from collections.abc import Iterator
from itertools import product

from tracetune.tuning.experiments.space import Settings
from tracetune.tuning.search.strategies.history import History

_REWARD = 0.3
_SURE = 4.0  # in log odds: no choice is ever quite ruled out


def exhaustive(history: History) -> Iterator[Settings]:
    """The first dimensions, which matter most, change fastest."""
    dimensions = list(history.space.dimensions.values())[::-1]
    for choices in product(*(each.choices for each in dimensions)):
        yield {each.name: choice for each, choice in zip(dimensions, choices, strict=True)}


def at_random(history: History) -> Iterator[Settings]:
    while True:
        yield history.random_choices(history.space.dimensions.values())


def focused(history: History) -> Iterator[Settings]:
    weights = focused_weights(history)
    while True:
        yield {name: history.chance.choices(list(own), list(own.values()))[0] for name, own in weights.items()}


def focused_weights(history: History) -> dict[str, dict[str, float]]:
    """All choices start equal. A trial faster than the earlier ones rewards its own, and a slower penalises them."""
    odds = {name: dict.fromkeys(each.choices, 0.0) for name, each in history.space.dimensions.items()}
    earlier = [1.0]
    for trial, cost in history.finished()[1:]:
        standing = sum((cost < each) - (cost > each) for each in earlier) / len(earlier)
        earlier.append(cost)
        for name, own in odds.items():
            choice = trial.settings.get(name, next(iter(own)))
            own[choice] = min(max(own[choice] + _REWARD * standing, -_SURE), _SURE)
    return {name: {choice: math.exp(value) for choice, value in own.items()} for name, own in odds.items()}
