"""Multiversioning and live recompilation. Their kernels sleep, so that a busy machine does not reorder them."""

import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import tracetune
from tests.support.command import as_json
from tests.support.needs import need
from tests.support.recording import EXAMPLES, build
from tests.support.sketch import table
from tracetune.recorder.building import INCLUDE
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import experiment_of
from tracetune.tuning.live import bounds
from tracetune.tuning.live.counters import Event
from tracetune.tuning.live.monitor import Monitor, Sample
from tracetune.tuning.running.commands import Control
from tracetune.tuning.versions.cloning import build_versions

PHASES = """#include <stdio.h>
#include <unistd.h>
#ifndef EARLY
#define EARLY 4000
#define LATE 12000
#endif
struct big { long words[50]; };
static long calls; static int step = 1; long total;
static void pause_for(int phase, int call) { usleep((phase ? LATE : EARLY) * (1 + call % 2)); }
double work(int phase, double x, long a, long b, long c, long d, long e, long on_stack, struct big big) {
    static int seen;
    pause_for(phase, seen++); calls += step++; total += on_stack + big.words[49];
    return x * 2;
}
int main(void) {
    double sum = 0; struct big big = {.words[49] = 2};
    for (int i = 0; i < 400; i++) sum += work(i >= 250, i, 0, 0, 0, 0, 0, 5, big);
    printf("%g %ld %ld", sum, calls, total);
}"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_one_run_picks_the_best_version_of_each_phase(program, compiler):
    program.write_text(PHASES)
    early, late = "-O2 -DEARLY=1000 -DLATE=20000", "-O1 -DEARLY=6000 -DLATE=3000"
    found = tracetune.multiversion(program, "work", [early, late], trace="t.h5", compiler=need(compiler))
    texts = [each["text"] for each in found["decisions"]]
    assert found["output"] == "159600 80200 2800"
    assert [each for each in texts if each.startswith("Keeps")][:1] == [f"Keeps version 1: {early}"], texts
    assert found["kept"] == late and "period of 2" in texts[0] and any("new phase" in each for each in texts), texts
    trace = tracetune.open_trace("t.h5")
    assert [each.partition(": ")[2] for each in tracetune.info(trace).markers[0]] == texts
    assert {f"work [{flags}]" for flags in ("-O3", early, late)} <= table(trace, "time", "region").keys()


STEPPED = """#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <unwind.h>
int main(void);
static long steps, lost;
static _Unwind_Reason_Code look(struct _Unwind_Context *frame, void *depth) {
    if (*(int *)depth) ++*(int *)depth;
    else *(int *)depth = _Unwind_GetRegionStart(frame) == (_Unwind_Ptr)main;
    return _URC_NO_REASON;
}
static int below_main(void) { int depth = 0; _Unwind_Backtrace(look, &depth); return depth; }
static int expected;
static void step(int number) { steps++, lost += below_main() != expected; }
int work(int x) { return x + 1; }
int main(void) {
    int (*volatile call)(int) = work;
    expected = below_main(), signal(SIGTRAP, step);
    call(0);
    __asm__ volatile("pushf; .cfi_adjust_cfa_offset 8; orl $0x100,(%rsp); popf; .cfi_adjust_cfa_offset -8");
    call(1);
    __asm__ volatile("pushf; .cfi_adjust_cfa_offset 8; andl $~0x100,(%rsp); popf; .cfi_adjust_cfa_offset -8");
    printf("%d %ld", steps > 100, lost);
}"""


def test_the_stack_unwinds_from_each_instruction_of_a_timed_call(program):
    program.write_text(STEPPED)
    assert tracetune.multiversion(program, "work", ["-O1"], compiler="gcc")["output"] == "1 0"


def test_the_chooser_also_works_from_counters_and_names_what_it_cannot_clone(program):
    with closing(Toolbox(experiment_of(EXAMPLES / "stencil.c"), Control())) as tools:
        build_versions(tools, "sweep", ["-O0"], Path("app").absolute(), ["-DEVENT_TYPE=PERF_TYPE_SOFTWARE"])
    subprocess.run("./app", env={"TRACETUNE_DECISIONS": "log"}, check=True, capture_output=True)
    assert "Keeps version 0" in Path("log").read_text()
    with pytest.raises(tracetune.FileError, match="no global function sift; it must not be static"):
        tracetune.multiversion(EXAMPLES / "branchy.c", "sift")


IDENTITY = """#include <stdio.h>
void shared(void) {} static void own(void) { puts(""); } const int limit = 3; double work(void);
const void *volatile seen[] = {shared, own, &limit, work}; float wide[999];
int other(void) { static int count = 100; return count++; }
double work(void) {
    static int count = 7;
    for (int i = 0; i < 999; i++) wide[i] += 1;
    return count++ * (seen[0] == shared && seen[1] == own && seen[2] == &limit && seen[3] == work);
}
int main(int argc, char **argv) {
    double sum = 0;
    for (int i = 0; i < 20000; i++) sum += work(), other();
    printf("%.0f %d %d %s", sum, other(), BLOCK, argv[1]);
}"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_versions_agree_on_addresses_and_statics_and_take_the_experiments_baseline(program, compiler):
    program.write_text(IDENTITY)
    variants, given = ["-O0", "-O3 -march=native"], {"defines": {"BLOCK": [4, 8]}, "sizes": [30, 40]}
    found = tracetune.multiversion(program, "work", variants, compiler=need(compiler), **given)
    assert (found["output"], bool(found["kept"])) == (f"{sum(range(7, 20007))} 20100 4 30", True)
    with pytest.raises(tracetune.FileError, match="is one of the sources"):
        tracetune.multiversion(program, "work", program=program)
    with pytest.raises(tracetune.UsageError, match="No closing quotation"):
        tracetune.multiversion(program, "work", ["-O2 '"])


HOST = """#include <stdio.h>
#include <stdlib.h>
#include <tracetune_live.h>
long calls; int kernel(int);
int main(int argc, char **argv) {
    long sum = 0; int steps = atoi(argv[1]);
    for (int i = 0; i < steps; i++) TRACETUNE_LIVE(kernel, (double)i / steps, sum += kernel(i));
    printf("%ld %ld", sum, calls);
}"""
KERNEL = """#include <unistd.h>
#ifndef NAP
#define NAP 10000
#endif
extern long calls; int kernel(int i) { usleep(NAP); calls++; return i; }"""


@pytest.fixture
def host(program):
    program.write_text(HOST)
    Path("kernel.c").write_text(KERNEL)
    return program


def test_a_harmful_swap_is_rolled_back_and_a_good_one_kept(host):
    found = tracetune.adapt(
        host, "kernel.c", ["-DNAP=30000", "-DNAP=nonsense", "-DNAP=1000"], args="1500", trace="t.h5"
    )
    assert (found["output"], found["flags"], found["swaps"], found["reversals"]) == (
        "1124250 1500",
        "-O3 -DNAP=1000",
        2,
        1,
    )
    markers = " ".join(tracetune.info("t.h5").markers[0])
    assert all(text in markers for text in ("I/O-bound", "Rolls -DNAP=30000 back", "Gives up", "Keeps -DNAP=1000"))
    assert found["seconds"] < 12


def test_it_stops_after_its_reversals_and_leaves_a_short_run_alone(host):
    found = tracetune.adapt(host, "kernel.c", ["-DNAP=30000", "-DNAP=1000"], args="500", reversals=1)
    assert (found["flags"], found["decisions"][-1]["text"]) == ("-O3", "Stops after 1 reversals")
    prebuilt = build(host.parent, "gcc", host, "kernel.c", f"-I{INCLUDE}", exact=False)
    short = as_json("adapt", "--run", f"{prebuilt} 40", "--kernel", "kernel.c", "--remedy", "-DNAP=1000")
    assert (short["swaps"], short["output"]) == (0, "780 40")
    Path("kernel.c").write_text(KERNEL.replace("extern", "static volatile"))
    with pytest.raises(tracetune.FileError, match="static variable calls"):
        tracetune.adapt(host, "kernel.c", args="1")


def test_a_kernel_is_not_swapped_if_its_globals_would_split(host):
    host.write_text(HOST.replace("long calls;", "extern long calls;"))
    Path("kernel.c").write_text(KERNEL.replace("extern ", ""))
    prebuilt = build(host.parent, "gcc", host, "kernel.c", f"-I{INCLUDE}", exact=False)
    found = as_json("adapt", "--run", f"{prebuilt} 300", "--kernel", "kernel.c", "--remedy", "-DNAP=1000")
    assert (found["output"], found["swaps"]) == ("44850 300", 0)
    assert "undefined symbol: calls" in found["decisions"][-1]["text"]


def test_classes_rest_on_the_roofline_where_there_are_counters():
    def classified(misses, roof):
        return bounds.classify(
            Sample(0, 0, (), 0, 0, 0, 0, (0, 0, 0)), Sample(1, 1, (), 1e6, 0, 0, 0, (2e9, 1e9, misses)), roof
        )

    roof = bounds.ceilings()
    assert roof.instructions > 1e8 and roof.bytes > 1e8
    assert [classified(misses, roof)[0] for misses in (1e3, 1e9)] == ["compute-bound", "memory-bound"]
    assert "roofline" in classified(1e3, roof)[1] and "a guess" in classified(1e3, None)[1]


def test_the_monitor_counts_for_a_running_program():
    with subprocess.Popen(["sh", "-c", "sh -c 'while :; do :; done'; :"], start_new_session=True) as shell:
        with closing(Monitor(shell.pid, [Event(1, 1)])) as monitor:  # the task clock stands in for a hardware event
            while (sample := monitor.sample()).cpu_s < 0.3:
                pass
        os.killpg(shell.pid, 9)
    assert sample.memory > 0 and len(sample.cores) == os.cpu_count()
    assert all(each / 1e9 == pytest.approx(sample.cpu_s, abs=0.15) for each in sample.counts)
