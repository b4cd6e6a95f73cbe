"""The strategies, on costs that are known exactly."""

from pathlib import Path

import pytest

from tracetune.basics.errors import UsageError
from tracetune.tuning.experiments.experiment import Choices, Experiment, Search, with_changes
from tracetune.tuning.experiments.settings import key_of
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import TrialStatus
from tracetune.tuning.experiments.strategy_table import STRATEGIES, STRATEGY_NAMES
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.search import strategies
from tracetune.tuning.search.strategies.choosing import Chooser


def cost_of(settings):
    """Each switch with an even number saves a tenth, and each odd one costs a tenth."""
    odd = sum(int(name.removeprefix("S")) % 2 for name in settings)
    even = len(settings) - odd
    return 1.1 ** (odd - even)


def searched(strategy, *, switches, most_trials, constraints=()):
    defines = {f"S{number}": ("0", "1") for number in range(switches)}
    choices = Choices(flags="none", defines=defines, constraints=constraints)
    chooser = Chooser(Space(Experiment(space=choices, search=Search(strategy))))
    trials = [Trial(0, {}, [], "baseline", TrialStatus.MEASURED, costs=[1.0])]
    while True:
        ranking = sorted(trials, key=lambda trial: trial.cost)
        batch = chooser.next_batch(trials, ranking, min(4, most_trials - len(trials)))
        if not batch:
            break
        for settings, proposer in batch:
            trials.append(Trial(len(trials), settings, [], proposer, TrialStatus.MEASURED, costs=[cost_of(settings)]))
    assert len({key_of(trial.settings) for trial in trials}) == len(trials)
    return trials


def test_a_search_by_groups_ends_at_the_best_without_trying_everything():
    trials = searched("groups", switches=8, most_trials=100)
    assert min(trials, key=lambda trial: trial.cost).settings.keys() == {"S0", "S2", "S4", "S6"}
    assert len(trials) < 2**8 / 4


@pytest.mark.parametrize("strategy", [name for name in STRATEGY_NAMES if name != "groups"])
def test_a_small_space_is_searched_once_and_within_its_constraints(strategy):
    assert len(searched(strategy, switches=3, most_trials=100, constraints=("S0 + S1 < 2",))) == 6


@pytest.mark.parametrize("strategy", ["auto", "focused", "genetic", "tpe"])
def test_a_strategy_learns(strategy):
    def typical_late_cost(name):
        last_trials = searched(name, switches=20, most_trials=90)[-30:]
        return sorted(trial.cost for trial in last_trials)[15]

    assert typical_late_cost(strategy) < 0.8 * typical_late_cost("random")


def test_a_genetic_search_ends_after_its_generations():
    assert len(searched("genetic", switches=30, most_trials=1000)) == 1 + 20 + 9 * 18


def test_an_experiment_may_name_exactly_the_strategies_of_the_table():
    assert {"auto", "exhaustive", "random", "focused", "genetic", "tpe"} <= set(STRATEGY_NAMES)
    for name in STRATEGY_NAMES:
        assert with_changes(Experiment(), {"strategy": name}).search.strategy == name
    with pytest.raises(UsageError, match="did you mean 'genetic'"):
        with_changes(Experiment(), {"strategy": "genetc"})


def test_every_module_that_proposes_is_in_the_table():
    modules = Path(strategies.__file__).parent.glob("*.py")
    proposing = {module.stem for module in modules if "\ndef propose(" in module.read_text()}
    assert proposing == {row.module for row in STRATEGIES.values()}
