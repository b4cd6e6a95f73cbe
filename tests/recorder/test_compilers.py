"""Recording and tuning work with the GCC and the Clang that come first on PATH.

The compiler builds both the program and the recorder's run-time. CI runs these tests again with the newest compilers.
"""

import re

import pytest

import tracetune
from tests.support.needs import need
from tests.support.recording import build, record, visits
from tests.support.sketch import table

THREADS = """
#include <pthread.h>
static volatile double sink;

__attribute__((noinline)) void spin(long steps) { while (steps--) sink += 1; }
__attribute__((noinline)) void *worker(void *argument) { spin(30000000); sink = 0; return argument; }

int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    pthread_join(thread, 0);
    for (int i = 0; i < 3; i++) spin(10000000);
    return 0;
}
"""

OPENMP = """
static volatile double sink;

__attribute__((noinline)) void spin(long steps) { while (steps--) sink += 1; }

int main(void) {
#pragma omp parallel
    {
        spin(10000000);
#pragma omp critical
        spin(1000);
#pragma omp barrier
#pragma omp task
        spin(1000);
    }
    return 0;
}
"""

# -DSTEPS=10000000 does a quarter of the work, and prints the same.
TUNABLE = """
#include <stdio.h>
static volatile double sink;

__attribute__((noinline)) void spin(long steps) { while (steps--) sink += 1; }

int main(void) {
    spin(STEPS);
    puts("done");
    return 0;
}
"""


@pytest.fixture(params=["gcc", "clang"])
def compiler(request, monkeypatch):
    monkeypatch.setenv("TRACETUNE_CC", need(request.param))
    return request.param


def test_exact_calls_on_two_threads(tmp_path, compiler):
    trace = record(build(tmp_path, compiler, THREADS, "-pthread"))
    assert visits(trace) == {
        "main": 1,
        "main/pthread_create": 1,
        "main/pthread_join": 1,
        "main/spin": 3,
        "worker": 1,
        "worker/spin": 1,
    }
    assert trace.header.repairs == 0


def test_samples_on_two_threads(tmp_path, compiler):
    trace = record(build(tmp_path, compiler, THREADS, "-g", "-pthread", exact=False), rate=1000)
    times = table(trace)
    assert times["main/spin"] > 0 and times["worker/spin"] > 0
    assert visits(trace) == {"main/pthread_create": 1, "main/pthread_join": 1}
    assert trace.header.repairs == 0


@pytest.mark.parametrize("exact", [True, False])
def test_openmp(tmp_path, compiler, exact):
    trace = record(build(tmp_path, compiler, OPENMP, "-g", "-fopenmp", exact=exact), threads=2, rate=1000)
    counts = {re.sub(r" @[^/]*", "", path): count for path, count in visits(trace).items()}  # Without source lines.
    for construct in ("", "/!$omp critical", "/!$omp barrier"):
        assert counts[f"main/!$omp parallel{construct}"] == 2
    assert sum(count for path, count in counts.items() if path.endswith("/!$omp implicit barrier")) == 2
    assert counts["TASKS/!$omp task"] == 2
    if exact:
        assert counts["main/!$omp parallel/!$omp implicit barrier"] == 2
        assert counts["main/!$omp parallel/spin"] == counts["TASKS/!$omp task/spin"] == 2

    # The compiler's outlined functions must not show between a construct and what it calls.
    spinning = [seconds for path, seconds in table(trace).items() if re.fullmatch(r"main/!\$omp [^/]*/spin", path)]
    assert len(spinning) == 1 and spinning[0] > 0
    assert (len(trace.locations), trace.header.repairs) == (2, 0)


def test_tuning_records_its_traces(tmp_path, compiler, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.c").write_text(TUNABLE)
    versions = {"STEPS": [40000000, 10000000]}
    # It ends when the two are told apart. A short budget would be refused on a slow machine.
    result = tracetune.tune("app.c", compiler=compiler, flags="none", budget=120, defines=versions)
    assert set(result["traces"]) == {"baseline", "best"}
    for path in result["traces"].values():
        assert table(tracetune.open_trace(path))["main/spin"] > 0
