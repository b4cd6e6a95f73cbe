"""The default strategy. It tries what usually matters, and then shares the trials among several other strategies."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tracetune.tuning.search.strategies import at_random, exhaustive, focused, local, tpe
from tracetune.tuning.search.strategies.history import History, Strategy


class _Member(NamedTuple):
    propose: Strategy
    initial_merit: float
    fewest_trials: int = 0  # before it takes part


_PORTFOLIO = {
    "climb": _Member(local.climb, 4),
    "explore": _Member(local.explore, 3),
    "genetic": _Member(local.breed, 2),
    # It has little to learn from fewer trials, and takes a second to import.
    "tpe": _Member(partial(tpe.propose, only_usual=True), 1, fewest_trials=60),
    "focused": _Member(focused.propose, 0.5),
    "random": _Member(at_random.propose, 0.25),
}

_SMALL_SPACE = 64  # up to this size, a space is simply exhausted
_LISTABLE_SPACE = 100_000
_LEADERS = 5
_MERIT_OF_LEADER = 4
_IMAGINED_TRIALS = 4  # are added to those of every member, so that its first few do not decide its share


def strategies_in_order(history: History) -> Iterator[tuple[str, Strategy]]:
    """Yields strategies with their names. The first one that has something new to propose gets the next trial."""
    yield "usual", local.usual

    size = history.space.size
    if size > _SMALL_SPACE:
        # Sorting by exponential variates is a draw without replacement, weighted by their rates.
        draws = {name: history.rng.expovariate(merit) for name, merit in _merits(history).items()}
        for name in sorted(draws, key=lambda name: draws[name]):
            yield name, _PORTFOLIO[name].propose
    if size <= _LISTABLE_SPACE:
        yield "exhaustive", exhaustive.propose


def _merits(history: History) -> dict[str, float]:
    """A strategy earns its share by the leaders that it has found, for the trials that it has taken."""
    finders_of_leaders = [trial.strategy for trial in history.ranking[:_LEADERS]]
    proposers = [trial.strategy for trial in history.trials]
    merits = {}
    for name, member in _PORTFOLIO.items():
        if len(history.trials) >= member.fewest_trials:
            earned = member.initial_merit + _MERIT_OF_LEADER * finders_of_leaders.count(name)
            merits[name] = earned / math.sqrt(_IMAGINED_TRIALS + proposers.count(name))
    return merits
