"""What each pixel of the timeline shows: exactly the region that has the most time in it."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import I32, I64, Array, GridI32, OutF64, OutGridBools, OutGridF64, OutGridI32, OutI32
from tracetune.basics.kernels import helper, kernel, prefetch
from tracetune.basics.workers import worker_count
from tracetune.traces.blocks import first_after
from tracetune.traces.codes import ROOT
from tracetune.traces.tiles import FAN_OUT_BITS, LEVELS, level_offsets
from tracetune.traces.trace import Trace

INNERMOST = 0  # the depth of the lane that shows whatever runs; depth 1 is the bottom of the stack
NOTHING = -1
_PIXELS_AHEAD = 3


@dataclass(frozen=True)
class Lane:
    location: int
    depth: int = INNERMOST


@dataclass(frozen=True, eq=False)
class Highlight:
    """Masks of the call paths and the locations that are lit."""

    paths: Array
    locations: Array


@dataclass(frozen=True)
class Frame:
    """Arrays of [lane, pixel]. What is lit wins over what is not, and anything over nothing, however short."""

    name: Array  # an index into the trace's names, or NOTHING
    lit: Array
    share: Array  # of the pixel's time that is lit, or else that is not empty
    mixed: Array  # the pixel holds the end of a box


def frame(trace: Trace, lanes: Sequence[Lane], view: Window, width: int, highlight: Highlight | None = None) -> Frame:
    """The lanes of one location must be adjacent."""
    shape = (len(lanes), width)
    key, share, mixed = np.empty(shape, np.int32), np.empty(shape), np.empty(shape, bool)
    tables: dict[tuple[object, ...], Array] = {}
    jobs, first = [], 0
    for location, own in itertools.groupby(lanes, lambda lane: lane.location):
        depths = tuple(lane.depth for lane in own)
        lit = highlight.paths if highlight and highlight.locations[location] else None
        is_master = bool(trace.is_master[location])
        which = (depths, lit is None, is_master)
        if which not in tables:
            tables[which] = np.array([_keys(trace, depth, lit, is_master) for depth in depths], np.int32)
        jobs.append((location, tables[which], slice(first, first := first + len(depths))))

    def rasterise(worker: int) -> None:
        rasteriser = Rasteriser(trace, 2 * len(trace.names))
        for location, keys, span in jobs[worker::workers]:
            rasteriser.run(location, view, keys, key[span], share[span], mixed[span])

    workers = max(min(worker_count(), len(jobs)), 1)
    with ThreadPoolExecutor(workers) as others:
        rest = others.map(rasterise, range(1, workers))
        rasterise(0)
        list(rest)
    return Frame(key >> 1, (key & 1 == 1) & (key != NOTHING), share, mixed)


def shown_paths(trace: Trace, depth: int) -> Array:
    """For each call path, the one that a lane of this depth shows while it runs, or NOTHING."""
    paths = np.arange(len(trace.paths))
    if depth == INNERMOST:
        return paths
    # In pre-order, the ancestor at a depth is the last path of that depth before.
    ancestors = np.maximum.accumulate(np.where(trace.paths.depth == depth, paths, ROOT))
    return np.where(trace.paths.depth >= depth, ancestors, NOTHING)


def _keys(trace: Trace, depth: int, lit: Array | None, is_master: bool) -> Array:
    """What competes for a pixel: twice the name's id, plus one if lit."""
    shown = shown_paths(trace, depth)
    keys = 2 * trace.name_of_path[shown] + (0 if lit is None else lit[shown])
    return np.where((shown == NOTHING) | ((shown == ROOT) & (not is_master)), NOTHING, keys)


class Rasteriser:
    """Holds the kernel's scratch arrays, for keys below `key_count`."""

    def __init__(self, trace: Trace, key_count: int) -> None:
        self._trace = trace
        self._levels = level_offsets(len(trace.rows), trace.header.tile_rows)
        paths = len(trace.paths)
        self._scratch = (np.zeros(paths), np.zeros(paths, np.int32), np.empty(paths, np.int32), np.zeros(key_count))

    def run(self, location: int, view: Window, keys: Array, winner: Array, share: Array, mixed: Array) -> None:
        trace, origin = self._trace, int(view.start)
        _rasterise(
            trace.rows.time, trace.rows.path, trace.row_offsets[location], trace.row_offsets[location + 1] - 1,
            trace.header.tile_rows.bit_length() - 1, self._levels,
            trace.tiles.time, trace.tiles.first_share, trace.shares.path, trace.shares.ticks,
            origin, view.start - origin, view.length / winner.shape[1], keys, *self._scratch, winner, share, mixed,
        )  # fmt: skip


@helper
def _credit(ticks_of: Array, seen: Array, touched: Array, count: int, path: int, ticks: float) -> int:
    index = np.uint32(path)  # unsigned, here and in the loops, to spare each access a test for negative indices
    ticks_of[index] += ticks
    if seen[index]:
        return count
    seen[index], touched[count] = 1, path
    return count + 1


@helper
def _gallop(time: Array, row: int, last: int, moment: int) -> int:
    """The last entry from `row` on that is at or before `moment`, which is usually near."""
    step = 1
    while row + step <= last and time[row + step] <= moment:
        row += step
        step *= 2
    return first_after(time, row + 1, min(row + step, last + 1), moment) - 1


@helper
def _row_at(time: Array, tile_time: Array, tile_bits: int, tiles: int, row: int, last: int, moment: int) -> int:
    """The tiles' times first: they are few enough to stay in the processor's cache."""
    tile = _gallop(tile_time, row >> tile_bits, min(last >> tile_bits, tiles - 1), moment)
    return _gallop(time, max(row, tile << tile_bits), last, moment)


@helper
def _decide(keys: Array, ticks_of: Array, touched: Array, count: int, ticks_of_key: Array) -> tuple[int, float, bool]:
    """The key that wins the pixel, the ticks that it shows, and whether the touched paths differ in key."""
    best, most, painted, lit, differs = NOTHING, 0.0, 0.0, 0.0, False
    for index in range(count):
        key, ticks = keys[np.uint32(touched[index])], ticks_of[np.uint32(touched[index])]
        differs |= key != keys[touched[0]]
        if key != NOTHING and ticks > 0.0:
            total = ticks_of_key[np.uint32(key)] = ticks_of_key[np.uint32(key)] + ticks
            painted += ticks
            lit += ticks * (key & 1)
            if best == NOTHING or key & 1 > best & 1 or (key & 1 == best & 1 and total > most):
                best, most = key, total
    for index in range(count):
        ticks_of_key[np.uint32(max(keys[np.uint32(touched[index])], 0))] = 0.0
    return best, lit if lit > 0 else painted, differs


@kernel
def _rasterise(
    time: I64,
    path: I32,
    first: int,
    last: int,
    tile_bits: int,
    levels: I64,
    tile_time: I64,
    first_share: I64,
    share_path: I32,
    share_ticks: I64,
    origin: int,
    start: float,
    pixel_ticks: float,
    keys: GridI32,
    ticks_of: OutF64,
    seen: OutI32,
    touched: OutI32,
    ticks_of_key: OutF64,
    winner: OutGridI32,
    share: OutGridF64,
    mixed: OutGridBools,
) -> None:
    """Times are taken relative to `origin` before they become floats, which keeps fractions of a tick."""
    row = first if last < first else _gallop(time, first, last, origin)
    coming, last_tile = row >> tile_bits, min(last >> tile_bits, levels[1] - 1)
    for pixel in range(winner.shape[1]):
        left, right = start + pixel * pixel_ticks, start + (pixel + 1) * pixel_ticks
        count = 0
        if row < last and time[row] - origin < right:
            before = coming
            coming = _gallop(tile_time, coming, last_tile, origin + int(right + _PIXELS_AHEAD * pixel_ticks))
            if coming > before:  # in a large trace, waiting for memory would take most of the time
                for ahead in range(coming << tile_bits, (coming + 1) << tile_bits, 8):
                    prefetch(time, ahead)
                    prefetch(path, ahead)
                for ahead in range(-16, 24, 8):
                    prefetch(share_ticks, first_share[coming] + ahead)
                    prefetch(share_path, first_share[coming] + ahead)
            final = _row_at(time, tile_time, tile_bits, levels[1], row, last, origin + int(np.ceil(right)) - 1)
            ticks = min(time[row + 1] - origin, right) - max(time[row] - origin, left)
            count = _credit(ticks_of, seen, touched, count, path[row], ticks)
            if row < final < last:
                ticks = min(time[final + 1] - origin, right) - (time[final] - origin)
                count = _credit(ticks_of, seen, touched, count, path[final], ticks)
            row += 1
            # The rows between lie wholly in the pixel: take the largest tiles that fit, and rows where none does.
            while row < final:
                level, bits, larger = -1, 0, tile_bits
                while level + 1 < LEVELS and row & ((1 << larger) - 1) == 0 and row + (1 << larger) <= final:
                    level, bits, larger = level + 1, larger, larger + FAN_OUT_BITS
                stop = min(final >> bits << bits, ((row >> larger) + 1) << larger)
                if level < 0:
                    for whole in range(np.uint64(row), np.uint64(stop)):
                        ticks = float(time[whole + np.uint64(1)] - time[whole])
                        count = _credit(ticks_of, seen, touched, count, path[whole], ticks)
                else:
                    shares = first_share[levels[level] + (row >> bits)], first_share[levels[level] + (stop >> bits)]
                    for entry in range(np.uint64(shares[0]), np.uint64(shares[1])):
                        count = _credit(ticks_of, seen, touched, count, share_path[entry], float(share_ticks[entry]))
                row = stop
            row = final

        for lane in range(len(keys)):
            best, shown, differs = _decide(keys[lane], ticks_of, touched, count, ticks_of_key)
            winner[lane, pixel], share[lane, pixel], mixed[lane, pixel] = best, shown / pixel_ticks, differs
        for index in range(count):
            ticks_of[touched[index]], seen[touched[index]] = 0.0, 0
