"""Builds, from the rows, the summary tables that profiles are made of."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array, batches, distinct, occurrence, offsets_of, ranges, run_starts
from tracetune.traces.blocks import CounterData, RowRanges, sum_counter, sum_rows
from tracetune.traces.calls import find_calls
from tracetune.traces.codes import ACTIVITIES, ROOT, Activity
from tracetune.traces.schema import Table
from tracetune.traces.tables import Blocks, Cells, CounterCells, LongCalls, Paths, Rows, Slots
from tracetune.traces.trace import slot_keys

_ROWS_AT_ONCE = 1 << 17
_CELLS_IN_A_BLOCK, _ROWS_OF_A_CUT = 16, 1 << 19


@dataclass(frozen=True)
class Grain:
    block_rows: int = 2048
    tile_rows: int = 64  # a power of two

    @classmethod
    def suiting(cls, rows: int, locations: int) -> "Grain":
        """A window reads two blocks' rows on each location and the cells of the rest, so a crowd gets small blocks."""
        balanced = math.isqrt(_CELLS_IN_A_BLOCK * rows // locations)
        return cls(min(max(balanced, _ROWS_OF_A_CUT // locations, 64), cls.block_rows))


@dataclass(frozen=True)
class _Piece:
    cells_in_block: Array
    keys: Array
    cells: Cells  # without their slots
    counters: dict[int, CounterCells]  # by series


def summarise(
    rows: Rows,
    paths: Paths,
    row_offsets: Array,
    counters: CounterData,
    grain: Grain,
    forker: Array,
    executor: Executor,
    report: Callable[[float], None],
) -> list[Table]:
    """`forker` has for each worker thread its master, and -1 for any other location."""
    block_counts = -(-np.diff(row_offsets) // grain.block_rows)
    location = np.repeat(np.arange(len(block_counts)), block_counts)
    first = row_offsets[location] + ranges(np.zeros_like(block_counts), block_counts) * grain.block_rows
    stop, last = np.append(first[1:], len(rows)), row_offsets[location + 1] - 1
    at_once = max(_ROWS_AT_ONCE // grain.block_rows, 1)

    def piece_at(block: int) -> _Piece:
        span = slice(block, block + at_once)
        return _sum_piece(rows, paths, counters, RowRanges(location[span], first[span], stop[span], last[span]))

    long_calls = executor.submit(_long_calls, rows, paths, row_offsets, grain.block_rows)
    pieces = []
    for piece in executor.map(piece_at, range(0, len(first), at_once)):
        pieces.append(piece)
        report(len(pieces) * at_once / len(first))

    cells = Cells.joined(piece.cells for piece in pieces)
    slots, cells.slot[:] = _slots(np.concatenate([piece.keys for piece in pieces]), cells.visits, paths, forker)
    first_cell = offsets_of(np.concatenate([piece.cells_in_block for piece in pieces]))[:-1]
    by_series = sorted((entry for piece in pieces for entry in piece.counters.items()), key=lambda e: e[0])
    return [
        Blocks.of(location=location, first_row=first, first_cell=first_cell),
        cells,
        slots,
        CounterCells.joined(counter_cells for _, counter_cells in by_series),
        long_calls.result(),
    ]


def _sum_piece(rows: Rows, paths: Paths, counters: CounterData, blocks: RowRanges) -> _Piece:
    summed = sum_rows(rows, paths, blocks, -np.inf, np.inf)
    cells_in_block = np.diff(summed.first_cell)
    location = np.repeat(blocks.location, cells_in_block)
    by_series: dict[int, CounterCells] = {}
    every = np.arange(*np.searchsorted(counters.series.location, [location[0], location[-1] + 1]))
    turns = occurrence(counters.series.location[every])  # series of different locations share no cell
    for series in (every[turns == turn] for turn in range(turns.max(initial=-1) + 1)):
        amount, ticks = sum_counter(rows, counters, blocks, series, summed.cell_of_row, len(location), -np.inf, np.inf)
        added = CounterCells.of(amount=amount, ticks=ticks)
        bounds = (np.searchsorted(location, counters.series.location[series], side) for side in ("left", "right"))
        by_series |= {each: added.take(slice(*own)) for each, *own in zip(series.tolist(), *bounds, strict=True)}
    cells = Cells.of(slot=0, ticks=summed.ticks, visits=summed.visits, longest=summed.longest)
    return _Piece(cells_in_block, slot_keys(location, summed.path, summed.activity, len(paths)), cells, by_series)


def _slots(cell_keys: Array, visits: Array, paths: Paths, forker: Array) -> tuple[Slots, Array]:
    """The slots, and each cell's.

    Ancestors get one too, so that every inclusive value has a place; and workers one for each path of their
    master, under which their idleness is charged.
    """
    count = len(paths)
    keys = distinct(cell_keys)
    known = distinct(keys // ACTIVITIES)
    workers = np.flatnonzero(forker >= 0)
    first, stop = (np.searchsorted(known, (forker[workers] + each) * count) for each in (0, 1))
    idle = _without(np.repeat(workers, stop - first) * count + known[ranges(first, stop)] % count, known)
    known = frontier = np.insert(known, np.searchsorted(known, idle), idle)
    ancestors = [keys, idle * ACTIVITIES + Activity.IDLE]
    while len(frontier):
        location, path = np.divmod(frontier[frontier % count != ROOT], count)
        frontier = _without(location * count + paths.parent[path], known)
        known = np.insert(known, np.searchsorted(known, frontier), frontier)
        ancestors.append(frontier * ACTIVITIES + Activity.IDLE)
    keys = np.sort(np.concatenate(ancestors))
    slot_of_cell = np.searchsorted(keys, cell_keys)
    pair, activity = np.divmod(keys, ACTIVITIES)
    pair_index = np.cumsum(run_starts(pair)) - 1
    entered = np.bincount(pair_index[slot_of_cell], visits, len(keys)) > 0
    slots = Slots.of(location=pair // count, path=pair % count, activity=activity, entered=entered[pair_index])
    return slots, slot_of_cell


def _without(values: Array, known: Array) -> Array:
    """Sorted, as `known` is."""
    values = distinct(values)
    new: Array = values[known.take(np.searchsorted(known, values), mode="clip") != values]
    return new


def _long_calls(rows: Rows, paths: Paths, row_offsets: Array, block_rows: int) -> LongCalls:
    every_path, locations = np.ones(len(paths), bool), np.flatnonzero(np.diff(row_offsets) > block_rows)
    first, stop = row_offsets[locations], row_offsets[locations + 1]
    return LongCalls.joined(
        LongCalls(*find_calls(rows, paths, first[batch], stop[batch], every_path, block_rows))
        for batch in batches(stop - first)
    )
