"""Compiling for the commands that make one program, not a search."""

import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError
from tracetune.recorder.building import INCLUDE
from tracetune.tuning import running
from tracetune.tuning.compilers import find_compiler
from tracetune.tuning.experiment import Experiment

_LIMIT_S = 3600.0


class Toolbox:
    def __init__(self, experiment: Experiment, control: running.Control) -> None:
        self.experiment, self.control, self.folder = experiment, control, Path(experiment.folder)
        for source in (each for each in experiment.sources if not (self.folder / each).is_file()):
            raise FileError(self.folder / source, "no such source file")
        self.compiler = find_compiler(experiment.compiler, experiment.sources)
        self.libraries = [*shlex.split(experiment.libs), "-lm", "-ldl", "-pthread"]
        self.work = Path(tempfile.mkdtemp(prefix="tracetune-"))

    def close(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def compile(self, subject: str, flags: str, *words: str | Path) -> None:
        given = shlex.split(f"{self.experiment.cflags} {flags}")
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
                (each for each in lines if "error" in each or "undefined" in each),
                lines[-1] if lines else outcome.problem,
            )
            raise FileError(subject, f"{Path(command[0]).name} failed: {cause}")
        return text

    def symbols(self, file: Path) -> dict[str, tuple[str, int]]:
        """Each defined one's kind, as nm gives it, and its size."""
        rows = (line.split() for line in self.run(file.name, ["nm", "-S", "--defined-only", file]).splitlines())
        return {row[3]: (row[2], int(row[1], 16)) for row in rows if len(row) == 4}

    def invocation(self, program: Path | None) -> list[str]:
        values = {"program": shlex.quote(str(program)), "args": self.experiment.args}
        return running.words_of(running.filled(self.experiment.run, values))
