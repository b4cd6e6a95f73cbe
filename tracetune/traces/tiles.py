"""A pyramid of time by call path, from which the timeline finds what dominates a pixel.

A tile of level k covers tile_rows × FAN_OUT^k rows, aligned to the trace's first row. One that spans
two locations means nothing, and no pixel ever holds it whole.
"""

import numpy as np

from tracetune.basics.arrays import I32, I64, Array, OutI32, OutI64, offsets_of
from tracetune.basics.kernels import kernel
from tracetune.traces.tables import Rows, Shares, Tiles

FAN_OUT_BITS = 3
LEVELS = 6
_TILES_AT_ONCE = 4096


def level_offsets(row_count: int, tile_rows: int) -> Array:
    """Where each level begins among the tiles, and lastly their number."""
    return offsets_of([row_count // (tile_rows << FAN_OUT_BITS * level) for level in range(LEVELS)])


def build_tiles(rows: Rows, path_count: int, tile_rows: int) -> tuple[Tiles, Shares]:
    pieces, counts = [], [np.zeros(0, np.int64)]
    tiled = len(rows) // tile_rows * tile_rows
    for first in range(0, tiled, tile_rows * _TILES_AT_ONCE):
        stop = min(first + tile_rows * _TILES_AT_ONCE, tiled)
        ticks = np.diff(rows.time[first:stop], append=rows.time[min(stop, len(rows) - 1)])
        bounds = np.arange(0, stop - first + 1, tile_rows)
        shares, offsets = _added_up(Shares(rows.path[first:stop], ticks), bounds, path_count)
        pieces.append(shares)
        counts.append(np.diff(offsets))
    levels, sizes = [Shares.joined(pieces)], [np.concatenate(counts)]
    for _ in range(1, LEVELS):
        shares, offsets = _added_up(levels[-1], offsets_of(sizes[-1])[:: 1 << FAN_OUT_BITS].copy(), path_count)
        levels.append(shares)
        sizes.append(np.diff(offsets))
    times = [rows.time[:: tile_rows << FAN_OUT_BITS * level][: len(size)] for level, size in enumerate(sizes)]
    # One entry more than there are tiles, so that the last tile has an end.
    return Tiles(np.concatenate([*times, [0]]), offsets_of(np.concatenate(sizes))), Shares.joined(levels)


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
