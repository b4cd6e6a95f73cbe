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
from tracetune.overwriting import require_replaceable
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.conversion import convert
from tracetune.readers.recording.files import MANIFEST, locate_recording
from tracetune.readers.recording.jobs import files_of_each_job
from tracetune.readers.recording.manifest import Manifest, write_manifest
from tracetune.recorder import building, launching
from tracetune.recorder.cores import cpu_quota
from tracetune.recorder.options import Options
from tracetune.recorder.probes.command import planner_command
from tracetune.recorder.ranks import Rank, missing_recorders, sync_files_of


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
        rank: Rank | None = None,
        force: bool = False,
    ) -> None:
        """The argument `folder` is where the command will run, if not here. `rank` shares the trace with others."""
        if not command:
            raise UsageError("name a command to record, after --")
        if not target.suffix and not target.is_dir():
            target = target.with_suffix(".h5")
        if target.suffix.lower() not in (".h5", ".hdf5") or target.is_dir():
            raise UsageError(f"{target}: a recording must be a file whose name ends in .h5")
        require_replaceable([target], [Path(folder or "", word) for word in command], force)
        if environment is None:
            environment = users_environment()
        program = launching.find_program(command[0], folder, environment)
        runtime = building.runtime_library(progress)
        mpi_libraries, self.problems = building.mpi_libraries(progress, beside=[program])
        about = _description(command, environment) | {"Folder": str(folder or Path.cwd())}

        self.target = target
        self._force = force
        self._rank = rank
        manifest = Manifest(about, list(options.counters), processor=describe_processor(), cpu_quota=cpu_quota())
        try:
            self.folder = self._make_folder()
            self._save(replace(manifest, probed=list(options.trace), unprobed=list(options.exclude)))
        except OSError as error:
            raise FileError(target, f"cannot be written: {error.strerror}") from error

        variables = launching.preloading_variables(runtime, mpi_libraries, environment)
        variables["TRACETUNE_RECORDING"] = str(self.folder)
        variables["TRACETUNE_PLANNER"] = "\n".join(planner_command(self.folder)) if options.trace else ""
        variables |= options.variables()
        # runtime/launchers.c makes mpirun and srun pass these on.
        variables["TRACETUNE_VARIABLES"] = " ".join([*variables, "TRACETUNE_VARIABLES"])
        variables["TRACETUNE_JOB"] = rank.job if rank else ""
        self.environment = {**environment, **variables}
        self.command = list(command)

    def _make_folder(self) -> Path:
        target = self.target.absolute()
        if not self._rank:
            return Path(tempfile.mkdtemp(".recording", f"{target.stem}-", target.parent))
        folder = self._rank.folder_for(target)
        folder.mkdir(0o700, exist_ok=True)
        self._rank.arrive(folder)
        return folder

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
            status = launching.run_forwarding_signals(self.command, self.environment)
        except FileError:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise
        if status < 0 and self._rank:
            sync_files_of(socket.gethostname(), self.folder)
        return status

    def finish(self, progress: Progress = silent, *, with_remarks: bool = True) -> list[Path]:
        """Converts the raw files, and returns the stores: one for each MPI job, or none if another rank makes them.

        If that fails the raw files stay, and can be opened like any trace.
        The compiler's remarks take as long as compiling the hot files.
        """
        ended_ns = time.monotonic_ns()
        if self._rank and not self._is_to_convert(self._rank):
            return []
        source = locate_recording(self.folder)
        if source is None or not source.files:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise FileError(
                self.target,
                "nothing was recorded: no program ran, or it is statically linked or set-uid, or the disk is full",
            )
        try:
            self._save(replace(self._manifest, ended_ns={socket.gethostname(): ended_ns}))
            stores = self._convert(source, "own_run" if with_remarks else "reader", progress)
        except (Unreadable, FileError, OSError) as error:
            raise FileError(self.target, f"{error}; the raw recording is kept in {self.folder}") from None
        shutil.rmtree(self.folder, ignore_errors=True)
        return stores

    def _is_to_convert(self, rank: Rank) -> bool:
        try:
            is_last = rank.leave_as_last(self.folder)
        except FileNotFoundError:
            raise FileError(self.target, f"was written before rank {rank.number} began, and so lacks it") from None
        if is_last and (missing := missing_recorders(rank, self.folder)) > 0:
            self.problems.append(f"{self.target}: {missing} of the job's {rank.count} tasks had no recorder in time")
        return is_last

    def _convert(self, source: Source, reader: str, progress: Progress) -> list[Path]:
        try:
            require_replaceable([self.target], force=self._force)
        except FileError:  # the program itself has written a file of that name
            taken = self.target
            self.target = _name_for_job(taken, 1)
            self.problems.append(f"{taken} was written during the run, so the trace is {self.target}")
        jobs = files_of_each_job(source.files)
        whole = self._manifest
        stores = []
        for number, files in enumerate(jobs, 1):
            if len(jobs) > 1:
                about = whole.about | {"Job": f"{number} of {len(jobs)}"}
                self._save(replace(whole, about=about, ended_ns=whole.ended_ns if number == len(jobs) else {}))
            store = self.target if number == 1 else _name_for_job(self.target, number)
            part = replace(source, files=files)
            convert(f"tracetune.readers.recording.{reader}", part, store.absolute(), progress, lambda: None)
            stores.append(store)
        return stores

    def _save(self, manifest: Manifest) -> None:
        self._manifest = manifest
        write_manifest(manifest, self.folder / MANIFEST)


def _name_for_job(target: Path, number: int) -> Path:
    """The user has not given this name, so it replaces only the same job of an earlier recording."""
    from tracetune.traces.store.reading import open_store

    name = target.with_stem(f"{target.stem}-job{number}")
    while name.exists():
        try:
            if "Job" in open_store(name).header.about:
                break
        except FileError:
            pass
        name = name.with_stem(f"{name.stem}-new")
    return name


def _description(command: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
    about = {"Command": shlex.join(command)}
    openmp = [f"{name}={value}" for name, value in environment.items() if name.startswith("OMP_")]
    if openmp:
        about["Environment"] = shlex.join(openmp)
    return about
