"""Times every version on one reference input. That does not depend on the user's input, so it is kept."""

import json
import re
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.errors import FileError
from tracetune.basics.folders import cache_folder, replacing
from tracetune.basics.progress import Progress
from tracetune.tuning.build.plan import short_hash
from tracetune.tuning.build.source_digest import source_digest
from tracetune.tuning.experiments.experiment import Dataset
from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.measure.checking import NUMBER, as_number
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.results.database import machine

_DATASET = "the profile's input"
_ROUNDS = 5
_MOST_VERSIONS = 1024


class Timing(NamedTuple):
    call: float  # the objective
    setup: float  # the seconds to convert the input

    def total(self, calls: float) -> float:
        return self.setup + calls * self.call


class Profile(NamedTuple):
    versions: list[tuple[dict[str, str], Timing]]  # those that work, the baseline first
    notes: list[str]


def timed(runner: Runner, settings: Settings, dataset: str) -> Timing:
    """Runs and checks a version once. Raises a Failure if it goes wrong."""
    call = runner.cost_of(runner.measure(settings, dataset))
    pattern = runner.experiment.prediction.setup_from
    match = re.search(pattern, runner.latest_output(), re.MULTILINE) if pattern else None
    numbers = NUMBER.findall(match[match.lastindex or 0]) if match else []
    if pattern and not numbers:
        raise FileError(runner.experiment.name, f"it prints no number that matches '{pattern}'")
    return Timing(call, as_number(numbers[-1]) if numbers else 0.0)


def kept_profile(runner: Runner) -> Profile | None:
    with suppress(OSError, ValueError, TypeError):  # it is only a cache
        versions, notes = json.loads(_file_for(runner).read_bytes())
        return Profile([(settings, Timing(*timing)) for settings, timing in versions], notes)
    return None


def measure_profile(runner: Runner, progress: Progress) -> Profile:
    space = runner.space
    if not 2 <= space.size <= _MOST_VERSIONS:
        problem = f"a profile needs 2 to {_MOST_VERSIONS} versions, and this has {space.size}"
        raise FileError(runner.experiment.name, problem)
    versions = space.allowed_points()
    progress("Building the versions", 0.0)
    runner.build_all(versions)
    try:
        runner.add_dataset(_DATASET, Dataset(runner.experiment.prediction.profile))
    except Failure as failure:
        raise runner.baseline_error(failure) from None

    timings: dict[int, list[Timing]] = {number: [] for number in range(len(versions))}
    notes = []
    steps = list(product(range(_ROUNDS), timings))
    for done, (_, number) in enumerate(steps):
        progress("Profiling the machine", done / len(steps))
        try:
            if number in timings:
                timings[number].append(timed(runner, versions[number], _DATASET))
        except Failure as failure:
            if not versions[number]:
                raise runner.baseline_error(failure) from None
            del timings[number]
            notes.append(f"{' '.join(space.labels(versions[number]))} is left out: {failure.log.splitlines()[0]}")

    # Whatever disturbs a run only makes it slower.
    best = {number: Timing(*map(min, zip(*runs, strict=True))) for number, runs in timings.items()}
    profile = Profile([(versions[number], timing) for number, timing in best.items()], notes)
    with replacing(_file_for(runner)) as unfinished:
        unfinished.write_text(json.dumps(profile))
    return profile


def _file_for(runner: Runner) -> Path:
    """Its name is a hash of all that the timings depend on."""
    experiment = runner.experiment
    code = (source_digest(runner.space), runner.space.compiler.version, experiment.space, experiment.build)
    flags = (experiment.baseline, experiment.cflags, experiment.libs)
    search, prediction = experiment.search, experiment.prediction
    runs = (experiment.run, prediction.profile, prediction.setup_from, search.objective_from, search.higher_is_better)
    return cache_folder("profiles") / f"{short_hash((machine(), code, flags, runs, experiment.check))}.json"
