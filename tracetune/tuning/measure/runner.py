"""Builds an experiment's versions on one machine, runs them, and checks their output."""

import shutil
import statistics
import tempfile
import threading
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.folders import results_folder
from tracetune.tuning.build.baseline_errors import baseline_error
from tracetune.tuning.build.building import Build, Builder
from tracetune.tuning.build.forecast import BuildForecast
from tracetune.tuning.build.program_copies import looking_in
from tracetune.tuning.experiments.experiment import Dataset, Experiment, validate
from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.experiments.space import Recipe, Space
from tracetune.tuning.experiments.status import Failure, TrialStatus
from tracetune.tuning.measure.energy import NO_ENERGY, EnergyMeter
from tracetune.tuning.measure.expectations import STDERR, STDOUT, Outputs
from tracetune.tuning.measure.printed import take_objective
from tracetune.tuning.measure.run_folder import fill_run_folder
from tracetune.tuning.measure.turns import TurnTaking
from tracetune.tuning.measure.verifying import RunFolder, Verifier, on_dataset
from tracetune.tuning.results.statistics import FEWEST_PAIRS
from tracetune.tuning.results.trials import Reading
from tracetune.tuning.running import commands

_LONGEST_S = 24 * 3600.0
_MOST_TIMES_THE_BASELINE = 5
_GRACE_S = 2.0
_TRAINING_SLOWDOWN = 10  # that a build which gathers a profile is allowed
_BUDGET_SHARE_FOR_BASELINE = 0.05

_STATUS_OF_ENDING = {"timeout": TrialStatus.TIME_OUT, "memory": TrialStatus.OUT_OF_MEMORY}


class Entrant(NamedTuple):
    """A version that is to be run."""

    settings: Settings
    is_checked: bool = True  # whether its output is compared with the baseline's


class Runner:
    """Works in a temporary folder under `home`, which `close` deletes. Call `learn_baseline` before `measure`."""

    def __init__(self, space: Space, home: Path, control: commands.Control) -> None:
        self.space = space
        self.experiment = space.experiment
        self.control = control
        self.datasets = self.experiment.inputs

        self._meter = EnergyMeter()
        if self.experiment.search.objective == "energy" and not self._meter.is_readable:
            raise FileError(self.experiment.name, NO_ENERGY)

        self._builds: dict[Recipe, Build | Failure] = {}
        self._forecast: BuildForecast | None = None  # once the baseline is built
        self.turns = TurnTaking(self.experiment)
        self._baseline_seconds: dict[str, list[float]] = {}  # by dataset
        self._first_limit_s = _LONGEST_S
        self._has_serial_baseline = False
        self._training_lock = threading.Lock()  # builds are parallel, but their training runs share a folder

        self.work = Path(tempfile.mkdtemp(prefix="work-", dir=home)).resolve()
        self.verifier = Verifier(self.experiment, self.work, control)
        try:
            self._builder = Builder(space, home, self.work, control)
            self._stdin = self._copy_of_stdin()
            if not self.experiment.build:
                fill_run_folder(self.experiment, self.work / "run")
        except BaseException:
            self.close()
            raise
        self.cores = self._builder.cores

    def close(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    # The baseline

    def learn_baseline(self, repeats: int = 2, *, within_s: float = _LONGEST_S) -> dict[str, float]:
        """Keeps the baseline's output as the right one, and checks that it repeats. Returns its seconds by dataset.

        A run that takes longer than `within_s` is an error, and one that takes a good part of that is not repeated.
        """
        self._first_limit_s = within_s
        try:
            for dataset in self.datasets:
                self._learn_baseline_on(dataset, repeats)
        except Failure as failure:
            raise self.baseline_error(failure) from None
        seconds = {dataset: statistics.median(durations) for dataset, durations in self._baseline_seconds.items()}
        if self._forecast:
            self._forecast.run_s = sum(seconds.values())
        return seconds

    def add_dataset(self, name: str, dataset: Dataset) -> None:
        """Lets versions be run and checked on a further input. Raises a Failure if the baseline cannot run on it."""
        self.datasets[name] = dataset
        try:
            self._learn_baseline_on(name, repeats=0)
        except Failure:
            del self.datasets[name]
            raise

    def usual_seconds(self, dataset: str) -> float | None:
        return statistics.median(self._baseline_seconds[dataset]) if dataset in self._baseline_seconds else None

    def baseline_error(self, failure: Failure) -> FileError:
        return baseline_error(self.experiment, failure)

    # Building

    def build_all(self, candidates: Sequence[Settings]) -> None:
        """Builds in parallel those that are not built yet. A failure is kept, for `build` to raise."""
        missing = self._unbuilt(candidates)
        if not missing:
            return
        foreseen_s = self.build_seconds(candidates)
        with self.control.machine(alone=False), ThreadPoolExecutor(2 * self.cores, "tracetune-build") as pool:
            began = self.control.clock()
            try:
                outcomes = pool.map(self._try_to_build, missing.keys(), missing.values())
                self._builds.update(zip(missing, outcomes, strict=True))
            except BaseException:
                self.control.stopped.set()  # or the pool would wait for the other builds
                raise

        baseline = self._builds.get(self.space.recipe({}))
        if self._forecast and not any(isinstance(self._builds[recipe], Failure) for recipe in missing):
            self._forecast.learn(list(missing), foreseen_s, taken_s=self.control.clock() - began)
        elif not self._forecast and isinstance(baseline, Build):
            self._forecast = BuildForecast(self._builder, baseline.recipe, baseline.effort)
            self._forecast.learn([], self._forecast.first_build_s, taken_s=self.control.clock() - began)
            self.space.learn_own_flags(baseline.effort.own_flags)

    def build(self, settings: Settings) -> Build:
        self.build_all([settings])
        outcome = self._builds[self.space.recipe(settings)]
        if isinstance(outcome, Failure):
            raise outcome
        return outcome

    def build_seconds(self, candidates: Sequence[Settings]) -> float:
        """Returns how long `build_all` would probably take."""
        return self._forecast.seconds(list(self._unbuilt(candidates))) if self._forecast else 0.0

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

    def _unbuilt(self, candidates: Sequence[Settings]) -> dict[Recipe, Settings]:
        wanted = {self.space.recipe(settings): settings for settings in candidates}
        return {recipe: settings for recipe, settings in wanted.items() if recipe not in self._builds}

    def _try_to_build(self, recipe: Recipe, settings: Settings) -> Build | Failure:
        def train(build: Build) -> None:
            with self._training_lock:
                for name, dataset in self.datasets.items():
                    if not self.space.broken_constraint(settings, [dataset]):
                        job = self.job(build, settings, name, slowdown=_TRAINING_SLOWDOWN)
                        self._streams_of(job, commands.run_job(job, self.control), name)

        try:
            return self._builder.build(recipe, train)
        except Failure as failure:
            return failure

    # Running

    def measure(self, settings: Settings, dataset: str, *, check: bool = True) -> Reading:
        """Runs a version once, with the machine to itself. Raises a Failure if the run or its output is bad."""
        build = self.build(settings)
        if self.experiment.search.objective == "compile_time":
            with self.control.machine(alone=True):
                timed_build = self._try_to_build(build.recipe, settings)
            if isinstance(timed_build, Build):
                build = timed_build

        job = self.job(build, settings, dataset)
        with self.control.machine(alone=True), self._meter.measuring() as energy:
            outcome = commands.run_job(job, self.control)
        reading = self._reading(Entrant(settings, check), build, dataset, job, outcome, may_vary=not settings)
        if not settings:
            self.turns.observe(dataset, outcome)
        return replace(reading, energy=energy.joules)

    def latest_output(self) -> str:
        """What the run of the last `measure` printed, with its objective masked."""
        return "".join((self.work / f"run-0.{stream}").read_text(errors="replace") for stream in ("out", "err"))

    def baseline_output_on(self, dataset: Dataset) -> str:
        """What the baseline prints with other arguments. Nothing is checked but that it succeeds."""
        build = self.build({})
        name = next(iter(self.datasets))
        job = replace(self.job(build, {}, name), command=self.space.command(build.program, {}, dataset))
        if problem := commands.run_job(job, self.control).problem:
            last_line = self.latest_output().strip().rpartition("\n")[2]
            raise FileError(self.experiment.name, f"it {problem} with the arguments {dataset.args}: {last_line}")
        return self.latest_output()

    def measure_in_turns(self, entrants: Sequence[Entrant], dataset: str) -> list[Reading | Failure]:
        """Runs each version once. One that fails is run again alone, and only that run decides."""
        builds = [self.build(entrant.settings) for entrant in entrants]
        jobs: list[commands.Job] = []
        for build, entrant in zip(builds, entrants, strict=True):
            jobs.append(self.job(build, entrant.settings, dataset, beside=jobs))
        with self.control.machine(alone=True):
            outcomes = commands.run_in_turns(jobs, self.control)

        readings: list[Reading | Failure] = []
        for entrant, build, job, outcome in zip(entrants, builds, jobs, outcomes, strict=True):
            try:
                readings.append(self._reading(entrant, build, dataset, job, outcome, may_vary=False))
            except Failure as failure:
                readings.append(failure)
        for index, entrant in enumerate(entrants):
            if isinstance(readings[index], Failure):
                try:
                    readings[index] = self.measure(entrant.settings, dataset, check=entrant.is_checked)
                    self.turns.give_up()
                except Failure as failure:
                    readings[index] = failure
        return readings

    def job(
        self,
        build: Build,
        settings: Settings,
        dataset: str,
        *,
        slowdown: float = 1,
        beside: Sequence[commands.Job] = (),
    ) -> commands.Job:
        """Returns a run, in a folder that is ready for it.

        `slowdown` allows more time, for a run that is instrumented. `beside` are the runs that it takes turns with.
        """
        folder = build.tree or self.work / "run"
        taken = [other.folder for other in beside]
        if self.verifier.written and folder in taken:
            copies = (folder.with_name(f"{folder.name}-{number}") for number in count(2))
            copy = next(copy for copy in copies if copy not in taken)
            folder = copy if copy.exists() else Path(shutil.copytree(folder, copy, symlinks=True))
        self.verifier.clear(RunFolder(folder, self._originals(build)))

        log = self.work / f"run-{len(beside)}"
        return commands.Job(
            command=self.space.command(build.program, settings, self.datasets[dataset]),
            folder=folder,
            environment=looking_in(build.library_folders, users_environment() | self.space.environment(settings)),
            outputs=(log.with_suffix(".out"), log.with_suffix(".err")),
            limits=self._limits(dataset, slowdown),
            stdin=self._stdin,
        )

    def cost_of(self, reading: Reading) -> float:
        """The objective of a run, turned so that lower is better."""
        search = self.experiment.search
        value = float(getattr(reading, search.quantity))
        return 1 / value if search.higher_is_better else value

    def _limits(self, dataset: str, slowdown: float) -> commands.Limits:
        search = self.experiment.search
        seconds = self._first_limit_s
        if dataset in self._baseline_seconds:
            seconds = _MOST_TIMES_THE_BASELINE * max(self._baseline_seconds[dataset]) + _GRACE_S
        memory = search.memory_mb * 1e6 or commands.half_the_memory()
        return commands.Limits((search.timeout or seconds) * slowdown, memory)

    def _originals(self, build: Build) -> Path:
        """Returns the folder that the run's folder was copied from."""
        return self._builder.source_folders[build.recipe.revision] if build.tree else Path(self.experiment.folder)

    def _copy_of_stdin(self) -> Path | None:
        if not self.experiment.stdin:
            return None
        original = Path(self.experiment.folder, self.experiment.stdin)
        try:
            return Path(shutil.copyfile(original, self.work / "stdin"))
        except OSError as error:
            raise FileError(original, error) from None

    def _streams_of(self, job: commands.Job, outcome: commands.Outcome, dataset: str) -> tuple[Outputs, float | None]:
        """Returns what a run printed, and the objective in that. Raises a Failure if the run went wrong."""
        assert job.outputs
        stdout, stderr = job.outputs
        if outcome.problem:
            last_words = commands.tail(stderr) or commands.tail(stdout)
            log = f"It {outcome.problem}{on_dataset(self.experiment, dataset)}\n{last_words}"
            raise Failure(_STATUS_OF_ENDING.get(outcome.ending, TrialStatus.CRASH), log.strip())
        pattern = self.experiment.search.objective_from
        return {STDOUT: stdout, STDERR: stderr}, take_objective(pattern, job.outputs) if pattern else None

    def _reading(
        self,
        entrant: Entrant,
        build: Build,
        dataset: str,
        job: commands.Job,
        outcome: commands.Outcome,
        *,
        may_vary: bool,
    ) -> Reading:
        streams, printed = self._streams_of(job, outcome, dataset)
        if entrant.is_checked:
            self.verifier.verify(dataset, streams, RunFolder(job.folder, self._originals(build)), may_vary=may_vary)
        # The wait for a core is known only of a single thread. If a threaded baseline had to count it and a serial
        # candidate did not, that would win on any busy machine.
        self._has_serial_baseline |= not entrant.settings and outcome.queued_seconds > 0
        return Reading(
            time=outcome.seconds - (outcome.queued_seconds if self._has_serial_baseline else 0.0),
            memory=outcome.memory,
            energy=None,
            size=build.size,
            compile_time=build.seconds,
            printed=printed,
        )

    def _learn_baseline_on(self, dataset: str, repeats: int) -> None:
        build = self.build({})
        durations: list[float] = []
        for repeat in range(1 + repeats):
            job = self.job(build, {}, dataset)
            folder = RunFolder(job.folder, self._originals(build))
            before = self.verifier.written.listing(job.folder)
            with self.control.machine(alone=True):
                outcome = commands.run_job(job, self.control)
            streams, _ = self._streams_of(job, outcome, dataset)
            written = self.verifier.written.learn(before, job.folder)
            self.turns.observe(dataset, outcome)
            self._has_serial_baseline |= outcome.queued_seconds > 0
            durations.append(outcome.seconds)
            if not repeat:
                self.verifier.expect(dataset, streams, folder, written)
                if outcome.seconds * 2 * FEWEST_PAIRS > self._first_limit_s:
                    break
                continue
            self.verifier.verify(dataset, streams, folder, may_vary=True)
            if sum(durations) > _BUDGET_SHARE_FOR_BASELINE * self.experiment.search.budget:
                break
        self._baseline_seconds[dataset] = durations


@contextmanager
def passing_runner(experiment: Experiment, control: commands.Control) -> Iterator[Runner]:
    """A runner whose builds and runs are not stored."""
    try:
        validate(experiment)
        space = Space(experiment)
    except UsageError as error:
        raise FileError(experiment.name or "the experiment", str(error)) from None
    with (
        tempfile.TemporaryDirectory(prefix=".passing-", dir=results_folder()) as home,
        closing(Runner(space, Path(home), control)) as runner,
    ):
        yield runner
