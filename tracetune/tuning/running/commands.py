"""Runs a user's commands under limits, and leaves no process behind.

Every command runs under `stopwatch.c`, which times it without Python in the way and reports over a socket.
"""

import os
import re
import shlex
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from tracetune.basics.errors import Cancelled, TracetuneError
from tracetune.basics.units import Unit, show
from tracetune.recorder.building import Run, built_once, c_compiler
from tracetune.tuning.running.machine_lock import holding_machine

Started = Callable[[int], None]  # is called with the process id of the stopwatch, which is the command's parent

SHELL = "/bin/sh"  # by its whole path, because an experiment may set a PATH of its own
_PAUSE_POLL_S = 0.05
_REPORT_POLL_S = 0.2
_TURN_MS = 20  # shorter than most disturbances, and far longer than it takes to fill the caches again
_REPORT_BYTES = 256
_REPORT_FIELDS = 6
_LOG_TAIL_BYTES = 4000
_NEEDS_SHELL = re.compile(r"[|&;<>()$`*?~#\n\[]|^\s*(\w+=|(cd|exec|export|ulimit|source|\.) )")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")


class Control:
    """Lets another thread pause an experiment, stop it, or hurry it to its conclusion."""

    def __init__(self) -> None:
        self.paused = threading.Event()
        self.stopped = threading.Event()
        self.hurried = threading.Event()  # end the search now, and confirm the best so far
        self._paused_seconds = 0.0
        self.began_s = self.clock()  # the budget is spent from here on

    def clock(self) -> float:
        """Returns the seconds on a clock that stands still during a pause, so that a pause uses no budget."""
        return time.monotonic() - self._paused_seconds

    def checkpoint(self) -> None:
        """Waits for as long as the experiment is paused, and raises `Cancelled` if it was stopped."""
        began = time.monotonic()
        while self.paused.is_set() and not self.stopped.is_set():
            self.stopped.wait(_PAUSE_POLL_S)
        self._paused_seconds += time.monotonic() - began
        if self.stopped.is_set():
            raise Cancelled("stopped")

    @contextmanager
    def machine(self, alone: bool) -> Iterator[None]:
        """Holds a lock on this machine, which the user's other experiments respect too.

        Builds share the lock. A timed run takes it `alone`, so that no build disturbs the measurement.
        """
        self.checkpoint()
        with holding_machine(alone=alone, checkpoint=self.checkpoint):
            yield


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: float  # in bytes


@dataclass(frozen=True)
class Outcome:
    """How a command ended, and what it used."""

    ending: str  # "exited", or the limit at which it was stopped: "timeout", "memory" or "flood" (of output)
    status: int  # the exit status, or the negated number of the signal that ended it
    seconds: float
    cpu_seconds: float
    memory: float  # the peak, in bytes
    queued_seconds: float  # how long it waited for a core; known only for a single-threaded program, and else 0

    @property
    def problem(self) -> str:
        """What went wrong, worded to follow the command's name. It is empty if the command succeeded."""
        if self.ending == "timeout":
            return f"was stopped after {show(self.seconds, Unit.SECONDS)}"
        if self.ending == "memory":
            return f"was stopped at {show(self.memory, Unit.BYTES)} of memory"
        if self.ending == "flood":
            return "was stopped after 512 MiB of output"
        if self.status < 0:
            return f"ended with {signal.strsignal(-self.status)}"
        if self.status > 0:
            return f"exited with {self.status}"
        return ""


def half_the_memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2


def filled(template: str, values: Mapping[str, str]) -> str:
    """Replaces each `{name}` that has a value. Other braces, such as those of the shell's `${HOME}`, stay."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def words_of(command: str) -> list[str]:
    """Splits a command line into arguments. A shell runs it only if it needs one, as the shell's start is timed too."""
    if not _NEEDS_SHELL.search(command):
        with suppress(ValueError):  # an unclosed quote, which the shell will report
            words = shlex.split(command)
            if words:
                return words
    return [SHELL, "-c", command]


def tail(file: Path) -> str:
    """Returns the end of a log."""
    with file.open("rb") as log:
        log.seek(max(file.stat().st_size - _LOG_TAIL_BYTES, 0))
        return log.read().decode(errors="replace").strip()


@dataclass(frozen=True)
class Job:
    command: Sequence[str | Path]
    folder: Path
    environment: Mapping[str, str]
    outputs: tuple[Path, Path] | None  # for standard output and error, which may share a file; None for our own
    limits: Limits
    stdin: Path | None = None


def run(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str],
    outputs: tuple[Path, Path] | None,
    limits: Limits,
    control: Control,
    started: Started = lambda _: None,
) -> Outcome:
    """Runs a command without input. The other arguments are those of a `Job`."""
    return run_job(Job(command, folder, environment, outputs, limits), control, started)


def run_job(job: Job, control: Control, started: Started = lambda _: None) -> Outcome:
    """Runs a job until it ends or reaches a limit. Raises `Cancelled` if `control` is stopped."""
    with _under_stopwatch(job, turn_ms=0, started=started) as connection:
        return _outcome_of(job, _wait_for_report(connection, control))


def run_in_turns(jobs: Sequence[Job], control: Control) -> list[Outcome]:
    """Runs one job at a time for some milliseconds, over and over, so that all meet the same disturbances."""
    outcomes: dict[int, Outcome] = {}
    with ExitStack() as stopwatches:
        connections = [stopwatches.enter_context(_under_stopwatch(job, _TURN_MS)) for job in jobs]
        while len(outcomes) < len(jobs):
            for index, connection in enumerate(connections):
                if index not in outcomes:
                    with suppress(BrokenPipeError):  # its stopwatch was killed, which the empty report tells
                        connection.send(b"g")
                    report = _wait_for_report(connection, control)
                    if report != ["paused"]:
                        outcomes[index] = _outcome_of(jobs[index], report)
    return [outcomes[index] for index in range(len(jobs))]


@contextmanager
def _under_stopwatch(job: Job, turn_ms: int, started: Started = lambda _: None) -> Iterator[socket.socket]:
    our_end, stopwatch_end = socket.socketpair()
    with our_end, stopwatch_end, ExitStack() as open_files:
        stdout = stderr = None
        if job.outputs:
            stdout, stderr = (open_files.enter_context(_empty_log(file)) for file in job.outputs)
        options = [job.limits.seconds, job.limits.memory, turn_ms, job.stdin or os.devnull]
        stopwatch = subprocess.Popen(
            [_stopwatch_program(), *map(str, options), *job.command],
            stdin=stopwatch_end.fileno(),
            stdout=stdout,
            stderr=stderr,
            cwd=job.folder,
            env={**job.environment, "PWD": str(job.folder)},
            start_new_session=True,
        )
        stopwatch_end.close()
        try:
            started(stopwatch.pid)
            yield our_end
        finally:
            our_end.close()  # if the command still runs, this makes the stopwatch end it
            stopwatch.wait()


def _outcome_of(job: Job, report: list[str]) -> Outcome:
    if len(report) != _REPORT_FIELDS or report[0] == "stopped":
        raise TracetuneError(f"the process that times {job.command[0]} was killed")
    ending, status, seconds, cpu_seconds, memory, queued_seconds = report
    return Outcome(ending, int(status), float(seconds), float(cpu_seconds), float(memory), float(queued_seconds))


def _empty_log(file: Path) -> IO[bytes]:
    """Opens the file for appending, so that two streams can share it without overwriting each other."""
    file.write_bytes(b"")
    return file.open("ab")


def _wait_for_report(connection: socket.socket, control: Control) -> list[str]:
    connection.settimeout(_REPORT_POLL_S)
    while not control.stopped.is_set():
        with suppress(TimeoutError):
            return connection.recv(_REPORT_BYTES).decode().split()
    raise Cancelled("stopped")


@cache
def _stopwatch_program() -> Path:
    source = Path(__file__).with_name("stopwatch.c")
    compiler = c_compiler()

    def build(run_step: Run, target: Path) -> None:
        run_step([compiler, "-O2", source, "-o", target])

    return built_once("stopwatch", "", source.read_bytes(), build)
