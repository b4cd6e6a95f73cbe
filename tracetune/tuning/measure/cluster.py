"""The executor that builds and times on the workers of a dask cluster."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from tracetune.basics.environment import acting_for, users_environment
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.settings import Settings, SettingsKey, key_of
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.measure.executors import (
    BuildSummary,
    Entrants,
    LocalExecutor,
    TimedRound,
    build_candidates,
    time_round,
)
from tracetune.tuning.measure.placement import Placement
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.results.trials import BASELINE
from tracetune.tuning.running.commands import Control

T = TypeVar("T")

_POLL_S = 0.1


@dataclass(frozen=True)
class _RunnerSpec:
    """What a worker needs to make a runner of its own for an experiment."""

    key: str  # differs each time that an experiment is started or resumed
    experiment: Experiment
    home: Path


@dataclass(frozen=True)
class _Job(Generic[T]):
    work: Callable[[Runner], T]
    builds: list[SettingsKey]  # that it needs
    runs: int


@dataclass(frozen=True)
class _FinishedJob(Generic[T]):
    worker: str
    seconds: float
    result: T


class ClusterExecutor(LocalExecutor):
    """Sends the builds and the runs to workers. The clock and the user's controls stay those of this process."""

    def __init__(self, runner: Runner, client: Any, home: Path) -> None:
        super().__init__(runner)
        self._client = client
        self._placement = Placement()
        self._spec = _RunnerSpec(key=runner.work.name, experiment=runner.experiment, home=home)

    def workers(self) -> int:
        return max(len(self._client.nthreads()), 1)

    def build(self, candidates: Sequence[Settings]) -> list[BuildSummary | Failure]:
        jobs = [
            _Job(partial(build_candidates, [settings]), builds=[key_of(settings)], runs=0) for settings in candidates
        ]
        return [job.result[0] for job in self._distribute(jobs)]

    def time(self, entrants: Entrants, seed: str, *, together: bool, may_take_turns: bool) -> list[TimedRound]:
        groups = [entrants] if together else _pairs_with_baseline(entrants)
        jobs = []
        for group in groups:
            builds = [key_of(entrant.settings) for entrant in group.values()]
            work = partial(time_round, group, f"{seed} {list(group)}", may_take_turns)
            jobs.append(_Job(work, builds, runs=len(group)))
        return [job.result._replace(worker=job.worker) for job in self._distribute(jobs)]

    def keep_only(self, candidates: Collection[Settings]) -> None:
        self._placement.forget_all_but([key_of(settings) for settings in ({}, *candidates)])
        self._client.run(_keep_only_on_worker, self._spec.key, list(candidates), on_error="ignore")

    def close(self) -> None:
        """Ends what the workers are running for this experiment, and deletes their builds."""
        self._client.run(_close_on_worker, self._spec.key, on_error="ignore")

    def _distribute(self, jobs: Sequence[_Job[T]]) -> list[_FinishedJob[T]]:
        """Runs the jobs and waits for all of them. If a worker dies, dask gives its jobs to another."""
        control = self._runner.control
        control.checkpoint()
        queued_s = {
            worker: len(tasks) * self._placement.pace(worker, "run")
            for worker, tasks in self._client.processing().items()
        }
        futures = [self._submit(job, queued_s) for job in jobs]
        while wait(futures, _POLL_S).not_done:
            control.checkpoint()

        finished_jobs = [future.result() for future in futures]
        for job, finished in zip(jobs, finished_jobs, strict=True):
            self._placement.learn(finished.worker, job.builds, job.runs, finished.seconds)
        return finished_jobs

    def _submit(self, job: _Job[T], queued_s: dict[str, float]) -> Future[_FinishedJob[T]]:
        preferred = None  # there is no worker at the moment, so the first that comes will do
        if queued_s:
            preferred = [self._placement.place(queued_s, job.builds, job.runs)]
        pool = self._client.get_executor(workers=preferred, allow_other_workers=bool(preferred), pure=False)
        future: Future[_FinishedJob[T]] = pool.submit(_work_on_worker, self._spec, users_environment(), job.work)
        return future


def _pairs_with_baseline(entrants: Entrants) -> list[Entrants]:
    """Gives each candidate a baseline of its own, as times from different workers cannot be compared."""
    pairs: list[Entrants] = []
    for number, entrant in entrants.items():
        if number != BASELINE:
            pairs.append({BASELINE: entrants[BASELINE], number: entrant})
    return pairs or [entrants]


# The rest runs on the workers. A worker keeps a runner for each experiment, and does one job at a time.
_runners: dict[str, Runner] = {}
_one_job_at_a_time = threading.Lock()


def _work_on_worker(spec: _RunnerSpec, environment: dict[str, str], work: Callable[[Runner], T]) -> _FinishedJob[T]:
    from distributed import get_worker

    with _one_job_at_a_time, acting_for(environment):
        if spec.key not in _runners:
            runner = Runner(Space(spec.experiment), spec.home, Control())
            runner.learn_baseline(repeats=1)
            _runners[spec.key] = runner
        began = time.monotonic()
        result = work(_runners[spec.key])
    return _FinishedJob(worker=get_worker().address, seconds=time.monotonic() - began, result=result)


def _keep_only_on_worker(key: str, candidates: list[Settings]) -> None:
    if key in _runners:
        _runners[key].keep_only(candidates)


def _close_on_worker(key: str) -> None:
    if runner := _runners.pop(key, None):
        runner.control.stopped.set()
        runner.close()
