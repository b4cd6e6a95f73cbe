"""Builds, from the rows, the summary tables that profiles and the timeline are made of."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, batches, divided_up, occurrence, offsets_of, ranges
from tracetune.basics.progress import Progress
from tracetune.traces.blocks import CounterData, RowRanges, Summed, sum_counter, sum_rows
from tracetune.traces.building.slots import make_slots
from tracetune.traces.calls import find_calls
from tracetune.traces.schema import Table
from tracetune.traces.spill import Spill
from tracetune.traces.store.writing import StoreWriter
from tracetune.traces.tables import Blocks, Cells, CounterCells, Locations, LongCalls, Paths, Rows, Shares
from tracetune.traces.tiles import build_tiles
from tracetune.traces.trace import slot_keys

SUMMARY_TABLES = ("slots", "blocks", "cells", "counter_cells", "long_calls", "tiles", "shares")

_ROWS_IN_A_PIECE = 1 << 17
_USUAL_CELLS_IN_A_BLOCK = 16
_ROWS_SUMMED_IN_A_MOMENT = 1 << 19
_FEWEST_BLOCK_ROWS = 64


@dataclass(frozen=True)
class Grain:
    """How many rows the summaries take together."""

    block_rows: int = 2048
    tile_rows: int = 64  # a power of two

    @classmethod
    def suiting(cls, rows: int, locations: int) -> "Grain":
        """A trace of many short locations gets smaller blocks.

        On each location, a window sums the rows of the two blocks that it cuts, and adds the cells of the others.
        The two costs balance at a square root. Blocks need be no smaller than what is summed in a moment anyway.
        """
        balanced = math.isqrt(_USUAL_CELLS_IN_A_BLOCK * rows // locations)
        block_rows = max(balanced, _ROWS_SUMMED_IN_A_MOMENT // locations, _FEWEST_BLOCK_ROWS)
        return cls(min(block_rows, cls.block_rows))


@dataclass(frozen=True)
class _Piece:
    """The sums of some consecutive blocks, which one thread has made."""

    cells_in_block: Array
    slot_keys: Array  # of the cells
    cells: Cells  # whose slots are not numbered yet
    counter_cells: dict[int, CounterCells]  # by series


def write_summaries(
    writer: StoreWriter,
    locations: Locations,
    rows: Rows,
    paths: Paths,
    counters: CounterData,
    grain: Grain,
    executor: Executor,
    scratch: Path,
    progress: Progress,
) -> None:
    def report(fraction: float) -> None:
        writer.release_pages()
        progress("Summarising", min(fraction, 1.0))

    tiling = executor.submit(_write_tiles, writer, rows, len(paths), grain.tile_rows, scratch)
    writer.write(*_block_summaries(locations, rows, paths, counters, grain.block_rows, executor, report))
    tiling.result()


def _write_tiles(writer: StoreWriter, rows: Rows, path_count: int, tile_rows: int, scratch: Path) -> None:
    tiles, spilled_shares = build_tiles(rows, path_count, tile_rows, Spill(scratch / "shares"))
    writer.write(tiles)
    writer.reserve(Shares, int(tiles.first_share[-1]))
    first_share = 0
    for shares in spilled_shares:
        writer.fill(first_share, Shares(shares.path.load(), shares.ticks.load()))
        first_share += shares.path.count


def _block_summaries(
    locations: Locations,
    rows: Rows,
    paths: Paths,
    counters: CounterData,
    block_rows: int,
    executor: Executor,
    report: Callable[[float], None],
) -> list[Table]:
    row_offsets = np.append(locations.first_row, len(rows))
    blocks = _cut_into_blocks(row_offsets, block_rows)
    block_count = len(blocks.first)
    blocks_in_a_piece = max(_ROWS_IN_A_PIECE // block_rows, 1)

    def sum_piece(first_block: int) -> _Piece:
        span = slice(first_block, first_block + blocks_in_a_piece)
        chosen = RowRanges(blocks.location[span], blocks.first[span], blocks.stop[span], blocks.last_of_location[span])
        return _sum_blocks(rows, paths, counters, chosen)

    long_calls = executor.submit(_long_calls, rows, paths, row_offsets, block_rows)
    pieces = []
    for piece in executor.map(sum_piece, range(0, block_count, blocks_in_a_piece)):
        pieces.append(piece)
        report(len(pieces) * blocks_in_a_piece / block_count)

    cells = Cells.joined(piece.cells for piece in pieces)
    cell_keys = np.concatenate([piece.slot_keys for piece in pieces])
    slots, slot_of_cell = make_slots(cell_keys, cells.visits, paths, locations)
    cells.slot[:] = slot_of_cell
    first_cell = offsets_of(np.concatenate([piece.cells_in_block for piece in pieces]))[:-1]
    return [
        Blocks.of(location=blocks.location, first_row=blocks.first, first_cell=first_cell),
        cells,
        slots,
        _joined_by_series(pieces),
        long_calls.result(),
    ]


def _cut_into_blocks(row_offsets: Array, block_rows: int) -> RowRanges:
    block_counts = divided_up(np.diff(row_offsets), block_rows)
    location = np.repeat(np.arange(len(block_counts)), block_counts)
    index_on_location = ranges(np.zeros_like(block_counts), block_counts)
    first = row_offsets[location] + index_on_location * block_rows
    stop = np.append(first[1:], row_offsets[-1])
    return RowRanges(location, first, stop, last_of_location=row_offsets[location + 1] - 1)


def _sum_blocks(rows: Rows, paths: Paths, counters: CounterData, blocks: RowRanges) -> _Piece:
    summed = sum_rows(rows, paths, blocks, -np.inf, np.inf)
    cells_in_block = np.diff(summed.first_cell)
    location_of_cell = np.repeat(blocks.location, cells_in_block)
    return _Piece(
        cells_in_block=cells_in_block,
        slot_keys=slot_keys(location_of_cell, summed.path, summed.activity, len(paths)),
        cells=Cells.of(slot=0, ticks=summed.ticks, visits=summed.visits, longest=summed.longest),
        counter_cells=_sum_counters(rows, counters, blocks, summed, location_of_cell),
    )


def _sum_counters(
    rows: Rows, counters: CounterData, blocks: RowRanges, summed: Summed, location_of_cell: Array
) -> dict[int, CounterCells]:
    """Returns, for each series on the blocks' locations, what it adds to the cells of its location."""
    location_of_series = counters.series.location
    first_series, stop_series = np.searchsorted(location_of_series, [location_of_cell[0], location_of_cell[-1] + 1])
    all_series = np.arange(first_series, stop_series)
    # Series of different locations share no cell. So one pass sums every location's first series, the next its second…
    pass_of_series = occurrence(location_of_series[all_series])
    cell_count = len(location_of_cell)
    by_series = {}
    for this_pass in range(pass_of_series.max(initial=-1) + 1):
        series = all_series[pass_of_series == this_pass]
        amount, ticks = sum_counter(rows, counters, blocks, series, summed.cell_of_row, cell_count, -np.inf, np.inf)
        counter_cells = CounterCells.of(amount=amount, ticks=ticks)
        first_cells = np.searchsorted(location_of_cell, location_of_series[series], "left")
        stop_cells = np.searchsorted(location_of_cell, location_of_series[series], "right")
        for index, first, stop in zip(series.tolist(), first_cells, stop_cells, strict=True):
            by_series[index] = counter_cells.take(slice(first, stop))
    return by_series


def _joined_by_series(pieces: list[_Piece]) -> CounterCells:
    parts = [(series, cells) for piece in pieces for series, cells in piece.counter_cells.items()]
    parts.sort(key=lambda part: part[0])  # stable, so a series' pieces stay in order
    return CounterCells.joined(cells for _, cells in parts)


def _long_calls(rows: Rows, paths: Paths, row_offsets: Array, block_rows: int) -> LongCalls:
    every_path = np.ones(len(paths), bool)
    with_several_blocks = np.flatnonzero(np.diff(row_offsets) > block_rows)
    first, stop = row_offsets[with_several_blocks], row_offsets[with_several_blocks + 1]
    return LongCalls.joined(
        LongCalls(*find_calls(rows, paths, first[batch], stop[batch], every_path, crossing=block_rows))
        for batch in batches(stop - first)
    )
