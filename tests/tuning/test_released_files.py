"""An experiment, its results and its knowledge, as the first release wrote them."""

import shutil

import pytest

import tracetune
from tests.support.corpus import DATA
from tracetune.tuning.experiments.experiment import load_experiment
from tracetune.tuning.knowledge.files import read_entries
from tracetune.tuning.reporting import verdicts
from tracetune.tuning.results.database import Results


def test_the_experiment_keeps_its_values():
    experiment = load_experiment(DATA / "experiment-v1.toml")
    assert experiment.space.defines == {"BLOCK": ("32", "64")}
    assert experiment.space.threads == ("1", "2")
    assert experiment.inputs["large"].features == {"n": 900}
    assert experiment.check.tolerance == 1e-9
    assert experiment.search.strategy == "tpe"


def test_the_knowledge_keeps_its_features():
    (entry,) = read_entries(DATA / "knowledge-v1.jsonl")
    assert entry.name == "matmul"
    assert len(entry.static) == 13
    assert entry.dynamic


def test_the_results_keep_their_winner(tmp_path):
    results = Results(shutil.copytree(DATA / "results-v1", tmp_path / "results-v1"))
    assert "faster" in verdicts.headline(results)
    assert "-march=native" in results.trials[results.verdict.winner].flags


def test_an_experiment_of_a_newer_release_is_refused(tmp_path):
    (tmp_path / "new.toml").write_text("version = 2")
    with pytest.raises(tracetune.FileError, match="newer tracetune"):
        load_experiment(tmp_path / "new.toml")
