"""The interface through which the search builds and times its trials, and the executor for this machine.

The search knows nothing else of programs, processes or the time of day. `cluster.py` has the executor for a cluster,
and the tests have a simulated one.
"""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tracetune.basics.errors import FileError
from tracetune.basics.workers import worker_count
from tracetune.tuning.build.building import Failure
from tracetune.tuning.experiments.space import Settings
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.results.trials import Reading


@dataclass(frozen=True)
class BuildSummary:
    flags: list[str]
    identity: str  # equal for settings that run the same binary in the same way
    size: int
    seconds: float


class Entrant(NamedTuple):
    """A trial that takes part in a round."""

    settings: Settings
    is_checked: bool  # whether its output is compared with the baseline's


Entrants = Mapping[int, Entrant]  # by the trial's number
Outcomes = dict[int, list[Reading] | Failure]  # by the trial's number: a reading for each dataset, or how it failed


class TimedRound(NamedTuple):
    worker: str  # its address; empty for this process
    outcomes: Outcomes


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

    def time(self, entrants: Entrants, seed: str, *, together: bool) -> list[TimedRound]:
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
        return worker_count()

    def clock(self) -> float:
        return self._runner.control.clock()

    def is_hurried(self) -> bool:
        return self._runner.control.hurried.is_set()

    def build(self, candidates: Sequence[Settings]) -> list[BuildSummary | Failure]:
        return build_candidates(candidates, self._runner)

    def time(self, entrants: Entrants, seed: str, *, together: bool) -> list[TimedRound]:
        return [TimedRound(worker="", outcomes=time_round(entrants, seed, self._runner))]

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


def time_round(entrants: Entrants, seed: str, runner: Runner) -> Outcomes:
    """Runs the entrants on each dataset in a new random order. One that fails is not run on the remaining datasets."""
    runner.build_all([entrant.settings for entrant in entrants.values()])
    rng = random.Random(seed)
    outcomes: Outcomes = {number: [] for number in entrants}
    for dataset in runner.datasets:
        for number in rng.sample(list(entrants), len(entrants)):
            readings = outcomes[number]
            if isinstance(readings, Failure):
                continue
            entrant = entrants[number]
            try:
                readings.append(runner.measure(entrant.settings, dataset, check=entrant.is_checked))
            except Failure as failure:
                outcomes[number] = failure
    return outcomes
