"""Tells a right run from a wrong one, by what the baseline printed and wrote."""

import shlex
import tempfile
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.environment import users_environment
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.status import Failure, TrialStatus
from tracetune.tuning.measure.expectations import STDOUT, Expectations, Outputs
from tracetune.tuning.measure.written_files import WrittenFiles
from tracetune.tuning.running import commands

_CHECK_COMMAND = "the check command"
_LONGEST_CHECK_S = 24 * 3600.0


class RunFolder(NamedTuple):
    path: Path
    originals: Path  # the folder that it was copied from


class Verifier:
    def __init__(self, experiment: Experiment, work: Path, control: commands.Control) -> None:
        self.written = WrittenFiles(experiment.exclude)
        self._experiment = experiment
        self._check = experiment.check
        self._work = work
        self._control = control
        self._expectations: dict[str, Expectations] = {}  # by dataset

    @property
    def compared(self) -> list[str]:
        """What tells a wrong answer from a right one. If this is empty, only the exit status does."""
        if self._check.command:
            return [_CHECK_COMMAND]
        return list(dict.fromkeys(name for expected in self._expectations.values() for name in expected.compared))

    @property
    def notes(self) -> list[str]:
        """For the user, on what the comparison cannot see."""
        notes = [note for expected in self._expectations.values() for note in expected.notes]
        if not self.compared:
            notes.append("The program prints and writes nothing to compare, so a wrong answer would go unnoticed.")
        return list(dict.fromkeys(notes))

    def clear(self, folder: RunFolder) -> None:
        """Clears away what earlier runs wrote."""
        self.written.reset(folder.path, folder.originals)
        for name in self._check.files:
            (folder.path / name).unlink(missing_ok=True)

    def expect(self, dataset: str, streams: Outputs, folder: RunFolder, written: list[Path]) -> None:
        """Keeps the outputs of the baseline's first run as the right ones."""
        for name in self._check.files:
            if not (folder.path / name).is_file():
                raise Failure(TrialStatus.CRASH, f"It writes no {name}")
        files = {name: folder.path / name for name in [*self._check.files, *map(str, written)]}
        self._expectations[dataset] = Expectations(streams | files, self._check, Path(tempfile.mkdtemp(dir=self._work)))

    def verify(self, dataset: str, streams: Outputs, folder: RunFolder, *, may_vary: bool) -> None:
        """Raises a Failure for a wrong answer. `may_vary` is for the baseline, which shows what to leave out."""
        expectations = self._expectations[dataset]
        outputs = dict(streams)
        for name in expectations.names:
            if name not in streams and not self.written.is_left_over(Path(name), folder.path, folder.originals):
                outputs[name] = folder.path / name

        if self._check.command:
            self._verify_by_command(dataset, outputs, folder.path)
            return
        proposal = expectations.allow_for(outputs) if may_vary else ""
        if difference := expectations.difference(outputs):
            log = difference.replace(" differs", f" differs{on_dataset(self._experiment, dataset)}", 1)
            raise Failure(TrialStatus.WRONG_ANSWER, f"{log}\n{proposal}".strip())

    def _verify_by_command(self, dataset: str, outputs: Outputs, folder: Path) -> None:
        name = self._check.files[0] if self._check.files else STDOUT
        placeholders = {
            "expected": shlex.quote(str(self._expectations[dataset].copy_of(name))),
            "output": shlex.quote(str(outputs.get(name, folder / name))),
        }
        command = [commands.SHELL, "-c", commands.filled(self._check.command, placeholders)]
        log = self._work / "check.log"
        limits = commands.Limits(_LONGEST_CHECK_S, commands.half_the_memory())
        outcome = commands.run(command, folder, users_environment(), (log, log), limits, self._control)
        if outcome.problem:
            message = f"The check {outcome.problem}{on_dataset(self._experiment, dataset)}\n{commands.tail(log)}"
            raise Failure(TrialStatus.WRONG_ANSWER, message.strip())


def on_dataset(experiment: Experiment, dataset: str) -> str:
    """Returns the words that name a dataset in a message, which are none if it is the only one."""
    return f" on {dataset}" if len(experiment.inputs) > 1 else ""
