"""Starts a command so that the run-time is loaded into each of its processes."""

import os
import shutil
import signal
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tracetune.basics.errors import FileError

_FORWARDED_SIGNALS = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_SI_KERNEL = 0x80


def find_program(name: str, folder: Path | None, environment: Mapping[str, str]) -> Path:
    """Returns the file that a shell in this folder, and with this environment, would run."""
    wanted = Path(folder or "", name).absolute() if "/" in name else name
    program = shutil.which(wanted, path=environment.get("PATH"))
    if program is None:
        raise FileError(name, "no such program, or it may not be run")
    return Path(program)


def preloading_variables(runtime: Path, mpi: Mapping[str, Path], environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that preload the run-time, and tell it where the wrappers for each kind of MPI are."""
    # The loader splits LD_PRELOAD at spaces, but not its search path. So such libraries are named without their folder.
    has_space = " " in str(runtime)

    def for_loader(library: Path) -> str:
        return library.name if has_space else str(library)

    additions = {"LD_PRELOAD": for_loader(runtime)}
    if has_space:
        additions["LD_LIBRARY_PATH"] = str(runtime.parent)
    additions["ASAN_OPTIONS"] = "verify_asan_link_order=0"  # AddressSanitizer insists on being loaded first.

    variables = {}
    for name, addition in additions.items():
        before = environment.get(name)
        variables[name] = f"{before}:{addition}" if before else addition
    for kind, library in mpi.items():
        variables[f"TRACETUNE_{kind}"] = for_loader(library)
    return variables


def run_forwarding_signals(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Runs the command, and passes on the signals that this process gets. Returns its status, or -N after signal N."""
    awaited = {*_FORWARDED_SIGNALS, signal.SIGCHLD}
    usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        child = _spawn(command, environment, usual_mask)
        status = _wait_for(child, awaited)
        # A signal that is still pending was meant for the program, and would hit us once it is unblocked.
        while signal.sigtimedwait(awaited, 0):
            pass
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)
    return os.waitstatus_to_exitcode(status)


def _spawn(command: Sequence[str], environment: Mapping[str, str], mask: Iterable[int]) -> int:
    try:
        return os.posix_spawnp(command[0], list(command), environment, setsigmask=mask, setsigdef=_IGNORED_BY_PYTHON)
    except OSError as error:
        raise FileError(command[0], error) from error


def _wait_for(child: int, awaited: set[signal.Signals]) -> int:
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return status
        received = signal.sigtimedwait(awaited, 1)
        # What comes from the kernel is a key such as Ctrl-C, which the terminal has sent to the program as well.
        if received and received.si_signo != signal.SIGCHLD and received.si_code != _SI_KERNEL:
            os.kill(child, received.si_signo)
