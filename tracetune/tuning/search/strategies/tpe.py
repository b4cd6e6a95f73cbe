"""Optuna's tree-structured Parzen estimator."""

import math
from collections.abc import Iterator

from tracetune.tuning.experiments.space import Settings
from tracetune.tuning.search.strategies.history import History

_FAILED = 100.0
_MOST_REMEMBERED = 300


def tpe(history: History, only_usual: bool = False) -> Iterator[Settings]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    dimensions = [each for each in history.space.dimensions.values() if each.is_usual or not only_usual]
    ranges: dict[str, optuna.distributions.BaseDistribution] = {
        each.name: optuna.distributions.CategoricalDistribution(each.choices) for each in dimensions
    }
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=history.chance.randrange(2**32)))
    for trial, cost in history.finished()[-_MOST_REMEMBERED:]:
        chosen = {each.name: trial.settings.get(each.name, each.choices[0]) for each in dimensions}
        study.add_trial(
            optuna.trial.create_trial(params=chosen, distributions=ranges, value=math.log(min(cost, _FAILED)))
        )
    for _ in range(20):
        yield study.ask(ranges).params
    while True:  # it keeps coming back to what was tried
        yield history.random_choices(dimensions)
