"""How often llvm-mca's prediction has the right sign, with each candidate timed again beside its parent."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tracetune
from benchmarks.figures import Figure
from benchmarks.remeasure import speedups
from tracetune.tuning.experiments.experiment import EXAMPLES
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import Trial

_TEST_PROGRAMS = Path(__file__).parents[1] / "tests" / "programs"
_SOURCES = (
    EXAMPLES / "matmul.c",
    EXAMPLES / "stencil.c",
    EXAMPLES / "spmv.c",
    _TEST_PROGRAMS / "not_vectorised/lengths.c",
    _TEST_PROGRAMS / "division/perspective.cpp",
)
_BUDGET_S = 25
_MOST_CANDIDATES = 10
_ROUNDS = 15
_SMALLEST_CHANGE = 1.03


def run() -> Iterator[Figure]:
    everything = []
    for source in _SOURCES:
        results = Results.find(tracetune.tune(source, budget=_BUDGET_S, traces=False)["id"])
        signs_agree = _signs_agree(results)
        everything += signs_agree
        yield Figure(f"{source.name}: right signs", sum(signs_agree), "", detail=f"of {len(signs_agree)}")
    share = 100 * sum(everything) / max(len(everything), 1)
    yield Figure("predictions with the right sign", share, "%", detail=f"of {len(everything)}")


def _signs_agree(results: Results) -> list[bool]:
    """Has an entry for each candidate that was predicted to differ from its parent by over 3%, and does."""
    candidates = [trial for trial in results.trials if trial.predicted and _is_change(trial.predicted)]
    del candidates[_MOST_CANDIDATES:]
    signs_agree = []
    for parent in {trial.parent for trial in candidates}:
        children = [trial for trial in candidates if trial.parent == parent]
        measured = _speedups(results, results.trials[parent], children)
        for trial in children:
            if _is_change(measured[trial.number]):
                signs_agree.append((trial.predicted > 1) == (measured[trial.number] > 1))
    return signs_agree


def _speedups(results: Results, parent: Trial, children: list[Trial]) -> dict[int, float]:
    with tempfile.TemporaryDirectory() as scratch:
        commands = {}
        for trial in [parent, *children]:
            program = Path(scratch, str(trial.number))
            copying = [sys.executable, "-m", "tracetune", "trial", results.trial_id(trial.number), "-o", program]
            subprocess.run(copying, check=True, stdout=subprocess.DEVNULL)
            commands[trial.number] = [program]
        return speedups(commands, parent.number, _ROUNDS)


def _is_change(ratio: float) -> bool:
    return max(ratio, 1 / ratio) > _SMALLEST_CHANGE
