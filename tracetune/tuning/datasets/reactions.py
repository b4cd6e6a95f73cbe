"""Measures how each dataset reacts to a few unlike versions, and describes each dataset by numbers."""

import math
import random
from contextlib import suppress
from itertools import chain, islice, product

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.errors import FileError
from tracetune.basics.progress import Progress
from tracetune.readers.opening import open_trace
from tracetune.tuning.dispatch.features import features_of
from tracetune.tuning.experiments.settings import Settings, key_of
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.knowledge import features
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.measure.tracing import record_settings
from tracetune.tuning.search.strategies.local import openings, single_changes

_MOST_PROBES = 10
_FEWEST_ROUNDS = 2
_MOST_ROUNDS = 7
_LARGEST_REACTION = 3.0  # a version that is slower by more than this factor, or fails, is simply unfit


def probes_of(space: Space) -> list[Settings]:
    """The baseline, then an even spread of the experiment's own versions, then the flags that usually matter."""
    singles = single_changes(space)
    own = [settings for settings in singles if any(map(space.is_version, settings))]
    step = math.ceil(len(own) / _MOST_PROBES) or 1
    candidates = map(space.normal, chain([{}], own[::step], openings(space), singles))
    distinct = {key_of(settings): settings for settings in candidates if space.suits_a_dataset(settings)}
    return list(islice(distinct.values(), 1 + _MOST_PROBES))


def measure_reactions(runner: Runner, probes: list[Settings], until_s: float, progress: Progress) -> Array:
    """Returns the logarithm of each probe's speed-up over the first, as [dataset, probe]."""
    rng = random.Random(runner.experiment.search.seed)
    runner.build_all(probes)
    least = np.full((len(runner.datasets), len(probes)), math.inf)  # whatever disturbs a run only makes it slower
    steps = list(product(range(_MOST_ROUNDS), enumerate(runner.datasets)))
    for done, (round_number, (row, dataset)) in enumerate(steps):
        if round_number >= _FEWEST_ROUNDS and row == 0 and runner.control.clock() > until_s:
            break
        progress("Measuring how the datasets react", done / len(steps))
        for column in rng.sample(range(len(probes)), len(probes)):
            if round_number == 0 or least[row, column] < math.inf:
                least[row, column] = min(least[row, column], _cost(runner, probes[column], dataset))
    reactions: Array = np.log(np.maximum(least[:, :1] / least, 1 / _LARGEST_REACTION))
    return reactions


def _cost(runner: Runner, settings: Settings, dataset: str) -> float:
    if settings and runner.space.broken_constraint(settings, [runner.datasets[dataset]]):
        return math.inf
    try:
        return runner.cost_of(runner.measure(settings, dataset))
    except Failure as failure:
        if not settings:
            raise runner.baseline_error(failure) from None
        return math.inf


def described_by_numbers(runner: Runner, dataset: str, *, records: bool) -> dict[str, float]:
    """The features that the experiment states, their prime factors, and the counters of a run of the baseline."""
    reading = runner.measure({}, dataset, check=False)
    own = runner.datasets[dataset].features
    stated = {feature.expression(): feature.value(own) for feature in features_of([own])}
    described = {**stated, "seconds": reading.time, "memory": reading.memory}
    if records:
        file = runner.work / f"dataset-{list(runner.datasets).index(dataset)}.h5"
        with suppress(FileError):  # the clusters do not depend on it
            record_settings(runner, {}, file, usual_s=reading.time, about={}, dataset=dataset)
            described = described | features.dynamic_features(open_trace(file)) | described
    return described
