"""Times programs in turn, with nothing of tracetune's own measuring."""

import random
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path


def compiled(source: Path, flags: Sequence[str], program: Path, compiler: str = "gcc") -> Path:
    subprocess.run([compiler, *flags, source, "-o", program, "-lm"], check=True, capture_output=True)
    return program


def speedups(commands: Mapping[object, Sequence], baseline: object, rounds: int) -> dict:
    """The median ratio of the baseline's time to each one's, within a round."""
    ratios: dict = {name: [] for name in commands}
    for _ in range(rounds):
        seconds = {}
        for name in random.sample(list(commands), len(commands)):
            began = time.perf_counter()
            subprocess.run(list(map(str, commands[name])), check=True, stdout=subprocess.DEVNULL)
            seconds[name] = time.perf_counter() - began
        for name, own in ratios.items():
            own.append(seconds[baseline] / seconds[name])
    return {name: statistics.median(own) for name, own in ratios.items()}
