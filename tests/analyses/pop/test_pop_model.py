"""The factors that compare runs."""

import csv

import numpy as np
import pytest

import tracetune
from tests.support.answers import (
    epoch_runs,
)
from tests.support.sketch import call, sketch


def test_the_published_scalability_of_epoch(corpus):
    with (corpus / "public/paraver/epoch-modelfactors.csv").open() as file:
        published = {name.strip("#"): np.array(values, float) for name, *values in csv.reader(file, delimiter=";")}
    factors = tracetune.metrics(epoch_runs(corpus), window="whole")
    for name in ("Computation", "IPC", "Instruction", "Frequency"):
        percentages = list(factors[f"{name.lower()}_scalability"] * 100)
        assert percentages == pytest.approx(published[f"{name} scalability"], rel=2e-3)
    assert list(factors.global_efficiency * 100) == pytest.approx(published["Global efficiency"], rel=2e-3)
    assert list(factors.speedup) == pytest.approx(published["Speedup"], rel=2e-3)
    assert list(factors.ideal_runtime_s * 1e6) == pytest.approx(published["Runtime (ideal)"], rel=2.5e-3)
    assert set(factors.scaling) == {"strong"}


def test_weak_scaling_is_detected_and_can_be_overridden():
    runs = [sketch(*[call(0, 100 + ranks, "work")] * ranks) for ranks in (4, 1)]
    weak = tracetune.metrics(runs)
    strong = tracetune.metrics(runs, scaling="strong")
    assert (weak.scaling[0], weak.computation_scalability.tolist()) == ("weak", [101 / 104, 1])
    assert strong.computation_scalability[0] == 101 / 416
    assert "needs a second run" in tracetune.metrics(runs[0]).unavailable[0]["speedup"]
