"""The Python API of tuning. Each function returns what its command prints as JSON."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from tracetune.basics.progress import silent
from tracetune.tuning import session
from tracetune.tuning.codelets import searching
from tracetune.tuning.datasets import clustering
from tracetune.tuning.experiments.experiment import (
    Experiment,
    ExperimentLike,
    experiment_of,
    experiment_on_command,
    flag_words,
    with_changes,
)
from tracetune.tuning.knowledge import files, neighbours
from tracetune.tuning.live.adapting import MOST_REVERSALS, Adaptation
from tracetune.tuning.planning import planner
from tracetune.tuning.predicting import choosing
from tracetune.tuning.reporting import reports
from tracetune.tuning.reporting.reproduce import reproduce
from tracetune.tuning.results.database import Results, find_trial
from tracetune.tuning.running.commands import Control
from tracetune.tuning.versions import trying


def tune(
    experiment: ExperimentLike = (),
    *,
    traces: bool = True,
    resume: bool = True,
    scheduler: str = "",
    **changes: Any,
) -> dict[str, Any]:
    """Run the experiment in a TOML file, or a default one on source files. With only `run`, nothing is rebuilt.

    `changes` are keys of the file, from any of its tables: `budget=30, args="100", defines={"BLOCK": [32, 64]}`.
    """
    control = Control()
    if not experiment and changes.get("run"):
        experiment = experiment_on_command(flag_words(changes["run"]))
    results = session.prepare(_changed(experiment, changes), resume=resume)
    session.carry_out(results, control, silent, record=traces, scheduler=scheduler)
    return reports.summary(results)


def trials(experiment_id: str | None = None) -> pd.DataFrame:
    """List the trials of a stored experiment or, without an id, the stored experiments."""
    sheet = reports.trials_sheet(Results.find(experiment_id)) if experiment_id else reports.experiments_sheet()
    return pd.DataFrame(sheet.columns)


def trial(
    trial_id: str, *, record: bool = False, program: str | PathLike[str] | None = None, force: bool = False
) -> dict[str, Any]:
    """Build, run and check a stored trial again."""
    results, stored_trial = find_trial(trial_id)
    return reproduce(results, stored_trial, record=record, program=_optional_path(program), force=force)


def learn(experiment: ExperimentLike, *, loss: float = 0.02, **changes: Any) -> dict[str, Any]:
    """Measure every version on every dataset, and learn a dispatcher."""
    from tracetune.tuning.dispatch import decision_tree, survey, writing  # scikit-learn takes a second to import

    results = survey.begin_survey(_changed(experiment, changes))
    survey.measure(results, Control(), silent)
    dispatcher = decision_tree.learn(survey.survey_of(results), loss)
    return writing.summary(dispatcher, results)


def plan(experiment: ExperimentLike, *, method: str = "dynamic", traces: bool = True, **changes: Any) -> dict[str, Any]:
    """Search the choices that a library has marked. `plans` has the text of its plans, and `c` its trees."""
    return planner.plan(_changed(experiment, changes), method, Control(), silent, traces=traces)


def predict(
    experiment: ExperimentLike, *, fresh: bool = False, proves: bool = True, traces: bool = True, **changes: Any
) -> dict[str, Any]:
    """Pick a version for an input, from a profile of the machine and the program's estimate of its work."""
    return choosing.predict(_changed(experiment, changes), Control(), silent, fresh=fresh, proves=proves, traces=traces)


def datasets(experiment: ExperimentLike, *, tunes: bool = True, traces: bool = True, **changes: Any) -> dict[str, Any]:
    """Group the datasets by how they react to optimisations, and tune on one of each group."""
    return clustering.tune_by_cluster(_changed(experiment, changes), Control(), silent, tunes=tunes, traces=traces)


def codelet(
    experiment: ExperimentLike, function: str, variants: Sequence[str] = (), *, traces: bool = True, **changes: Any
) -> dict[str, Any]:
    """Tune one function on calls that are captured from a run, and prove the winner in the whole program."""
    return searching.tune_codelet(_changed(experiment, changes), function, variants, Control(), silent, traces=traces)


def multiversion(
    experiment: ExperimentLike,
    function: str,
    variants: Sequence[str] = (),
    *,
    program: str | PathLike[str] | None = None,
    runs: bool = True,
    trace: str | PathLike[str] | None = None,
    force: bool = False,
    wait: float = trying.WAIT_S,
    **changes: Any,
) -> dict[str, Any]:
    """Build several versions of a function into one program, and let one run choose.

    The program starts `wait` seconds after its baseline is compiled at the latest. Further versions join as it runs.
    """
    return trying.multiversion(
        _changed(experiment, changes),
        function,
        variants,
        _optional_path(program),
        Control(),
        run=runs,
        trace=_optional_path(trace),
        force=force,
        wait_s=wait,
    )


def adapt(
    experiment: ExperimentLike,
    kernel: str | PathLike[str] = "",
    remedies: Sequence[str] = (),
    *,
    reversals: int = MOST_REVERSALS,
    trace: str | PathLike[str] | None = None,
    force: bool = False,
    **changes: Any,
) -> dict[str, Any]:
    """Run a program, and rebuild its kernel meanwhile where that pays."""
    adaptation = Adaptation(_changed(experiment, changes), str(kernel), remedies, reversals)
    return adaptation.run(Control(), _optional_path(trace), force=force)


def suggest(experiment: ExperimentLike, **changes: Any) -> pd.DataFrame:
    """List the known programs that are most like this one, with their flags."""
    sheet = neighbours.suggest(_changed(experiment, changes), Control())
    return pd.DataFrame(sheet.columns)


def knowledge(*imported: str | PathLike[str], export: str | PathLike[str] | None = None) -> pd.DataFrame:
    """List the known programs, after importing these files. `attrs["refused"]` has what could not be imported."""
    refused = []
    if imported:
        refused = files.merge([Path(file) for file in imported], files.own_file())
    if export:
        files.add_entries(Path(export), files.own_entries())
    table = pd.DataFrame(files.entries_sheet(files.own_entries()).columns)
    table.attrs["refused"] = refused
    return table


def _changed(experiment: ExperimentLike, changes: dict[str, Any]) -> Experiment:
    return with_changes(experiment_of(experiment), changes)


def _optional_path(path: str | PathLike[str] | None) -> Path | None:
    return Path(path).expanduser() if path else None
