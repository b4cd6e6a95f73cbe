"""Inputs of awkward shapes, at two sizes: time and memory may grow no faster than the input."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np

from benchmarks.figures import Figure

_GROWTH = 10
_MOST_GROWTH = 12  # leaves room for noise and for sorting


def _calls_in_flight(folder: Path, scale: int) -> list[str | Path]:
    in_flight = 1000 * scale
    events = (
        {"name": "request", "ph": phase, "id": number, "ts": number + in_flight * (phase == "e")}
        for number in range(200_000 * scale)
        for phase in "be"
    )
    with (folder / "t.json").open("w") as file:
        file.writelines(json.dumps(event) + "\n" for event in events)
    return ["info", folder / "t.json"]


def _deep_recursion(folder: Path, scale: int) -> list[str | Path]:
    depth = 20_000 * scale
    events = [{"name": "f", "ph": "X", "ts": level, "dur": 2 * (depth - level)} for level in range(depth)]
    (folder / "t.json").write_text(json.dumps(events))
    return ["compare", folder / "t.json", folder / "t.json"]


def _too_many_threads(folder: Path, scale: int) -> list[str | Path]:
    rows = np.zeros(1_100_000 * scale, [("name", "S1"), ("start_ns", "i4"), ("end_ns", "i4"), ("tid", "i4")])
    rows["tid"] = np.arange(len(rows))
    with h5py.File(folder / "t.h5", "w") as file:
        file["events"] = rows
    return ["info", folder / "t.h5"]


def _many_counters(folder: Path, scale: int) -> list[str | Path]:
    count = 500 * scale
    records = [f"2:0:1:1:1:{number}:{42_000_000 + number}:1\n" for number in range(count)]
    (folder / "t.prv").write_text("".join([f"#Paraver (x):{count}_ns:0:1:1(1:1)\n1:0:1:1:1:0:{count}:1\n", *records]))
    return ["info", folder / "t.prv"]


# Each with the exit status that it should give.
_SHAPES: dict[str, tuple[Callable[[Path, int], list[str | Path]], int]] = {
    "Calls in flight": (_calls_in_flight, 0),
    "Comparing a deep recursion": (_deep_recursion, 0),
    "Refusing too many threads": (_too_many_threads, 1),
    "Paraver's counters": (_many_counters, 0),
}


def _seconds_and_megabytes(arguments: list[str | Path], expected_status: int) -> tuple[float, float]:
    began = time.perf_counter()
    command = [sys.executable, "-m", "tracetune", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected_status:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - began, usage.ru_maxrss / 1000


def run() -> Iterator[Figure]:
    for name, (make, status) in _SHAPES.items():
        costs = []
        for scale in (1, 1, _GROWTH):  # the first round compiles the kernels
            with tempfile.TemporaryDirectory() as folder:
                costs.append(_seconds_and_megabytes(make(Path(folder), scale), status))
        (seconds, megabytes), (more_seconds, more_megabytes) = costs[1:]
        yield Figure(
            f"{name}, time", more_seconds / seconds, "×", _MOST_GROWTH, f"{more_seconds:.1f} s / {seconds:.1f} s"
        )
        detail = f"{more_megabytes:.0f} MB / {megabytes:.0f} MB"
        yield Figure(f"{name}, memory", more_megabytes / megabytes, "×", _MOST_GROWTH, detail)
