"""Optuna's tree-structured Parzen estimator."""

import math
from collections.abc import Iterator

from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.search.strategies.history import History

_COST_OF_FAILURE = 100.0
_MOST_TRIALS_REMEMBERED = 300
_MOST_QUESTIONS = 20


def propose(history: History, *, only_usual: bool = False) -> Iterator[Settings]:
    import optuna  # which takes a second

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    dimensions = [dimension for dimension in history.dimensions if dimension.is_usual or not only_usual]
    distributions: dict[str, optuna.distributions.BaseDistribution] = {
        dimension.name: optuna.distributions.CategoricalDistribution(dimension.choices) for dimension in dimensions
    }
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=history.rng.randrange(2**32)))
    for trial, cost in history.finished()[-_MOST_TRIALS_REMEMBERED:]:
        choices = {dimension.name: dimension.choice_in(trial.settings) for dimension in dimensions}
        log_cost = math.log(min(cost, _COST_OF_FAILURE))
        study.add_trial(optuna.trial.create_trial(params=choices, distributions=distributions, value=log_cost))

    for _ in range(_MOST_QUESTIONS):
        yield study.ask(distributions).params
    # All of those had been tried already, and it would keep coming back to them.
    while True:
        yield history.random_choices(dimensions)
