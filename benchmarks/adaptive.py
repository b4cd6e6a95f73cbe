"""Dispatchers, multiversioning, live recompilation, warm starts and the order of passes, on real programs."""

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
from tracetune.tuning.knowledge import files
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import Trial

_PROGRAMS = Path(__file__).with_name("programs")


def run() -> Iterator[Figure]:
    for part in (dispatcher, multiversion, live, warm_start, pass_order):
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


_KERNELS_SOURCE = _PROGRAMS / "kernels.c"
_KERNELS = range(1, 13)
_COLD_TRIALS = 20
_WARM_TRIALS = 10
_AS_FAST = 0.97  # a search has reached a result with its first trial that, measured again, has this share of its speed


def warm_start(folder: Path) -> Iterator[Figure]:
    """Tunes each kernel knowing nothing, and then again with half the trials and what the other kernels taught."""
    cold_results = {}
    entries = {}
    for kernel in _KERNELS:
        files.own_file().unlink(missing_ok=True)
        cold_results[kernel] = _tune_kernel(kernel, trials=_COLD_TRIALS, budget=14)
        entries[kernel] = files.own_entries()

    cold_trials = 0
    warm_trials = 0
    warm_speeds = []
    for kernel, cold in cold_results.items():
        files.own_file().unlink(missing_ok=True)
        others = [entry for other in _KERNELS if other != kernel for entry in entries[other]]
        files.add_entries(files.own_file(), others)
        warm = _tune_kernel(kernel, trials=_WARM_TRIALS, budget=12, warm_start=True, traces=False)

        cold_leaders = _leaders(cold)
        warm_leaders = _leaders(warm)
        flag_sets = [cold["flags"], warm["flags"], *(trial.flags for trial in cold_leaders + warm_leaders)]
        speeds = _speeds_of(flag_sets, cold["flags"], kernel, folder)
        cold_trials += _trials_to_reach(cold_leaders, speeds)
        warm_trials += _trials_to_reach(warm_leaders, speeds)
        warm_speeds.append(speeds[tuple(warm["flags"])])

    speed = geometric_mean(warm_speeds)
    detail = f"{_WARM_TRIALS} trials against {_COLD_TRIALS}, {len(_KERNELS)} kernels"
    yield Figure("a warm search's speed / a cold one's", speed, "×", _AS_FAST, detail, at_least=True)
    detail = f"{warm_trials} / {cold_trials}"
    yield Figure("trials until that result, warm / cold", warm_trials / cold_trials, "×", 0.5, detail)


def _tune_kernel(kernel: int, **options: object) -> dict:
    return tracetune.tune(_KERNELS_SOURCE, cflags=f"-DKERNEL={kernel}", **options)


def _leaders(result: dict) -> list[Trial]:
    """Returns the trials that led their search at some point. Only they can have been the first to reach anything."""
    leaders: list[Trial] = []
    for trial in Results.find(result["id"]).trials:
        is_from_the_search = trial.strategy not in ("pruning", "reference")
        if is_from_the_search and (not leaders or trial.cost < leaders[-1].cost):
            leaders.append(trial)
    return leaders


def _speeds_of(flag_sets: list[list[str]], reference: list[str], kernel: int, folder: Path) -> dict:
    """Builds and times the kernel anew. Returns its speed over the reference's, by the tuple of its flags."""
    commands = {}
    for number, flags in enumerate({tuple(flags) for flags in flag_sets}):
        commands[flags] = [compiled(_KERNELS_SOURCE, [*flags, f"-DKERNEL={kernel}"], folder / str(number))]
    return speedups(commands, tuple(reference), 15)


def _trials_to_reach(leaders: list[Trial], speeds: dict) -> int:
    for trial in leaders:
        if speeds[tuple(trial.flags)] > _AS_FAST:
            return trial.number
    return _COLD_TRIALS


def pass_order(_: Path) -> Iterator[Figure]:
    result = tracetune.tune(EXAMPLES / "passes.toml", traces=False)
    finalist = result["closest"] or result
    low, high = finalist["gain_interval"]
    wrong = (tracetune.trials(result["id"]).status == "wrong answer").sum()
    detail = f"{low:.2f} to {high:.2f}; {result['trials']} trials, {wrong} with wrong output, on {os.cpu_count()} cores"
    yield Figure("the best order of passes / clang -O3", finalist["gain"], "×", detail=detail)
