"""The Python API of tuning: each function returns what its command prints as JSON."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from tracetune.basics.progress import silent
from tracetune.tuning import session
from tracetune.tuning.experiments.experiment import ExperimentLike, experiment_of, with_changes
from tracetune.tuning.knowledge import files, neighbours
from tracetune.tuning.live.adapting import MOST_REVERSALS, Adaptation
from tracetune.tuning.reporting import reports
from tracetune.tuning.reporting.reproduce import reproduce
from tracetune.tuning.results.database import Results, find_trial
from tracetune.tuning.running.commands import Control
from tracetune.tuning.versions import trying


def tune(
    experiment: ExperimentLike, *, traces: bool = True, resume: bool = True, scheduler: str = "", **changes: Any
) -> dict[str, Any]:
    """Run an experiment's file, or one on source files.

    `changes` are keys of the file, from any of its tables: `budget=30, args="100", defines={"BLOCK": [32, 64]}`.
    """
    results = session.prepare(with_changes(experiment_of(experiment), changes), resume)
    session.carry_out(results, Control(), silent, traces, scheduler)
    return reports.summary(results)


def trials(experiment_id: str | None = None) -> pd.DataFrame:
    """The trials of a stored experiment; without one, the experiments."""
    found = reports.trials_sheet(Results.find(experiment_id)) if experiment_id else reports.experiments_sheet()
    return pd.DataFrame(found.columns)


def trial(trial_id: str, *, record: bool = False, program: str | PathLike[str] | None = None) -> dict[str, Any]:
    """Build, run and check a stored trial again."""
    return reproduce(*find_trial(trial_id), record, _path(program))


def learn(experiment: ExperimentLike, *, loss: float = 0.02, **changes: Any) -> dict[str, Any]:
    """Measure every version on every dataset, and learn a dispatcher."""
    from tracetune.tuning.dispatch import decision_tree as tree
    from tracetune.tuning.dispatch import survey, writing  # scikit-learn takes a second to import

    results = survey.begin_survey(with_changes(experiment_of(experiment), changes))
    survey.measure(results, Control(), silent)
    return writing.summary(tree.learn(survey.survey_of(results), loss), results)


def multiversion(
    experiment: ExperimentLike,
    function: str,
    variants: Sequence[str] = (),
    *,
    program: str | PathLike[str] | None = None,
    runs: bool = True,
    trace: str | PathLike[str] | None = None,
    **changes: Any,
) -> dict[str, Any]:
    """Build several versions of a function into one program, and let one run choose."""
    found = with_changes(experiment_of(experiment), changes)
    return trying.multiversion(found, function, variants, _path(program), Control(), run=runs, trace=_path(trace))


def adapt(
    experiment: ExperimentLike,
    kernel: str | PathLike[str] = "",
    remedies: Sequence[str] = (),
    *,
    reversals: int = MOST_REVERSALS,
    trace: str | PathLike[str] | None = None,
    **changes: Any,
) -> dict[str, Any]:
    """Run a program, and rebuild its kernel meanwhile where that pays."""
    found = with_changes(experiment_of(experiment), changes)
    return Adaptation(found, str(kernel), remedies, reversals).run(Control(), _path(trace))


def suggest(experiment: ExperimentLike, **changes: Any) -> pd.DataFrame:
    """The known programs that are most like this one, with their flags."""
    return pd.DataFrame(neighbours.suggest(with_changes(experiment_of(experiment), changes), Control()).columns)


def knowledge(*imported: str | PathLike[str], export: str | PathLike[str] | None = None) -> pd.DataFrame:
    """What is known, after importing these files; `attrs["refused"]` lists what they had to leave out."""
    refused = files.merge([Path(each) for each in imported], files.own_file()) if imported else []
    if export:
        files.add_entries(Path(export), files.own_entries())
    table = pd.DataFrame(files.entries_sheet(files.own_entries()).columns)
    table.attrs["refused"] = refused
    return table


def _path(given: str | PathLike[str] | None) -> Path | None:
    return Path(given).expanduser() if given else None
