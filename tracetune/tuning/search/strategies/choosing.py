"""Asks the experiment's strategy for candidates, and keeps those that are new and allowed."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import islice

from tracetune.tuning.experiments.settings import Settings, SettingsKey, key_of
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.strategy_table import AUTO, STRATEGIES
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.search.strategies import auto
from tracetune.tuning.search.strategies.history import History, Proposal, Strategy

_MOST_USELESS_CANDIDATES = 2000  # in a row, from a strategy that is not systematic


class Chooser:
    def __init__(self, space: Space, suggestions: Sequence[Settings] = ()) -> None:
        """The `suggestions` are tried before anything that the strategy proposes."""
        self._space = space
        self._suggestions = suggestions
        self._strategy_name = space.experiment.search.strategy
        if self._strategy_name == AUTO and space.experiment.space.passes:
            self._strategy_name = "genetic"
        if self._strategy_name == AUTO and (space.experiment.space.groups or space.model):
            self._strategy_name = "groups"

    def next_batch(self, trials: list[Trial], ranking: list[Trial], count: int) -> list[Proposal]:
        """Returns up to `count` proposals. It returns none once there is nothing left to try."""
        if not self._space.dimensions:
            return []
        rng = random.Random(f"{self._space.experiment.search.seed} {len(trials)}")
        history = History(self._space, list(trials), ranking, rng)
        tried = {key_of(trial.settings) for trial in trials}
        batch = []
        for _ in range(count):
            proposal = self._next_proposal(history, tried)
            if proposal is None:
                break
            batch.append(proposal)
            tried.add(key_of(proposal.settings))
            # Strategies count their own trials, so they must see those of this batch too.
            pending = Trial(len(history.trials), dict(proposal.settings), labels=[], strategy=proposal.strategy)
            history = replace(history, trials=[*history.trials, pending])
        return batch

    def _next_proposal(self, history: History, tried: set[SettingsKey]) -> Proposal | None:
        for name, strategy in self._strategies_in_order(history):
            candidates = strategy(history)
            is_systematic = name in STRATEGIES and STRATEGIES[name].is_systematic
            if not is_systematic:
                candidates = islice(candidates, _MOST_USELESS_CANDIDATES)
            for candidate in candidates:
                settings = self._space.normal(candidate)
                if key_of(settings) not in tried and not self._space.broken_constraint(settings):
                    return Proposal(settings, name)
        return None

    def _strategies_in_order(self, history: History) -> Iterator[tuple[str, Strategy]]:
        yield "suggested", lambda _: iter(self._suggestions)
        if self._strategy_name == AUTO:
            yield from auto.strategies_in_order(history)
        else:
            module = import_module(f"{__package__}.{STRATEGIES[self._strategy_name].module}")
            yield self._strategy_name, module.propose
