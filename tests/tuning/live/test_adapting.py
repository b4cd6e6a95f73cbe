"""Live recompilation. The kernel sleeps, so that a busy machine does not change which version is faster."""

from pathlib import Path

import pytest

import tracetune
from tests.support.command import as_json
from tests.support.needs import need
from tests.support.recording import build
from tracetune.recorder.building import INCLUDE

HOST = """
#include <stdio.h>
#include <stdlib.h>
#include <tracetune_live.h>
long calls;
int kernel(int);

int main(int argc, char **argv) {
    long sum = 0;
    int steps = atoi(argv[1]);
    for (int i = 0; i < steps; i++) TRACETUNE_LIVE(kernel, (double)i / steps, sum += kernel(i));
    printf("%ld %ld", sum, calls);
}
"""
KERNEL = """
#include <unistd.h>
#ifndef NAP
#define NAP 10000
#endif
extern long calls;

int kernel(int i) {
    usleep(NAP);
    calls++;
    return i;
}
"""
SLOWER = "-DNAP=30000"
FASTER = "-DNAP=1000"
BROKEN = "-DNAP=nonsense"


@pytest.fixture
def host(program):
    """The program's source, with kernel.c beside it."""
    program.write_text(HOST)
    Path("kernel.c").write_text(KERNEL)
    return program


def adapt_prebuilt(host, steps):
    """Builds the program as a user might, without -rdynamic, and offers it the faster kernel."""
    prebuilt = build(host.parent, "gcc", host, "kernel.c", f"-I{INCLUDE}", exact=False)
    return as_json("adapt", "--run", f"{prebuilt} {steps}", "--kernel", "kernel.c", "--remedy", FASTER)


def test_a_harmful_swap_is_rolled_back_and_a_good_one_kept(host):
    result = tracetune.adapt(host, "kernel.c", [SLOWER, BROKEN, FASTER], args="1500", trace="t.h5")
    assert result["output"] == "1124250 1500"
    assert result["flags"] == f"-O3 {FASTER}"
    assert (result["swaps"], result["reversals"]) == (2, 1)
    assert result["seconds"] < 12  # the program's own kernel would sleep for 15 s
    markers = " ".join(tracetune.info("t.h5").markers[0])
    for decision in ("I/O-bound", f"Rolls {SLOWER} back", "Gives up", f"Keeps {FASTER}"):
        assert decision in markers


def test_it_stops_after_its_reversals(host):
    result = tracetune.adapt(host, "kernel.c", [SLOWER, FASTER], args="500", reversals=1)
    assert result["flags"] == "-O3"
    assert result["decisions"][-1]["text"] == "Stops after 1 reversals"


def test_a_short_run_is_left_alone(host):
    result = adapt_prebuilt(host, steps=40)
    assert result["swaps"] == 0
    assert result["output"] == "780 40"


def test_a_kernel_with_a_static_variable_is_refused(host):
    Path("kernel.c").write_text(KERNEL.replace("extern", "static volatile"))
    with pytest.raises(tracetune.FileError, match="static variable calls"):
        tracetune.adapt(host, "kernel.c", args="1")


def test_a_kernel_is_not_swapped_if_its_globals_would_split(host):
    host.write_text(HOST.replace("long calls;", "extern long calls;"))
    Path("kernel.c").write_text(KERNEL.replace("extern ", ""))
    result = adapt_prebuilt(host, steps=300)
    assert result["output"] == "44850 300"
    assert result["swaps"] == 0
    assert "undefined symbol: calls" in result["decisions"][-1]["text"]


def test_a_kernel_of_a_build_command_is_swapped_only_if_its_results_agree(host):
    need("make")
    Path("kernel.c").write_text(KERNEL.replace("return i;", "return i + (NAP == 100) + OWN_OPTION;"))
    Path("Makefile").write_text("CFLAGS = -DOWN_OPTION=0\napp: app.o kernel.o\n")
    Path("e.toml").write_text('build = "make"\nprogram = "app"\nargs = "1500"\n')
    result = tracetune.adapt("e.toml", "kernel.c", ["-DNAP=100", FASTER])
    assert (result["flags"], result["rejected"], result["unchecked"]) == (f"-O3 {FASTER}", ["-DNAP=100"], [])
    assert result["output"] == "1124250 1500"


THREADED_HOST = """
#include <stdio.h>
#include <stdlib.h>
#include <tracetune_live.h>
void kernel(int step, double *values);
int main(void) {
    double *values = calloc(100, sizeof *values);
    for (int i = 0; i < 300; i++) TRACETUNE_LIVE(kernel, i / 300.0, kernel(i, values));
    printf("%g", values[99]);
}
"""
THREADED_KERNEL = """
#include <unistd.h>
void kernel(int step, double *values) {
    double offset = step;
#pragma omp parallel for CLAUSE
    for (int i = 0; i < 100; i++) values[i] += offset + usleep(50);
}
"""


@pytest.mark.parametrize(
    ("clause", "rejected"), [("num_threads(2)", []), ("num_threads(2) private(offset)", ["-fopenmp"])]
)
def test_a_pragma_that_was_off_is_checked_on_real_threads(host, clause, rejected):
    host.write_text(THREADED_HOST)
    Path("kernel.c").write_text(THREADED_KERNEL.replace("CLAUSE", clause))
    result = tracetune.adapt(host, "kernel.c", ["-fopenmp"], compiler="gcc")
    assert (result["rejected"], result["unchecked"], result["swaps"]) == (rejected, [], 1 - len(rejected))
    assert result["output"] == "44850"


def test_a_kernel_that_names_its_number_of_threads_is_replayed_on_one(host):
    host.write_text(THREADED_HOST.replace("300", "600"))
    Path("kernel.c").write_text(THREADED_KERNEL.replace("CLAUSE", "num_threads(2)"))
    result = tracetune.adapt(host, "kernel.c", ["-O1"], compiler="gcc", cflags="-fopenmp")
    assert (result["rejected"], result["unchecked"], result["swaps"]) == ([], [], 1)


def test_a_program_whose_header_cannot_compare_is_still_adapted(host):
    header = (INCLUDE / "tracetune_live.h").read_text()
    Path("tracetune_live.h").write_text(header.replace("link->can_compare = 1;", ""))
    prebuilt = build(host.parent, "gcc", host, "kernel.c", f"-I{host.parent}", "-rdynamic", exact=False)
    result = as_json("adapt", "--run", f"{prebuilt} 1000", "--kernel", "kernel.c", "--remedy", FASTER)
    assert (result["swaps"], result["unchecked"]) == (1, [FASTER])
