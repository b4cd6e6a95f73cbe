"""Runs the steps of builds, no more at once than there are idle cores."""

import os
import shlex
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from tracetune.basics.environment import users_environment
from tracetune.basics.workers import worker_count
from tracetune.tuning.experiments.status import Failure, TrialStatus
from tracetune.tuning.running import commands

Command = Sequence[str | Path]

_TIME_LIMIT_S = 3600.0


def idle_cores() -> int:
    """Returns the cores that this process may use and that nothing else does, and a few in any case."""
    recent_load, _, _ = os.getloadavg()
    return max(len(os.sched_getaffinity(0)) - round(recent_load), worker_count())


class Steps:
    def __init__(self, control: commands.Control) -> None:
        self.cores = idle_cores()
        self._control = control
        self._free_cores = threading.Semaphore(self.cores)

    def run(
        self, command: Command, *, cwd: Path, scratch: Path, variables: Mapping[str, str] | None = None, name: str = ""
    ) -> float:
        """Returns the step's CPU time, or raises a Failure."""
        limits = commands.Limits(_TIME_LIMIT_S, commands.half_the_memory())
        environment = users_environment() | {"TMPDIR": str(scratch)} | dict(variables or {})
        with self._free_cores, tempfile.NamedTemporaryFile(dir=scratch) as file:
            log = Path(file.name)
            outcome = commands.run(command, cwd, environment, (log, log), limits, self._control)
            if outcome.problem:
                culprit = name or ("The build" if command[0] == commands.SHELL else Path(command[0]).name)
                command_line = shlex.join(map(str, command))
                message = f"{culprit} {outcome.problem}\n{commands.tail(log)}\n$ {command_line}"
                raise Failure(TrialStatus.COMPILE_ERROR, message)
        return outcome.cpu_seconds
