"""Chooses the worker of a cluster on which a job should finish first."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from statistics import fmean
from typing import Literal

Step = Literal["build", "run"]

_RECENT = 8  # how many of a worker's latest jobs give its pace
_FIRST_GUESS_S = 1.0


class Placement:
    """Knows how fast each worker has been, and which builds it has. A build is named by any hashable key."""

    def __init__(self) -> None:
        self._durations: dict[Step, dict[str, list[float]]] = {"build": {}, "run": {}}  # of one step, by worker
        self._builds_on: dict[str, set[Hashable]] = defaultdict(set)

    def place(self, queued_s: dict[str, float], builds: Collection[Hashable], runs: int) -> str:
        """Returns the worker for a job that needs these builds and so many runs, and adds the job to its queue."""
        finish_s = {}
        for worker, waiting_s in queued_s.items():
            building_s = self._missing_builds(worker, builds) * self.pace(worker, "build")
            finish_s[worker] = waiting_s + building_s + runs * self.pace(worker, "run")
        chosen = min(finish_s, key=lambda worker: finish_s[worker])
        queued_s[chosen] = finish_s[chosen]
        return chosen

    def pace(self, worker: str, step: Step) -> float:
        """Returns the seconds that the worker needs for one step. A new worker is taken to be like the others."""
        paces = {name: fmean(durations[-_RECENT:]) for name, durations in self._durations[step].items()}
        if worker in paces:
            return paces[worker]
        return fmean(paces.values()) if paces else _FIRST_GUESS_S

    def learn(self, worker: str, builds: Collection[Hashable], runs: int, seconds: float) -> None:
        """Takes note of a finished job. One that both built and ran does not tell the pace of either."""
        new_builds = self._missing_builds(worker, builds)
        if runs and not new_builds:
            self._durations["run"].setdefault(worker, []).append(seconds / runs)
        elif new_builds and not runs:
            self._durations["build"].setdefault(worker, []).append(seconds / new_builds)
        self._builds_on[worker].update(builds)

    def forget_all_but(self, builds: Collection[Hashable]) -> None:
        for present in self._builds_on.values():
            present.intersection_update(builds)

    def _missing_builds(self, worker: str, builds: Collection[Hashable]) -> int:
        return len(set(builds) - self._builds_on[worker])
