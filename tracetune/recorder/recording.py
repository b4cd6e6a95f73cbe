"""One recording, from its folder of raw files to its store."""

import shlex
import shutil
import socket
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.progress import Progress, silent
from tracetune.binaries.processor import describe_processor
from tracetune.readers.common.source import Unreadable
from tracetune.readers.conversion import convert
from tracetune.readers.recording.files import MANIFEST, locate_recording
from tracetune.readers.recording.manifest import Manifest, write_manifest
from tracetune.recorder import building, launching
from tracetune.recorder.cores import cpu_quota
from tracetune.recorder.options import Options


class Recording:
    """Prepares a command for recording. The caller runs `command` with `environment`, and then calls `finish`.

    Until the store is whole, the raw files lie in `folder`. That is beside the target, where other nodes can reach it.
    """

    def __init__(
        self,
        command: Sequence[str],
        target: Path,
        options: Options,
        environment: Mapping[str, str] | None = None,
        progress: Progress = silent,
        folder: Path | None = None,
    ) -> None:
        """The argument `folder` is where the command will run, if not here."""
        if not command:
            raise UsageError("name a command to record, after --")
        if target.suffix.lower() not in (".h5", ".hdf5") or target.is_dir():
            raise UsageError(f"{target}: a recording must be a file whose name ends in .h5")
        if environment is None:
            environment = users_environment()
        program = launching.find_program(command[0], folder, environment)
        runtime = building.runtime_library(progress)
        mpi_libraries, self.problems = building.mpi_libraries(progress)
        about = _description(command, environment) | {"Folder": str(folder or Path.cwd())}

        self.target = target
        try:
            self.folder = Path(tempfile.mkdtemp(".recording", f"{target.stem}-", target.absolute().parent))
            self._save(Manifest(about, list(options.counters), processor=describe_processor(), cpu_quota=cpu_quota()))
        except OSError as error:
            raise FileError(target, f"cannot be written: {error.strerror}") from error

        variables = launching.preloading_variables(runtime, mpi_libraries, environment)
        variables["TRACETUNE_RECORDING"] = str(self.folder.absolute())
        variables |= options.variables()
        self.environment = {**environment, **variables}
        self.command = [command[0], *launching.export_flags(program, variables), *command[1:]]

    def command_within(self, environment: Mapping[str, str]) -> list[str]:
        """Returns the command for a parent that has this environment, and must not be recorded itself."""
        changes = [f"{name}={value}" for name, value in self.environment.items() if environment.get(name) != value]
        return ["/usr/bin/env", *changes, *self.command]

    def describe(self, about: Mapping[str, str]) -> None:
        """Replaces what the trace will say of its run."""
        self._save(replace(self._manifest, about=dict(about)))

    def run_in_place_of_us(self) -> int:
        """Runs the command, which gets the signals sent to this process. Returns its status, or -N after signal N."""
        try:
            return launching.run_forwarding_signals(self.command, self.environment)
        except FileError:
            shutil.rmtree(self.folder)
            raise

    def finish(self, progress: Progress = silent, *, with_remarks: bool = True) -> None:
        """Converts the raw files to the store. If that fails they stay, and can be opened like any trace.

        The compiler's remarks take as long as compiling the hot files.
        """
        source = locate_recording(self.folder)
        if source is None or not source.files:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise FileError(
                self.target,
                "nothing was recorded: no program ran, or it is statically linked or set-uid, or the disk is full",
            )
        try:
            self._save(replace(self._manifest, ended_ns={socket.gethostname(): time.monotonic_ns()}))
            reader = "own_run" if with_remarks else "reader"
            convert(f"tracetune.readers.recording.{reader}", source, self.target.absolute(), progress, lambda: None)
        except (Unreadable, OSError) as error:
            raise FileError(self.target, f"{error}; the raw recording is kept in {self.folder}") from None
        shutil.rmtree(self.folder, ignore_errors=True)

    def _save(self, manifest: Manifest) -> None:
        self._manifest = manifest
        write_manifest(manifest, self.folder / MANIFEST)


def _description(command: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
    about = {"Command": shlex.join(command)}
    openmp = [f"{name}={value}" for name, value in environment.items() if name.startswith("OMP_")]
    if openmp:
        about["Environment"] = shlex.join(openmp)
    return about
