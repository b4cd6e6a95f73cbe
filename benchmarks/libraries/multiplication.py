"""The generated matrix multiplication, against the OpenBLAS that comes with numpy."""

import sys
import timeit
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import tracetune
from benchmarks.figures import Figure
from benchmarks.libraries.measured import measured
from tracetune.tuning.experiments.experiment import EXAMPLES

_SIZE = 1000
_ROUNDS = 15
_CALLS = 4  # as many as the example times


def run(folder: Path) -> Iterator[Figure]:
    tuned = tracetune.tune(EXAMPLES / "gemm.toml", traces=False)
    tracetune.trial(tuned["best"], program=folder / "gemm")
    index = np.arange(_SIZE**2).reshape(_SIZE, _SIZE)
    a, b, c = index * 7 % 13 - 6.0, index * 5 % 11 - 4.0, np.empty(index.shape)

    shares = []
    with threadpool_limits(1):
        for _ in range(_ROUNDS):
            ours = measured(folder / "gemm", _SIZE)
            shares.append(min(timeit.repeat(lambda: np.matmul(a, b, out=c), number=1, repeat=_CALLS)) / ours.seconds)
    if ours.results != [(c * (index % 1009 + 1)).sum()]:
        sys.exit("the generated multiplication and OpenBLAS disagree")
    blas = next(library for library in threadpool_info() if library["internal_api"] == "openblas")
    detail = f"{2 * _SIZE**3 / ours.seconds / 1e9:.0f} Gflop/s; OpenBLAS {blas['version']} for {blas['architecture']}"
    yield Figure("the multiplication's speed / OpenBLAS's", 100 * median(shares), "%", 70, detail, at_least=True)
