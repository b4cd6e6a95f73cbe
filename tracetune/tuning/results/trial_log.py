"""What an experiment has measured so far, in memory."""

from collections.abc import Sequence
from typing import Any

from tracetune.tuning.results.trials import Run, Trial


class TrialLog:
    """The trials, the runs and the facts of an experiment. This is all that the search needs of its results.

    One thread may write while others read. `Results` is a log that also keeps everything on disk.
    """

    def __init__(self) -> None:
        self.trials: list[Trial] = []  # a trial's number is its index
        self.runs: list[Run] = []
        self.facts: dict[str, Any] = {"spent_s": 0.0}

    def put(self, trials: Sequence[Trial] = (), runs: Sequence[Run] = (), **facts: Any) -> None:
        """Adds the runs, and adds or replaces the trials and the facts."""
        self.facts = self.facts | facts
        for trial in trials:
            if trial.number < len(self.trials):
                self.trials[trial.number] = trial
            else:
                self.trials.append(trial)
        self.runs.extend(runs)
