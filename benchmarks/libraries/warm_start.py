"""Replays cold and warm searches on recorded timings, so that many seeds cost no more runs than one."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np
from scipy.stats import bootstrap

from benchmarks.figures import Figure
from tracetune.tuning.experiments.experiment import experiment_of, with_changes
from tracetune.tuning.experiments.settings import Settings, SettingsKey, key_of
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.knowledge import neighbours
from tracetune.tuning.knowledge.file_format import Entry
from tracetune.tuning.measure.runner import passing_runner
from tracetune.tuning.measure.tracing import record_settings
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.running.commands import Control
from tracetune.tuning.search.strategies.choosing import Chooser

_SOURCE = Path(__file__).parents[1] / "programs" / "kernels.c"
_KERNELS = range(1, 13)
# Every combination of these is recorded, so that any search among them can be replayed.
_FLAGS = (
    "-march=native",
    "-funroll-loops",
    "-mprefer-vector-width=512",
    "-O2",
    "-fno-tree-vectorize",
    "-falign-loops=64",
    "-fno-math-errno",
)
_ROUNDS = 25
_SEEDS = 30
_MOST_TRIALS = 30
_RUNS_OF_A_TRIAL = 3
_AS_FAST = 1.03


class Recorded(NamedTuple):
    space: Space
    entry: Entry  # the program's features
    costs: dict[SettingsKey, list[float]]  # each run's time over the fastest version's usual one

    def cost(self, settings: Settings) -> float:
        return _usual(self.costs[key_of(settings)])


def _usual(times: list[float]) -> float:
    """The lower quartile. On a noisy machine the median moves by more than the 3% that are to be told."""
    return sorted(times)[len(times) // 4]


def record(kernel: int) -> Recorded:
    experiment = with_changes(experiment_of(_SOURCE), {"cflags": f"-DKERNEL={kernel}"})
    with passing_runner(experiment, Control()) as runner:
        runner.learn_baseline()
        space = runner.space
        space.dimensions = {
            name: replace(dimension, choices=dimension.choices[:2])
            for name, dimension in space.dimensions.items()
            if dimension.choices[1].split()[0] in _FLAGS
        }
        versions = space.allowed_points()
        runner.build_all(versions)
        distinct = {runner.identity(settings): settings for settings in versions}
        seconds: dict[str, list[float]] = {identity: [] for identity in distinct}
        (dataset,) = runner.datasets
        for _, (identity, settings) in product(range(_ROUNDS), distinct.items()):
            try:
                seconds[identity].append(runner.measure(settings, dataset).time)
            except Failure:
                seconds[identity].append(math.inf)
        least = min(map(_usual, seconds.values()))
        costs = {key_of(each): [time / least for time in seconds[runner.identity(each)]] for each in versions}
        trace = runner.work / "baseline.h5"
        record_settings(runner, {}, trace, usual_s=None, about={})
        return Recorded(space, neighbours.describe(runner, trace), costs)


def _search(recorded: Recorded, suggestions: Sequence[Settings], seed: int) -> Iterator[Trial]:
    """Yields the trials of the default strategy. Each gets a few of its recorded runs, so the noise is the real one."""
    rng = random.Random(seed)
    space = recorded.space
    space.experiment = with_changes(space.experiment, {"seed": seed})
    chooser = Chooser(space, suggestions)
    trials: list[Trial] = []
    settings: Settings = {}
    strategy = "baseline"
    while len(trials) <= _MOST_TRIALS:
        costs = rng.choices(recorded.costs[key_of(settings)], k=_RUNS_OF_A_TRIAL)
        trials.append(Trial(len(trials), dict(settings), [], strategy, costs=[c / recorded.cost({}) for c in costs]))
        yield trials[-1]
        ((settings, strategy),) = chooser.next_batch(trials, sorted(trials, key=lambda trial: trial.cost), 1)


def _knowledge_of(recorded: Recorded, seed: int) -> Entry:
    """What a cold search leaves behind: its winner, without the flags that add nothing."""
    winner = min(_search(recorded, [], seed), key=lambda trial: trial.cost).settings
    for name in list(winner):
        without = {other: choice for other, choice in winner.items() if other != name}
        if recorded.cost(without) <= 1.01 * recorded.cost(winner):
            winner = without
    speedup = max(recorded.cost({}) / recorded.cost(winner), 1)
    return replace(recorded.entry, flags=tuple(winner.values()), speedup=speedup)


def _trials_needed(recorded: Recorded, suggestions: Sequence[Settings], seed: int) -> int:
    trials = _search(recorded, suggestions, seed)
    return next((trial.number for trial in trials if recorded.cost(trial.settings) <= _AS_FAST), _MOST_TRIALS)


def replay(programs: list[Recorded]) -> Figure:
    """Each kernel is warmed by what the others taught, and never by itself."""
    cold: list[list[int]] = [[] for _ in programs]
    warm: list[list[int]] = [[] for _ in programs]
    for seed in range(1, _SEEDS + 1):
        entries = [_knowledge_of(recorded, seed) for recorded in programs]
        for index, recorded in enumerate(programs):
            others = entries[:index] + entries[index + 1 :]
            suggestions = neighbours.suggested_for(recorded.entry, others, recorded.space)
            cold[index].append(_trials_needed(recorded, [], seed))
            warm[index].append(_trials_needed(recorded, suggestions, seed))

    def ratio(warm_trials: np.ndarray, cold_trials: np.ndarray) -> float:
        return warm_trials.sum() / cold_trials.sum()

    by_kernel = tuple(np.array([mean(trials) for trials in needed]) for needed in (warm, cold))
    low, high = bootstrap(by_kernel, ratio, paired=True, method="percentile", random_state=1).confidence_interval
    detail = f"{low:.2f} to {high:.2f} over kernels; {by_kernel[0].mean():.1f} / {by_kernel[1].mean():.1f} trials"
    return Figure("trials until within 3% of the best, warm / cold", ratio(*by_kernel), "×", 0.5, detail)


def run(_: Path) -> Iterator[Figure]:
    yield replay([record(kernel) for kernel in _KERNELS])
