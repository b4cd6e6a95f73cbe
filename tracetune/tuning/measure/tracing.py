"""Records a trial as a trace. It is sampled and not instrumented, so the traced code is the code that was timed."""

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
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.results.database import Results
from tracetune.tuning.running import commands

_WANTED_SAMPLES = 1000
_HIGHEST_RATE = 2000
_RECORDING_SLOWDOWN = 5  # that a recorded run is allowed, on top of an ordinary run's limit


def record_trial(runner: Runner, results: Results, number: int) -> Path:
    """Records a trial on the first dataset, and returns the path of its trace."""
    trial = results.trials[number]
    dataset = next(iter(runner.datasets))
    times = [run.time for run in results.runs if run.trial in (number, trial.same_as) and run.dataset == dataset]
    about = {
        "Flags": shlex.join([*shlex.split(runner.experiment.cflags), *trial.flags]),
        "Settings": " ".join(label for label in trial.labels if not label.startswith("-")),
        "Compiler": trial.compiler,
        "Dataset": dataset if len(runner.datasets) > 1 else "",
        "Trial": results.trial_id(number),
    }
    target = results.trace_of(number)
    record_settings(runner, trial.settings, target, usual_s=median(times) if times else None, about=about)
    return target


def record_settings(
    runner: Runner, settings: Settings, target: Path, *, usual_s: float | None, about: Mapping[str, str]
) -> None:
    """Records a version on the first dataset, on which it takes `usual_s` when it is not recorded."""
    try:
        build = runner.build_with_debug_info(settings)
    except Failure as failure:
        raise FileError(target.stem, f"does not build: {failure.log.splitlines()[0]}") from None

    dataset = next(iter(runner.datasets))
    command, folder, environment = runner.invocation(build, settings, dataset)
    limits = runner.limits(dataset, slowdown=_RECORDING_SLOWDOWN)
    log = runner.work / "recording.log"
    recording = Recording(command, target, Options(_sampling_rate(usual_s)), environment, folder=folder)
    try:
        with runner.control.machine(alone=True):
            recorded_command = recording.command_within(environment)
            outcome = commands.run(recorded_command, folder, environment, (log, log), limits, runner.control)
        description = {label: text for label, text in about.items() if text}
        if usual_s:
            overhead = (outcome.seconds - outcome.queued_seconds) / usual_s - 1
            description["Recording overhead"] = f"{overhead:+.0%}, from one run"
        recording.describe(description)
        recording.finish()
    finally:
        shutil.rmtree(recording.folder, ignore_errors=True)


def _sampling_rate(usual_s: float | None) -> int:
    """A short run is sampled faster than by default, so that its profile has enough samples."""
    wanted_rate = _WANTED_SAMPLES / (usual_s or 1)
    return int(min(max(wanted_rate, Options.rate), _HIGHEST_RATE))
