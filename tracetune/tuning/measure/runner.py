"""Where one machine builds an experiment's versions, runs them, and checks what they print."""

import re
import shlex
import shutil
import statistics
import tempfile
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError
from tracetune.basics.workers import worker_count
from tracetune.tuning.build import source_copies as trees
from tracetune.tuning.build.building import Build, Builder, Failure
from tracetune.tuning.experiments.space import Recipe, Settings, Space, arguments_of
from tracetune.tuning.measure import checking
from tracetune.tuning.measure.energy import NO_ENERGY, EnergyMeter
from tracetune.tuning.running import commands as running

_FIRST_LIMIT_S = 24 * 3600.0
_SLOWEST, _GRACE_S = 5, 2.0
_STATUS_OF = {"timeout": "time-out", "memory": "out of memory"}
_HINT = "Leave such lines out with --ignore REGEX, or allow for them with --tolerance"


@dataclass(frozen=True)
class Reading:
    time: float
    memory: float
    energy: float | None
    size: float
    compile_time: float


class Bench:
    def __init__(self, space: Space, home: Path, control: running.Control) -> None:
        self.space, self.experiment, self.control = space, space.experiment, control
        self.datasets, self.notes = self.experiment.inputs, list[str]()
        self._meter = EnergyMeter()
        if self.experiment.search.objective == "energy" and not self._meter.read():
            raise FileError(self.experiment.name, NO_ENERGY)
        self.work = Path(tempfile.mkdtemp(prefix="work-", dir=home))
        self._builds: dict[Recipe, Build | Failure] = {}
        self._expected: dict[str, dict[str, Path]] = {}  # by dataset and output
        self._limits: dict[str, float] = {}
        self._training = threading.Lock()  # those runs share a folder
        try:
            self._builder = Builder(space, home, self.work, control)
            if not self.experiment.build:
                named = re.split(
                    r"""[\s=<>,'"]+""",
                    " ".join(
                        [self.experiment.run, self.experiment.check.command, *map(arguments_of, self.datasets.values())]
                    ),
                )
                folder = Path(self.experiment.folder)
                trees.copy_files(folder, trees.nearby(folder, named, self.experiment.exclude), self.work / "run")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def learn_baseline(self, repeats: int = 2) -> dict[str, float]:
        """Keeps its output as the right one, and returns its seconds by dataset."""
        try:
            return {dataset: self._learn(dataset, repeats) for dataset in self.datasets}
        except Failure as failure:
            raise self.baseline_error(failure) from None

    def baseline_error(self, failure: Failure) -> FileError:
        verb = {"compile error": "does not build", "wrong answer": "does not repeat its output"}
        hint = f". {_HINT}" * (failure.status == "wrong answer" and not self.experiment.check.command)
        first, *rest = (line for line in failure.log.splitlines() if not line.startswith("$ "))
        said = [line.strip() for line in rest if re.search("[A-Za-z]", line)]
        # Open MPI rules its messages off, and they begin with the cause.
        fallback = [" ".join(said[:2])] if any(line.startswith("-----") for line in rest) else said[-1:]
        telling = [line for line in said if re.search("error|undefined", line, re.IGNORECASE)][:3] or fallback
        subject = self.experiment.sources[0] if self.experiment.sources else self.experiment.name
        cause = "; ".join([first, *telling])
        return FileError(subject, f"the baseline {verb.get(failure.status, 'fails')}: {cause}{hint}")

    def build_all(self, wanted: Sequence[Settings]) -> None:
        """In parallel. A failure is kept for whoever asks for that build."""
        recipes = {self.space.recipe(each): each for each in wanted}
        missing = [pair for pair in recipes.items() if pair[0] not in self._builds]
        if not missing:
            return
        with self.control.machine(alone=False), ThreadPoolExecutor(worker_count(), "tracetune-build") as pool:
            try:
                for (recipe, _), outcome in zip(
                    missing, pool.map(lambda pair: self._attempt(*pair), missing), strict=True
                ):
                    self._builds[recipe] = outcome
            except BaseException:
                self.control.stopped.set()  # or the other builds would be waited for
                raise

    def build(self, settings: Settings) -> Build:
        self.build_all([settings])
        if isinstance(found := self._builds[self.space.recipe(settings)], Failure):
            raise found
        return found

    def build_with_lines(self, settings: Settings) -> Build:
        recipe = self.space.recipe(settings)
        with self.control.machine(alone=False):
            found = self._attempt(replace(recipe, flags=(*recipe.flags, "-g")), settings)
        return self.build(settings) if isinstance(found, Failure) else found

    def identity(self, settings: Settings) -> str:
        """Equal for settings that give the same program and run it the same way."""
        how = sorted((self.space.environment(settings) | self.space.chosen(settings, "parameter")).items())
        flags = self.space.recipe(settings).flags if self.experiment.search.objective == "compile_time" else ()
        return " ".join([self.build(settings).digest, *map("=".join, how), *flags])

    def keep_only(self, wanted: Collection[Settings]) -> None:
        for recipe in self._builds.keys() - {self.space.recipe(each) for each in ({}, *wanted)}:
            if isinstance(build := self._builds.pop(recipe), Build):
                shutil.rmtree(build.folder, ignore_errors=True)

    def measure(self, settings: Settings, dataset: str, check: bool = True) -> Reading:
        build = self.build(settings)
        if self.experiment.search.objective == "compile_time":
            with self.control.machine(alone=True):
                build = again if isinstance(again := self._attempt(build.recipe, settings), Build) else build
        with self.control.machine(alone=True):
            before = self._meter.read()
            outcome, outputs = self._run(build, settings, dataset, self.work / "last")
            energy = self._meter.joules_since(before)
        if check:
            self._check(dataset, outputs, build)
        return Reading(outcome.seconds - outcome.queued_seconds, outcome.memory, energy, build.size, build.seconds)

    def invocation(self, build: Build, settings: Settings, dataset: str) -> tuple[list[str], Path, dict[str, str]]:
        """The command, its folder and its environment."""
        command = self.space.command(build.program, settings, self.datasets[dataset])
        return command, build.tree or self.work / "run", users_environment() | self.space.environment(settings)

    def limits(self, dataset: str) -> running.Limits:
        search = self.experiment.search
        seconds = search.timeout or self._limits.get(dataset, _FIRST_LIMIT_S)
        return running.Limits(seconds, search.memory_mb * 1e6 or running.half_the_memory())

    def _attempt(self, recipe: Recipe, settings: Settings) -> Build | Failure:
        def train(build: Build) -> None:
            with self._training:
                for dataset in self.datasets:
                    if not self.space.broken(settings, [self.datasets[dataset]]):
                        self._run(build, settings, dataset, build.folder / "training", patience=10)

        try:
            return self._builder.build(recipe, train)
        except Failure as failure:
            return failure

    def _run(
        self, build: Build, settings: Settings, dataset: str, stem: Path, patience: float = 1
    ) -> tuple[running.Outcome, dict[str, Path]]:
        command, folder, environment = self.invocation(build, settings, dataset)
        streams, limits = (stem.with_suffix(".out"), stem.with_suffix(".err")), self.limits(dataset)
        files = {name: folder / name for name in self.experiment.check.files}
        for file in files.values():
            file.unlink(missing_ok=True)
        outcome = running.run(
            command, folder, environment, streams, replace(limits, seconds=limits.seconds * patience), self.control
        )
        if outcome.problem:
            log = f"It {outcome.problem}{self._on(dataset)}\n{running.tail(streams[1]) or running.tail(streams[0])}"
            raise Failure(_STATUS_OF.get(outcome.ending, "crash"), log.strip())
        return outcome, {"The output": streams[0], "The error output": streams[1], **files}

    def _learn(self, dataset: str, repeats: int) -> float:
        build, check, kept = self.build({}), self.experiment.check, Path(tempfile.mkdtemp(dir=self.work))
        expected, seconds = self._expected.setdefault(dataset, {}), []
        for repeat in range(1 + repeats):
            with self.control.machine(alone=True):
                outcome, outputs = self._run(build, {}, dataset, self.work / "last")
            seconds.append(outcome.seconds)
            for index, (name, file) in enumerate(outputs.items() if repeat == 0 else ()):
                if not file.is_file():
                    raise Failure("crash", f"It writes no {name}")
                expected[name] = Path(shutil.copyfile(file, kept / str(index)))
            errors = "The error output"
            if errors in expected and checking.difference(expected[errors], outputs[errors], check):
                del expected[errors]
                self._note("The baseline's error output varies, so it is not compared.")
            if repeat:
                self._check(dataset, outputs, build)
            if sum(seconds) > self.experiment.search.budget / 20 and repeat:
                break
        if not check.command and not any(any(checking.lines_of(file, check)) for file in expected.values()):
            self._note("The program prints nothing to compare, so only its exit status is checked.")
        self._limits[dataset] = _SLOWEST * max(seconds) + _GRACE_S
        return statistics.median(seconds)

    def _check(self, dataset: str, outputs: dict[str, Path], build: Build) -> None:
        check, expected = self.experiment.check, self._expected[dataset]
        if check.command:
            name, log = next(iter(check.files), "The output"), self.work / "check.log"
            command = running.filled(
                check.command, {"expected": shlex.quote(str(expected[name])), "output": shlex.quote(str(outputs[name]))}
            )
            limits = running.Limits(_FIRST_LIMIT_S, running.half_the_memory())
            outcome = running.run(
                ["sh", "-c", command],
                build.tree or self.work / "run",
                users_environment(),
                (log, log),
                limits,
                self.control,
            )
            if outcome.problem:
                raise Failure(
                    "wrong answer", f"The check {outcome.problem}{self._on(dataset)}\n{running.tail(log)}".strip()
                )
            return
        for name, file in expected.items():
            if found := checking.difference(file, outputs[name], check):
                raise Failure("wrong answer", f"{name} differs{self._on(dataset)}: {found}")

    def _on(self, dataset: str) -> str:
        return f" on {dataset}" * (len(self.datasets) > 1)

    def _note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)
