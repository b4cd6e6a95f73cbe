"""Compiling for the commands that make one program, not a search."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError
from tracetune.recorder.building import INCLUDE
from tracetune.tuning.experiments.experiment import Experiment, flag_words
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.running import commands as running

_LIMIT_S = 3600.0
_LISTED = re.compile(r"^\w+ (\w\w+) (\w) (\S+)(?:\t.*:(\d+))?", re.MULTILINE)


class Symbol(NamedTuple):
    kind: str  # as nm gives it
    size: int
    line: int  # 0 if unknown


class Toolbox:
    def __init__(self, experiment: Experiment, control: running.Control) -> None:
        """It takes the baseline's choice of each version, and the first dataset."""
        if experiment.build:
            raise FileError(experiment.name, "this needs the program's sources, and cannot use a build command")
        self.libraries = [*flag_words(experiment.libs), "-lm", "-ldl", "-pthread"]
        flag_words(f"{experiment.cflags} {experiment.baseline}")
        self._space = Space(replace(experiment, space=replace(experiment.space, flags="none", revisions=())))
        recipe, self.control, self.folder = self._space.recipe({}), control, Path(experiment.folder)
        defines = shlex.join(recipe.flags[len(flag_words(experiment.baseline)) :])
        self.experiment = replace(experiment, sources=recipe.sources, cflags=f"{experiment.cflags} {defines}")
        self.compiler, self.environment = recipe.compiler, users_environment() | self._space.environment({})
        for source in (each for each in recipe.sources if not (self.folder / each).is_file()):
            raise FileError(self.folder / source, "no such source file")
        self.work = Path(tempfile.mkdtemp(prefix="tracetune-"))

    def close(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def compile(self, subject: str, flags: str, *words: str | Path) -> None:
        given = flag_words(f"{self.experiment.cflags} {flags}")
        given += [f"-J{self.work}"] * ("Fortran" in self.compiler.version)
        self.run(subject, [self.compiler.command, *given, "-g", f"-I{INCLUDE}", *words])

    def run(self, subject: str, command: Sequence[str | Path]) -> str:
        """Returns its output."""
        with tempfile.NamedTemporaryFile(dir=self.work) as file:
            log, limits = Path(file.name), running.Limits(_LIMIT_S, running.half_the_memory())
            outcome = running.run(
                command, self.folder, users_environment() | {"LC_ALL": "C"}, (log, log), limits, self.control
            )
            text = log.read_text(errors="replace")
        if outcome.problem:
            lines = text.splitlines()
            cause = next(
                (each for each in lines if re.search("error|undefined|multiple definition", each, re.IGNORECASE)),
                lines[-1] if lines else outcome.problem,
            )
            raise FileError(subject, f"{Path(command[0]).name} failed: {cause}")
        return text

    def symbols(self, file: Path) -> dict[str, Symbol]:
        """Those that it defines."""
        rows = _LISTED.findall(self.run(file.name, ["nm", "-Sl", "--defined-only", file]))
        return {name: Symbol(kind, int(size, 16), int(line or 0)) for size, kind, name, line in rows}

    def invocation(self, program: Path | None) -> list[str]:
        return self._space.command(program, {}, next(iter(self.experiment.inputs.values())))
