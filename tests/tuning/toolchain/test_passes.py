"""Searching the order of LLVM's passes."""

import tracetune
from tests.support.needs import need
from tests.support.recording import EXAMPLES
from tracetune.tuning.results.database import Results


def test_orders_of_passes_are_built_checked_and_reported_against_o3(program):
    need("clang")
    need("opt")
    result = tracetune.tune(
        EXAMPLES / "passes.toml", args="64 300", passes=6, population=4, generations=2, budget=10, traces=False
    )
    bred = [trial for trial in Results.find(result["id"]).trials if trial.strategy == "genetic"]
    assert len(bred) == 7
    assert len({trial.identity for trial in bred}) > 1
    assert not any(trial.has_failed for trial in bred)
    assert "clang" in bred[0].compiler
    finalist = result["closest"] or result
    assert finalist["gain"] > 0
