"""Tiles: the rows' time by call path, summed at several sizes. They let the timeline fill a pixel without its rows.

A tile of level 0 sums `tile_rows` rows, and each further level sums eight tiles of the level below. Tiles are counted
from the trace's first row, whatever its locations. A tile that spans two locations means nothing, but it is never
used, since no pixel holds it whole.
"""

from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import I32, I64, Array, OutI32, OutI64, offsets_of
from tracetune.basics.kernels import kernel
from tracetune.traces.spill import Spill, Spilled
from tracetune.traces.tables import Rows, Shares, Tiles

FAN_OUT_BITS = 3
LEVELS = 5


class SpilledShares(NamedTuple):
    path: Spilled
    ticks: Spilled


def level_offsets(row_count: int, tile_rows: int) -> Array:
    """Returns where each level begins among the tiles, and lastly the number of tiles."""
    return offsets_of([row_count // _rows_in_tile(tile_rows, level) for level in range(LEVELS)])


def build_tiles(rows: Rows, path_count: int, tile_rows: int, spill: Spill) -> tuple[Tiles, list[SpilledShares]]:
    """Returns the tiles and their shares. The shares can be as large as the rows, so they are spilled in pieces."""
    pieces_by_level: list[list[SpilledShares]] = [[] for _ in range(LEVELS)]
    sizes_by_level = [[np.zeros(0, np.int64)] for _ in range(LEVELS)]
    rows_at_once = _rows_in_tile(tile_rows, LEVELS - 1)
    for first in range(0, len(rows), rows_at_once):
        stop = min(first + rows_at_once, len(rows))
        # Each row is a share of its own. Every level then sums the shares of the level below.
        end_time = rows.time[min(stop, len(rows) - 1)]
        shares = Shares(rows.path[first:stop], np.diff(rows.time[first:stop], append=end_time))
        bounds = np.arange(0, stop - first + 1, tile_rows)
        for level in range(LEVELS):
            shares, offsets = _summed_by_path(shares, bounds, path_count)
            pieces_by_level[level].append(SpilledShares(spill.put(shares.path), spill.put(shares.ticks)))
            sizes_by_level[level].append(np.diff(offsets))
            bounds = offsets[:: 1 << FAN_OUT_BITS].copy()
    spill.close()

    share_counts = [np.concatenate(sizes) for sizes in sizes_by_level]
    start_times = [
        rows.time[:: _rows_in_tile(tile_rows, level)][: len(counts)] for level, counts in enumerate(share_counts)
    ]
    # One entry more than there are tiles, so that the last tile has an end.
    tiles = Tiles(time=np.concatenate([*start_times, [0]]), first_share=offsets_of(np.concatenate(share_counts)))
    return tiles, [piece for pieces in pieces_by_level for piece in pieces]


def _rows_in_tile(tile_rows: int, level: int) -> int:
    return tile_rows << (FAN_OUT_BITS * level)


def _summed_by_path(shares: Shares, bounds: Array, path_count: int) -> tuple[Shares, Array]:
    """Sums the shares between each two bounds into one for each path. Also returns where each tile's sums begin."""
    most = min(len(shares), (len(bounds) - 1) * path_count)
    summed = Shares(np.empty(most, np.int32), np.empty(most, np.int64))
    offsets = np.zeros(len(bounds), np.int64)
    place_of_path = np.zeros(path_count, np.int64)
    _sum_by_path(shares.path, shares.ticks, bounds, place_of_path, summed.path, summed.ticks, offsets)
    return summed.take(slice(offsets[-1])), offsets


@kernel
def _sum_by_path(
    path: I32, ticks: I64, bounds: I64, place: OutI64, out_path: OutI32, out_ticks: OutI64, offsets: OutI64
) -> None:
    """`place` holds the index of a path's latest sum plus one, so it need not be cleared from tile to tile."""
    count = 0
    for tile in range(len(bounds) - 1):
        for share in range(bounds[tile], bounds[tile + 1]):
            is_new_in_tile = place[path[share]] <= offsets[tile]
            if is_new_in_tile:
                out_path[count] = path[share]
                out_ticks[count] = 0
                count += 1
                place[path[share]] = count
            out_ticks[place[path[share]] - 1] += ticks[share]
        offsets[tile + 1] = count
