"""Builds an experiment's versions on one machine, runs them, and checks their output."""

import re
import shlex
import shutil
import statistics
import tempfile
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError
from tracetune.basics.workers import worker_count
from tracetune.tuning.build import source_copies
from tracetune.tuning.build.building import Build, Builder, Failure
from tracetune.tuning.experiments.space import Recipe, Settings, Space, arguments_of
from tracetune.tuning.experiments.status import TrialStatus
from tracetune.tuning.measure.baseline_errors import baseline_error
from tracetune.tuning.measure.checking import compared_lines, first_difference
from tracetune.tuning.measure.energy import NO_ENERGY, EnergyMeter
from tracetune.tuning.results.trials import Reading
from tracetune.tuning.running import commands

# The files that a run wrote, by the name that a message gives them: the two below, and those of `check.files`.
_Outputs = dict[str, Path]
_STDOUT = "The output"
_STDERR = "The error output"

_FIRST_TIME_LIMIT_S = 24 * 3600.0  # until the baseline's time is known
_MOST_TIMES_THE_BASELINE = 5
_GRACE_S = 2.0
_TRAINING_SLOWDOWN = 10  # that a build which gathers a profile is allowed
_BUDGET_SHARE_FOR_BASELINE = 0.05

_STATUS_OF_ENDING = {"timeout": TrialStatus.TIME_OUT, "memory": TrialStatus.OUT_OF_MEMORY}
_BETWEEN_FILE_NAMES = re.compile(r"""[\s=<>,'"]+""")


class Invocation(NamedTuple):
    command: list[str]
    folder: Path
    environment: dict[str, str]


class Runner:
    """Works in a temporary folder under `home`, which `close` deletes. Call `learn_baseline` before `measure`."""

    def __init__(self, space: Space, home: Path, control: commands.Control) -> None:
        self.space = space
        self.experiment = space.experiment
        self.control = control
        self.datasets = self.experiment.inputs
        self.notes: list[str] = []  # for the user, on what the check cannot see

        self._meter = EnergyMeter()
        if self.experiment.search.objective == "energy" and not self._meter.read():
            raise FileError(self.experiment.name, NO_ENERGY)

        self._builds: dict[Recipe, Build | Failure] = {}
        self._expected: dict[str, _Outputs] = {}  # by dataset
        self._time_limits: dict[str, float] = {}  # by dataset
        self._training_lock = threading.Lock()  # builds are parallel, but their training runs share a folder

        self.work = Path(tempfile.mkdtemp(prefix="work-", dir=home))
        try:
            self._builder = Builder(space, home, self.work, control)
            if not self.experiment.build:
                self._fill_run_folder()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def learn_baseline(self, repeats: int = 2) -> dict[str, float]:
        """Keeps the baseline's output as the right one, and checks that it repeats. Returns its seconds by dataset."""
        try:
            return {dataset: self._learn_baseline_on(dataset, repeats) for dataset in self.datasets}
        except Failure as failure:
            raise self.baseline_error(failure) from None

    def baseline_error(self, failure: Failure) -> FileError:
        return baseline_error(self.experiment, failure)

    def build_all(self, candidates: Sequence[Settings]) -> None:
        """Builds in parallel those that are not built yet. A failure is kept, for `build` to raise."""
        wanted = {self.space.recipe(settings): settings for settings in candidates}
        missing = {recipe: settings for recipe, settings in wanted.items() if recipe not in self._builds}
        if not missing:
            return
        with self.control.machine(alone=False), ThreadPoolExecutor(worker_count(), "tracetune-build") as pool:
            try:
                outcomes = pool.map(self._try_to_build, missing.keys(), missing.values())
                self._builds.update(zip(missing, outcomes, strict=True))
            except BaseException:
                self.control.stopped.set()  # or the pool would wait for the other builds
                raise

    def build(self, settings: Settings) -> Build:
        self.build_all([settings])
        outcome = self._builds[self.space.recipe(settings)]
        if isinstance(outcome, Failure):
            raise outcome
        return outcome

    def build_with_debug_info(self, settings: Settings) -> Build:
        """Returns a build with -g, or the ordinary one if that fails."""
        recipe = self.space.recipe(settings)
        with self.control.machine(alone=False):
            outcome = self._try_to_build(replace(recipe, flags=(*recipe.flags, "-g")), settings)
        return outcome if isinstance(outcome, Build) else self.build(settings)

    def identity(self, settings: Settings) -> str:
        """Returns a text that is equal for settings that give the same program and run it in the same way."""
        run_settings = self.space.environment(settings) | self.space.chosen(settings, "parameter")
        parts = [self.build(settings).digest]
        for name, value in sorted(run_settings.items()):
            parts.append(f"{name}={value}")
        if self.experiment.search.objective == "compile_time":
            parts.extend(self.space.recipe(settings).flags)  # other flags may make the same binary faster
        return " ".join(parts)

    def keep_only(self, candidates: Collection[Settings]) -> None:
        """Deletes all builds but these and the baseline's."""
        kept = {self.space.recipe(settings) for settings in ({}, *candidates)}
        for recipe in self._builds.keys() - kept:
            build = self._builds.pop(recipe)
            if isinstance(build, Build):
                shutil.rmtree(build.folder, ignore_errors=True)

    def measure(self, settings: Settings, dataset: str, *, check: bool = True) -> Reading:
        """Runs a version once, with the machine to itself. Raises a Failure if the run or its output is bad."""
        build = self.build(settings)
        if self.experiment.search.objective == "compile_time":
            with self.control.machine(alone=True):
                timed_build = self._try_to_build(build.recipe, settings)
            if isinstance(timed_build, Build):
                build = timed_build

        with self.control.machine(alone=True):
            counters = self._meter.read()
            outcome, outputs = self._run(build, settings, dataset, self.work / "last")
            energy = self._meter.joules_since(counters)
        if check:
            self._check(dataset, outputs, build)
        return Reading(
            time=outcome.seconds - outcome.queued_seconds,
            memory=outcome.memory,
            energy=energy,
            size=build.size,
            compile_time=build.seconds,
        )

    def invocation(self, build: Build, settings: Settings, dataset: str) -> Invocation:
        return Invocation(
            command=self.space.command(build.program, settings, self.datasets[dataset]),
            folder=self._run_folder(build),
            environment=users_environment() | self.space.environment(settings),
        )

    def limits(self, dataset: str, *, slowdown: float = 1) -> commands.Limits:
        """Returns the limits of a run. `slowdown` allows more time, for a run that is instrumented."""
        search = self.experiment.search
        seconds = search.timeout or self._time_limits.get(dataset, _FIRST_TIME_LIMIT_S)
        memory = search.memory_mb * 1e6 or commands.half_the_memory()
        return commands.Limits(seconds * slowdown, memory)

    def _run_folder(self, build: Build) -> Path:
        return build.tree or self.work / "run"

    def _fill_run_folder(self) -> None:
        """Copies the files that the commands name, and others nearby, so that no run writes in the user's folder."""
        experiment = self.experiment
        texts = [experiment.run, experiment.check.command, *map(arguments_of, self.datasets.values())]
        names = _BETWEEN_FILE_NAMES.split(" ".join(texts))
        folder = Path(experiment.folder)
        source_copies.copy_files(folder, source_copies.nearby(folder, names, experiment.exclude), self.work / "run")

    def _try_to_build(self, recipe: Recipe, settings: Settings) -> Build | Failure:
        def train(build: Build) -> None:
            with self._training_lock:
                for name, dataset in self.datasets.items():
                    if not self.space.broken_constraint(settings, [dataset]):
                        self._run(build, settings, name, build.folder / "training", slowdown=_TRAINING_SLOWDOWN)

        try:
            return self._builder.build(recipe, train)
        except Failure as failure:
            return failure

    def _run(
        self, build: Build, settings: Settings, dataset: str, log_stem: Path, *, slowdown: float = 1
    ) -> tuple[commands.Outcome, _Outputs]:
        command, folder, environment = self.invocation(build, settings, dataset)
        stdout = log_stem.with_suffix(".out")
        stderr = log_stem.with_suffix(".err")
        checked_files = {name: folder / name for name in self.experiment.check.files}
        for file in checked_files.values():
            file.unlink(missing_ok=True)  # or an earlier run's could pass for this one's

        limits = self.limits(dataset, slowdown=slowdown)
        outcome = commands.run(command, folder, environment, (stdout, stderr), limits, self.control)
        if outcome.problem:
            last_words = commands.tail(stderr) or commands.tail(stdout)
            log = f"It {outcome.problem}{self._on(dataset)}\n{last_words}"
            raise Failure(_STATUS_OF_ENDING.get(outcome.ending, TrialStatus.CRASH), log.strip())
        return outcome, {_STDOUT: stdout, _STDERR: stderr, **checked_files}

    def _learn_baseline_on(self, dataset: str, repeats: int) -> float:
        build = self.build({})
        check = self.experiment.check
        durations: list[float] = []

        def run_baseline() -> _Outputs:
            with self.control.machine(alone=True):
                outcome, outputs = self._run(build, {}, dataset, self.work / "last")
            durations.append(outcome.seconds)
            return outputs

        expected = self._keep_copies(run_baseline())
        self._expected[dataset] = expected
        for _ in range(repeats):
            outputs = run_baseline()
            if _STDERR in expected and first_difference(expected[_STDERR], outputs[_STDERR], check):
                del expected[_STDERR]
                self._note("The baseline's error output varies, so it is not compared.")
            self._check(dataset, outputs, build)
            if sum(durations) > _BUDGET_SHARE_FOR_BASELINE * self.experiment.search.budget:
                break

        if not check.command and not any(any(compared_lines(file, check)) for file in expected.values()):
            self._note("The program prints nothing to compare, so only its exit status is checked.")
        self._time_limits[dataset] = _MOST_TIMES_THE_BASELINE * max(durations) + _GRACE_S
        return statistics.median(durations)

    def _keep_copies(self, outputs: _Outputs) -> _Outputs:
        folder = Path(tempfile.mkdtemp(dir=self.work))
        copies = {}
        for index, (name, file) in enumerate(outputs.items()):
            if not file.is_file():
                raise Failure(TrialStatus.CRASH, f"It writes no {name}")
            copies[name] = folder / str(index)
            shutil.copyfile(file, copies[name])
        return copies

    def _check(self, dataset: str, outputs: _Outputs, build: Build) -> None:
        if self.experiment.check.command:
            self._check_by_command(dataset, outputs, build)
            return
        for name, expected_file in self._expected[dataset].items():
            if difference := first_difference(expected_file, outputs[name], self.experiment.check):
                raise Failure(TrialStatus.WRONG_ANSWER, f"{name} differs{self._on(dataset)}: {difference}")

    def _check_by_command(self, dataset: str, outputs: _Outputs, build: Build) -> None:
        check = self.experiment.check
        name = check.files[0] if check.files else _STDOUT
        placeholders = {
            "expected": shlex.quote(str(self._expected[dataset][name])),
            "output": shlex.quote(str(outputs[name])),
        }
        command = [commands.SHELL, "-c", commands.filled(check.command, placeholders)]
        log = self.work / "check.log"
        limits = commands.Limits(_FIRST_TIME_LIMIT_S, commands.half_the_memory())
        outcome = commands.run(command, self._run_folder(build), users_environment(), (log, log), limits, self.control)
        if outcome.problem:
            message = f"The check {outcome.problem}{self._on(dataset)}\n{commands.tail(log)}"
            raise Failure(TrialStatus.WRONG_ANSWER, message.strip())

    def _on(self, dataset: str) -> str:
        """Returns the words that name a dataset in a message, which are none if it is the only one."""
        return f" on {dataset}" if len(self.datasets) > 1 else ""

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
