"""Runs that take turns, and the lock that keeps builds away from timed runs."""

import os
import subprocess
import sys
import threading
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.command import run
from tests.support.tuning import tune
from tracetune.tuning.measure.turns import TurnTaking
from tracetune.tuning.results.database import Results
from tracetune.tuning.running import commands

# Prints the moment of each of its steps, and sleeps or computes in between.
STEPS = """#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
static double seconds(int clock) { struct timespec t; clock_gettime(clock, &t); return t.tv_sec + t.tv_nsec * 1e-9; }
int main(int argc, char **argv) {
    for (int step = 1; step <= 200; step++) {
        if (argc > 1) usleep(1000);
        else while (seconds(CLOCK_PROCESS_CPUTIME_ID) < step * 0.001) {}
        printf("%.6f\\n", seconds(CLOCK_MONOTONIC));
    }
}
"""
WATCHES_THE_CLOCK = """#include <stdio.h>
#include <time.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec * 1e-9; }
int main(void) { for (double end = now() + (V ? 0.08 : 0.16); now() < end;) {} puts("done"); }
"""
KEEPS_A_LOCK = """#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>
int main(void) {
    if (flock(open(LOCK, O_CREAT | O_RDWR, 0600), LOCK_EX | LOCK_NB)) return 1;
    while (clock() < CLOCKS_PER_SEC / (V ? 20 : 10)) {}
    fputs("done", fopen("result", "w"));
}
"""
# As NFS does, this refuses a shared lock on a file that is only open for writing. With MODE=none there are no locks.
ODD_LOCKS = """#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
enum { GET_FLAGS = 3, GET_LOCK = 5, SET_LOCK_AND_WAIT = 7, SHARED = 1, ONLY_WRITING = 1 };
static int has_none(void) { return !strcmp(getenv("MODE"), "none"); }
int flock(int file, int how) {
    if (has_none()) return errno = ENOSYS, -1;
    if (how & SHARED && (syscall(SYS_fcntl, file, GET_FLAGS) & 3) == ONLY_WRITING) return errno = EBADF, -1;
    return syscall(SYS_flock, file, how);
}
int fcntl64(int file, int command, long argument) {
    if (has_none() && command >= GET_LOCK && command <= SET_LOCK_AND_WAIT) return errno = ENOSYS, -1;
    return syscall(SYS_fcntl, file, command, argument);
}
"""


def two_runs_in_turns(program, *arguments):
    """Returns their outcomes, and how often the step after one run's was the other's."""
    program.write_text(STEPS)
    subprocess.run(["gcc", program, "-o", "steps"], check=True)
    logs = [Path(name).absolute() for name in "ab"]
    limits = commands.Limits(seconds=60, memory=1e9)
    jobs = [commands.Job(["./steps", *arguments], Path.cwd(), os.environ, (log, log), limits) for log in logs]
    outcomes = commands.run_in_turns(jobs, commands.Control())
    order = [log for _, log in sorted((float(line), log) for log in logs for line in log.read_text().split())]
    return outcomes, sum(first != second for first, second in pairwise(order))


def test_runs_that_compute_alternate_and_count_only_their_own_turns(program):
    outcomes, changes = two_runs_in_turns(program)
    assert 6 < changes < 100  # side by side, they would change at nearly each of their 400 steps
    for outcome in outcomes:
        assert not outcome.problem
        assert outcome.seconds - outcome.queued_seconds < 1.5 * outcome.cpu_seconds


def test_no_sleep_passes_during_the_turn_of_another_run(program):
    outcomes, _ = two_runs_in_turns(program, "sleep")
    assert all(outcome.seconds > 0.195 for outcome in outcomes)


@pytest.fixture
def always_in_turns(monkeypatch):
    """As on a noisy machine."""
    monkeypatch.setattr(TurnTaking, "most_at_once", lambda turns, dataset: 10 if turns._is_allowed else 1)


def test_a_program_that_watches_the_clock_is_proved_by_whole_runs(program, always_in_turns):
    program.write_text(WATCHES_THE_CLOCK)
    summary = tune(program, defines={"V": [0, 1]}, budget=12)
    assert "cross-check" in {run.phase for run in Results.find(summary["id"]).runs}
    assert 1.7 < summary["speedup"] < 2.3  # in turns it would seem to be 3


def test_runs_that_cannot_exist_side_by_side_are_not_failures(program, always_in_turns):
    program.write_text(KEEPS_A_LOCK.replace("LOCK,", f'"{program.parent.parent / "lock"}",'))
    summary = tune(program, defines={"V": [0, 1]}, budget=8)
    assert summary["rejected"] == []
    assert summary["improved"]


def test_a_serial_candidate_is_not_spared_the_wait_that_a_threaded_baseline_must_count(program, monkeypatch):
    def as_on_a_busy_machine(job, control, *started):
        is_serial = job.environment.get("OMP_NUM_THREADS") == "1"
        return replace(run_job(job, control), seconds=0.03 if is_serial else 0.02, queued_seconds=0.02 * is_serial)

    run_job = commands.run_job
    monkeypatch.setattr(commands, "run_job", as_on_a_busy_machine)
    assert not tune(program, threads=[2, 1])["improved"]


def test_builds_share_the_machine_and_a_timed_run_waits_for_them():
    control = commands.Control()
    events = []

    def timed_run():
        with control.machine(alone=True):
            events.append("run")

    with control.machine(alone=False), control.machine(alone=False):
        thread = threading.Thread(target=timed_run)
        thread.start()
        time.sleep(0.2)
        events.append("builds end")
    thread.join()
    assert events == ["builds end", "run"]


@pytest.mark.parametrize("mode", ["nfs", "none"])
def test_it_needs_no_locks_on_files(program, mode):
    Path("locks.c").write_text(ODD_LOCKS)
    subprocess.run(["gcc", "-w", "-shared", "-fPIC", "locks.c", "-o", "locks.so"], check=True)
    variables = {"MODE": mode, "LD_PRELOAD": str(Path("locks.so").absolute())}
    said = run("tune", program, "-D", "V=SLOW,FAST", "--flags", "none", "--no-traces", "--budget", "3", **variables)
    assert "faster" in said.stdout, said.stderr

    building = "from tracetune.tuning.running.commands import Control\nwith Control().machine(alone=False): print('in')"
    with commands.Control().machine(alone=True):
        child = subprocess.Popen([sys.executable, "-c", building], env=os.environ | variables, stdout=subprocess.PIPE)
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(3)
    assert child.communicate()[0] == b"in\n"
