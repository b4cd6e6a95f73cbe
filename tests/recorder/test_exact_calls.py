"""Programs that are built with `tracetune cc`."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.diagnosing import findings_of
from tests.support.needs import need
from tests.support.recording import PROGRAMS, build, record, visits
from tests.support.sketch import table

CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.10)
project(app C)
add_library(shared SHARED shared.c)
add_executable(app app.c)
target_link_libraries(app shared)
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_exceptions_and_jumps_leave_the_stack_right(tmp_path, compiler):
    program = build(tmp_path, compiler, PROGRAMS / "throws.cpp")
    subprocess.run([program], check=True)
    trace = record(program)
    assert {path: count for path, count in visits(trace).items() if path.startswith("main")} == {
        "main": 1,
        "main/middle()": 3,
        "main/middle()/marked": 3,
        "main/middle()/marked/deep::thrower(int)": 3,
        "main/jumper()": 1,
        "main/after(double, long double)": 4,
    }
    assert trace.header.repairs == 0


def test_a_tiny_function_is_throttled(tmp_path):
    trace = record(build(tmp_path, "gcc", PROGRAMS / "tiny.c"))
    assert visits(trace)["main/outer/tiny"] < 50000
    assert "tiny" in trace.header.warnings[0]


def test_flushes_lose_no_call(tmp_path):
    counts = visits(record(build(tmp_path, "gcc", PROGRAMS / "tiny.c"), throttle=False, buffer_mb=0.05))
    assert counts["main/outer/tiny"] == 50000
    assert sum(count for path, count in counts.items() if "flush" in path) > 10
    assert not any("inlined" in path for path in counts)


def test_filters_of_the_recording(tmp_path):
    trace = record(build(tmp_path, "gcc", PROGRAMS / "tiny.c"), exclude=["t*", "outer"])
    assert visits(trace) == {"main": 1, "main/spin": 1}


def test_filters_of_the_build(tmp_path):
    trace = record(build(tmp_path, "clang", PROGRAMS / "tiny.c", include=["outer", "sp?n"]))
    assert visits(trace) == {"outer": 1, "outer/spin": 1}


def test_threads_files_and_forks(tmp_path):
    trace = record(build(tmp_path, "gcc", PROGRAMS / "threads.c", "-pthread"))
    assert (len(trace.processes), len(trace.locations)) == (2, 3)
    assert table(trace, "thread_sync_time")["worker/pthread_mutex_lock"] > 0.05
    assert table(trace, "io_bytes_written")["main/save/write"] == 5000
    assert table(trace, "io_bytes_read")["main/save/pread"] == 3000
    assert table(trace, "visits", "callpath,location")["main/spin", 1, 0] == 1


def test_the_tasks_of_a_loop(tmp_path):
    trace = record(build(tmp_path, "gcc", PROGRAMS / "task_loop.c", "-fopenmp"), threads=2)
    assert [count for path, count in visits(trace).items() if re.fullmatch("TASKS/.*/spin", path)] == [20]


def test_as_the_compiler_of_cmake(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_LISTS)
    (tmp_path / "shared.c").write_text("int shared(int x) { return x - 1; }")
    (tmp_path / "app.c").write_text("int shared(int); int main(void) { return shared(1); }")
    environment = os.environ | {"CC": f"{sys.executable} -m tracetune cc gcc"}
    for step in (["."], ["--build", "."]):
        subprocess.run([need("cmake"), *step], cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert visits(record(tmp_path / "app")) == {"main": 1, "main/shared": 1}


NAPPING = """
#include <unistd.h>
__attribute__((noinline)) void nap(void) {
    usleep(200000);
}
int main(void) { nap(); return 0; }
"""


def test_a_function_keeps_the_time_that_it_sleeps_and_is_blocked_meanwhile(tmp_path):
    trace = record(build(tmp_path, "gcc", NAPPING, "-g"))
    assert visits(trace) == {"main": 1, "main/nap": 1}
    assert table(trace)["main/nap"] >= 0.2
    assert table(trace, "blocked_time")["main/nap"] >= 0.19
    blocked = findings_of(trace)[0]
    assert (blocked.kind, blocked.line) == ("blocked", 4)


INLINES = """
static inline __attribute__((always_inline)) int small(int x) { return x + 1; }
volatile int sink;
__attribute__((noinline)) void leaf(void) { for (int i = 0; i < 20000000; i++) sink = i; }
__attribute__((noinline)) void solve(void) { sink = small(sink); for (int i = 0; i < 60000000; i++) sink = i; leaf(); }
int main(void) { solve(); return 0; }
"""


@pytest.mark.parametrize("exclude", [[], ["small"]])
def test_the_hooks_of_aarch64_are_also_called_for_inlined_functions(tmp_path, exclude):
    trace = record(build(tmp_path, "gcc", INLINES, "-finstrument-functions", exact=False), rate=0, exclude=exclude)
    inlined = {} if exclude else {"main/solve/small": 1}
    assert visits(trace) == {"main": 1, "main/solve": 1, "main/solve/leaf": 1} | inlined
    times = table(trace)
    assert times["main/solve"] > 10 * times["main"]


EXECS = """
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define BURN for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) for (volatile int i = 99999; i--;)
__attribute__((noinline)) void prepare(void) { BURN {} }
__attribute__((noinline)) void second_stage(void) { BURN {} }
int main(int count, char **arguments) {
    if (count > 1) second_stage();
    else if (fork()) wait(0);
    else { prepare(); execl(arguments[0], arguments[0], "again", (char *)0); }
    return 0;
}
"""


@pytest.mark.parametrize("exact", [True, False])
def test_the_work_before_an_exec_stays_in_its_process(tmp_path, exact):
    trace = record(build(tmp_path, "gcc", EXECS, exact=exact))
    assert (len(trace.processes), trace.header.repairs, trace.locations.damaged.any()) == (2, 0, False)
    times = table(trace, "cpu_time", "callpath,location")
    assert times["main/prepare", 1, 0] == pytest.approx(0.1, abs=0.03)
    assert times["main/second_stage", 1, 0] == pytest.approx(0.1, abs=0.03)
