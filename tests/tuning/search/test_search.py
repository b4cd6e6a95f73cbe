"""The strategies and the statistics, on costs that are known."""

import random

import pytest

from tracetune.tuning.experiments.experiment import Choices, Experiment, Search
from tracetune.tuning.experiments.space import Space, key_of
from tracetune.tuning.measure.energy import EnergyMeter
from tracetune.tuning.results.statistics import estimate
from tracetune.tuning.results.trials import MEASURED, Trial
from tracetune.tuning.search.pruning import is_dispensable
from tracetune.tuning.search.strategies.choosing import Chooser
from tracetune.tuning.toolchain.compilers import NATIVE


def searched(strategy, switches, count, **choices):
    """Each switch whose number is even saves a tenth, and each odd one costs a tenth."""
    defines = {f"S{each}": ("0", "1") for each in range(switches)}
    space = Space(Experiment(space=Choices("none", defines=defines, **choices), search=Search(strategy)))
    chooser, trials = Chooser(space), [Trial(0, {}, [], "baseline", MEASURED, costs=[1.0])]
    while batch := chooser.next_batch(trials, sorted(trials, key=lambda each: each.cost), min(4, count - len(trials))):
        for settings, name in batch:
            cost = 1.1 ** sum(1 if int(each[1:]) % 2 else -1 for each in settings)
            trials.append(Trial(len(trials), settings, [], name, MEASURED, costs=[cost]))
    assert len({key_of(each.settings) for each in trials}) == len(trials)
    return trials


@pytest.mark.parametrize("strategy", ["auto", "exhaustive", "random", "focused", "genetic", "tpe"])
def test_a_small_space_is_searched_once_and_within_its_constraints(strategy):
    assert len(searched(strategy, 3, 100, constraints=("S0 + S1 < 2",))) == 6


@pytest.mark.parametrize("strategy", ["auto", "focused", "genetic", "tpe"])
def test_a_strategy_learns(strategy):
    def late_cost(name):
        return sorted(each.cost for each in searched(name, 20, 90)[-30:])[15]

    assert late_cost(strategy) < 0.8 * late_cost("random")


def test_a_genetic_search_ends_after_its_generations():
    assert len(searched("genetic", 30, 1000)) == 1 + 20 + 9 * 18


def test_the_interval_holds_its_level_under_heavy_noise():
    chance = random.Random(1)

    def pairs(gain):
        return [gain * chance.paretovariate(8) / chance.paretovariate(8) for _ in range(20)]

    misses = [not (found := estimate(pairs(1.2), 0.01)).low <= 1.2 <= found.high for _ in range(3000)]
    assert 0.003 < sum(misses) / len(misses) < 0.017


@pytest.mark.parametrize(
    ("setting", "loss", "noise", "goes"),
    [
        (NATIVE, [0.99, 1.0, 1.01], 0.01, True),
        (NATIVE, [0.99, 1.0, 1.01], 0.15, False),
        (NATIVE, [1.0, 1.0, 1.2], 0.01, False),
        (NATIVE, [1.0], 0.15, True),
        ("-ftracer", [0.99, 1.0, 1.2], 0.15, True),
        ("-ftracer", [1.0, 1.05, 1.06], 0.01, False),
    ],
)
def test_a_flag_that_usually_helps_is_pruned_only_on_evidence(setting, loss, noise, goes):
    assert is_dispensable([setting], loss, noise) == goes


def test_energy_is_summed_over_packages_and_wraps(tmp_path):
    for zone, name in (("intel-rapl:0", "package-0"), ("intel-rapl:0:0", "core")):
        (tmp_path / zone).mkdir()
        for file, text in (("name", name), ("energy_uj", "9000000"), ("max_energy_range_uj", "9999999")):
            (tmp_path / zone / file).write_text(text)
    meter = EnergyMeter(tmp_path)
    before = meter.read()
    (tmp_path / "intel-rapl:0/energy_uj").write_text("2000000")
    assert meter.joules_since(before) == 3
