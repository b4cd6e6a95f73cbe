"""Finds calls in the rows.

A trace stores rows, not calls. A call begins at a row of its own path: an enter, or the row at which a suspended
task goes on. It lasts while the rows stay within the path's subtree and the path is not entered anew.
"""

import numpy as np

from tracetune.basics.arrays import I32, I64, U8, Array, Bools, OutGridI64, OutI64
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.codes import ENTER_FLAG, ROOT
from tracetune.traces.tables import Paths, Rows


def find_calls(
    rows: Rows, paths: Paths, first: Array | int, stop: Array | int, wanted: Array, crossing: int = 0
) -> tuple[Array, Array]:
    """Returns the first row of each call of a wanted path, and the row that ends it.

    `first` and `stop` give one or several ranges of rows, each within one location. `wanted` is a mask of the paths.
    With `crossing`, only those calls are returned that cross from one block of that many rows into another.
    """
    stack = np.empty(int(paths.depth.max()) + 1, np.int64)
    firsts, stops = np.array([first, stop], np.int64).reshape(2, -1)
    most_calls = stops - firsts
    if crossing:
        # At most one whole stack of calls is open at each border between blocks.
        most_calls = np.minimum(most_calls, len(stack) * (most_calls // crossing + 1))
    calls = np.empty((2, most_calls.sum()), np.int64)
    count = _find_calls(rows.path, rows.flags, paths.subtree_end, wanted, firsts, stops, crossing, stack, calls)
    return calls[0, :count], calls[1, :count]


@helper
def ends_call(open_path: int, path: int, flags: int, subtree_end: Array) -> bool:
    """Whether a row with this path and these flags ends the running call of `open_path`."""
    if path == open_path:
        return flags & ENTER_FLAG != 0
    return bool(open_path == ROOT or path < open_path or path >= subtree_end[open_path])


@kernel
def _find_calls(
    path: I32,
    flags: U8,
    subtree_end: I32,
    wanted: Bools,
    firsts: I64,
    stops: I64,
    crossing: int,
    stack: OutI64,
    calls: OutGridI64,
) -> int:
    """`stack` holds the first rows of the calls that are open. Returns the number of calls."""
    count = 0
    for row_range in range(len(firsts)):
        first, stop = firsts[row_range], stops[row_range]
        depth = 0
        # A call is kept if it began before the present block. Without `crossing`, that holds for every call.
        block_start = first if crossing else stop
        for row in range(first, stop):
            is_last = row == stop - 1
            if row == block_start + crossing:
                block_start = row
            while depth > 0 and (is_last or ends_call(path[stack[depth - 1]], path[row], flags[row], subtree_end)):
                depth -= 1
                began = stack[depth]
                if began < block_start:
                    calls[0, count] = began
                    calls[1, count] = row
                    count += 1
            if wanted[path[row]] and (depth == 0 or path[stack[depth - 1]] != path[row]):
                stack[depth] = row
                depth += 1
    return count
