"""One recording, from its folder of raw files to its store."""

import json
import os
import shlex
import shutil
import signal
import socket
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.progress import Progress, silent
from tracetune.readers.common.source import Unreadable
from tracetune.readers.conversion import convert
from tracetune.readers.recording.files import MANIFEST, locate_recording
from tracetune.recorder import building
from tracetune.recorder.options import Options

_FORWARDED = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)
_FROM_THE_TERMINAL = 0x80  # SI_KERNEL: the program got it too


class Recording:
    """The raw files lie beside the target, where other nodes can reach them, until the store is whole."""

    def __init__(
        self,
        command: Sequence[str],
        target: Path,
        options: Options,
        environment: Mapping[str, str] | None = None,
        progress: Progress = silent,
        folder: Path | None = None,
    ) -> None:
        """`folder` is where the command will run, if not here."""
        if not command:
            raise UsageError("name a command to record, after --")
        if target.suffix.lower() not in (".h5", ".hdf5") or target.is_dir():
            raise UsageError(f"{target}: a recording must be a file whose name ends in .h5")
        self.target, self.environment = target, dict(users_environment() if environment is None else environment)
        program = shutil.which(
            Path(folder or "", command[0]).absolute() if "/" in command[0] else command[0],
            path=self.environment.get("PATH"),
        )
        if program is None:
            raise FileError(command[0], "no such program, or it may not be run")
        runtime, (mpi, self.problems) = building.runtime_library(progress), building.mpi_libraries(progress)
        try:
            self.folder = Path(tempfile.mkdtemp(".recording", f"{target.stem}-", target.absolute().parent))
            self._counters = options.counters
            openmp = [f"{name}={value}" for name, value in self.environment.items() if name.startswith("OMP_")]
            self.describe({"Command": shlex.join(command)} | ({"Environment": shlex.join(openmp)} if openmp else {}))
        except OSError as error:
            raise FileError(target, f"cannot be written: {error.strerror}") from error
        variables = options.variables(self.folder, runtime, mpi, self.environment)
        self.environment |= variables
        # Open MPI, unlike MPICH and Slurm, passes variables on to other nodes only when it is told to.
        is_open_mpi = Path(program).resolve().name in ("orterun", "prterun") or Path(program).with_name("prte").exists()
        exports = (
            [word for name in variables for word in ("-x", name)]
            if is_open_mpi and Path(program).name.startswith(("mpi", "orte", "prte"))
            else []
        )
        self.command = [command[0], *exports, *command[1:]]

    def command_within(self, environment: Mapping[str, str]) -> list[str]:
        """For a parent that has this environment, and must not be recorded itself."""
        return ["env", *map("=".join, self.environment.items() - environment.items()), *self.command]

    def describe(self, about: Mapping[str, str], has_ended: bool = False) -> None:
        """What the trace will say of its run."""
        ended = {socket.gethostname(): time.monotonic_ns()} if has_ended else {}
        self._about = about
        manifest = {"version": 1, "about": about, "counters": self._counters, "ended_ns": ended}
        (self.folder / MANIFEST).write_text(json.dumps(manifest))

    def run_in_place_of_us(self) -> int:
        """Signals sent to this process go to the program. Returns its status, negative for a signal."""
        awaited = {*_FORWARDED, signal.SIGCHLD}
        before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        try:
            try:
                child = os.posix_spawnp(
                    self.command[0],
                    self.command,
                    self.environment,
                    setsigmask=before,
                    setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
                )
            except OSError as error:
                shutil.rmtree(self.folder)
                raise FileError(self.command[0], error) from error
            while not (ended := os.waitpid(child, os.WNOHANG))[0]:
                got = signal.sigtimedwait(awaited, 1)
                if got and got.si_signo != signal.SIGCHLD and got.si_code != _FROM_THE_TERMINAL:
                    os.kill(child, got.si_signo)
            while signal.sigtimedwait(awaited, 0):
                pass
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return os.waitstatus_to_exitcode(ended[1])

    def finish(self, progress: Progress = silent) -> None:
        """If this fails, the raw files stay, and can be opened like any trace."""
        source = locate_recording(self.folder)
        if source is None or not source.files:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise FileError(
                self.target,
                "nothing was recorded: no program ran, or it is statically linked or set-uid, or the disk is full",
            )
        try:
            self.describe(self._about, has_ended=True)
            convert("tracetune.readers.recording.reader", source, self.target.absolute(), progress, lambda: None)
        except (Unreadable, OSError) as error:
            raise FileError(self.target, f"{error}; the raw recording is kept in {self.folder}") from None
        shutil.rmtree(self.folder, ignore_errors=True)
