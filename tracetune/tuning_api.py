"""The Python API of tuning: each function returns what its command prints as JSON."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from tracetune.basics.progress import silent
from tracetune.tuning import reports, session
from tracetune.tuning.experiment import ExperimentLike, experiment_of, with_changes
from tracetune.tuning.replay import reproduce
from tracetune.tuning.results import Results, find_trial
from tracetune.tuning.running import Control


def tune(experiment: ExperimentLike, *, traces: bool = True, resume: bool = True, **changes: Any) -> dict[str, Any]:
    """Run an experiment's file, or one on source files.

    `changes` are keys of the file, from any of its tables: `budget=30, args="100", defines={"BLOCK": [32, 64]}`.
    """
    results = session.prepare(with_changes(experiment_of(experiment), changes), resume)
    session.carry_out(results, Control(), silent, traces)
    return reports.summary(results)


def trials(experiment_id: str | None = None) -> pd.DataFrame:
    """The trials of a stored experiment; without one, the experiments."""
    found = reports.trials_sheet(Results.find(experiment_id)) if experiment_id else reports.experiments_sheet()
    return pd.DataFrame(found.columns)


def trial(trial_id: str, *, record: bool = False, program: str | PathLike[str] | None = None) -> dict[str, Any]:
    """Build, run and check a stored trial again."""
    return reproduce(*find_trial(trial_id), record, Path(program) if program else None)
