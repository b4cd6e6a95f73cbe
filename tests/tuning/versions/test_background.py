"""Versions that are compiled while the program runs.

Such a version includes a named pipe that only the program opens, so it cannot have been compiled before the start.
"""

import os
import subprocess
from pathlib import Path

import pytest

import tracetune
from tests.support.needs import need
from tests.support.sketch import table
from tracetune.tuning.versions.trying import doubts_about

# `run_until` calls the function until enough decisions begin with a text. `open_gate` lets one compiler go on.
SUPPORT = """
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifndef NAP
#define NAP 4000
#endif
#ifndef WRONG
#define WRONG 0
#endif
static inline void open_gate(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", GATES, name);
    if (getenv("TRACETUNE_DECISIONS")) close(open(path, O_WRONLY));
}
static inline int count_decisions(const char *text) {
    char line[4096];
    int count = 0;
    FILE *file = fopen(getenv("TRACETUNE_DECISIONS"), "r");
    while (file && fgets(line, sizeof line, file)) count += !!strstr(line, text);
    if (file) fclose(file);
    return count;
}
static inline void run_until(const char *text, int count, void (*step)(void)) {
    for (int steps = 0; steps < (getenv("TRACETUNE_DECISIONS") ? 5000 : 300); steps++) {
        step();
        if (getenv("TRACETUNE_DECISIONS") && count_decisions(text) >= count) return;
    }
}
"""

# It has every kind of thing that the versions must share. The chooser has a static variable named `period` too.
WORK = """
#include <math.h>
#include "support.h"
__attribute__((visibility("hidden"))) long next_of(long);
__attribute__((weak)) void never_defined(void);
long period, zeroed[10000000];
static const int mark = 7;
static char huge[600 << 20];
static long calls, step = 1;
static void hidden(void) { fputs("", stderr); }
const void *volatile seen[] = {hidden, &period, &calls, &mark, huge};

long work(void) {
    static int parity;
    usleep(NAP);
    parity ^= 1;
    step = next_of(step) - 1;
    period += step;
    zeroed[99999] += (long)exp(parity) - parity;
    if (never_defined) never_defined();
    if (seen[3] != &mark || seen[4] != huge) return 0;
    calls += (seen[0] == hidden && seen[1] == &period && seen[2] == &calls && stderr);
    return calls + WRONG;
}
"""
HELPER = '__attribute__((visibility("hidden"))) long next_of(long n) { return n + 1; }'
MAIN = """
#include "support.h"
long work(void);
extern long period, zeroed[];
static long steps, faults;
static void step(void) {
    long calls = work();
    steps++;
    faults += calls != steps || period != steps || zeroed[99999] != steps;
}
int main(void) {
    %s
    printf("%%ld faults", faults);
}
"""
ONE_JOINS = 'run_until("Keeps version 0", 1, step); open_gate("a"); run_until("Keeps version 1", 1, step);'
SOURCES = ["app.c", "work.c", "helper.c"]


@pytest.fixture
def gated(program):
    """Writes the sources. Returns a function that gives the flags which wait at a gate."""
    Path("support.h").write_text(f'#define GATES "{Path("..").resolve() / f"{Path.cwd().name}-gates"}"\n{SUPPORT}')
    Path("work.c").write_text(WORK)
    Path("helper.c").write_text(HELPER)
    program.write_text(MAIN % ONE_JOINS)
    gates = Path("..").resolve() / f"{Path.cwd().name}-gates"
    gates.mkdir()

    def flags_behind(gate, flags):
        os.mkfifo(gates / gate)
        return f"{flags} -include {gates / gate}"

    return flags_behind


def texts(result):
    return [decision["text"] for decision in result["decisions"]]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_versions_join_one_by_one_and_share_the_programs_state(program, gated, compiler):
    program.write_text(
        MAIN
        % f"""{ONE_JOINS}
        open_gate("b"); run_until("Keeps version 1", 2, step);
        open_gate("c"); run_until("Keeps version 1", 3, step);
        open_gate("d"); run_until("Keeps version 4", 1, step);"""
    )
    fast, wrong = gated("a", "-O1 -DNAP=2000"), gated("b", "-O2 -DNAP=100 -DWRONG=1")
    middling, fastest = gated("c", "-O0 -DNAP=3000"), gated("d", "-O3 -march=native -DNAP=500")
    variants = [fast, wrong, middling, fastest]
    result = tracetune.multiversion(SOURCES, "work", variants, wait=0, trace="t.h5", compiler=need(compiler))

    assert result["output"] == "0 faults"
    assert texts(result)[0] == "Starts with 1 of 5 versions, while the others are compiled"
    assert (result["kept"], result["rejected"], result["unchecked"]) == (fastest, [wrong], [])
    assert (result["late"], result["untried"], result["failed"]) == (variants, [], {})
    paths = table(tracetune.open_trace("t.h5"), "time", "callpath")
    assert any("main" in path and f"work [{fast}]" in path for path in paths), paths


def test_a_version_joins_a_stripped_library_of_a_build_command_and_is_in_the_kept_program(gated):
    need("make")
    steps = [
        "cc -fPIC -c work.c helper.c",
        "cc -s -shared work.o helper.o -o libwork.so -lm",
        "cc -s app.c -L. -lwork -o app",
    ]
    Path("Makefile").write_text("app:\n" + "".join(f"\t{step}\n" for step in steps))
    Path("e.toml").write_text('build = "make"\nprogram = "app"\n')
    fast = gated("a", "-DNAP=1000")
    result = tracetune.multiversion("e.toml", "work", [fast], wait=0, program="chooses")
    assert (result["kept"], result["output"]) == (fast, "0 faults"), texts(result)

    assert subprocess.check_output("./chooses", env=result["environment"], text=True) == "0 faults"
    assert f"work [{fast}]".encode() not in Path("chooses").read_bytes()
    assert fast.encode() in Path("chooses.libs/libwork.so").read_bytes()


def test_each_process_gets_the_version_of_a_hidden_function(program, gated):
    """Even one whose parent has ended."""
    need("cat")
    program.write_text(
        MAIN % 'if (fork()) return 0; if (getenv("OPENS")) open_gate("a"); run_until("Keeps version 1", 2, step);'
    )
    fast = gated("a", "-DNAP=1000")
    both = "({program} & OPENS=1 {program}) | cat"
    result = tracetune.multiversion(SOURCES, "work", [fast], wait=0, run=both, cflags="-fvisibility=hidden")
    assert result["output"] == "0 faults0 faults"
    assert texts(result).count(f"Version 1 has joined the running program: {fast}") == 2


def test_a_version_that_cannot_be_built_or_loaded_is_named_and_the_run_goes_on(program, gated):
    program.write_text(MAIN % 'open_gate("a"); open_gate("b"); run_until("cannot be", 2, step);')
    broken, incomplete = gated("a", "-DNAP=)"), gated("b", "-Dusleep=no_such_function")
    result = tracetune.multiversion(SOURCES, "work", [broken, incomplete], wait=0, program="chooses")
    assert subprocess.check_output("./chooses", text=True) == "0 faults"
    assert (result["output"], result["kept"], result["untried"]) == ("0 faults", None, [])
    assert "error: too few arguments" in result["failed"][broken]
    assert result["failed"][incomplete] == "undefined symbol: no_such_function"


def test_a_run_that_ends_first_stops_the_compiler_and_says_what_it_never_tried(program, gated):
    program.write_text(MAIN % 'run_until("Keeps", 1, step);')
    never = gated("a", "-DNAP=1000")
    result = tracetune.multiversion(SOURCES, "work", [never], wait=0)
    assert (result["kept"], result["untried"]) == (None, [never])
    assert doubts_about(result, "wait") == [f"the calls had ended before these were ready: {never}; wait"]


@pytest.mark.parametrize(
    ("cflags", "reason"),
    [("-fno-pie -no-pie", "the program is not built with -fPIE and -pie"), ("-DLOCAL", "work.c uses thread-local")],
)
def test_what_no_library_can_join_waits_for_its_versions(program, gated, cflags, reason):
    program.write_text(MAIN % 'run_until("Keeps", 1, step);')
    Path("work.c").write_text(f"{WORK}\n#ifdef LOCAL\n__thread int local;\n#endif\n")
    result = tracetune.multiversion(SOURCES, "work", ["-DNAP=1000"], wait=0, cflags=cflags)
    assert texts(result)[0].startswith(f"Every version was compiled before the start, since {reason}")
    assert (result["kept"], result["output"]) == ("-DNAP=1000", "0 faults")


def test_a_flag_that_fails_within_the_wait_is_an_error_before_the_run(gated):
    with pytest.raises(tracetune.FileError, match="-fno-such-flag"):
        tracetune.multiversion(SOURCES, "work", ["-fno-such-flag"], wait=600)
    with pytest.raises(tracetune.UsageError, match="0 seconds or more"):
        tracetune.multiversion(SOURCES, "work", wait=-1)
