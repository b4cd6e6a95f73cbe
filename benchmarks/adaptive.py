"""Dispatchers, multiversioning, live recompilation and the order of passes, on real programs."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import tracetune
from benchmarks.figures import Figure
from benchmarks.remeasure import compiled, speedups
from tracetune.recorder.building import INCLUDE
from tracetune.tuning.experiments.experiment import EXAMPLES

_PROGRAMS = Path(__file__).with_name("programs")


def run() -> Iterator[Figure]:
    for part in (dispatcher, multiversion, live, pass_order):
        with tempfile.TemporaryDirectory() as scratch:
            yield from part(Path(scratch))


_UNSEEN_SIZES = (6, 11, 16, 19, 28, 37, 50, 64, 74, 89, 120, 133, 151, 194, 225, 283, 330, 377, 450, 509)
_METHODS_FOR_ANY_SIZE = ("mixed_radix", "direct", "bluestein")
_PRINT_THE_CHOICE = """
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) { printf("%d", dft_version(atol(argv[1]))); }
"""


def dispatcher(folder: Path) -> Iterator[Figure]:
    """Learns a dispatcher for the Fourier transforms, and judges its C on sizes that it has not seen."""
    learned = tracetune.learn(EXAMPLES / "dft.toml")
    (folder / "choose.c").write_text(learned["c"] + _PRINT_THE_CHOICE)
    chooser = compiled(folder / "choose.c", [], folder / "choose")
    programs = {}
    for method in (*_METHODS_FOR_ANY_SIZE, "radix_2"):
        programs[method] = compiled(EXAMPLES / "dft.c", ["-O3", f"-DMETHOD={method}"], folder / method)

    dispatcher_slowdowns = []
    method_slowdowns: dict[str, list[float]] = {method: [] for method in _METHODS_FOR_ANY_SIZE}
    for size in _UNSEEN_SIZES:
        methods = list(programs) if size.bit_count() == 1 else _METHODS_FOR_ANY_SIZE
        speeds = speedups({method: [programs[method], size] for method in methods}, "mixed_radix", 7)
        best_speed = max(speeds.values())
        version = int(subprocess.check_output([chooser, str(size)]))
        chosen_method = learned["versions"][version]["label"].removeprefix("-DMETHOD=")
        dispatcher_slowdowns.append(best_speed / speeds[chosen_method])
        for method, slowdowns in method_slowdowns.items():
            slowdowns.append(best_speed / speeds[method])

    slowdown = geometric_mean(dispatcher_slowdowns)
    best_single_slowdown = min(geometric_mean(slowdowns) for slowdowns in method_slowdowns.values())
    detail = f"on {len(_UNSEEN_SIZES)} unseen sizes; cross-validation said {learned['cross_validated_loss']:.1%}"
    yield Figure("the dispatcher's loss against the best", 100 * (slowdown - 1), "%", 5, detail)
    yield Figure("its speed / the best single version's", best_single_slowdown / slowdown, "×", 1, at_least=True)


_OVERHEAD_PAIRS = 101


def multiversion(folder: Path) -> Iterator[Figure]:
    """Compares a program that chooses its version with programs that were built with one version each."""
    source = _PROGRAMS / "calls_of_sweep.c"
    choosing = folder / "versions"
    result = tracetune.multiversion(source, "sweep", program=choosing)
    kept = result["kept"]
    alone = {}
    for number, flags in enumerate(result["versions"]):
        alone[flags] = compiled(source, [*flags.split(), "-ffp-contract=off"], folder / str(number))
    speeds = speedups({flags: [program, 20000] for flags, program in alone.items()}, "-O3", 21)
    yield Figure("best version built alone / the run's pick", max(speeds.values()) / speeds[kept], "×", 1.05, kept)

    # With one candidate the choice is the same in every run, which leaves the cost of choosing.
    tracetune.multiversion(source, "sweep", [kept], program=choosing, runs=False)
    ratios = []
    for _ in range(_OVERHEAD_PAIRS):
        seconds = {}
        for program in random.sample([choosing, alone[kept]], 2):
            output = subprocess.check_output([program, "30000"])
            seconds[program] = float(output.split()[1])
        ratios.append(seconds[choosing] / seconds[alone[kept]])
    yield Figure("its overhead once settled", 100 * (median(ratios) - 1), "%", 2, f"median of {len(ratios)} pairs")


_LIVE_ROUNDS = 11
_LIVE_RUN_S = 5.0
_CALIBRATION_STEPS = 400
_LIVE_KERNEL = EXAMPLES / "power_kernel.c"
# The kernel is vectorised and unrolled already, so that only threads are left to gain from.
_LIVE_FLAGS = "-O3 -march=native -ffp-contract=off -funroll-loops"


class _Run(NamedTuple):
    seconds: float
    output: str


def live(folder: Path) -> Iterator[Figure]:
    """Compares the time that a live swap to OpenMP saves with what building with OpenMP from the start saves."""
    flags = [*_LIVE_FLAGS.split(), f"-I{INCLUDE}", _LIVE_KERNEL]
    serial = compiled(EXAMPLES / "power.c", flags, folder / "serial")
    threaded = compiled(EXAMPLES / "power.c", [*flags, "-fopenmp"], folder / "threaded")
    short_run = json.loads(_adapt(serial, 40).output)
    steps = round(_LIVE_RUN_S * _CALIBRATION_STEPS / _timed(serial, _CALIBRATION_STEPS).seconds)

    saved_live = []
    saved_prebuilt = []
    for _ in range(_LIVE_ROUNDS):
        serial_run = _timed(serial, steps)
        threaded_run = _timed(threaded, steps)
        adapted_run = _adapt(serial, steps)
        output = json.loads(adapted_run.output)["output"]
        if output != serial_run.output.strip():
            sys.exit(f"the adapted program printed {output}, not {serial_run.output}")
        saved_live.append(serial_run.seconds - adapted_run.seconds)
        saved_prebuilt.append(serial_run.seconds - threaded_run.seconds)

    share = median(saved_live) / median(saved_prebuilt)
    detail = f"{median(saved_live):.2f} s / {median(saved_prebuilt):.2f} s"
    yield Figure("time saved live / by prebuilt OpenMP", 100 * share, "%", 80, detail, at_least=True)
    yield Figure("swaps in a short run", short_run["swaps"], "", 0)
    harmed_run = json.loads(_adapt(serial, steps // 2, "--remedy", "-O0").output)
    yield Figure("reversals of a harmful swap", harmed_run["reversals"], "", 1, at_least=True)


def _timed(*command: object) -> _Run:
    began = time.perf_counter()
    output = subprocess.check_output([str(word) for word in command], text=True)
    return _Run(time.perf_counter() - began, output)


def _adapt(program: Path, steps: int, *options: str) -> _Run:
    """Runs the command and not the function, so that tracetune's own start counts."""
    arguments = ["--run", f"{program} {steps}", "--kernel", _LIVE_KERNEL, "--baseline", _LIVE_FLAGS, "-f", "json"]
    return _timed(sys.executable, "-m", "tracetune", "adapt", *arguments, *options)


def pass_order(_: Path) -> Iterator[Figure]:
    result = tracetune.tune(EXAMPLES / "passes.toml", traces=False)
    finalist = result["closest"] or result
    low, high = finalist["gain_interval"]
    wrong = (tracetune.trials(result["id"]).status == "wrong answer").sum()
    detail = f"{low:.2f} to {high:.2f}; {result['trials']} trials, {wrong} with wrong output, on {os.cpu_count()} cores"
    yield Figure("the best order of passes / clang -O3", finalist["gain"], "×", detail=detail)
