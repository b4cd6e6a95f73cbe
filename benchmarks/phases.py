"""How long each phase of a first `findings` takes, and how many cores it keeps busy. One near 1 is serial."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import psutil

from benchmarks.figures import Figure


def phases(anchor: Path) -> Iterator[Figure]:
    from tracetune.basics.folders import cache_folder

    shutil.rmtree(cache_folder("traces"))
    said = subprocess.run([sys.executable, "-m", __name__, anchor], check=True, capture_output=True).stdout
    for name, seconds, cpu_seconds in json.loads(said):
        if seconds >= 0.03:  # the CPU time of a running process comes in steps of 10 ms
            yield Figure(f"  {name}", seconds, " s", detail=f"{cpu_seconds / seconds:.1f} cores busy")


def _cpu_seconds() -> float:
    own = psutil.Process()
    times = own.cpu_times()
    total = times.user + times.system + times.children_user + times.children_system
    return total + sum(sum(child.cpu_times()[:2]) for child in own.children())


def _measure(anchor: str) -> None:
    marks = [("Starting both processes", time.perf_counter(), _cpu_seconds())]

    def begin(step: str, _fraction: float = 0.0) -> None:
        if step not in ("Reading", marks[-1][0]):
            marks.append((step, time.perf_counter(), _cpu_seconds()))

    def import_analyses() -> None:
        import tracetune.analyses.findings.search  # noqa: F401

    from tracetune.readers.opening import open_trace

    trace = open_trace(anchor, begin, import_analyses)
    marks[-1] = ("Checking and opening the store", *marks[-1][1:])
    from tracetune.analyses.findings.search import findings
    from tracetune.analyses.selection.selection import Scope
    from tracetune.analyses.sheets.reports import metrics

    begin("Waits and the ideal replay")
    metrics([(trace, Scope())])
    begin("Causes and gains")
    findings([(trace, Scope())])
    begin("The end")
    print(json.dumps([(name, after[1] - start, after[2] - cpu) for (name, start, cpu), after in pairwise(marks)]))


if __name__ == "__main__":
    _measure(sys.argv[1])
