"""Whether tuning fools itself, and how its search compares with OpenTuner's and with chance."""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import tracetune
from benchmarks.figures import Figure
from benchmarks.recorder import PROGRAMS
from benchmarks.remeasure import compiled, speedups
from tracetune.tuning.experiments.experiment import EXAMPLES

_SEEDS, _THEIR_SECONDS, _ROUNDS = (1, 2, 3), 48, 21
_OUR_SECONDS = 11  # a quarter, less what a last run may overshoot
_BY_HAND = ["-O3", "-march=native", "-funroll-loops"]
# Bursts of work on as many cores as there are, so that it does disturb
_NEIGHBOUR = """import os, random, time
for _ in range(os.cpu_count() - 1):
    if not os.fork(): break
parent = os.getppid()
while os.getppid() == parent:
    until = time.monotonic() + random.uniform(0, 0.4)
    while time.monotonic() < until: bytearray(1 << 20)
    time.sleep(random.uniform(0, 0.1))
"""


def run() -> Iterator[Figure]:
    yield from honesty()
    yield from search()


def honesty() -> Iterator[Figure]:
    def tuned(fast: int, seed: int) -> dict:
        changes = {"flags": "none", "defines": {"TAG": list(range(8))}, "cflags": f"-DFAST={fast}"}
        return tracetune.tune(PROGRAMS / "planted.c", traces=False, budget=5, seed=seed, **changes)

    with subprocess.Popen([sys.executable, "-c", _NEIGHBOUR]) as neighbour:
        try:
            false = sum(tuned(-1, seed)["improved"] for seed in range(40))
            yield Figure("wins claimed among equal binaries, of 40", false, "", 2)
            found = sum(tuned(1 + seed % 7, seed)["settings"] == {"TAG": str(1 + seed % 7)} for seed in range(10))
            yield Figure("planted 20% gains found, of 10", found, "", 8, at_least=True)
        finally:
            neighbour.kill()


def search() -> Iterator[Figure]:
    gains, errors, walls = defaultdict(list), defaultdict(list), defaultdict(float)
    for source in (EXAMPLES / f"{name}.c" for name in ("matmul", "stencil", "spmv", "branchy")):
        with tempfile.TemporaryDirectory() as scratch:
            claims = {}
            for seed in _SEEDS:
                for name in ("OpenTuner", "auto", "random"):
                    began = time.monotonic()
                    claims[name, seed] = _searched(name, source, seed, Path(scratch, f"{name}-{seed}"))
                    walls[name] += time.monotonic() - began
            flags = {key: claim["flags"] for key, claim in claims.items()} | {
                ("-O3", 0): ["-O3"],
                ("hand", 0): _BY_HAND,
            }
            programs = {key: [compiled(source, own, Path(scratch, f"{key[0]}{key[1]}"))] for key, own in flags.items()}
            measured = speedups(programs, ("-O3", 0), _ROUNDS)
        for key, gain in measured.items():
            gains[key[0]].append(gain)
            errors[key[0]] += [100 * abs(claims[key]["speedup"] / gain - 1)] if key in claims else []
        means = {name: geometric_mean(gain for key, gain in measured.items() if key[0] == name) for name in gains}
        detail = ", ".join(f"{name} {means[name]:.2f}×" for name in ("OpenTuner", "random", "hand"))
        yield Figure(f"{source.stem}: the default over -O3", means["auto"], "×", detail=detail)
    means = {name: geometric_mean(own) for name, own in gains.items()}
    for name, label in (("OpenTuner", "OpenTuner's"), ("hand", "native, unrolled"), ("random", "random search's")):
        detail, floor = f"{means['auto']:.3f}× / {means[name]:.3f}×", None if name == "random" else 1
        yield Figure(
            f"the default's speed-up / {label}", means["auto"] / means[name], "×", floor, detail, at_least=True
        )
    yield Figure("its wall time / OpenTuner's", walls["auto"] / walls["OpenTuner"], "×", 0.25)
    yield Figure(
        "worst error of a claimed speed-up", max(errors["auto"]), "%", 10, f"OpenTuner {max(errors['OpenTuner']):.0f}%"
    )


def _searched(name: str, source: Path, seed: int, folder: Path) -> dict:
    if name != "OpenTuner":
        return tracetune.tune(source, traces=False, strategy=name, budget=_OUR_SECONDS, seed=seed)
    folder.mkdir()
    script = Path(__file__).with_name("with_opentuner.py")
    subprocess.run(
        [sys.executable, "-P", script, source, str(_THEIR_SECONDS), str(seed), folder], cwd=folder, check=True
    )
    return json.loads((folder / "best.json").read_text())
