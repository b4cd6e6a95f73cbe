"""Runs a user's commands under limits, and leaves no process behind."""

import fcntl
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

from tracetune.basics.errors import Cancelled, TracetuneError
from tracetune.basics.folders import cache_folder
from tracetune.basics.units import Unit, show
from tracetune.recorder.building import built_once, c_compiler

Started = Callable[[int], None]  # gets the id of the process under which the command runs
_POLL_S = 0.05
_LOG_BYTES = 4000
_NEEDS_SHELL = re.compile(r"[|&;<>()$`*?~#\n\[]|^\s*(\w+=|(cd|exec|export|ulimit|source|\.) )")


class Control:
    """How another thread steers an experiment. Its clock stands still in a pause."""

    def __init__(self) -> None:
        self.paused, self.stopped, self.hurried = threading.Event(), threading.Event(), threading.Event()
        self._idle = 0.0

    def clock(self) -> float:
        return time.monotonic() - self._idle

    def checkpoint(self) -> None:
        began = time.monotonic()
        while self.paused.is_set() and not self.stopped.wait(_POLL_S):
            continue
        self._idle += time.monotonic() - began
        if self.stopped.is_set():
            raise Cancelled("stopped")

    @contextmanager
    def machine(self, alone: bool) -> Iterator[None]:
        """Builds share the machine; a timed run has it alone, also against the user's other experiments."""
        with (cache_folder("locks") / socket.gethostname()).open("a") as lock:
            while True:
                self.checkpoint()
                try:
                    fcntl.flock(lock, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                except BlockingIOError:
                    time.sleep(_POLL_S / 10)
                    continue
                except OSError:  # a file system without locks
                    pass
                break
            yield


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: float


@dataclass(frozen=True)
class Outcome:
    ending: str  # exited, timeout, memory or flood
    status: int  # negative for a signal
    seconds: float
    cpu_seconds: float
    memory: float
    queued_seconds: float  # that a single-threaded program waited for a core

    @property
    def problem(self) -> str:
        return {
            "timeout": f"was stopped after {show(self.seconds, Unit.SECONDS)}",
            "memory": f"was stopped at {show(self.memory, Unit.BYTES)} of memory",
            "flood": "was stopped after 512 MiB of output",
        }.get(self.ending) or (
            f"ended with {signal.strsignal(-self.status)}"
            if self.status < 0
            else f"exited with {self.status}" * bool(self.status)
        )


def half_the_memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2


def filled(template: str, values: Mapping[str, str]) -> str:
    """Other braces, such as the shell's, stay."""
    return re.sub(r"(?<!\$)\{(\w+)\}", lambda match: values.get(match[1], match[0]), template)


def words_of(command: str) -> list[str]:
    """A shell only where it is needed, since its start would be timed too."""
    with suppress(ValueError):
        if not _NEEDS_SHELL.search(command) and (words := shlex.split(command)):
            return words
    return ["sh", "-c", command]


def tail(file: Path) -> str:
    with file.open("rb") as opened:
        opened.seek(max(file.stat().st_size - _LOG_BYTES, 0))
        return opened.read().decode(errors="replace").strip()


def run(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str],
    outputs: tuple[Path, Path] | None,
    limits: Limits,
    control: Control,
    started: Started = lambda _: None,
) -> Outcome:
    """`outputs` take the standard output and error, and may be one file; without them, ours do."""
    ours, theirs = socket.socketpair()
    for file in outputs or ():
        file.write_bytes(b"")
    with ours, theirs, ExitStack() as files:
        output, errors = [files.enter_context(file.open("ab")) for file in outputs] if outputs else (None, None)
        watch = subprocess.Popen(
            [_stopwatch(), str(limits.seconds), str(limits.memory), *command],
            stdin=theirs.fileno(),
            stdout=output,
            stderr=errors,
            cwd=folder,
            env={**environment, "PWD": str(folder)},
            start_new_session=True,
        )
        theirs.close()
        started(watch.pid)
        ours.settimeout(4 * _POLL_S)
        try:
            report = None
            while report is None:
                if control.stopped.is_set():
                    raise Cancelled("stopped")
                with suppress(TimeoutError):
                    report = ours.recv(256).split()
        finally:
            ours.close()
            watch.wait()
    if len(report) != 6 or report[0] == b"stopped":
        raise TracetuneError(f"the process that times {command[0]} was killed")
    return Outcome(report[0].decode(), int(report[1]), *map(float, report[2:]))


@cache
def _stopwatch() -> Path:
    source, compiler = Path(__file__).with_name("stopwatch.c"), c_compiler()
    return built_once(
        "stopwatch",
        "",
        source.read_bytes(),
        lambda run, target: run([compiler, "-O2", "-D_GNU_SOURCE", source, "-o", target]),
    )
