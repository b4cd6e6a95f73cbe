"""Opening a trace for the first time, against otf2-print reading it and doing nothing."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.figures import Figure
from benchmarks.timing import seconds_of
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.basics.folders import cache_folder

_ROUNDS = 5
TRACETUNE = [sys.executable, "-m", "tracetune"]


def run(anchor: Path) -> Iterator[Figure]:
    small = [*TRACETUNE, "metrics", DEMO_RUNS[0]]
    shutil.rmtree(cache_folder("kernels"))
    yield Figure("first command after install, compiling", seconds(small), " s", 15)

    metrics = [*TRACETUNE, "metrics", anchor]
    yield first_command("metrics", anchor, 4)
    yield Figure("metrics again, from the cache", statistics.median(seconds(metrics) for _ in range(_ROUNDS)), " s")
    shutil.rmtree(cache_folder("traces"))
    yield Figure(
        "first metrics, peak memory", peak_bytes(metrics) / 1e6, " MB", 600, "resident, all processes together"
    )


def reference_command(anchor: Path) -> list:
    if not shutil.which("otf2-print"):
        sys.exit("The reference, otf2-print, is missing; on Debian and Ubuntu: sudo apt-get install otf2-tools")
    return ["otf2-print", "--silent", anchor]


def first_command(name: str, anchor: Path, limit: float) -> Figure:
    """Each round converts the trace anew."""
    seconds([*TRACETUNE, name, anchor])  # compiles, and brings the archive into memory for both
    references = []
    firsts = []
    for _ in range(_ROUNDS):
        shutil.rmtree(cache_folder("traces"))
        references.append(seconds(reference_command(anchor)))
        firsts.append(seconds([*TRACETUNE, name, anchor]))
    ratios = [first / other for first, other in zip(firsts, references, strict=True)]
    medians = f"{statistics.median(firsts):.2f} s / {statistics.median(references):.2f} s"
    detail = f"{medians}; rounds {min(ratios):.1f} to {max(ratios):.1f}×"
    return Figure(f"first {name} / otf2-print --silent", statistics.median(ratios), "×", limit, detail)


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
