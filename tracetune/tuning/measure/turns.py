"""Decides whether the runs of a round take turns.

On a shared machine the speed of a core changes from one second to the next, and whole runs in a row differ by that.
Runs that take short turns all see the same changes. docs/tuning.md has the figures and the limits.
"""

from collections import defaultdict

from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.running.commands import Outcome, half_the_memory

_SHORTEST_RUN_S = 0.15  # shorter runs are close enough in time as they are
_NOISY_FROM = 1.04  # the baseline's longest run over its shortest
_SHARE_ON_ONE_CORE = (0.9, 1.02)  # CPU time over run time
_MOST_AT_ONCE = 10


class TurnTaking:
    def __init__(self, experiment: Experiment) -> None:
        self._is_allowed = experiment.search.take_turns and experiment.search.quantity == "time"
        self._baseline_runs: dict[str, list[Outcome]] = defaultdict(list)  # by dataset, of those that ran alone

    def observe(self, dataset: str, outcome: Outcome) -> None:
        self._baseline_runs[dataset].append(outcome)

    def give_up(self) -> None:
        """A run failed in turns and worked alone. Its copies may share a port, a lock or a file."""
        self._is_allowed = False

    def most_at_once(self, dataset: str) -> int:
        """Returns how many runs may take turns, which is 1 if they should not."""
        runs = self._baseline_runs[dataset]
        seconds = [run.seconds - run.queued_seconds for run in runs]
        if not self._is_allowed or not runs or min(seconds) < _SHORTEST_RUN_S:
            return 1
        least, most = _SHARE_ON_ONE_CORE
        is_serial = least < sum(run.cpu_seconds for run in runs) / sum(seconds) < most
        if not is_serial or max(seconds) < _NOISY_FROM * min(seconds):
            return 1
        fitting_in_memory = int(half_the_memory() / 2 / max(run.memory for run in runs))
        return max(min(fitting_in_memory, _MOST_AT_ONCE), 1)
