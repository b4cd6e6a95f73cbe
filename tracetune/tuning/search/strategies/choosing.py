"""Which strategy proposes next."""

import math
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from tracetune.tuning.experiments.space import Settings, Space, key_of
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.search.strategies import local, simple
from tracetune.tuning.search.strategies.genetic import genetic
from tracetune.tuning.search.strategies.history import History, Strategy
from tracetune.tuning.search.strategies.tpe import tpe

STRATEGIES: dict[str, Strategy] = {
    "exhaustive": simple.exhaustive,
    "random": simple.at_random,
    "focused": simple.focused,
    "genetic": genetic,
    "tpe": tpe,
}
# Those that share the default's budget, each with the merit that it starts with
_SHARING: dict[str, tuple[Strategy, float]] = {
    "climb": (local.climb, 4),
    "explore": (local.explore, 3),
    "genetic": (local.breed, 2),
    "tpe": (partial(tpe, only_usual=True), 1),
    "focused": (simple.focused, 0.5),
    "random": (simple.at_random, 0.25),
}
_SMALL_SPACE, _LISTABLE_SPACE = 64, 100_000
_ATTEMPTS = 2000
_TPE_FROM = 60  # trials; it has nothing to learn from before, and takes a second to import
_LEADERS = 5


class Chooser:
    def __init__(self, space: Space, suggestions: list[Settings] | None = None) -> None:
        self._space, self._search, self._suggestions = space, space.experiment.search, suggestions or []
        self._name = self._search.strategy
        if self._name == "auto" and space.experiment.space.passes:
            self._name = "genetic"

    def likely_first(self, count: int) -> list[dict[str, str]]:
        first = [*self._suggestions, *local.openings(self._space)] if self._name == "auto" else []
        return [each for each in map(self._space.normal, first) if not self._space.broken(each)][:count]

    def next_batch(self, trials: list[Trial], ranking: list[Trial], count: int) -> list[tuple[Settings, str]]:
        """Empty once there is nothing left to try."""
        history = History(self._space, list(trials), ranking, random.Random(f"{self._search.seed} {len(trials)}"))
        tried, batch = {key_of(each.settings) for each in trials}, list[tuple[Settings, str]]()
        for _ in range(count if self._space.dimensions else 0):
            fresh = (
                (settings, name)
                for name, strategy in self._in_order(history)
                for settings in map(
                    self._space.normal, islice(strategy(history), None if name == "exhaustive" else _ATTEMPTS)
                )
                if key_of(settings) not in tried and not self._space.broken(settings)
            )
            if (proposal := next(fresh, None)) is None:
                break
            batch.append(proposal)
            tried.add(key_of(proposal[0]))
            pending = Trial(len(history.trials), proposal[0], [], proposal[1])
            history = replace(history, trials=[*history.trials, pending])
        return batch

    def _in_order(self, history: History) -> Iterator[tuple[str, Strategy]]:
        yield "suggested", lambda _: iter(self._suggestions)
        if self._name != "auto":
            yield self._name, STRATEGIES[self._name]
            return
        yield "usual", local.usual
        if self._space.size > _SMALL_SPACE:
            # A weighted draw without replacement
            draws = {name: history.chance.expovariate(merit) for name, merit in merits(history).items()}
            yield from ((name, _SHARING[name][0]) for name in sorted(draws, key=draws.__getitem__))
        if self._space.size <= _LISTABLE_SPACE:
            yield "exhaustive", simple.exhaustive


def merits(history: History) -> dict[str, float]:
    """A strategy earns its share by the leaders that it found, for the trials that it took."""
    leaders = [each.strategy for each in history.ranking[:_LEADERS]]
    taken = [each.strategy for each in history.trials]
    return {
        name: (start + 4 * leaders.count(name)) / math.sqrt(4 + taken.count(name))
        for name, (_, start) in _SHARING.items()
        if name != "tpe" or len(taken) >= _TPE_FROM
    }
