"""A trial as a trace. It is sampled, so the traced code is the code that was timed."""

import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from statistics import median

from tracetune.basics.errors import FileError
from tracetune.recorder.options import Options
from tracetune.recorder.recording import Recording
from tracetune.tuning.build.building import Failure
from tracetune.tuning.experiments.space import Settings
from tracetune.tuning.measure.runner import Bench
from tracetune.tuning.results.database import Results
from tracetune.tuning.running import commands as running

_SAMPLES, _FASTEST_RATE = 1000, 2000
_PATIENCE = 5


def record_trial(bench: Bench, results: Results, number: int) -> Path:
    trial, dataset = results.trials[number], next(iter(bench.datasets))
    times = [run.time for run in results.runs if run.trial in (number, trial.same_as) and run.dataset == dataset]
    about = {
        "Flags": shlex.join([*shlex.split(bench.experiment.cflags), *trial.flags]),
        "Settings": " ".join(label for label in trial.labels if not label.startswith("-")),
        "Compiler": trial.compiler,
        "Dataset": dataset * (len(bench.datasets) > 1),
        "Trial": f"{results.id}/{number}",
    }
    record_settings(bench, trial.settings, results.trace_of(number), median(times) if times else None, about)
    return results.trace_of(number)


def record_settings(
    bench: Bench, settings: Settings, target: Path, usual_s: float | None, about: Mapping[str, str]
) -> None:
    """On the first dataset, which takes `usual_s` when it is not recorded."""
    dataset, rate = next(iter(bench.datasets)), int(min(max(_SAMPLES / (usual_s or 1), Options.rate), _FASTEST_RATE))
    try:
        build = bench.build_with_lines(settings)
    except Failure as failure:
        raise FileError(target.stem, f"does not build: {failure.log.splitlines()[0]}") from None
    command, folder, environment = bench.invocation(build, settings, dataset)
    recording = Recording(command, target, Options(rate), environment, folder=folder)
    limits, log = bench.limits(dataset), bench.work / "recording.log"
    try:
        with bench.control.machine(alone=True):
            command, patient = (
                recording.command_within(environment),
                running.Limits(limits.seconds * _PATIENCE, limits.memory),
            )
            outcome = running.run(command, folder, environment, (log, log), patient, bench.control)
        overhead = f"{(outcome.seconds - outcome.queued_seconds) / usual_s - 1:+.0%}, from one run" if usual_s else ""
        recording.describe({label: text for label, text in {**about, "Recording overhead": overhead}.items() if text})
        recording.finish()
    finally:
        shutil.rmtree(recording.folder, ignore_errors=True)
