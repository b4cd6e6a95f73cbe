"""Measures every version on every dataset that its constraints allow. A dispatcher is learnt from that."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product
from statistics import median

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.errors import FileError
from tracetune.basics.progress import Progress
from tracetune.tuning import session
from tracetune.tuning.experiments.constraints import Constraint, Value
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import Failure, TrialStatus
from tracetune.tuning.measure.executors import LocalExecutor
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import BASELINE, Run, Trial
from tracetune.tuning.running.commands import Control
from tracetune.tuning.search.racing import Racer
from tracetune.tuning.search.strategies.history import Proposal

_MOST_VERSIONS = 256
_FEWEST_DATASETS = 4
_ROUNDS = 5
_HOPELESS_SLOWDOWN = 3.0  # a version so much slower than the best is not run again on that dataset


@dataclass(frozen=True)
class Version:
    trial: int
    label: str
    flags: list[str]
    values: dict[str, Value]
    conditions: list[Constraint]  # on the input

    def allows(self, features: dict[str, float]) -> bool:
        return all(condition.holds(self.values | features) for condition in self.conditions)


@dataclass(frozen=True)
class Survey:
    versions: list[Version]
    inputs: list[dict[str, float]]  # the features of each
    seconds: Array  # [input, version]; infinite where the version is not allowed or timed out

    def part(self, rows: Array) -> "Survey":
        """Returns the survey of only some of the inputs."""
        return replace(self, inputs=[self.inputs[row] for row in rows], seconds=self.seconds[rows])


def begin_survey(experiment: Experiment) -> Results:
    """Returns empty results for the experiment's versions and its own flags. The compiler's would be too many."""
    feature_sets = {frozenset(dataset.features) for dataset in experiment.inputs.values()}
    have_same_features = len(feature_sets) == 1 and all(feature_sets)
    if len(experiment.inputs) < _FEWEST_DATASETS or not have_same_features:
        raise FileError(
            experiment.name,
            f"learning needs at least {_FEWEST_DATASETS} sizes, or datasets that all have the same features",
        )

    versions_only = replace(experiment.space, flags="none")
    results = session.prepare(replace(experiment, name=f"{experiment.name}-sizes", space=versions_only), resume=False)
    size = Space(results.experiment).size
    if not 2 <= size <= _MOST_VERSIONS:
        results.discard_if_empty()
        raise FileError(experiment.name, f"learning needs 2 to {_MOST_VERSIONS} versions, and this has {size}")
    return results


def measure(results: Results, control: Control, progress: Progress) -> None:
    """Carries out a survey. Its first round is always completed, and the others as far as the budget lasts."""
    progress("Building the versions", 0)
    search = results.experiment.search
    with session.runner_for(results, control) as runner:
        racer = Racer(runner.space, LocalExecutor(runner), results, on_change=lambda: None)
        runner.learn_baseline(repeats=1)
        racer.enter([Proposal(settings, "exhaustive") for settings in runner.space.allowed_points()])

        rng = random.Random(search.seed)
        steps = list(product(range(_ROUNDS), runner.datasets))
        for steps_done, (round_number, dataset) in enumerate(steps):
            if round_number > 0 and (racer.spent_s > search.budget or control.hurried.is_set()):
                break
            progress("Measuring", steps_done / len(steps))
            trials = results.trials if round_number == 0 else _hopeful_trials(results, dataset)
            for trial in rng.sample(trials, len(trials)):
                if _can_run(runner, trial, dataset):
                    _run(runner, racer, trial, dataset, round_number)

        notes = runner.verifier.notes
        for trial in results.trials:
            racer.mark_measured(trial.number)
            if trial.has_failed:
                notes.append(f"{' '.join(trial.labels)} is left out: {trial.log.splitlines()[0]}")
        results.put(notes=notes, surveyed=True)


def survey_of(results: Results) -> Survey:
    """Returns the median times of a survey that was carried out."""
    if not results.facts.get("surveyed"):
        raise FileError(
            results.folder, "did not measure every version on every size; give its experiment's file instead"
        )
    space = Space(results.experiment)
    versions = [_version_of(space, trial) for trial in results.trials if _is_distinct_and_works(trial)]
    times = defaultdict(list)
    for run in results.runs:
        times[run.dataset, run.trial].append(run.time)

    datasets = results.experiment.inputs
    seconds = []
    for name in datasets:
        row = [median(times.get((name, version.trial), [math.inf])) for version in versions]
        if min(row, default=math.inf) == math.inf:
            raise FileError(results.folder, f"has no run on the dataset {name}; measure its experiment again")
        seconds.append(row)
    return Survey(versions, [dataset.features for dataset in datasets.values()], np.array(seconds))


def _hopeful_trials(results: Results, dataset: str) -> list[Trial]:
    latest_times = {run.trial: run.time for run in results.runs if run.dataset == dataset}
    limit_s = _HOPELESS_SLOWDOWN * min(latest_times.values())
    return [trial for trial in results.trials if latest_times.get(trial.number, math.inf) < limit_s]


def _is_distinct_and_works(trial: Trial) -> bool:
    return trial.same_as is None and not trial.has_failed


def _can_run(runner: Runner, trial: Trial, dataset: str) -> bool:
    if not _is_distinct_and_works(trial):
        return False
    return not runner.space.broken_constraint(trial.settings, [runner.datasets[dataset]])


def _run(runner: Runner, racer: Racer, trial: Trial, dataset: str, round_number: int) -> None:
    try:
        reading = runner.measure(trial.settings, dataset)
    except Failure as failure:
        if trial.number == BASELINE:
            raise runner.baseline_error(failure) from None
        if failure.status != TrialStatus.TIME_OUT:  # a slow version may still be the best on another dataset
            racer.put([replace(trial, status=failure.status, log=failure.log)])
        return
    racer.put([], [Run.of(reading, trial=trial.number, round=round_number, phase="survey", dataset=dataset)])


def _version_of(space: Space, trial: Trial) -> Version:
    chosen = space.chosen(trial.settings)
    varied = {name: choice for name, choice in chosen.items() if choice and name in space.dimensions}
    return Version(
        trial=trial.number,
        label=" ".join(space.labels(varied)) or "baseline",
        flags=trial.flags,
        values=space.values(trial.settings),
        conditions=space.conditions(trial.settings),
    )
