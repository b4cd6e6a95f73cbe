"""Every version on every dataset that it is allowed."""

import math
import random
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from itertools import product
from statistics import median

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.errors import FileError
from tracetune.tuning import session
from tracetune.tuning.build.building import Failure
from tracetune.tuning.experiments.constraints import Constraint, Value
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.measure.executors import Crew
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import BASELINE, MEASURED, RUNNING, Run, Trial
from tracetune.tuning.running.commands import Control
from tracetune.tuning.search.racing import Lab

_MOST_VERSIONS, _FEWEST_DATASETS = 256, 4
_ROUNDS = 5
_HOPELESS = 3.0  # times the best; such a version is not run again on that dataset


@dataclass(frozen=True)
class Version:
    trial: int
    label: str
    flags: list[str]
    values: dict[str, Value]
    conditions: list[Constraint]  # on the input

    def allows(self, features: dict[str, float]) -> bool:
        return all(each.holds(self.values | features) for each in self.conditions)


@dataclass(frozen=True)
class Survey:
    versions: list[Version]
    inputs: list[dict[str, float]]
    seconds: Array  # [input, version]; infinite where it is not allowed or too slow

    def part(self, rows: Array) -> "Survey":
        return replace(self, inputs=[self.inputs[each] for each in rows], seconds=self.seconds[rows])


def begin_survey(experiment: Experiment) -> Results:
    """Of the experiment's versions and own flags; the compiler's flags would be too many."""
    names = {frozenset(each.features) for each in experiment.inputs.values()}
    if len(experiment.inputs) < _FEWEST_DATASETS or len(names) > 1 or not all(names):
        raise FileError(
            experiment.name,
            f"learning needs at least {_FEWEST_DATASETS} sizes, or datasets that all have the same features",
        )
    results = session.prepare(
        replace(experiment, name=f"{experiment.name}-sizes", space=replace(experiment.space, flags="none")),
        resume=False,
    )
    if not 2 <= (size := Space(results.experiment).size) <= _MOST_VERSIONS:
        results.discard_if_empty()
        raise FileError(experiment.name, f"learning needs 2 to {_MOST_VERSIONS} versions, and this has {size}")
    return results


def measure(results: Results, control: Control, listener: session.Listener) -> None:
    listener("Building the versions", 0)
    with session.bench_for(results, control) as bench:
        lab, space, order = (
            Lab(Crew(bench), results, lambda: None),
            bench.space,
            random.Random(bench.experiment.search.seed),
        )
        bench.learn_baseline(repeats=1)
        choices = product(*(each.choices for each in space.dimensions.values()))
        wanted = [space.normal(dict(zip(space.dimensions, each, strict=True))) for each in choices]
        lab.enter(
            [
                (each, "exhaustive")
                for each in wanted
                if any(not space.broken(each, [one]) for one in bench.datasets.values())
            ]
        )
        for count, (index, name) in product(range(_ROUNDS), enumerate(bench.datasets)):
            if count and (lab.spent > bench.experiment.search.budget or control.hurried.is_set()):
                break
            listener("Measuring", (count + index / len(bench.datasets)) / _ROUNDS)
            earlier = {run.trial: run.time for run in results.runs if run.dataset == name}
            hopeful = [
                each
                for each in lab.trials
                if not count or earlier.get(each.number, math.inf) < _HOPELESS * min(earlier.values())
            ]
            for trial in order.sample(hopeful, len(hopeful)):
                if (
                    trial.same_as is None
                    and not trial.has_failed
                    and not space.broken(trial.settings, [bench.datasets[name]])
                ):
                    _run(lab, trial, name, count)
        lab.put([replace(each, status=MEASURED) for each in lab.trials if each.status == RUNNING])
        failed = [
            f"{' '.join(each.labels)} is left out: {each.log.splitlines()[0]}" for each in lab.trials if each.has_failed
        ]
        results.put(notes=[*bench.notes, *failed], surveyed=True)


def _run(lab: Lab, trial: Trial, dataset: str, count: int) -> None:
    try:
        lab.put([], [Run(trial.number, count, "survey", dataset, **asdict(lab.bench.measure(trial.settings, dataset)))])
    except Failure as failure:
        if trial.number == BASELINE:
            raise lab.bench.baseline_error(failure) from None
        if failure.status != "time-out":  # it may still be the best elsewhere
            lab.put([replace(trial, status=failure.status, log=failure.log)])


def survey_of(results: Results) -> Survey:
    if not results.facts.get("surveyed"):
        raise FileError(
            results.folder, "did not measure every version on every size; give its experiment's file instead"
        )
    space, inputs, times = Space(results.experiment), results.experiment.inputs, defaultdict(list)
    for run in results.runs:
        times[run.dataset, run.trial].append(run.time)
    versions = []
    for trial in (each for each in results.trials if not each.has_failed and each.same_as is None):
        chosen = {
            name: choice for name, choice in space.chosen(trial.settings).items() if choice and name in space.dimensions
        }
        label = " ".join(space.labels(chosen)) or "baseline"
        versions.append(
            Version(trial.number, label, trial.flags, space.values(trial.settings), space.conditions(trial.settings))
        )
    seconds = [[median(times.get((name, each.trial), [math.inf])) for each in versions] for name in inputs]
    for name in (name for name, own in zip(inputs, seconds, strict=True) if min(own, default=math.inf) == math.inf):
        raise FileError(results.folder, f"has no run on the dataset {name}; measure its experiment again")
    return Survey(versions, [each.features for each in inputs.values()], np.array(seconds))
