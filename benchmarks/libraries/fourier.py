"""The planned Fourier transform against FFTW, and its trees against a search on sizes that they have not seen."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

import tracetune
from benchmarks.figures import Figure
from benchmarks.libraries.measured import Measured, measured
from benchmarks.remeasure import compiled
from tracetune.examples.fft_codelets import codelets
from tracetune.recorder.building import INCLUDE
from tracetune.tuning.experiments.experiment import EXAMPLES
from tracetune.tuning.experiments.machine_facts import machine_facts

_FFTW_SOURCE = Path(__file__).parents[1] / "programs" / "fftw.c"
_SIZES = (48, 60, 64, 100, 128, 210, 256, 323, 360, 512, 715, 1000, 1024, 1155, 1368, 2048, 2431, 3600, 4096, 6840)
_UNSEEN_SIZES = (84, 112, 198, 280, 384, 476, 640, 780, 896, 1330, 1536, 1870, 2560, 3003, 4320, 5120)
_ROUNDS = 7
_BUDGET_S = 100


def run(folder: Path) -> Iterator[Figure]:
    planned = _plan(_SIZES, folder / "seen")
    _plan(_UNSEEN_SIZES, folder / "unseen")
    if seen := [size for size in _UNSEEN_SIZES if f"radix(n={size})" in planned["graph"]]:
        sys.exit(f"the trees have seen the sizes {seen}")

    (folder / "fft_codelets.h").write_text(codelets(machine_facts()["vector_bytes"]))
    (folder / "trees").mkdir()
    (folder / "trees/tracetune_choice.h").write_text(planned["c"])
    flags = ["-O2", "-march=native", "-fopenmp", f"-I{folder}", f"-I{EXAMPLES}"]
    with_plans = compiled(EXAMPLES / "fft.c", [*flags, f"-I{INCLUDE}"], folder / "with-plans")
    with_trees = compiled(EXAMPLES / "fft.c", [*flags, f"-I{folder}/trees"], folder / "with-trees")
    fftw = folder / "fftw"
    subprocess.run(["gcc", "-O2", f"-I{INCLUDE}", _FFTW_SOURCE, "-o", fftw, "-lfftw3"], check=True)

    def against(other: Path, plans: Path, size: int) -> float:
        """The other program's time over that with these plans."""
        pairs = [(measured(other, size), measured(with_plans, size, TRACETUNE_PLANS=plans)) for _ in range(_ROUNDS)]
        _check(*pairs[0], size)
        return median(theirs.seconds / ours.seconds for theirs, ours in pairs)

    shares = [against(fftw, folder / "seen", size) for size in _SIZES]
    detail = f"{min(shares):.0%} to {max(shares):.0%} over {len(_SIZES)} sizes"
    yield Figure("the transform's speed / FFTW's", 100 * geometric_mean(shares), "%", 60, detail, at_least=True)
    losses = [against(with_trees, folder / "unseen", size) for size in _UNSEEN_SIZES]
    detail = f"at most {max(losses) - 1:.0%}, on {len(_UNSEEN_SIZES)} unseen sizes"
    yield Figure("its trees' loss against a search", 100 * (geometric_mean(losses) - 1), "%", 10, detail)


def _plan(sizes: Sequence[int], plans: Path) -> dict:
    planned = tracetune.plan(EXAMPLES / "fft.toml", sizes=sizes, budget=_BUDGET_S, traces=False)
    plans.write_text(planned["plans"])
    return planned


def _check(one: Measured, other: Measured, size: int) -> None:
    if not np.allclose(one.results, other.results, rtol=1e-9, atol=1e-6):
        sys.exit(f"the transforms of {size} points disagree: {one.results} and {other.results}")
