"""One stored trial, built and run again."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError
from tracetune.basics.folders import replacing
from tracetune.tuning.build.building import Failure
from tracetune.tuning.measure.tracing import record_trial
from tracetune.tuning.reporting.reports import OBJECTIVES
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import MEASURED, Trial
from tracetune.tuning.running.commands import Control
from tracetune.tuning.search.racing import NATIVE_REFERENCE
from tracetune.tuning.session import bench_for


def reproduce(results: Results, trial: Trial, record: bool = False, program: Path | None = None) -> dict[str, Any]:
    """`program` gets a copy of what was built."""
    found: dict[str, Any] = {"id": f"{results.id}/{trial.number}", "settings": trial.labels, "flags": trial.flags}
    results.experiment.spare_sources(program)
    with bench_for(results, Control()) as bench:
        bench.learn_baseline(repeats=0)
        try:
            found["same_binary"] = bench.identity(trial.settings) == trial.identity
            readings = [
                asdict(bench.measure(trial.settings, each, trial.strategy != NATIVE_REFERENCE))
                for each in bench.datasets
            ]
        except Failure as failure:
            return found | {"status": failure.status, "log": failure.log}
        found |= {"status": MEASURED, "log": None}
        found["datasets"] = {
            name: {OBJECTIVES[key][0]: value for key, value in reading.items()}
            for name, reading in zip(bench.datasets, readings, strict=True)
        }
        if program:
            built = bench.build(trial.settings).program
            if not built.is_file():
                raise FileError(results.id, "names no program to copy")
            with replacing(program) as partial:
                partial.write_bytes(built.read_bytes())
                partial.chmod(built.stat().st_mode)
        return found | {"trace": str(record_trial(bench, results, trial.number)) if record else None}


def trace_of(results: Results, number: int, control: Control) -> Path:
    if not results.trace_of(number).exists():
        with bench_for(results, control) as bench:
            record_trial(bench, results, number)
    return results.trace_of(number)
