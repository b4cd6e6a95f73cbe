"""Finds a compiler like the one that built a unit, and runs it."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tracetune.binaries.producers import Producer

_GCC_DRIVERS = {"c": "gcc", "c++": "g++", "fortran": "gfortran"}
# Without "internals" GCC gives only the reason of its last attempt, which is mostly "no vectype".
REMARK_FLAGS = {
    "GCC": ("-fopt-info-vec-optimized-missed-internals",),
    "Clang": ("-Rpass=loop-vectorize", "-Rpass-missed=loop-vectorize", "-Rpass-analysis=loop-vectorize"),
}


@dataclass(frozen=True)
class Compiler:
    path: str
    is_same_version: bool


def driver_name(producer: Producer, language: str) -> str:
    return _GCC_DRIVERS[language] if producer.family == "GCC" else "clang"


def find_compiler(producer: Producer, language: str) -> Compiler | None:
    """The one on PATH that has the producer's version, or else the first of its family."""
    driver = driver_name(producer, language)
    names = (driver, f"{driver}-{producer.version.partition('.')[0]}")
    folders = [folder for folder in os.get_exec_path() if Path(folder).is_absolute()]
    paths = [path for folder in folders for name in names if (path := shutil.which(name, path=folder))]
    for path in paths:
        if producer.version in _version_text(path).split():
            return Compiler(path, is_same_version=True)
    return Compiler(paths[0], is_same_version=False) if paths else None


def _version_text(compiler: str) -> str:
    try:
        answer = subprocess.run([compiler, "--version"], capture_output=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return answer.stdout.decode(errors="replace").replace("-", " ")


def run_compiler(command: Sequence[str], folder: Path, deadline: float) -> tuple[bool, str]:
    """Returns whether it succeeded, and what it said. At the deadline it is ended, and TimeoutExpired is raised.

    It runs in `folder`, so that Fortran's module files and its own temporary files land there.
    """
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | {"LC_ALL": "C", "TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        process_group=0,
    ) as process:
        try:
            _, output = process.communicate(timeout=max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # the driver has children
            raise
    return process.returncode == 0, output.decode(errors="replace")
