"""Live recompilation. The kernel sleeps, so that a busy machine does not change which version is faster."""

from pathlib import Path

import pytest

import tracetune
from tests.support.command import as_json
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
