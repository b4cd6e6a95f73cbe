"""Calls, found from rows.

A call begins at a row of its own path: an enter, or the row at which a suspended call goes on. It
lasts while the rows stay within the path's subtree and the path is not entered anew.
"""

import numpy as np

from tracetune.basics.arrays import I32, I64, U8, Array, Bools, OutGridI64, OutI64
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.codes import ENTER_FLAG, ROOT
from tracetune.traces.tables import Paths, Rows


def find_calls(
    rows: Rows, paths: Paths, first: Array | int, stop: Array | int, wanted: Array, crossing: int = 0
) -> tuple[Array, Array]:
    """The first row of each call of a wanted path, and the row that ends it, in stretches of one location each.

    With `crossing`, only the calls that cross from one block of that many rows into another.
    """
    stack = np.empty(int(paths.depth.max()) + 1, np.int64)
    firsts, stops = np.array([first, stop], np.int64).reshape(2, -1)
    most = np.minimum(stops - firsts, len(stack) * ((stops - firsts) // crossing + 1)) if crossing else stops - firsts
    found = np.empty((2, most.sum()), np.int64)
    count = _find_calls(rows.path, rows.flags, paths.subtree_end, wanted, firsts, stops, crossing, stack, found)
    return found[0, :count], found[1, :count]


@helper
def ends_call(open_path: int, path: int, flags: int, subtree_end: Array) -> bool:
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
    found: OutGridI64,
) -> int:
    count = 0
    for stretch in range(len(firsts)):
        first, stop = firsts[stretch], stops[stretch]
        depth, block_start = 0, first if crossing else stop
        for row in range(first, stop):
            is_last = row == stop - 1
            if row == block_start + crossing:
                block_start = row
            while depth > 0 and (is_last or ends_call(path[stack[depth - 1]], path[row], flags[row], subtree_end)):
                depth -= 1
                began = stack[depth]
                if began < block_start:
                    found[0, count] = began
                    found[1, count] = row
                    count += 1
            if wanted[path[row]] and (depth == 0 or path[stack[depth - 1]] != path[row]):
                stack[depth] = row
                depth += 1
    return count
