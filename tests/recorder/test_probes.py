"""`record --trace`: exact calls in programs that were not rebuilt."""

import subprocess
from collections import Counter

import pytest

import tracetune
from tests.support.needs import need
from tests.support.recording import PROGRAMS, build, record, times_by_path, visits
from tracetune.recorder.building import IS_X86

pytestmark = pytest.mark.skipif(not IS_X86, reason="probes need x86-64")

TRUE_CALLS = {
    "catcher": 10,
    "begins_with_call": 10,
    "thrower": 30,
    "Guard::~Guard()": 30,
    "jumps_through": 4,
    "jumper": 4,
    "even": 50001,
    "odd": 50000,
    "scaled": 5,
    "many": 5,
    "in_handler": 6,
    "in_thread": 40000,
    "yields": 8,
    "resumes": 8,
    "stack_depth": 1,
}

STEPS = """
static volatile long sink;
__attribute__((noinline)) void light(void) { for (int i = 0; i < 25000; i++) sink += i; }
__attribute__((noinline)) void heavy(void) { for (int i = 0; i < 100000; i++) sink += i; }
__attribute__((noinline)) void step(void) { light(); heavy(); sink = 0; }
__attribute__((noinline)) void solve(void) { for (int i = 0; i < 5000; i++) step(); }
int main(void) { solve(); return 0; }
"""

# Each is a function that returns its argument plus one, and begins in its own way.
ASSEMBLY = r"""
#define FUNCTION(name, body) \
    int name(int); \
    __asm__(".text; .globl " #name "; .type " #name ",@function; " #name ": .cfi_startproc;" body \
            "; .cfi_endproc; .size " #name ",.-" #name)
int one = 1;
int (*pointer)(int);
FUNCTION(reads_global, "cmpl $1,one(%rip); jne 1f; lea 1(%rdi),%eax; ret; 1: ud2");
FUNCTION(branches_early, "test %edi,%edi; jns 1f; ud2; 1: lea 1(%rdi),%eax; ret");
FUNCTION(calls_pointer, "push %rbx; .cfi_def_cfa_offset 16; call *pointer(%rip); pop %rbx; .cfi_def_cfa_offset 8; ret");
FUNCTION(loops_early, "xor %eax,%eax; 1: inc %eax; cmp %edi,%eax; jle 1b; ret");
FUNCTION(loops_from_afar, "xor %eax,%eax; 1: inc %eax; .fill 200,1,0x90; cmp %edi,%eax; jle 1b; ret");
FUNCTION(too_short, "lea 1(%rdi),%eax; ret");
FUNCTION(entered_midway, "nop; 7: lea 1(%rdi),%eax; nop; nop; ret");
FUNCTION(enters_other, "nop; nop; nop; nop; nop; jmp 7b");
int main(void) {
    pointer = reads_global;
    int four = loops_early(too_short(entered_midway(enters_other(0))));
    return reads_global(branches_early(calls_pointer(loops_from_afar(four)))) - 8;
}
"""

LIBRARY = "static volatile long sink; void in_library(void) { for (int i = 0; i < 1000; i++) sink += i; }"
LOADS_LIBRARY = """
#include <dlfcn.h>
int main(void) {
    for (int round = 0; round < 2; round++) {
        void *library = dlopen("libwork.so", RTLD_NOW);
        void (*work)(void) = dlsym(library, "in_library");
        for (int i = 0; i < 21; i++) work();
        dlclose(library);
    }
}
"""
USES_LIBRARY = """
static volatile long sink;
void in_library(void);
__attribute__((noinline)) void own_work(void) { for (int i = 0; i < 100000000; i++) sink += i; }
__attribute__((noinline)) void caller(void) { for (int i = 0; i < 42; i++) in_library(); }
int main(void) { own_work(); caller(); return 0; }
"""


def visits_by_function(trace):
    counts = Counter()
    for path, count in visits(trace).items():
        counts[path.rpartition("/")[2]] += count
    return counts


@pytest.mark.parametrize(
    "command", [("g++",), ("clang++",), ("g++", "-static-libstdc++", "-static-libgcc", "-no-pie", "-fcf-protection")]
)
def test_exceptions_jumps_tail_calls_threads_and_signals_survive(tmp_path, command, capfd):
    compiler, *flags = command
    program = build(tmp_path, compiler, PROGRAMS / "awkward.cpp", "-pthread", *flags, exact=False)
    expected_output = subprocess.check_output([program], text=True)
    trace = record(program, trace=["*"], rate=2000)
    assert capfd.readouterr().out == expected_output
    counts = visits_by_function(trace)
    assert {name: counts[name] for name in TRUE_CALLS} == TRUE_CALLS
    assert visits(trace)["main/catcher/begins_with_call/thrower"] == 10
    assert trace.header.repairs == 0


def test_samples_and_probes_make_one_call_tree(tmp_path):
    trace = record(build(tmp_path, "gcc", STEPS, "-g", exact=False), trace=["st?p"], rate=1000)
    assert visits(trace) == {"main/solve/step": 5000}
    times = times_by_path(trace)
    # Few calls hold a sample, yet the time of all is shared as the samples are.
    sampled_names = [trace.path_name(path) for path in trace.rows.path[trace.samples.row]]
    for name in ("heavy", "light"):
        share = times[f"main/solve/step/{name}"] / sum(times.values())
        assert share == pytest.approx(sampled_names.count(name) / len(sampled_names), abs=0.1)
    assert times["main/solve/step/heavy"] > times["main/solve/step/light"] > 0
    assert times["main/solve/step"] < 0.1 * sum(times.values())
    assert tracetune.loops(trace).function[0] == "heavy"


def test_first_instructions_are_moved_or_the_function_is_left_alone_and_named(tmp_path):
    trace = record(build(tmp_path, "gcc", ASSEMBLY, exact=False), trace=["*", "nothing_*"], exclude=["main"])
    counts = visits_by_function(trace)
    assert counts == {
        "reads_global": 2,
        "branches_early": 1,
        "calls_pointer": 1,
        "enters_other": 1,
        "loops_from_afar": 1,
    }
    warnings = "\n".join(trace.header.warnings)
    assert "has a branch to its first bytes cannot have a probe: entered_midway, loops_early" in warnings
    assert "is too short cannot have a probe: too_short" in warnings
    assert "--trace nothing_* matches no function" in warnings


def test_a_library_that_is_loaded_twice_by_its_run_path(tmp_path):
    build(tmp_path, "gcc", LIBRARY, "-shared", "-fPIC", exact=False).rename(tmp_path / "libwork.so")
    program = build(tmp_path, "gcc", LOADS_LIBRARY, "-ldl", "-Wl,-rpath,$ORIGIN", exact=False)
    assert visits(record(program, trace=["in_*"]))["main/in_library"] == 42


def test_a_function_of_the_c_library_needs_its_exact_name(tmp_path):
    source = "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 33; i++) { volatile int r = rand(); } }"
    program = build(tmp_path, "gcc", source, exact=False)
    assert visits(record(program, trace=["rand"])) == {"main/rand": 33}
    assert visits(record(program, trace=["ran*"])) == {}


def test_an_instrumented_library_leaves_the_rest_sampled(tmp_path):
    build(tmp_path, "gcc", LIBRARY, "-shared", "-fPIC").rename(tmp_path / "libwork.so")
    trace = record(build(tmp_path, "gcc", USES_LIBRARY, "-L.", "-lwork", "-Wl,-rpath,$ORIGIN", exact=False))
    assert visits(trace) == {"main/caller/in_library": 42}
    times = times_by_path(trace)
    assert max(times, key=times.get) == "main/own_work"


def test_a_stripped_program_with_its_symbols_in_another_file(tmp_path):
    program = build(tmp_path, "gcc", STEPS, exact=False)
    for command in (["--only-keep-debug", program, "app.debug"], ["-S", "--add-gnu-debuglink=app.debug", program]):
        subprocess.run([need("objcopy"), *command], cwd=tmp_path, check=True)
    trace = record(program, trace=["step"])
    assert visits(trace) == {"main/solve/step": 5000}
    assert times_by_path(trace)["main/solve/step/heavy"] > 0


TIMES_OUT = """
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>
static sigjmp_buf way_out;
static volatile long sink;
__attribute__((noinline)) void tiny(void) { sink++; }
__attribute__((noinline)) void after(void) { sink--; }
static void time_out(int number) { siglongjmp(way_out, number); }
int main(void) {
    signal(SIGALRM, time_out);
    for (volatile int round = 0; round < 20; round++)
        if (!sigsetjmp(way_out, 1))
            for (ualarm(500, 0);;) tiny();
    for (int i = 0; i < 1000; i++) after();
    return 0;
}
"""
WRAPS_DLOPEN = """
#include <dlfcn.h>
__attribute__((noinline)) void *load(const char *name) { return dlopen(name, RTLD_NOW); }
__attribute__((noinline)) void *load_work(void) { return load("libwork.so"); }
int main(void) { void (*set_up)(void) = dlsym(load_work(), "set_up"); set_up(); return 0; }
"""
TAIL_CALLS_OPENMP = "#include <omp.h>\nstatic omp_lock_t lock;\nvoid set_up(void) { omp_init_lock(&lock); }"
TWO_CODE_SEGMENTS = """
static volatile int data = 5;
__attribute__((noinline, section(".far"))) void far_away(void) { data++; }
int main(void) { far_away(); return data - 6; }
"""


def test_a_signal_handler_may_jump_out_of_a_probe(tmp_path):
    trace = record(build(tmp_path, "gcc", TIMES_OUT, exact=False), trace=["tiny", "after"])
    assert visits_by_function(trace)["after"] == 1000
    assert not trace.locations.damaged.any()


@pytest.mark.parametrize("flags", [(), ("-fno-plt",)])
def test_tail_calls_of_functions_that_look_at_their_caller(tmp_path, flags):
    build(tmp_path, "gcc", TAIL_CALLS_OPENMP, "-fopenmp", "-shared", "-fPIC", exact=False).rename(
        tmp_path / "libwork.so"
    )
    program = build(tmp_path, "gcc", WRAPS_DLOPEN, "-ldl", "-Wl,-rpath,$ORIGIN", *flags, exact=False)
    trace = record(program, trace=["*"])
    assert visits(trace)["main/set_up/omp_init_lock"] == 1
    assert any("dlsym cannot have a probe: load" in warning for warning in trace.header.warnings)


def test_data_between_two_segments_of_code_stay_writable(tmp_path):
    program = build(tmp_path, "gcc", TWO_CODE_SEGMENTS, "-no-pie", "-Wl,--section-start=.far=0x500000", exact=False)
    assert visits(record(program, trace=["*"])) == {"main": 1, "main/far_away": 1}
