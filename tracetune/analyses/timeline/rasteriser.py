"""The kernel that turns one location's rows into pixels, at a cost that depends on the pixels and not on the rows.

For each pixel it sums the ticks of each call path. The rows that the pixel's edges cut are taken singly, and those
between them from the largest tiles that fit. Each lane then maps the call paths to keys, and the key with the most
ticks wins the pixel. An odd key is lit, and beats every even one.

Indices are made unsigned in the inner loops, which spares each access a test for a negative index.
"""

import numpy as np

from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import I32, I64, Array, GridI32, OutF64, OutGridBools, OutGridF64, OutGridI32, OutI32
from tracetune.basics.kernels import helper, kernel, prefetch
from tracetune.traces.blocks import first_after
from tracetune.traces.tiles import FAN_OUT_BITS, LEVELS, level_offsets
from tracetune.traces.trace import Trace

NOTHING = -1  # the key of a call path that a lane does not show
_SINGLE_ROWS = -1  # the level below the smallest tiles
_PIXELS_AHEAD = 3
_ITEMS_PER_CACHE_LINE = 8

# The sums of one pixel: by call path its ticks and whether it has been seen, and a list of the paths that have.
_Tally = tuple[Array, Array, Array]


class Rasteriser:
    """Holds the kernel's scratch arrays, for keys below `key_count`. Each thread needs one of its own."""

    def __init__(self, trace: Trace, key_count: int) -> None:
        self._trace = trace
        self._first_tile_of_level = level_offsets(len(trace.rows), trace.header.tile_rows)
        self._ticks_of_path = np.zeros(len(trace.paths))
        self._is_seen = np.zeros(len(trace.paths), np.int32)
        self._seen_paths = np.empty(len(trace.paths), np.int32)
        self._ticks_of_key = np.zeros(key_count)

    def run(self, location: int, view: Window, keys: Array, winner: Array, share: Array, mixed: Array) -> None:
        """`keys` is by [lane, call path]. The results go into the last three, which are by [lane, pixel]."""
        trace = self._trace
        first_row = trace.row_offsets[location]
        last_row = trace.row_offsets[location + 1] - 1
        tile_bits = trace.header.tile_rows.bit_length() - 1
        origin = int(view.start)
        pixel_ticks = view.length / winner.shape[1]
        _rasterise(
            trace.rows.time, trace.rows.path, first_row, last_row,
            tile_bits, self._first_tile_of_level, trace.tiles.time,
            trace.tiles.first_share, trace.shares.path, trace.shares.ticks,
            origin, view.start - origin, pixel_ticks, keys,
            self._ticks_of_path, self._is_seen, self._seen_paths, self._ticks_of_key,
            winner, share, mixed,
        )  # fmt: skip


@kernel
def _rasterise(
    time: I64,
    path: I32,
    first_row: int,
    last_row: int,
    tile_bits: int,
    first_tile_of_level: I64,
    tile_time: I64,
    first_share: I64,
    share_path: I32,
    share_ticks: I64,
    origin: int,
    start: float,
    pixel_ticks: float,
    keys: GridI32,
    ticks_of_path: OutF64,
    is_seen: OutI32,
    seen_paths: OutI32,
    ticks_of_key: OutF64,
    winner: OutGridI32,
    share: OutGridF64,
    mixed: OutGridBools,
) -> None:
    """Times are taken relative to `origin` before they become floats, which keeps fractions of a tick."""
    tally = (ticks_of_path, is_seen, seen_paths)
    shares = (first_share, share_path, share_ticks)
    row = first_row if last_row < first_row else _gallop(time, first_row, last_row, origin)
    last_tile = min(last_row >> tile_bits, first_tile_of_level[1] - 1)
    prefetched_tile = row >> tile_bits
    for pixel in range(winner.shape[1]):
        left = start + pixel * pixel_ticks
        right = start + (pixel + 1) * pixel_ticks
        seen_count = 0
        if row < last_row and time[row] - origin < right:
            time_ahead = origin + int(right + _PIXELS_AHEAD * pixel_ticks)
            tile_ahead = _gallop(tile_time, prefetched_tile, last_tile, time_ahead)
            if tile_ahead > prefetched_tile:
                _prefetch_tile(time, path, shares, tile_bits, tile_ahead)
                prefetched_tile = tile_ahead

            last_tick = origin + int(np.ceil(right)) - 1
            right_row = _row_at(time, tile_time, tile_bits, row, last_row, last_tile, last_tick)
            ticks = min(time[row + 1] - origin, right) - max(time[row] - origin, left)
            seen_count = _add(tally, seen_count, path[row], ticks)
            if row < right_row < last_row:
                ticks = min(time[right_row + 1] - origin, right) - (time[right_row] - origin)
                seen_count = _add(tally, seen_count, path[right_row], ticks)
            seen_count = _add_whole_rows(
                tally, seen_count, time, path, shares, tile_bits, first_tile_of_level, row + 1, right_row
            )
            row = right_row

        for lane in range(len(keys)):
            best_key, shown_ticks, is_mixed = _decide(keys[lane], tally, seen_count, ticks_of_key)
            winner[lane, pixel] = best_key
            share[lane, pixel] = shown_ticks / pixel_ticks
            mixed[lane, pixel] = is_mixed
        for index in range(seen_count):
            ticks_of_path[seen_paths[index]] = 0.0
            is_seen[seen_paths[index]] = 0


@helper
def _gallop(time: Array, first: int, last: int, moment: int) -> int:
    """The last entry from `first` on that is at or before `moment`. It is usually near, so the steps start small."""
    step = 1
    while first + step <= last and time[first + step] <= moment:
        first += step
        step *= 2
    return first_after(time, first + 1, min(first + step, last + 1), moment) - 1


@helper
def _row_at(time: Array, tile_time: Array, tile_bits: int, row: int, last_row: int, last_tile: int, moment: int) -> int:
    """Searches the tiles' times first, since they are few enough to stay in the processor's cache."""
    tile = _gallop(tile_time, row >> tile_bits, last_tile, moment)
    return _gallop(time, max(row, tile << tile_bits), last_row, moment)


@helper
def _prefetch_tile(time: Array, path: Array, shares: tuple[Array, Array, Array], tile_bits: int, tile: int) -> None:
    """Asks for a tile's rows and the shares near its own. In a large trace, most time would go on waiting for them."""
    first_share, share_path, share_ticks = shares
    for row in range(tile << tile_bits, (tile + 1) << tile_bits, _ITEMS_PER_CACHE_LINE):
        prefetch(time, row)
        prefetch(path, row)
    for line in range(-2, 3):
        entry = first_share[tile] + line * _ITEMS_PER_CACHE_LINE
        prefetch(share_ticks, entry)
        prefetch(share_path, entry)


@helper
def _add(tally: _Tally, seen_count: int, path: int, ticks: float) -> int:
    """Returns the new number of paths that have been seen."""
    ticks_of_path, is_seen, seen_paths = tally
    index = np.uint32(path)
    ticks_of_path[index] += ticks
    if is_seen[index]:
        return seen_count
    is_seen[index] = 1
    seen_paths[seen_count] = path
    return seen_count + 1


@helper
def _add_whole_rows(
    tally: _Tally,
    seen_count: int,
    time: Array,
    path: Array,
    shares: tuple[Array, Array, Array],
    tile_bits: int,
    first_tile_of_level: Array,
    row: int,
    stop_row: int,
) -> int:
    """Adds the rows from `row` up to `stop_row`, taking the largest tiles that fit, and single rows where none does."""
    first_share, share_path, share_ticks = shares
    while row < stop_row:
        level = _SINGLE_ROWS
        bits = 0  # a tile of this level has 2**bits rows
        larger_bits = tile_bits  # and one of the next level 2**larger_bits
        while level + 1 < LEVELS and _tile_fits(row, stop_row, larger_bits):
            level += 1
            bits = larger_bits
            larger_bits += FAN_OUT_BITS
        # Stay on this level until a larger tile begins, or no more of this size fit.
        next_larger_tile = ((row >> larger_bits) + 1) << larger_bits
        stop = min(next_larger_tile, (stop_row >> bits) << bits)
        if level == _SINGLE_ROWS:
            for single in range(np.uint64(row), np.uint64(stop)):
                ticks = float(time[single + np.uint64(1)] - time[single])
                seen_count = _add(tally, seen_count, path[single], ticks)
        else:
            first_entry = first_share[first_tile_of_level[level] + (row >> bits)]
            stop_entry = first_share[first_tile_of_level[level] + (stop >> bits)]
            for entry in range(np.uint64(first_entry), np.uint64(stop_entry)):
                seen_count = _add(tally, seen_count, share_path[entry], float(share_ticks[entry]))
        row = stop
    return seen_count


@helper
def _tile_fits(row: int, stop_row: int, bits: int) -> bool:
    """Whether a tile of 2**bits rows begins at `row`, and ends by `stop_row`."""
    tile_rows = 1 << bits
    return row & (tile_rows - 1) == 0 and row + tile_rows <= stop_row


@helper
def _decide(keys: Array, tally: _Tally, seen_count: int, ticks_of_key: Array) -> tuple[int, float, bool]:
    """The key that wins the pixel, the ticks that are lit (or else painted), and whether the paths differ in key."""
    ticks_of_path, _, seen_paths = tally
    best_key = NOTHING
    best_ticks = 0.0
    painted_ticks = 0.0
    lit_ticks = 0.0
    is_mixed = False
    for index in range(seen_count):
        path = np.uint32(seen_paths[index])
        key = keys[path]
        ticks = ticks_of_path[path]
        is_mixed |= key != keys[seen_paths[0]]
        if key != NOTHING and ticks > 0.0:
            key_ticks = ticks_of_key[np.uint32(key)] + ticks
            ticks_of_key[np.uint32(key)] = key_ticks
            painted_ticks += ticks
            lit_bit = key & 1
            lit_ticks += ticks if lit_bit else 0.0
            if best_key == NOTHING or lit_bit > best_key & 1 or (lit_bit == best_key & 1 and key_ticks > best_ticks):
                best_key = key
                best_ticks = key_ticks
    for index in range(seen_count):
        key = keys[np.uint32(seen_paths[index])]
        ticks_of_key[np.uint32(max(key, 0))] = 0.0
    return best_key, lit_ticks if lit_ticks > 0 else painted_ticks, is_mixed
