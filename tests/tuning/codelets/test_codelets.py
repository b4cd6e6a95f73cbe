"""Codelets, and the replays that check them. Where the fastest matters they sleep, which a busy machine allows."""

from pathlib import Path

import pytest

import tracetune
from tests.support.needs import need
from tests.support.recording import build, record
from tracetune.tuning.codelets.offering import offer_for

SOURCE = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#ifndef NAP
#define NAP 4000
#endif
#ifndef FAULT
#define FAULT 0
#endif
struct padded { char tag; long value; };
static double steady[5000];
long untouched[2000];
struct padded latest;
const char *label;
struct timespec called_at;

int work(int step, double *sums, long **made) {
    usleep(NAP);
    if (FAULT == 1) sums[step % 8] += 1e-12;
    if (FAULT == 2) untouched[1500]++;
    if (FAULT == 3) *(volatile int *)NULL = 1;
    for (int i = 0; i < 5000; i++) steady[i] = i + (FAULT == 4);
    sums[step % 8] += 0.5;
    *made = malloc(1 << 20);
    (*made)[9999] = step + (FAULT == 5);
    struct padded next;
    next.tag = 1;
    next.value = step;
    memcpy(&latest, &next, sizeof next);
    label = "constant";
    clock_gettime(CLOCK_MONOTONIC, &called_at);
    return step + (FAULT == 6);
}

__attribute__((noinline)) int tiny(int x) { return x * 3; }
void all_at_once(void) { usleep(400000); }
void logs(void) { usleep(2000); FILE *log = fopen("log", "a"); fputs("x", log); fclose(log); }

int main(int argc, char **argv) {
    double sums[8] = {1};
    long total = 0, *made;
    for (int step = 0; step < 12; step++) {
        total += work(step, sums, &made) + tiny(step);
        total += made[9999];
        free(made);
        logs();
    }
    if (argc > 1) all_at_once();
    printf("%ld %g %g\\n", total, sums[1], steady[77]);
}
"""


@pytest.fixture
def source(program):
    program.write_text(SOURCE)
    return program


def replays(result):
    return {version["flags"]: version["replay"] for version in result["versions"]}


def test_a_codelet_of_a_build_command_predicts_the_gain_that_is_then_proved(source):
    need("make")
    Path("Makefile").write_text("app: app.o\n")
    Path("e.toml").write_text('build = "make"\nprogram = "app"\n')
    result = tracetune.codelet("e.toml", "work", ["-DNAP=500", "-DNAP=100 -DFAULT=6", "-DNAP=9000"], traces=False)
    assert (result["improved"], result["flags"], result["calls"]) == (True, ["-DNAP=500"], 12)
    assert result["proof"]["file_flags"] == {"app.c": ["-DNAP=500"]}
    assert 1 < result["predicted_gain"] < result["speedup"]
    assert not Path("log").exists()


@pytest.mark.parametrize("others", [[], ["./other.c"]])
@pytest.mark.one_in(2)
def test_the_winners_flags_reach_its_file_however_that_is_named(source, others):
    Path("other.c").write_text("int other;")
    assert tracetune.codelet([source, *others], "work", ["-DNAP=500"], traces=False)["improved"]


def test_a_variant_that_does_not_compile_is_an_error_if_it_is_the_only_one(source):
    with pytest.raises(tracetune.FileError, match="nonsense"):
        tracetune.codelet(source, "work", ["-DNAP=nonsense"])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.one_in(2)
def test_a_replay_notices_each_kind_of_wrong_result_and_nothing_else(source, compiler):
    slower = "-DNAP=20000"  # so that nothing is proved
    harmless = [f"{slower} -O0", f"{slower} -O2 -march=native -ffp-contract=off"]
    faulty = {fault: f"{slower} -DFAULT={fault}" for fault in range(1, 7)}
    options = {"compiler": need(compiler), "budget": 1}
    found = replays(tracetune.codelet(source, "work", [*harmless, *faulty.values()], **options))
    assert [found[flags] for flags in harmless] == ["gives the same results"] * 2
    assert found.pop(faulty[3]) == "crashes"
    assert [found[faulty[fault]] for fault in (1, 2, 4, 5, 6)] == ["gives other results"] * 5

    found = replays(tracetune.codelet(source, "work", [faulty[1], faulty[2], faulty[6]], tolerance=1e-9, **options))
    assert [found[faulty[fault]] for fault in (1, 2, 6)] == ["gives the same results", *["gives other results"] * 2]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        ("logs", "a replay of it reads or writes files"),
        ("tiny", "too short to time one by one"),
        ("all_at_once", "a replay would be no cheaper"),
        ("absent", "defines no global function absent"),
    ],
)
def test_an_unfit_function_is_refused_with_its_reason(source, function, reason):
    with pytest.raises(tracetune.FileError, match=reason):
        tracetune.codelet(source, function, ["-O1"], args="long")


def test_a_trace_offers_the_nearest_global_function_or_says_why_not(tmp_path):
    source = """
    #include <unistd.h>
    static __attribute__((noipa)) void inner(void) { for (volatile int i = 0; i < 30000000; i++) {} }
    static __attribute__((noipa)) void alone(void) { for (volatile int i = 0; i < 30000000; i++) {} }
    __attribute__((noipa)) int outer(void) { inner(); return 1; }
    __attribute__((noipa)) int prints(void) { return write(1, "x", 1) + 1; }
    int main(void) { alone(); return outer() + prints() - 3; }
    """
    trace = record(build(tmp_path, "gcc", source, "-g"), rate=1000)
    offers = {trace.path_name(path): offer_for(trace, path) for path in range(1, len(trace.paths))}
    assert offers["inner"].symbol == offers["outer"].symbol == "outer"
    assert "within outer" in offers["inner"].text
    assert (offers["alone"].symbol, offers["prints"].symbol) == ("", "")
    assert "needs a global function around it" in offers["alone"].text
    assert "reads or writes files" in offers["prints"].text
