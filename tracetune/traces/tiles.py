"""A pyramid of time by call path, from which the timeline finds what dominates a pixel.

A tile of level k covers tile_rows × FAN_OUT^k rows, aligned to the trace's first row. One that spans
two locations means nothing, and no pixel ever holds it whole.
"""

import numpy as np

from tracetune.basics.arrays import I32, I64, Array, OutI32, OutI64, offsets_of
from tracetune.basics.kernels import kernel
from tracetune.traces.spill import Spill, Spilled
from tracetune.traces.tables import Rows, Shares, Tiles

FAN_OUT_BITS = 3
LEVELS = 5


def level_offsets(row_count: int, tile_rows: int) -> Array:
    """Where each level begins among the tiles, and lastly their number."""
    return offsets_of([row_count // (tile_rows << FAN_OUT_BITS * level) for level in range(LEVELS)])


def build_tiles(rows: Rows, path_count: int, tile_rows: int, spill: Spill) -> tuple[Tiles, list[list[Spilled]]]:
    """The shares are spilled, in pieces, since they can be as large as the rows."""
    pieces: list[list[list[Spilled]]] = [[] for _ in range(LEVELS)]
    sizes = [[np.zeros(0, np.int64)] for _ in range(LEVELS)]
    largest = tile_rows << FAN_OUT_BITS * (LEVELS - 1)
    for first in range(0, len(rows), largest):
        stop = min(first + largest, len(rows))
        shares = Shares(
            rows.path[first:stop], np.diff(rows.time[first:stop], append=rows.time[min(stop, len(rows) - 1)])
        )
        bounds = np.arange(0, stop - first + 1, tile_rows)
        for level in range(LEVELS):
            shares, offsets = _added_up(shares, bounds, path_count)
            pieces[level].append([spill.put(shares.path), spill.put(shares.ticks)])
            sizes[level].append(np.diff(offsets))
            bounds = offsets[:: 1 << FAN_OUT_BITS].copy()
    spill.close()
    counts = [np.concatenate(level) for level in sizes]
    times = [rows.time[:: tile_rows << FAN_OUT_BITS * level][: len(count)] for level, count in enumerate(counts)]
    # One entry more than there are tiles, so that the last tile has an end.
    tiles = Tiles(np.concatenate([*times, [0]]), offsets_of(np.concatenate(counts)))
    return tiles, [piece for level in pieces for piece in level]


def _added_up(shares: Shares, bounds: Array, path_count: int) -> tuple[Shares, Array]:
    most = min(len(shares), (len(bounds) - 1) * path_count)
    added = Shares(np.empty(most, np.int32), np.empty(most, np.int64))
    offsets = np.zeros(len(bounds), np.int64)
    _add_up(shares.path, shares.ticks, bounds, np.zeros(path_count, np.int64), added.path, added.ticks, offsets)
    return added.take(slice(offsets[-1])), offsets


@kernel
def _add_up(
    path: I32, ticks: I64, bounds: I64, place: OutI64, out_path: OutI32, out_ticks: OutI64, offsets: OutI64
) -> None:
    count = 0
    for tile in range(len(bounds) - 1):
        for index in range(bounds[tile], bounds[tile + 1]):
            if place[path[index]] <= offsets[tile]:
                out_path[count] = path[index]
                out_ticks[count] = 0
                count += 1
                place[path[index]] = count
            out_ticks[place[path[index]] - 1] += ticks[index]
        offsets[tile + 1] = count
