"""Opening a trace for the first time, against otf2-print reading it and doing nothing."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import psutil

from benchmarks.figures import Figure
from benchmarks.phases import phases
from benchmarks.timing import seconds_of, time_ratio
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.basics.folders import cache_folder

_ROUNDS = 5
TRACETUNE = [sys.executable, "-m", "tracetune"]


def run(anchor: Path) -> Iterator[Figure]:
    small = [*TRACETUNE, "metrics", DEMO_RUNS[0]]
    shutil.rmtree(cache_folder("kernels"))
    yield Figure("first command after install, compiling", seconds(small), " s", 15)

    metrics = [*TRACETUNE, "metrics", anchor]
    yield first_command("metrics", anchor, 1.5)
    again, reference = partial(seconds, metrics), partial(seconds, reference_command(anchor))
    yield time_ratio("metrics again, from the cache / the same", again, reference, _ROUNDS, limit=0.5)
    yield from phases(anchor)
    shutil.rmtree(cache_folder("traces"))
    yield Figure(
        "first metrics, peak memory", peak_bytes(metrics) / 1e6, " MB", 600, "resident, all processes together"
    )


def first_seconds(*arguments: object) -> float:
    """Of a command of ours, with nothing in the cache of traces."""
    shutil.rmtree(cache_folder("traces"))
    return seconds([*TRACETUNE, *arguments])


def paired(
    name: str, ours: Callable[[], float], reference: Callable[[], float], rounds: int, limit: float | None
) -> Figure:
    """The median ratio of two that are run in turn, and that each return their time."""
    pairs = [(reference(), ours()) for _ in range(rounds)]
    ratios = [own / other for other, own in pairs]
    others, owns = zip(*pairs, strict=True)
    medians = f"{statistics.median(owns):.2f} s / {statistics.median(others):.2f} s"
    return Figure(
        name, statistics.median(ratios), "×", limit, f"{medians}; rounds {min(ratios):.2f} to {max(ratios):.2f}×"
    )


def reference_command(anchor: Path) -> list:
    if not shutil.which("otf2-print"):
        sys.exit("The reference, otf2-print, is missing; on Debian and Ubuntu: sudo apt-get install otf2-tools")
    return ["otf2-print", "--silent", anchor]


def first_command(name: str, anchor: Path, limit: float) -> Figure:
    """Each round converts the trace anew."""
    seconds([*TRACETUNE, name, anchor])  # compiles, and brings the archive into memory for both
    ours, reference = partial(first_seconds, name, anchor), partial(seconds, reference_command(anchor))
    return paired(f"first {name} / otf2-print --silent", ours, reference, _ROUNDS, limit)


def seconds(command: list) -> float:
    return seconds_of(lambda: subprocess.run(command, check=True, capture_output=True))


def peak_bytes(command: list, with_mapped_files: bool = True) -> int:
    """Of all its processes together. It needs a run of its own, since the sampling takes a core's time."""
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        try:
            usages = [member.memory_info() for member in [process, *process.children(recursive=True)]]
        except psutil.NoSuchProcess:
            continue
        resident = sum(usage.rss for usage in usages)
        if not with_mapped_files:
            resident -= sum(usage.shared for usage in usages)
        peak = max(peak, resident)
        time.sleep(0.003)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak
