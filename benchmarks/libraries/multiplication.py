"""The generated matrix multiplication, against the OpenBLAS that comes with numpy."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import tracetune
from benchmarks.figures import Figure
from benchmarks.libraries.measured import measured
from tracetune.tuning.experiments.experiment import EXAMPLES
from tracetune.tuning.experiments.machine_facts import machine_facts

_SIZE = 1000
_ROUNDS = 15
_WITH_OPENBLAS = f"""
import sys, timeit, numpy
index = numpy.arange({_SIZE} ** 2).reshape({_SIZE}, -1)
a, b, c = index * 7 % 13 - 6.0, index * 5 % 11 - 4.0, numpy.empty(index.shape)
print(min(timeit.repeat(lambda: numpy.matmul(a, b, out=c), number=1, repeat=4)), file=sys.stderr)
print((c * (index % 1009 + 1)).sum())
"""


def run(folder: Path) -> Iterator[Figure]:
    tuned = tracetune.tune(EXAMPLES / "gemm.toml", traces=False)
    tracetune.trial(tuned["best"], program=folder / "gemm")
    # On a processor that it does not know, OpenBLAS leaves the widest vectors unused.
    kernels = {"OPENBLAS_CORETYPE": "SkylakeX"} if machine_facts()["vector_bytes"] == 64 else {}
    shares = []
    for _ in range(_ROUNDS):
        ours = measured(folder / "gemm", _SIZE)
        theirs = measured(sys.executable, "-c", _WITH_OPENBLAS, OPENBLAS_NUM_THREADS=1, **kernels)
        if ours.results != theirs.results:
            sys.exit("the generated multiplication and OpenBLAS disagree")
        shares.append(theirs.seconds / ours.seconds)
    detail = f"{2 * _SIZE**3 / ours.seconds / 1e9:.0f} Gflop/s in the last round"
    yield Figure("the multiplication's speed / OpenBLAS's", 100 * median(shares), "%", 70, detail, at_least=True)
