"""Runs the compiler and binutils for `multiversion`, `adapt` and `codelet`, which take one program apart."""

import copy
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError
from tracetune.recorder.building import INCLUDE
from tracetune.tuning.build.baseline_errors import baseline_error
from tracetune.tuning.build.from_command import CommandBuilder, Compiled, compiled_in
from tracetune.tuning.build.generating import Generators
from tracetune.tuning.build.plan import Plan, Toolchain, flags_to_find_generated
from tracetune.tuning.build.program_copies import looking_in, own_library_folders
from tracetune.tuning.build.steps import Steps
from tracetune.tuning.experiments.experiment import Experiment, flag_words
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.running import commands
from tracetune.tuning.toolchain.compilers import is_fortran

_TIME_LIMIT_S = 3600.0
# A line of `nm -Sl`: the address, the size, the kind, the name, and FILE:LINE where that is known.
_NM_LINE = re.compile(r"^\w+ (\w\w+) (\w) (\S+)(?:\t.*:(\d+))?", re.MULTILINE)
_ERROR_LINE = re.compile("error|undefined|multiple definition|relocation", re.IGNORECASE)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Symbol(NamedTuple):
    kind: str  # nm's letter: T for code, D for data, B for zeroed data, R for constants; in lower case if it is static
    size: int
    line: int  # in the source, or 0 if unknown


class Toolbox:
    """The tools for an experiment's baseline version and first dataset, with a work folder that `close` deletes."""

    def __init__(self, experiment: Experiment, control: commands.Control) -> None:
        self.libraries = [*flag_words(experiment.libs), "-lm", "-ldl", "-pthread"]
        flag_words(f"{experiment.cflags} {experiment.baseline}")  # refuses an unclosed quote before any work is done
        if experiment.build and not (experiment.program and "{program}" in experiment.run):
            problem = "name what the build makes with `program`, and run that as {program}"
            raise FileError(experiment.name, problem)
        self.control = control
        self.folder = Path(experiment.folder)

        # The flags reach a build command through the stand-in compilers, which tell how each file is compiled.
        versions_only = replace(experiment.space, flags="none", revisions=())
        self._space = Space(replace(experiment, space=versions_only, build=experiment.build.replace("{flags}", "")))
        self._recipe = self._space.recipe({})
        # The recipe's flags are the baseline's, followed by the first value of each define.
        defines = shlex.join(self._recipe.flags[len(flag_words(experiment.baseline)) :])
        self.experiment = replace(experiment, sources=self._recipe.sources, cflags=f"{experiment.cflags} {defines}")
        self.compiler = self._recipe.compiler
        self.environment = users_environment() | self._space.environment({})

        for source in self._recipe.sources:
            if source not in experiment.generate and not (self.folder / source).is_file():
                raise FileError(self.folder / source, "no such source file")
        self.work = Path(tempfile.mkdtemp(prefix="tracetune-")).resolve()
        self.tree = self.work / "work-first" / "tree"  # the latest copy of the user's folder
        self._steps = Steps(control)
        self._builder = CommandBuilder(self._space, self._steps, self.work / "objects")
        self._compiled: dict[str, Compiled] = {}  # by source, once a build command has run

    def close(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def under(self, control: commands.Control) -> Self:
        """Returns the same tools for work that can be stopped by itself."""
        tools = copy.copy(self)
        tools.control = control
        return tools

    def compile(self, source: str, flags: str, *options: str | Path) -> None:
        """Compiles a source as the program's build would, with `flags` for the baseline's, and then the options."""
        if self.experiment.build:
            if source not in self._compiled:
                raise FileError(source, "the build command does not compile it by a call of its own")
            compiled = self._compiled[source]
            command = [*compiled.command, *self._flags(flags), compiled.source, *options]
            self.run(source, command, Path(compiled.folder))
        else:
            self.run(source, [self.compiler.command, *self._flags(flags), self._path_of(source), *options])

    def objects(self) -> dict[str, Path]:
        """Compiles every source with the baseline's flags, and returns the object file of each."""
        if self.experiment.build:
            self.link({})
            return {source: Path(compiled.kept) for source, compiled in self._compiled.items() if compiled.kept}
        objects = {source: self.work / f"{index}.o" for index, source in enumerate(self.experiment.sources)}
        self.in_parallel(
            lambda source: self.compile(source, self.experiment.baseline, "-fno-lto", "-c", "-o", objects[source]),
            objects,
        )
        return objects

    def link(self, objects: Mapping[str, Path], *options: str) -> Path:
        """Returns the program, in which these objects stand for their sources.

        Without a build command, an object whose name is no source's is linked too.
        """
        experiment = self.experiment
        if experiment.build:
            return self._run_build_command(objects, options)
        inputs = {source: self._path_of(source) for source in experiment.sources} | dict(objects)
        program = self.work / Path(experiment.sources[0]).stem
        command = [self.compiler.command, *self._flags(experiment.baseline), *inputs.values(), *options]
        self.run(experiment.sources[0], [*command, "-o", program, *self.libraries])
        return program

    def pool(self, spared_cores: int = 0) -> ThreadPoolExecutor:
        """Fortran is compiled in order, since its files write and read each other's modules."""
        has_fortran = any(map(is_fortran, [*self.experiment.sources, *self._compiled]))
        workers = 1 if has_fortran else max(self._steps.cores - spared_cores, 1)
        return ThreadPoolExecutor(workers, "tracetune-build")

    def in_parallel(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        with self.pool() as pool:
            try:
                return list(pool.map(work, items))
            except KeyboardInterrupt:
                self.control.stopped.set()  # or the pool would wait for the other steps
                raise

    def run(self, subject: str, command: Sequence[str | Path], folder: Path | None = None) -> str:
        """Runs a tool and returns its output. If it fails, the error blames the file `subject`."""
        limits = commands.Limits(_TIME_LIMIT_S, commands.half_the_memory())
        environment = users_environment() | {"LC_ALL": "C"}
        with tempfile.NamedTemporaryFile(dir=self.work) as file:
            log = Path(file.name)
            outcome = commands.run(command, folder or self.folder, environment, (log, log), limits, self.control)
            output = log.read_text(errors="replace")
        if outcome.problem:
            raise FileError(subject, f"{Path(command[0]).name} failed: {_cause_of_failure(output, outcome)}")
        return output

    def symbols(self, file: Path) -> dict[str, Symbol]:
        """Returns the symbols that an object file defines, by name."""
        listing = self.run(file.name, ["nm", "-Sl", "--defined-only", file])
        symbols = {}
        for size, kind, name, line in _NM_LINE.findall(listing):
            symbols[name] = Symbol(kind, size=int(size, 16), line=int(line or 0))
        return symbols

    def invocation(self, program: Path | None) -> list[str]:
        """Returns the command that runs the program on the first dataset."""
        first_dataset = next(iter(self.experiment.inputs.values()))
        return self._space.command(program, {}, first_dataset)

    @cached_property
    def _generated(self) -> Path | None:
        try:
            return Generators(self.experiment, self._steps, self.work).folder_for(self._recipe, self.folder)
        except Failure as failure:
            raise baseline_error(self.experiment, failure) from None

    def _path_of(self, source: str) -> Path | str:
        return self._generated / source if self._generated and source in self.experiment.generate else source

    def _flags(self, flags: str) -> list[str]:
        words = [*flag_words(f"{self.experiment.cflags} {flags}"), "-g", f"-I{INCLUDE}"]
        if not self.experiment.build:
            words += flags_to_find_generated(self._generated, self.folder)
        if "Fortran" in self.compiler.version and not self.experiment.build:
            words.append(f"-J{self.work}")  # or it would write its modules into the user's folder
        return words

    def _run_build_command(self, objects: Mapping[str, Path], link_flags: Sequence[str]) -> Path:
        """Each run has a fresh copy of the folder, and takes the objects that the first one made."""
        toolchain = Toolchain(self.compiler, (*self._flags(self.experiment.baseline), "-fno-lto"))
        plan = Plan(toolchain, toolchain, (), {}, self._generated, dict(objects), (*link_flags, "-ldl", "-pthread"))
        if self._compiled:  # the first copy stays, since `compile` works in it, perhaps at this moment
            self.tree = self.work / "work-later" / "tree"
        tree = self.tree
        shutil.rmtree(tree, ignore_errors=True)
        tree.parent.mkdir(exist_ok=True)
        try:
            self._builder.build(self._recipe, plan, self.folder, tree)
        except Failure as failure:
            raise baseline_error(self.experiment, failure) from None
        self.environment = looking_in(own_library_folders(tree), users_environment() | self._space.environment({}))
        self._compiled = compiled_in(tree) | self._compiled
        return tree / self.experiment.program


def _cause_of_failure(output: str, outcome: commands.Outcome) -> str:
    """Returns the first line of a tool's output that reports an error, or else its last line."""
    lines = output.splitlines()
    for line in lines:
        if _ERROR_LINE.search(line):
            return line
    return lines[-1] if lines else outcome.problem
