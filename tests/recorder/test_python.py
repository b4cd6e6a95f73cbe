"""Python's functions in the stacks. TRACETUNE_TEST_PYTHONS names further interpreters, with colons between them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tracetune
from tests.support.diagnosing import findings_of
from tests.support.needs import lacking
from tests.support.recording import MPI_ENVIRONMENT, build, mpirun, times_by_path, visits
from tests.support.sketch import table

PYTHONS = [sys.executable, *filter(None, os.environ.get("TRACETUNE_TEST_PYTHONS", "").split(":"))]

MIXED = """import ctypes, time
import tracetune
library = ctypes.CDLL("./libnative.so")

class Solver:
    def größe(self, count):
        total = 0
        for i in range(count):
            total += (i * i) % 7 + (i * i * i) % 11 + (i * 3) % 13
        return total

@ctypes.CFUNCTYPE(None)
def callback():
    Solver().größe(1_000_000)

def nap():
    time.sleep(0.1)

def main():
    library.calls_back(callback)
    with tracetune.region("marked"):
        Solver().größe(1_000_000)
    nap()

main()
"""
NATIVE = """
static volatile long sink;
__attribute__((noinline)) void spin(void) { for (long i = 0; i < 200000000; i++) sink += i; }
void calls_back(void (*callback)(void)) { callback(); spin(); sink = 0; }
"""

POOL = """import multiprocessing, sys
def work(count):
    return sum(i * i for i in range(count))
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        pool.map(work, [2_000_000, 20_000_000], 1)
"""

RANKS = """from mpi4py import MPI
def compute(count):
    return sum(i * i for i in range(count))
def exchange():
    MPI.COMM_WORLD.Barrier()
for _ in range(10):
    compute(100_000 * (1 + 9 * MPI.COMM_WORLD.rank))
    exchange()
"""


def record_script(folder, text, *command, arguments=()):
    (folder / "app.py").write_text(text, encoding="utf-8")
    environment = os.environ | MPI_ENVIRONMENT | {"PYTHONPATH": str(Path(tracetune.__file__).parents[1])}
    status = tracetune.record([*command, "app.py", *arguments], folder / "t.h5", environment=environment, folder=folder)
    assert status == 0
    return tracetune.open_trace(folder / "t.h5")


@pytest.mark.parametrize("python", PYTHONS)
def test_python_and_native_frames_are_merged(tmp_path, python):
    build(tmp_path, "gcc", NATIVE, "-g", "-shared", "-fPIC", exact=False).rename(tmp_path / "libnative.so")
    trace = record_script(tmp_path, MIXED, python)
    times = {path: seconds for path, seconds in times_by_path(trace).items() if seconds > 0.02}
    in_main = [path.partition("<module app>/main/")[2] for path in times]
    assert "marked/Solver.größe" in in_main
    assert any(path.endswith("/calls_back/spin") for path in in_main)
    assert any("/calls_back/" in path and path.endswith("/callback/Solver.größe") for path in in_main)
    assert any(path.startswith("nap/") for path in in_main)
    assert not any("PyEval" in path for path in in_main)

    lines = tracetune.profile(trace, "time", "line")
    assert lines[lines.file == str(tmp_path / "app.py")].sort_values("time").line.iloc[-1] == 9
    region = trace.regions.name.index("Solver.größe")
    assert (trace.regions.file[region], trace.regions.first_line[region]) == (str(tmp_path / "app.py"), 6)


def test_the_marks_do_nothing_outside_a_recording():
    @tracetune.region("twice")
    def twice(number):
        tracetune.stop_recording()
        tracetune.start_recording()
        return 2 * number

    assert twice(21) == 42


def test_the_verdict_on_a_loop_in_python_names_its_line(tmp_path):
    script = "def work():\n    total = 0\n    for i in range(6_000_000):\n        total += i * i % 7 + i % 3\nwork()\n"
    finding = next(each for each in findings_of(record_script(tmp_path, script, sys.executable)) if each.line)
    assert (finding.kind, finding.line) == ("unexplained", 4)
    assert "NumPy" in finding.advice


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_the_workers_of_a_pool_form_one_run(tmp_path, method):
    trace = record_script(tmp_path, POOL, sys.executable, arguments=[method])
    assert not trace.locations.damaged.any()
    imbalance = next(finding for finding in findings_of(trace) if finding.kind != "descheduled")
    assert imbalance.kind == "imbalance"
    assert "work" in trace.path_names(imbalance.path)


def test_mpi4py(tmp_path):
    python = "/usr/bin/python3"  # The distribution's package is built for this one.
    if not Path(python).exists() or subprocess.run([python, "-c", "import mpi4py"], capture_output=True).returncode:
        lacking("python3-mpi4py is missing")
    trace = record_script(tmp_path, RANKS, *mpirun("openmpi", 2), python)
    barriers = {path: count for path, count in visits(trace).items() if path.endswith("/MPI_Barrier")}
    assert [(path.startswith("<module app>/exchange/"), count) for path, count in barriers.items()] == [(True, 20)]
    waits = table(trace, "wait_at_barrier", "location")
    assert waits[0, 0] > 5 * waits[1, 0]
