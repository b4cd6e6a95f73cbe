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

import tracetune
from benchmarks.figures import Figure
from benchmarks.recorder import PROGRAMS
from benchmarks.remeasure import compiled, speedups
from tracetune.recorder.building import INCLUDE
from tracetune.tuning.experiments.experiment import EXAMPLES
from tracetune.tuning.knowledge import files
from tracetune.tuning.results.database import Results

_UNSEEN = (6, 11, 16, 19, 28, 37, 50, 64, 74, 89, 120, 133, 151, 194, 225, 283, 330, 377, 450, 509)
_KERNELS, _COLD_TRIALS = 12, 20
_PAIRS, _RUN_S = 11, 5.0


def run() -> Iterator[Figure]:
    for part in (dispatcher, multiversion, live, warm_start, pass_order):
        with tempfile.TemporaryDirectory() as scratch:
            yield from part(Path(scratch))


def dispatcher(folder: Path) -> Iterator[Figure]:
    learned, methods = tracetune.learn(EXAMPLES / "dft.toml"), ("mixed_radix", "direct", "radix_2", "bluestein")
    main = (
        '#include <stdio.h>\n#include <stdlib.h>\nint main(int c, char **v) { printf("%d", dft_version(atol(v[1]))); }'
    )
    (folder / "ask.c").write_text(learned["c"] + main)
    ask = compiled(folder / "ask.c", [], folder / "ask")
    programs = {each: compiled(EXAMPLES / "dft.c", ["-O3", f"-DMETHOD={each}"], folder / each) for each in methods}
    losses: dict[str, list[float]] = {each: [] for each in ("dispatcher", "mixed_radix", "direct", "bluestein")}
    for size in _UNSEEN:
        allowed = {each: [programs[each], size] for each in methods if each != "radix_2" or size.bit_count() == 1}
        gains = speedups(allowed, "mixed_radix", 7)
        gains["dispatcher"] = gains[
            learned["versions"][int(subprocess.check_output([ask, str(size)]))]["label"].partition("=")[2]
        ]
        for name, own in losses.items():
            own.append(max(gains.values()) / gains[name])
    ours, *singles = (geometric_mean(own) for own in losses.values())
    detail = f"on {len(_UNSEEN)} unseen sizes; cross-validation said {learned['cross_validated_loss']:.1%}"
    yield Figure("the dispatcher's loss against the best", 100 * (ours - 1), "%", 5, detail)
    yield Figure("its speed / the best single version's", min(singles) / ours, "×", 1, at_least=True)


def multiversion(folder: Path) -> Iterator[Figure]:
    source, both = PROGRAMS / "calls_of_sweep.c", folder / "versions"
    found = tracetune.multiversion(source, "sweep", program=both)
    alone = {
        flags: [compiled(source, [*flags.split(), "-ffp-contract=off"], folder / str(at)), 20000]
        for at, flags in enumerate(found["versions"])
    }
    gains = speedups(alone, "-O3", 21)
    yield Figure(
        "best version built alone / the run's pick",
        max(gains.values()) / gains[found["kept"]],
        "×",
        1.05,
        found["kept"],
    )

    # With one candidate the choice is the same in every run, which leaves the cost of choosing.
    tracetune.multiversion(source, "sweep", [found["kept"]], program=both, runs=False)
    pairs = []
    for _ in range(101):
        programs = random.sample([both, alone[found["kept"]][0]], 2)
        seconds = {each: float(subprocess.check_output([each, "30000"]).split()[1]) for each in programs}
        pairs.append(seconds[both] / seconds[alone[found["kept"]][0]])
    yield Figure("its overhead once settled", 100 * (median(pairs) - 1), "%", 2, f"median of {len(pairs)} pairs")


def live(folder: Path) -> Iterator[Figure]:
    """The kernel is vectorised and unrolled already, so that only threads are left to gain from."""
    kernel, flags = EXAMPLES / "power_kernel.c", "-O3 -march=native -ffp-contract=off -funroll-loops"
    serial, threaded = (
        compiled(EXAMPLES / "power.c", [*flags.split(), *more, f"-I{INCLUDE}", kernel], folder / name)
        for name, more in (("serial", []), ("threaded", ["-fopenmp"]))
    )

    def timed(*command: object) -> tuple[float, str]:
        began, output = time.perf_counter(), subprocess.check_output(list(map(str, command)), text=True)
        return time.perf_counter() - began, output

    def adapted(steps: int, *more: str) -> tuple[float, dict]:
        options = ["--run", f"{serial} {steps}", "--kernel", kernel, "--baseline", flags, "-f", "json", *more]
        seconds, output = timed(sys.executable, "-m", "tracetune", "adapt", *options)
        return seconds, json.loads(output)

    short = adapted(40)[1]
    steps, saved = round(_RUN_S * 400 / timed(serial, 400)[0]), []
    for _ in range(_PAIRS):
        (alone, expected), (prebuilt, _), (ours, found) = timed(serial, steps), timed(threaded, steps), adapted(steps)
        if found["output"] != expected.strip():
            sys.exit(f"the adapted program printed {found['output']}, not {expected}")
        saved.append((alone - ours, alone - prebuilt))
    ours, prebuilt = map(median, zip(*saved, strict=True))
    yield Figure(
        "time saved live / by prebuilt OpenMP",
        100 * ours / prebuilt,
        "%",
        80,
        f"{ours:.2f} s / {prebuilt:.2f} s",
        at_least=True,
    )
    yield Figure("swaps in a short run", short["swaps"], "", 0)
    yield Figure(
        "reversals of a harmful swap", adapted(steps // 2, "--remedy", "-O0")[1]["reversals"], "", 1, at_least=True
    )


def warm_start(folder: Path) -> Iterator[Figure]:
    """A search has reached a result with its first trial that, measured again, is within 3% of it."""
    source, cold, learned = PROGRAMS / "kernels.c", {}, {}
    for kernel in range(1, _KERNELS + 1):
        files.own_file().unlink(missing_ok=True)
        cold[kernel] = tracetune.tune(source, cflags=f"-DKERNEL={kernel}", trials=_COLD_TRIALS, budget=14)
        learned[kernel] = files.own_entries()
    counts, shares = [], []
    for kernel, found in cold.items():
        files.own_file().unlink(missing_ok=True)
        files.add_entries(files.own_file(), [entry for other in learned if other != kernel for entry in learned[other]])
        warm = tracetune.tune(
            source, cflags=f"-DKERNEL={kernel}", trials=_COLD_TRIALS // 2, budget=12, warm_start=True, traces=False
        )
        searches = [
            [each for each in Results.find(own["id"]).trials if each.strategy not in ("pruning", "reference")]
            for own in (found, warm)
        ]
        # Only the trials that led their search at some point can have been the first to reach anything.
        leaders = [
            [each for at, each in enumerate(own) if each.cost < min((one.cost for one in own[:at]), default=2)]
            for own in searches
        ]
        wanted = {
            tuple(flags) for flags in (found["flags"], warm["flags"], *(each.flags for own in leaders for each in own))
        }
        programs = {
            flags: [compiled(source, [*flags, f"-DKERNEL={kernel}"], folder / str(at))]
            for at, flags in enumerate(wanted)
        }
        gains = speedups(programs, tuple(found["flags"]), 15)
        first = [
            next((each.number for each in own if gains[tuple(each.flags)] > 0.97), _COLD_TRIALS) for own in leaders
        ]
        counts.append(first)
        shares.append(gains[tuple(warm["flags"])])
    cold_trials, warm_trials = map(sum, zip(*counts, strict=True))
    detail = f"{_COLD_TRIALS // 2} trials against {_COLD_TRIALS}, {_KERNELS} kernels"
    yield Figure("a warm search's speed / a cold one's", geometric_mean(shares), "×", 0.97, detail, at_least=True)
    yield Figure(
        "trials until that result, warm / cold", warm_trials / cold_trials, "×", 0.5, f"{warm_trials} / {cold_trials}"
    )


def pass_order(_: Path) -> Iterator[Figure]:
    found = tracetune.tune(EXAMPLES / "passes.toml", traces=False)
    best = found["closest"] or found
    low, high = best["gain_interval"]
    wrong = (tracetune.trials(found["id"]).status == "wrong answer").sum()
    detail = f"{low:.2f} to {high:.2f}; {found['trials']} trials, {wrong} with wrong output, on {os.cpu_count()} cores"
    yield Figure("the best order of passes / clang -O3", best["gain"], "×", detail=detail)
