"""A trial as a trace. It is sampled, so the traced code is the code that was timed."""

import shlex
import shutil
from pathlib import Path
from statistics import median

from tracetune.basics.errors import FileError
from tracetune.recorder.options import Options
from tracetune.recorder.recording import Recording
from tracetune.tuning import running
from tracetune.tuning.bench import Bench
from tracetune.tuning.building import Failure
from tracetune.tuning.results import Results

_SAMPLES, _FASTEST_RATE = 1000, 2000
_PATIENCE = 5


def record_trial(bench: Bench, results: Results, number: int) -> Path:
    """On the first dataset."""
    trial, target, dataset = results.trials[number], results.trace_of(number), next(iter(bench.datasets))
    times = [run.time for run in results.runs if run.trial in (number, trial.same_as) and run.dataset == dataset]
    rate = int(min(max(_SAMPLES / median(times or [1]), Options.rate), _FASTEST_RATE))
    try:
        build = bench.build_with_lines(trial.settings)
    except Failure as failure:
        raise FileError(f"{results.id}/{number}", f"does not build: {failure.log.splitlines()[0]}") from None
    command, folder, environment = bench.invocation(build, trial.settings, dataset)
    recording = Recording(command, target, Options(rate), environment, folder=folder)
    limits, log = bench.limits(dataset), bench.work / "recording.log"
    try:
        with bench.control.machine(alone=True):
            patient = running.Limits(limits.seconds * _PATIENCE, limits.memory)
            # Set for the program alone, or the process that times it would be recorded too.
            added = ["=".join(pair) for pair in recording.environment.items() - environment.items()]
            command = ["env", *added, *recording.command]
            outcome = running.run(command, folder, environment, (log, log), patient, bench.control)
        about = {
            "Flags": shlex.join([*shlex.split(bench.experiment.cflags), *trial.flags]),
            "Settings": " ".join(label for label in trial.labels if not label.startswith("-")),
            "Compiler": trial.compiler,
            "Recording overhead": f"{outcome.seconds / median(times) - 1:+.0%}, from one run" if times else "",
            "Dataset": dataset * (len(bench.datasets) > 1),
            "Trial": f"{results.id}/{number}",
        }
        recording.describe({label: text for label, text in about.items() if text})
        recording.finish()
    finally:
        shutil.rmtree(recording.folder, ignore_errors=True)
    return target
