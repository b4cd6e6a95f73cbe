"""The interface through which the search builds and times its trials, and the executor for this machine.

The search knows nothing else of programs, processes or the time of day. `cluster.py` has the executor for a cluster,
and the tests have a simulated one.
"""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tracetune.basics.errors import FileError
from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.measure.runner import Entrant, Runner
from tracetune.tuning.results.trials import Reading


@dataclass(frozen=True)
class BuildSummary:
    flags: list[str]
    identity: str  # equal for settings that run the same binary in the same way
    size: int
    seconds: float


Entrants = Mapping[int, Entrant]  # by the trial's number
Outcomes = dict[int, list[Reading] | Failure]  # by the trial's number: a reading for each dataset, or how it failed


class TimedRound(NamedTuple):
    worker: str  # its address; empty for this process
    outcomes: Outcomes
    took_turns: bool = False


class Executor(Protocol):
    def workers(self) -> int:
        """Returns how many rounds can be timed at once."""

    def parallel_builds(self) -> int:
        """Returns how many builds a worker makes at once."""

    def clock(self) -> float:
        """Returns the time in seconds by which the budget is spent. It stands still while the experiment is paused."""

    def is_hurried(self) -> bool:
        """Returns whether the user has asked to end the search and prove its best."""

    def build(self, candidates: Sequence[Settings]) -> list[BuildSummary | Failure]:
        """Builds the candidates, and returns what became of each."""

    def build_seconds(self, candidates: Sequence[Settings]) -> float:
        """Returns how long `build` would probably take."""

    def time(self, entrants: Entrants, seed: str, *, together: bool, may_take_turns: bool) -> list[TimedRound]:
        """Runs each entrant once on each dataset, in an order drawn from the seed. The statistics rely on that.

        With `together` the result is one round. Otherwise it may be several, each with its own run of the baseline.
        """

    def keep_only(self, candidates: Collection[Settings]) -> None:
        """Allows all builds but these and the baseline's to be deleted. One that is needed again is then rebuilt."""

    def baseline_error(self, failure: Failure) -> FileError:
        """Returns the error that ends an experiment whose baseline has failed."""


class LocalExecutor(Executor):
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def workers(self) -> int:
        return 1

    def parallel_builds(self) -> int:
        return self._runner.cores

    def clock(self) -> float:
        return self._runner.control.clock()

    def is_hurried(self) -> bool:
        return self._runner.control.hurried.is_set()

    def build(self, candidates: Sequence[Settings]) -> list[BuildSummary | Failure]:
        return build_candidates(candidates, self._runner)

    def build_seconds(self, candidates: Sequence[Settings]) -> float:
        return self._runner.build_seconds(candidates) / self.workers()

    def time(self, entrants: Entrants, seed: str, *, together: bool, may_take_turns: bool) -> list[TimedRound]:
        return [time_round(entrants, seed, may_take_turns, self._runner)]

    def keep_only(self, candidates: Collection[Settings]) -> None:
        self._runner.keep_only(candidates)

    def baseline_error(self, failure: Failure) -> FileError:
        return self._runner.baseline_error(failure)


def build_candidates(candidates: Sequence[Settings], runner: Runner) -> list[BuildSummary | Failure]:
    runner.build_all(candidates)
    summaries: list[BuildSummary | Failure] = []
    for settings in candidates:
        try:
            build = runner.build(settings)
        except Failure as failure:
            summaries.append(failure)
        else:
            summaries.append(BuildSummary(list(build.flags), runner.identity(settings), build.size, build.seconds))
    return summaries


def time_round(entrants: Entrants, seed: str, may_take_turns: bool, runner: Runner) -> TimedRound:
    """Runs the entrants on each dataset in a new random order. One that fails is not run on the remaining datasets."""
    runner.build_all([entrant.settings for entrant in entrants.values()])
    rng = random.Random(seed)
    outcomes: Outcomes = {number: [] for number in entrants}
    took_turns = may_take_turns
    for dataset in runner.datasets:
        order = rng.sample(list(entrants), len(entrants))
        order = [number for number in order if not isinstance(outcomes[number], Failure)]
        if may_take_turns and 1 < len(order) <= runner.turns.most_at_once(dataset):
            readings = runner.measure_in_turns([entrants[number] for number in order], dataset)
        else:
            readings = [_measure_alone(entrants[number], dataset, runner) for number in order]
            took_turns = False
        for number, reading in zip(order, readings, strict=True):
            so_far = outcomes[number]
            assert isinstance(so_far, list)
            outcomes[number] = reading if isinstance(reading, Failure) else [*so_far, reading]
    return TimedRound(worker="", outcomes=outcomes, took_turns=took_turns)


def _measure_alone(entrant: Entrant, dataset: str, runner: Runner) -> Reading | Failure:
    try:
        return runner.measure(entrant.settings, dataset, check=entrant.is_checked)
    except Failure as failure:
        return failure
