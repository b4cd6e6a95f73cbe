"""perf's counters: their groups, and the descriptors that they take."""

import os
import resource
import subprocess
import sys

import numpy as np
import pytest

import tracetune
from tests.support.recording import PROGRAMS, build
from tracetune.recorder.counters import perf_events

OPENS_ALL = r"""
#include <fcntl.h>
#include <stdio.h>
int main(void) {
#pragma omp parallel num_threads(THREADS)
    for (volatile int i = 0; i < 3000000; i++) {}
    int count = 0;
    while (open("/dev/null", O_RDONLY) >= 0) count++;
    printf("%d\n", count);
}
"""


def record_with_counters(folder, threads, limits):
    """Returns how many files the program could open, the events that were asked for, and the trace."""
    stand_in = build(folder, "gcc", PROGRAMS / "stand_in_counters.c", "-shared", "-fPIC", "-ldl", exact=False)
    program = build(folder, "gcc", OPENS_ALL, "-fopenmp", f"-DTHREADS={threads}", exact=False)
    if limits[1] > resource.getrlimit(resource.RLIMIT_NOFILE)[1]:
        pytest.skip("the hard limit of descriptors is too low")
    result = subprocess.run(
        [sys.executable, "-m", "tracetune", "record", "--rate", "2000", "--", program],
        cwd=folder,
        env=os.environ | {"LD_PRELOAD": str(stand_in), "OMP_WAIT_POLICY": "passive"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits),
        capture_output=True,
        text=True,
        check=True,
    )
    if "not permitted" in result.stderr:
        pytest.skip("perf_event_open is not permitted")
    events = [line for line in result.stderr.splitlines() if line.startswith("event")]
    return int(result.stdout), events, tracetune.open_trace(folder / "trace.h5")


def threads_with(trace, counter):
    return len(np.unique(trace.series.location[trace.series.counter == trace.counters.name.index(counter)]))


def test_the_counters_of_a_ratio_form_a_group(tmp_path):
    _, events, trace = record_with_counters(tmp_path, 1, (1024, 1024))
    assert events == ["event 0 0", "event 1 1", "event 2 0", "event 3 1", "event 4 0", "event 5 1"]
    assert tracetune.metrics(trace).ipc[0] == pytest.approx(1, abs=0.05)


def test_many_threads_take_none_of_the_programs_descriptors(tmp_path):
    opened, _, trace = record_with_counters(tmp_path, 128, (1024, 4096))
    assert opened == 1021
    assert threads_with(trace, "instructions") == 128


def test_without_room_beyond_the_limit_the_program_keeps_nearly_all(tmp_path):
    opened, _, trace = record_with_counters(tmp_path, 128, (1024, 1024))
    assert opened >= 1021 - 32
    assert threads_with(trace, "task-clock") == 128
    assert any("Some threads have no hardware counters" in warning for warning in trace.header.warnings)


def test_a_hybrid_processor_has_a_group_on_each_kind_of_core(tmp_path):
    for device, number in (("cpu_core", 4), ("cpu_atom", 10), ("software", 1)):
        (tmp_path / device).mkdir()
        (tmp_path / device / "type").write_text(f"{number}\n")
        if device != "software":
            (tmp_path / device / "cpus").write_text("0-3\n")
    core, atom = 4 << 32, 10 << 32
    events = perf_events(["instructions", "task-clock", "cycles"], tmp_path).split()
    assert events == ["1:1:1:0", f"2:0:{core}:0", f"0:0:{core + 1}:1", f"2:0:{atom}:0", f"0:0:{atom + 1}:1"]
