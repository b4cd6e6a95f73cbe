"""Who builds and times: this process, or the workers of a cluster."""

import random
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from tracetune.basics.environment import acting_for, users_environment
from tracetune.tuning.build.building import Failure
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.space import Settings, Space, key_of
from tracetune.tuning.measure.runner import Bench, Reading
from tracetune.tuning.results.trials import BASELINE
from tracetune.tuning.running.commands import Control

R = TypeVar("R")
Runners = Mapping[int, tuple[Settings, bool]]  # by trial: its settings, and whether its output is checked
Timed = dict[int, list[Reading] | Failure]
_POLL_S = 0.1
_REMEMBERED = 8


@dataclass(frozen=True)
class Built:
    flags: list[str]
    identity: str
    size: int
    seconds: float


class Crew:
    """This process alone."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench

    @property
    def size(self) -> int:
        return 1

    def build(self, wanted: Sequence[Settings]) -> list[Built | Failure]:
        return _build(wanted, self.bench)

    def time(self, runners: Runners, seed: str, together: bool) -> list[tuple[str, Timed]]:
        """Rounds, each with the place that it ran in. Unless `together`, candidates may part, each with a baseline."""
        return [("", _time(runners, seed, self.bench))]

    def keep_only(self, wanted: Collection[Settings]) -> None:
        self.bench.keep_only(wanted)

    def close(self) -> None:
        """The bench is its owner's to close."""


class Placement:
    """Work goes where it should end first, by what each worker has queued and how fast it has been."""

    def __init__(self) -> None:
        self._seconds: dict[tuple[str, str], list[float]] = defaultdict(list)  # by worker and kind, for a unit
        self._built: dict[str, set[object]] = defaultdict(set)

    def place(self, queued: dict[str, float], builds: Collection[object], runs: int) -> str:
        """Adds the work to the chosen worker's seconds in `queued`."""

        def ends(worker: str) -> float:
            missing = len(set(builds) - self._built[worker])
            return queued[worker] + missing * self.pace(worker, "build") + runs * self.pace(worker, "run")

        chosen = min(queued, key=ends)
        queued[chosen] = ends(chosen)
        return chosen

    def pace(self, worker: str, kind: str) -> float:
        """A new worker is taken to be like the others."""
        others = [fmean(own[-_REMEMBERED:]) for (_, each), own in self._seconds.items() if each == kind and own]
        return fmean(self._seconds[worker, kind][-_REMEMBERED:] or others or [1.0])

    def learn(self, worker: str, builds: Collection[object], runs: int, seconds: float) -> None:
        missing = len(set(builds) - self._built[worker])
        if runs and not missing:
            self._seconds[worker, "run"].append(seconds / runs)
        elif missing and not runs:
            self._seconds[worker, "build"].append(seconds / missing)
        self._built[worker] |= set(builds)

    def forget_all_but(self, builds: Collection[object]) -> None:
        for own in self._built.values():
            own &= set(builds)


class ClusterCrew(Crew):
    def __init__(self, bench: Bench, client: Any, home: Path) -> None:
        super().__init__(bench)
        self._client, self._placement, self._site = client, Placement(), (bench.experiment, home, bench.work.name)

    @property
    def size(self) -> int:
        return max(len(self._client.nthreads()), 1)

    def build(self, wanted: Sequence[Settings]) -> list[Built | Failure]:
        return [found for _, (found,) in self._spread([(partial(_build, [each]), [each], 0) for each in wanted])]

    def time(self, runners: Runners, seed: str, together: bool) -> list[tuple[str, Timed]]:
        others = [number for number in runners if number != BASELINE]
        parts = (
            [runners]
            if together or not others
            else [{each: runners[each] for each in (BASELINE, other)} for other in others]
        )
        return self._spread(
            [
                (partial(_time, part, f"{seed} {list(part)}"), [own for own, _ in part.values()], len(part))
                for part in parts
            ]
        )

    def keep_only(self, wanted: Collection[Settings]) -> None:
        self._placement.forget_all_but([key_of(each) for each in ({}, *wanted)])
        self._client.run(_keep_only, self._site[2], list(wanted), on_error="ignore")

    def close(self) -> None:
        self._client.run(_close, self._site[2], on_error="ignore")

    def _spread(self, jobs: Sequence[tuple[Callable[[Bench], R], list[Settings], int]]) -> list[tuple[str, R]]:
        """Each job comes with the builds that it needs and the runs that it takes. A dead worker's go to another."""
        self.bench.control.checkpoint()
        queued = {
            worker: len(tasks) * self._placement.pace(worker, "run")
            for worker, tasks in self._client.processing().items()
        }
        futures: list[Future[tuple[str, float, R]]] = []
        for work, builds, runs in jobs:
            place = [self._placement.place(queued, list(map(key_of, builds)), runs)] if queued else None
            executor = self._client.get_executor(workers=place, allow_other_workers=bool(place), pure=False)
            futures.append(executor.submit(_on_worker, *self._site, users_environment(), work))
        while wait(futures, _POLL_S).not_done:
            self.bench.control.checkpoint()
        outcomes = [each.result() for each in futures]
        for (_, builds, runs), (worker, seconds, _) in zip(jobs, outcomes, strict=True):
            self._placement.learn(worker, list(map(key_of, builds)), runs, seconds)
        return [(worker, found) for worker, _, found in outcomes]


def _build(wanted: Sequence[Settings], bench: Bench) -> list[Built | Failure]:
    def described(settings: Settings) -> Built | Failure:
        try:
            build = bench.build(settings)
        except Failure as failure:
            return failure
        return Built(list(build.flags), bench.identity(settings), build.size, build.seconds)

    bench.build_all(wanted)
    return list(map(described, wanted))


def _time(runners: Runners, seed: str, bench: Bench) -> Timed:
    """One run of each on each dataset, in random order."""
    bench.build_all([settings for settings, _ in runners.values()])
    order, found = random.Random(seed), dict[int, list[Reading] | Failure]({number: [] for number in runners})
    for dataset in bench.datasets:
        for number in order.sample(list(found), len(found)):
            if isinstance(readings := found[number], list):
                try:
                    readings.append(bench.measure(runners[number][0], dataset, check=runners[number][1]))
                except Failure as failure:
                    found[number] = failure
    return found


# On a worker: its bench for each experiment, and what keeps its threads from using them at once
_benches: dict[str, Bench] = {}
_alone = threading.Lock()


def _on_worker(
    experiment: Experiment, home: Path, name: str, environment: dict[str, str], work: Callable[[Bench], R]
) -> tuple[str, float, R]:
    from distributed import get_worker

    with _alone, acting_for(environment):
        if name not in _benches:
            bench = Bench(Space(experiment), home, Control())
            bench.learn_baseline(repeats=1)
            _benches[name] = bench
        began, found = time.monotonic(), work(_benches[name])
    return get_worker().address, time.monotonic() - began, found


def _keep_only(name: str, wanted: list[Settings]) -> None:
    if name in _benches:
        _benches[name].keep_only(wanted)


def _close(name: str) -> None:
    if bench := _benches.pop(name, None):
        bench.control.stopped.set()
        shutil.rmtree(bench.work, ignore_errors=True)
