"""Records a trial as a trace. It is sampled and not instrumented, so the traced code is the code that was timed."""

import shlex
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import median

from tracetune.basics.errors import FileError
from tracetune.basics.folders import cache_folder
from tracetune.recorder.options import Options
from tracetune.recorder.recording import Recording
from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.results.database import Results
from tracetune.tuning.running import commands

_WANTED_SAMPLES = 1000
_HIGHEST_RATE = 2000
_BUDGET_SHARE_FOR_REMARKS = 0.015
_USUAL_SLOWDOWN = 1.3
_CONVERSION_S = 1.3
_COMPARISON_S = 0.3
_RECORDING_SLOWDOWN = 5  # that a recorded run is allowed, on top of an ordinary run's limit


class Tracer:
    """Records the trials of a running experiment, each at most once, and knows how long that takes."""

    def __init__(self, runner: Runner, results: Results, *, keeps_traces: bool) -> None:
        self.keeps_traces = keeps_traces
        self.is_allowed: Callable[[], bool] = lambda: True  # whether there is time for one more
        run_s = runner.usual_seconds(next(iter(runner.datasets))) or 0.0
        self.seconds = _USUAL_SLOWDOWN * run_s + _CONVERSION_S
        self.on_setting_up: Callable[[float], None] = lambda seconds: None  # that a recording took beyond the usual
        self._runner = runner
        self._results = results
        self._traces: dict[int, Path | None] = {}

    def trace_of(self, number: int) -> Path | None:
        """Returns None if the trial cannot be recorded, and the results then have a note."""
        if number not in self._traces and self.is_allowed():
            runner = self._runner
            target = self._results.trace_of(number) if self.keeps_traces else runner.work / f"{number}.h5"
            compiled_before = _compiled_parts()
            began_s = runner.control.clock()
            try:
                self._traces[number] = record_trial(runner, self._results, number, target)
            except FileError as error:
                self._traces[number] = None
                self._results.add_note(f"Trial {number} has no trace: {error}")
            taken_s = runner.control.clock() - began_s
            if _compiled_parts() > compiled_before:
                self.on_setting_up(taken_s - self.seconds)
            else:
                self.seconds = taken_s + _COMPARISON_S
        return self._traces.get(number)


def _compiled_parts() -> int:
    """The first recording on a machine compiles the recorder and the conversion, which no later one need do."""
    return sum(len(list(cache_folder(name).rglob("*"))) for name in ("recorder", "kernels"))


def record_trial(runner: Runner, results: Results, number: int, target: Path | None = None) -> Path:
    """Records a trial on the first dataset, and returns the path of its trace. By default the results keep that."""
    trial = results.trials[number]
    dataset = next(iter(runner.datasets))
    times = [run.time for run in results.runs if run.trial in (number, trial.same_as) and run.dataset == dataset]
    about = {
        "Flags": shlex.join([*shlex.split(runner.experiment.cflags), *trial.flags]),
        "Settings": " ".join(label for label in trial.labels if not label.startswith("-")),
        "Compiler": trial.compiler if runner.experiment.is_built else "",
        "Dataset": dataset if len(runner.datasets) > 1 else "",
        "Trial": results.trial_id(number),
    }
    target = target or results.trace_of(number)
    usual_s = median(times) if times else runner.usual_seconds(dataset)
    record_settings(runner, trial.settings, target, usual_s=usual_s, about=about)
    return target


def record_settings(
    runner: Runner,
    settings: Settings,
    target: Path,
    *,
    usual_s: float | None,
    about: Mapping[str, str],
    dataset: str = "",
) -> None:
    """Records a version on a dataset, by default the first, on which it takes `usual_s` when it is not recorded."""
    try:
        build = runner.build(settings)
    except Failure as failure:
        raise FileError(target.stem, f"does not build: {failure.log.splitlines()[0]}") from None

    job = runner.job(build, settings, dataset or next(iter(runner.datasets)), slowdown=_RECORDING_SLOWDOWN)
    options = Options(_sampling_rate(usual_s))
    recording = Recording(list(map(str, job.command)), target, options, job.environment, folder=job.folder)
    try:
        with runner.control.machine(alone=True):
            outcome = commands.run_job(replace(job, command=recording.command_within(job.environment)), runner.control)
        if outcome.problem:
            raise FileError(target.stem, f"{outcome.problem} while it was recorded")
        description = {label: text for label, text in about.items() if text}
        if usual_s:
            overhead = (outcome.seconds - outcome.queued_seconds) / usual_s - 1
            description["Recording overhead"] = f"{overhead:+.0%}, from one run"
        recording.describe(description)

        slowest_file_s = max(build.effort.by_file.values(), default=build.seconds)
        has_time = slowest_file_s < _BUDGET_SHARE_FOR_REMARKS * runner.experiment.search.budget
        with runner.control.machine(alone=False):
            recording.finish(with_remarks=has_time)
    finally:
        shutil.rmtree(recording.folder, ignore_errors=True)


def _sampling_rate(usual_s: float | None) -> int:
    """A short run is sampled faster than by default, so that its profile has enough samples."""
    wanted_rate = _WANTED_SAMPLES / (usual_s or 1)
    return int(min(max(wanted_rate, Options.rate), _HIGHEST_RATE))
