"""Builds and runs one stored trial again."""

from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError
from tracetune.overwriting import require_replaceable
from tracetune.tuning.build.program_copies import copy_program
from tracetune.tuning.experiments.status import Failure, TrialStatus
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.measure.tracing import record_trial
from tracetune.tuning.reporting.objectives import OBJECTIVES
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.running.commands import Control
from tracetune.tuning.session import runner_for


def reproduce(
    results: Results, trial: Trial, record: bool = False, program: Path | None = None, force: bool = False
) -> dict[str, Any]:
    """Returns how the trial does now, as `tracetune trial` prints it. `program` gets a copy of what was built."""
    require_replaceable([program], results.experiment.source_files, force)
    report: dict[str, Any] = {"id": results.trial_id(trial.number), "settings": trial.labels, "flags": trial.flags}
    with runner_for(results, Control()) as runner:
        runner.learn_baseline(repeats=1)
        report["environment"] = runner.space.environment(trial.settings)
        try:
            report["same_binary"] = runner.identity(trial.settings) == trial.identity
            datasets = {dataset: _measure(runner, trial, dataset) for dataset in runner.datasets}
        except Failure as failure:
            return report | {"status": failure.status.value, "log": failure.log}

        if program:
            build = runner.build(trial.settings)
            if not build.program.is_file():
                raise FileError(results.id, "names no program to copy")
            report["environment"] |= copy_program(build.program, build.tree, program, force)
        trace = str(record_trial(runner, results, trial.number)) if record else None
    return report | {"status": TrialStatus.MEASURED.value, "log": None, "datasets": datasets, "trace": trace}


def trace_of(results: Results, number: int, control: Control) -> Path:
    """Returns a trial's trace, and records it first if there is none yet."""
    trace = results.trace_of(number)
    if not trace.exists():
        with runner_for(results, control) as runner:
            record_trial(runner, results, number)
    return trace


def _measure(runner: Runner, trial: Trial, dataset: str) -> dict[str, float | None]:
    reading = runner.measure(trial.settings, dataset, check=not trial.is_reference)
    return {OBJECTIVES[quantity].column: value for quantity, value in vars(reading).items()}
