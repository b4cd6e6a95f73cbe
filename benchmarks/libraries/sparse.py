"""The model's register block against the best of all 64, on matrices of unlike structure."""

import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from statistics import mean, median

import numpy as np
from scipy import io, sparse

import tracetune
from benchmarks.figures import Figure
from benchmarks.libraries.measured import measured
from tracetune.tuning.experiments.experiment import EXAMPLES

Block = tuple[int, int]

_BLOCKS = list(product(range(1, 9), repeat=2))
_LEADERS = 6
_ROUNDS = 9
_CLOSE = 1.10
_ENDLESS_CALLS = 1e9  # so that the model picks the fastest block, whatever its conversion costs


def _grid(side: int, dimensions: int) -> sparse.spmatrix:
    """Couples each node to all that touch it."""
    line = sparse.diags([1.0, 1.0, 1.0], [-1, 0, 1], (side, side))
    return line if dimensions == 1 else sparse.kron(_grid(side, dimensions - 1), line, "coo")


def _scattered(rows: int, columns: int, count: int, skew: float = 1.0) -> sparse.spmatrix:
    """With `skew`, few rows and columns have most of the entries."""
    rng = np.random.default_rng(1)
    places = [(size * rng.random(count) ** skew).astype(int) for size in (rows, columns)]
    return sparse.coo_matrix((np.ones(count), places), (rows, columns))


def _of_blocks(pattern: sparse.spmatrix, rows: int, columns: int) -> sparse.spmatrix:
    return sparse.kron(pattern, np.ones((rows, columns)), "coo")


def _two_kinds() -> sparse.spmatrix:
    return sparse.block_diag([_of_blocks(_grid(60, 2), 2, 2), _of_blocks(_grid(50, 2), 4, 4)])


_MATRICES: dict[str, Callable[[], sparse.spmatrix]] = {
    "a solid, 3 unknowns a node": lambda: _of_blocks(_grid(14, 3), 3, 3),
    "a shell, 6 unknowns a node": lambda: _of_blocks(_grid(42, 2), 6, 6),
    "a flow, 5 unknowns a node": lambda: _of_blocks(_grid(10, 3), 5, 5),
    "two kinds of node": _two_kinds,
    "a scalar stencil": lambda: _grid(250, 2),
    "a wide band": lambda: sparse.diags(np.ones(41), range(-20, 21), (13_000, 13_000)),
    "scattered": lambda: _scattered(50_000, 50_000, 500_000),
    "a power-law graph": lambda: _scattered(60_000, 60_000, 500_000, skew=3),
    "scattered blocks of 2 by 7": lambda: _of_blocks(_scattered(4000, 3000, 40_000), 2, 7),
    "blocks of 8 by 8, with noise": lambda: (
        _of_blocks(_scattered(1000, 1000, 8000), 8, 8) + _scattered(8000, 8000, 20_000)
    ),
}


def run(folder: Path) -> Iterator[Figure]:
    experiment = EXAMPLES / "blocked.toml"
    first = tracetune.predict(experiment, traces=False)
    tracetune.trial(first["proof"]["best"], program=folder / "blocked")
    yield Figure("the machine's profile, measured once", first["profile_seconds"], " s")

    losses = []
    losses_of_model = []
    costs = []
    for name, make in _MATRICES.items():
        matrix = sparse.coo_matrix(make())
        matrix.eliminate_zeros()
        io.mmwrite(folder / "matrix.mtx", matrix, symmetry="general")
        result = tracetune.predict(experiment, args=str(folder / "matrix.mtx"), calls=_ENDLESS_CALLS, proves=False)
        chosen, favourite = (_block_of(result[key]) for key in ("settings", "models_settings"))
        times, search_s = _search(folder, {chosen, favourite})
        best = min(times, key=times.__getitem__)
        losses.append(times[chosen] / times[best])
        losses_of_model.append(times[favourite] / times[best])
        costs.append(result["seconds"] / search_s)
        yield Figure(f"loss on {name}", 100 * (losses[-1] - 1), "%", detail=f"{chosen} against {best}")

    close, close_by_model = (sum(loss <= _CLOSE for loss in each) for each in (losses, losses_of_model))
    detail = f"of {len(losses)}; {close_by_model} without the runs that check the model"
    yield Figure("matrices within 10% of the best block", close, "", 8, detail, at_least=True)
    yield Figure("the choice's cost / one run of every block", mean(costs), "×", 0.1, f"at most {max(costs):.2f}")


def _block_of(settings: dict[str, str]) -> Block:
    return int(settings.get("ROWS", 1)), int(settings.get("COLUMNS", 1))


def _search(folder: Path, chosen: set[Block]) -> tuple[dict[Block, float], float]:
    """Returns the relative times of the best blocks and the chosen ones, and the seconds for one run of all."""

    def seconds(block: Block) -> float:
        return measured(folder / "blocked", *block, folder / "matrix.mtx").seconds

    began = time.perf_counter()
    first = {block: seconds(block) for block in _BLOCKS}
    search_s = time.perf_counter() - began
    leaders = {*sorted(_BLOCKS, key=lambda block: min(first[block], seconds(block)))[:_LEADERS], *chosen}
    rounds = [{block: seconds(block) for block in leaders} for _ in range(_ROUNDS)]
    return {block: median(times[block] / mean(times.values()) for times in rounds) for block in leaders}, search_s
