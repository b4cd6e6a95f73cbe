"""Experiment files that the first release wrote."""

import os
import shutil
from dataclasses import asdict, replace

import pytest

from tests.support.tuning import FROZEN, assert_has_values, frozen_values
from tracetune.tuning.experiments.experiment import load_experiment, save_experiment

# Between them they have every key, as `passes` cannot go with `build`. The second also pins the defaults.
FROZEN_NAMES = ["build-command", "passes"]


@pytest.mark.parametrize("name", FROZEN_NAMES)
def test_a_frozen_experiment_gives_its_values_back(name):
    experiment = load_experiment(FROZEN / f"{name}.toml")
    values = asdict(replace(experiment, folder=os.path.relpath(experiment.folder, FROZEN)))
    frozen = frozen_values(f"{name}.json")
    assert_has_values(values, frozen)
    assert list(experiment.space.sources) == list(frozen["space"]["sources"])  # the first is the baseline's


@pytest.mark.parametrize("name", FROZEN_NAMES)
def test_saving_loses_nothing(name, tmp_path):
    shutil.copy(FROZEN / f"{name}.toml", tmp_path / "frozen.toml")
    experiment = load_experiment(tmp_path / "frozen.toml")
    save_experiment(experiment, tmp_path / "saved.toml")
    assert load_experiment(tmp_path / "saved.toml") == experiment
