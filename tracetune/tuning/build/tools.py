"""Runs the compiler and binutils for `multiversion` and `adapt`, which build one program instead of searching."""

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
from tracetune.tuning.running import commands

_TIME_LIMIT_S = 3600.0
# A line of `nm -Sl`: the address, the size, the kind, the name, and FILE:LINE where that is known.
_NM_LINE = re.compile(r"^\w+ (\w\w+) (\w) (\S+)(?:\t.*:(\d+))?", re.MULTILINE)
_ERROR_LINE = re.compile("error|undefined|multiple definition", re.IGNORECASE)


class Symbol(NamedTuple):
    kind: str  # nm's letter: T for code, D for data, B for zeroed data, R for constants; in lower case if it is static
    size: int
    line: int  # in the source, or 0 if unknown


class Toolbox:
    """The tools for an experiment's baseline version and first dataset, with a work folder that `close` deletes."""

    def __init__(self, experiment: Experiment, control: commands.Control) -> None:
        if experiment.build:
            raise FileError(experiment.name, "this needs the program's sources, and cannot use a build command")
        self.libraries = [*flag_words(experiment.libs), "-lm", "-ldl", "-pthread"]
        flag_words(f"{experiment.cflags} {experiment.baseline}")  # refuses an unclosed quote before any work is done
        self.control = control
        self.folder = Path(experiment.folder)

        versions_only = replace(experiment.space, flags="none", revisions=())
        self._space = Space(replace(experiment, space=versions_only))
        recipe = self._space.recipe({})
        # The recipe's flags are the baseline's, followed by the first value of each define.
        defines = shlex.join(recipe.flags[len(flag_words(experiment.baseline)) :])
        self.experiment = replace(experiment, sources=recipe.sources, cflags=f"{experiment.cflags} {defines}")
        self.compiler = recipe.compiler
        self.environment = users_environment() | self._space.environment({})

        for source in recipe.sources:
            if not (self.folder / source).is_file():
                raise FileError(self.folder / source, "no such source file")
        self.work = Path(tempfile.mkdtemp(prefix="tracetune-"))

    def close(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def compile(self, subject: str, flags: str, *arguments: str | Path) -> None:
        """Runs the compiler with the experiment's `cflags`, then `flags`, then the arguments."""
        options = flag_words(f"{self.experiment.cflags} {flags}")
        if "Fortran" in self.compiler.version:
            options.append(f"-J{self.work}")  # or it would write its modules into the user's folder
        self.run(subject, [self.compiler.command, *options, "-g", f"-I{INCLUDE}", *arguments])

    def run(self, subject: str, command: Sequence[str | Path]) -> str:
        """Runs a tool and returns its output. If it fails, the error blames the file `subject`."""
        limits = commands.Limits(_TIME_LIMIT_S, commands.half_the_memory())
        environment = users_environment() | {"LC_ALL": "C"}
        with tempfile.NamedTemporaryFile(dir=self.work) as file:
            log = Path(file.name)
            outcome = commands.run(command, self.folder, environment, (log, log), limits, self.control)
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


def _cause_of_failure(output: str, outcome: commands.Outcome) -> str:
    """Returns the first line of a tool's output that reports an error, or else its last line."""
    lines = output.splitlines()
    for line in lines:
        if _ERROR_LINE.search(line):
            return line
    return lines[-1] if lines else outcome.problem
