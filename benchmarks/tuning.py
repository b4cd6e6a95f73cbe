"""Whether tuning fools itself on a really busy machine, and how its search compares with OpenTuner's and chance."""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import tracetune
from benchmarks.figures import Figure
from benchmarks.recorder import PROGRAMS
from benchmarks.remeasure import compiled, speedups
from tracetune.tuning.experiments.experiment import EXAMPLES

_PROGRAMS = ("matmul", "stencil", "spmv", "branchy")
_TUNERS = ("OpenTuner", "auto", "random")
_SEEDS = (1, 2, 3)
_OPENTUNER_BUDGET_S = 48
_OUR_BUDGET_S = 11  # a quarter of that, less what the last run may overshoot
_REMEASURED_ROUNDS = 21
_BY_HAND = ["-O3", "-march=native", "-funroll-loops"]

# Works in bursts on every core, so that it really disturbs the timed runs.
_NOISY_NEIGHBOUR = """
import os, random, time
for _ in range(os.cpu_count() - 1):
    if not os.fork():
        break
parent = os.getppid()
while os.getppid() == parent:
    until = time.monotonic() + random.uniform(0, 0.4)
    while time.monotonic() < until:
        bytearray(1 << 20)
    time.sleep(random.uniform(0, 0.1))
"""


@dataclass
class _Winner:
    """The flags that one tuner found for one program."""

    tuner: str
    flags: list[str]
    claimed: float | None = None  # the speed-up over -O3, as the tuner reports it
    measured: float = 0.0  # the speed-up, timed independently afterwards


def run() -> Iterator[Figure]:
    yield from honesty()
    yield from search()


def honesty() -> Iterator[Figure]:
    with subprocess.Popen([sys.executable, "-c", _NOISY_NEIGHBOUR]) as neighbour:
        try:
            false_wins = sum(_tune_planted(fast_tag=-1, seed=seed)["improved"] for seed in range(40))
            yield Figure("wins claimed among equal binaries, of 40", false_wins, "", 2)

            gains_found = 0
            for seed in range(10):
                fast_tag = 1 + seed % 7
                if _tune_planted(fast_tag, seed)["settings"] == {"TAG": str(fast_tag)}:
                    gains_found += 1
            yield Figure("planted 20% gains found, of 10", gains_found, "", 8, at_least=True)
        finally:
            neighbour.kill()


def search() -> Iterator[Figure]:
    all_winners = []
    for program in _PROGRAMS:
        winners = _winners_for(EXAMPLES / f"{program}.c")
        all_winners += winners
        means = _mean_speedups(winners)
        detail = ", ".join(f"{tuner} {means[tuner]:.2f}×" for tuner in ("OpenTuner", "random", "hand"))
        yield Figure(f"{program}: the default over -O3", means["auto"], "×", detail=detail)
    yield from _overall_figures(all_winners)


def _overall_figures(winners: list[_Winner]) -> Iterator[Figure]:
    means = _mean_speedups(winners)
    rivals = (("OpenTuner", "OpenTuner's", 1), ("hand", "native, unrolled", 1), ("random", "random search's", None))
    for rival, label, floor in rivals:
        detail = f"{means['auto']:.3f}× / {means[rival]:.3f}×"
        ratio = means["auto"] / means[rival]
        yield Figure(f"the default's speed-up / {label}", ratio, "×", floor, detail, at_least=True)

    ours = [winner for winner in winners if winner.tuner == "auto"]
    theirs = [winner for winner in winners if winner.tuner == "OpenTuner"]
    detail = f"OpenTuner {_worst_error_percent(theirs):.0f}%"
    yield Figure("worst error of a claimed speed-up", _worst_error_percent(ours), "%", 10, detail)


def _tune_planted(fast_tag: int, seed: int) -> dict:
    """Tunes eight versions of a program. Only the one whose TAG is `fast_tag` is faster than the others."""
    changes = {"flags": "none", "defines": {"TAG": list(range(8))}, "cflags": f"-DFAST={fast_tag}"}
    return tracetune.tune(PROGRAMS / "planted.c", traces=False, budget=5, seed=seed, **changes)


def _winners_for(source: Path) -> list[_Winner]:
    """Lets each tuner search with each seed, and then times all their winners against -O3."""
    with tempfile.TemporaryDirectory() as scratch:
        winners = []
        for seed in _SEEDS:
            for tuner in _TUNERS:
                claim = _run_tuner(tuner, source, seed, Path(scratch, f"{tuner}-{seed}"))
                winners.append(_Winner(tuner, claim["flags"], claim["speedup"]))
        winners.append(_Winner("hand", _BY_HAND))

        commands = {"-O3": [compiled(source, ["-O3"], Path(scratch, "baseline"))]}
        for index, winner in enumerate(winners):
            commands[index] = [compiled(source, winner.flags, Path(scratch, f"winner{index}"))]
        measured = speedups(commands, "-O3", _REMEASURED_ROUNDS)
    for index, winner in enumerate(winners):
        winner.measured = measured[index]
    return winners


def _run_tuner(tuner: str, source: Path, seed: int, folder: Path) -> dict:
    if tuner != "OpenTuner":
        return tracetune.tune(source, traces=False, strategy=tuner, budget=_OUR_BUDGET_S, seed=seed)
    folder.mkdir()
    script = Path(__file__).with_name("with_opentuner.py")
    command = [sys.executable, "-P", script, source, str(_OPENTUNER_BUDGET_S), str(seed), folder]
    subprocess.run(command, cwd=folder, check=True)
    return json.loads((folder / "best.json").read_text())


def _mean_speedups(winners: list[_Winner]) -> dict[str, float]:
    by_tuner = defaultdict(list)
    for winner in winners:
        by_tuner[winner.tuner].append(winner.measured)
    return {tuner: geometric_mean(measured) for tuner, measured in by_tuner.items()}


def _worst_error_percent(winners: list[_Winner]) -> float:
    return max(100 * abs(winner.claimed / winner.measured - 1) for winner in winners)
