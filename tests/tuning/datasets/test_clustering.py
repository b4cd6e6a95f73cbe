"""Clusters of datasets. The program prints its cost, so the right clusters are known."""

import numpy as np
import pytest

import tracetune
from tracetune.tuning.datasets.clustering import cluster

# Version 1 suits small inputs and version 2 large ones, whatever their colour.
SOURCE = """
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int n = atoi(argv[argc - 1]);
    printf("result %d\\ncost %d\\n", n, n * (V == 0 ? 4 : V == (n < 100 ? 1 : 2) ? 2 : 6));
}
"""
SIZES = [10, 20, 30, 40, 200, 300]
DATASETS = {f"d{n}": {"args": str(n), "features": {"n": n, "colour": index % 2}} for index, n in enumerate(SIZES)}


def test_one_dataset_of_each_cluster_is_tuned_and_its_winner_checked_on_the_others(program):
    program.write_text(SOURCE)
    options = {"flags": "none", "defines": {"V": [0, 1, 2]}, "objective_from": r"cost (\d+)", "traces": False}
    result = tracetune.datasets(program, datasets=DATASETS, **options)
    small, large = result["clusters"]
    assert (small["datasets"], small["version"]) == (["d10", "d20", "d30", "d40"], "-DV=1")
    assert (large["datasets"], large["version"]) == (["d200", "d300"], "-DV=2")
    assert list(large["proof"]["datasets"]) in ([], [large["representative"]])
    assert large["proof"]["gain"] == pytest.approx(2)
    assert list(small["speedups"].values()) == [2, 2, 2]
    assert result["features"][0] == {"feature": "n", "bits": pytest.approx(0.918, abs=0.001)}
    assert "colour" not in [each["feature"] for each in result["features"]]


def test_datasets_that_differ_in_one_version_of_many_are_apart_if_that_is_their_best():
    reactions = np.zeros((4, 11))
    reactions[[0, 1], 1] = 0.2
    reactions[[2, 3], 2] = 0.2
    reactions += np.random.default_rng(1).normal(0, 0.01, reactions.shape)
    assert sorted(map(sorted, cluster(reactions))) == [[0, 1], [2, 3]]


def test_a_version_that_only_some_datasets_allow_parts_them(program):
    program.write_text(SOURCE)
    options = {"flags": "none", "defines": {"V": [0, 1]}, "objective_from": r"cost (\d+)", "traces": False}
    result = tracetune.datasets(
        program, sizes=[10, 15, 20, 25], constraints=["V == 0 or n % 2 == 0"], tunes=False, **options
    )
    versions = {each["version"]: each["datasets"] for each in result["clusters"]}
    assert versions == {"-DV=1": ["n=10", "n=20"], "baseline": ["n=15", "n=25"]}
    assert result["features"][0] == {"feature": "exponent(n, 2)", "bits": 1}


def test_a_single_dataset_is_refused(program):
    with pytest.raises(tracetune.FileError, match="several sizes or datasets"):
        tracetune.datasets(program)
