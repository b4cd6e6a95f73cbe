"""Checks a store that has been opened. Kernels check no bounds, so no id or offset may reach them unchecked."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import get_type_hints

import numpy as np

from tracetune.basics.arrays import Array, divided_up, occurrence
from tracetune.basics.workers import worker_count
from tracetune.traces.codes import ROOT, Activity, CounterMode, LocationKind
from tracetune.traces.schema import Into
from tracetune.traces.tables import Events, Paths
from tracetune.traces.tiles import level_offsets
from tracetune.traces.trace import TABLES, Header, Trace


class Inconsistent(Exception):
    """The store is damaged. The text says where."""


def check(trace: Trace, release_pages: Callable[[], None]) -> None:
    """Raises `Inconsistent` at the first fault. Each check relies on those before it.

    `release_pages` is called after each table, so that a large store is never resident as a whole.
    """
    _check_header(trace.header)

    def check_table(name: str) -> None:
        _check_columns(trace, name)
        release_pages()

    with ThreadPoolExecutor(worker_count()) as executor:
        list(executor.map(check_table, TABLES))
    _check_codes(trace)
    _require(len(trace.paths) and len(trace.rows) and len(trace.locations), "it holds no events")
    _check_paths(trace.paths)
    _check_system(trace)
    _check_summaries(trace)
    _check_series(trace)
    _check_events(trace)


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise Inconsistent(complaint)


def _check_header(header: Header) -> None:
    for name, kind in get_type_hints(Header).items():
        if kind in (str, int, float, bool):
            _require(type(getattr(header, name)) is kind, f"the header's {name} is invalid")
    _require(all(isinstance(warning, str) for warning in header.warnings), "a warning is not text")
    for texts in (header.about, header.columns):
        are_texts = isinstance(texts, dict) and all(isinstance(text, str) for text in texts.values())
        _require(are_texts, "the header's about is invalid")
    for counts in (header.records_used, header.records_left):
        are_counts = isinstance(counts, dict) and all(type(count) is int for count in counts.values())
        _require(are_counts, "the header's counts of records are invalid")
    _require(header.ticks_per_second > 0 and 0 <= header.duration < 2**63, "the clock is invalid")
    sizes_fit = 0 < header.block_rows < 2**31 and 0 < header.tile_rows < 2**31
    _require(sizes_fit and header.tile_rows.bit_count() == 1, "the block sizes are invalid")


def _check_columns(trace: Trace, name: str) -> None:
    table = getattr(trace, name)
    for column in table.columns():
        values = getattr(table, column.name)
        _require(len(values) == len(table), f"the columns of /{name} differ in length")
        if column.into and len(values):
            target_length = len(getattr(trace, column.into.table))
            _require(_points_into(values, column.into, target_length), f"/{name}/{column.name} is out of range")


def _points_into(values: Array, into: Into, length: int) -> bool:
    if into.offset:
        return bool(values[0] == 0 and values[-1] <= length and np.all(values[1:] >= values[:-1]))
    if into.optional:
        return bool(values.min() >= -1 and values.max() < length)
    # Seen as unsigned, a negative id is too large, which saves a pass over the rows.
    return bool(values.view(f"u{values.itemsize}").max() < length)


def _check_codes(trace: Trace) -> None:
    for name, values, codes in [
        ("locations/kind", trace.locations.kind, LocationKind),
        ("counters/mode", trace.counters.mode, CounterMode),
        ("regions/activity", trace.regions.activity, Activity),
        ("slots/activity", trace.slots.activity, Activity),
    ]:
        _require(np.isin(values, list(codes)).all(), f"/{name} holds an unknown code")


def _check_paths(paths: Paths) -> None:
    root_is_sound = paths.parent[ROOT] == -1 and paths.depth[ROOT] == 0 and paths.subtree_end[ROOT] == len(paths)
    ids = np.arange(1, len(paths))
    parents = paths.parent[1:]
    _require(root_is_sound and np.all((parents >= 0) & (parents < ids)), "/paths is not a tree")
    _require(np.array_equal(paths.depth[1:], paths.depth[parents] + 1), "/paths/depth is wrong")
    ends = paths.subtree_end[1:]
    _require(np.all((ends > ids) & (ends <= paths.subtree_end[parents])), "/paths/subtree_end is wrong")

    # Each ancestor's range of ids encloses the path, as was just checked. The order is a pre-order if no other range
    # does, that is, if as many ranges are still open at the path as it has ancestors.
    ranges_closed = np.cumsum(np.bincount(paths.subtree_end, minlength=len(paths) + 1))[:-1]
    ranges_open = np.arange(len(paths)) - ranges_closed
    _require(np.array_equal(ranges_open, paths.depth), "/paths is not in pre-order")


def _check_system(trace: Trace) -> None:
    process = trace.locations.process
    is_sorted = np.all(np.diff(process) >= 0)
    threads_count_up = np.array_equal(trace.locations.thread, occurrence(process))
    _require(is_sorted and threads_count_up, "/locations is out of order")
    _require(np.all(trace.machines.parent < np.arange(len(trace.machines))), "/machines is not a tree")


def _check_summaries(trace: Trace) -> None:
    blocks = trace.blocks
    row_counts = np.diff(trace.row_offsets)
    first_rows_of_locations = trace.row_offsets[:-1][row_counts > 0]
    _require(
        len(blocks)
        and np.all(np.diff(blocks.first_row, append=len(trace.rows)) > 0)
        and np.all(np.isin(first_rows_of_locations, blocks.first_row))
        and np.array_equal(np.diff(trace.block_offsets), divided_up(row_counts, trace.header.block_rows))
        and np.array_equal(blocks.location, trace.location_of_row(blocks.first_row)),
        "/blocks does not fit the rows",
    )
    _require(len(trace.slots) and np.all(np.diff(trace.slot_keys) > 0), "/slots is out of order")
    tile_count = level_offsets(len(trace.rows), trace.header.tile_rows)[-1]
    _require(len(trace.tiles) == tile_count + 1, "/tiles does not fit the rows")


def _check_series(trace: Trace) -> None:
    series = trace.series
    moments_left = len(trace.reading_moments) - series.first_moment
    readings_left = len(trace.readings) - series.first_reading
    counts_fit = (series.count > 0) & (series.count <= np.minimum(moments_left, readings_left))
    _require(np.all(counts_fit), "/series/count is out of range")
    cell_count = np.diff(trace.cell_offsets)[series.location].sum()
    _require(cell_count == len(trace.counter_cells), "/counter_cells does not fit the cells")


def _check_events(trace: Trace) -> None:
    """An event may point only at rows of its own location."""
    for name in TABLES:
        table = getattr(trace, name)
        if not isinstance(table, Events):
            continue
        first_row = trace.row_offsets[table.location]
        stop_row = trace.row_offsets[1:][table.location]
        for column in table.columns():
            if column.points_at_rows:
                rows = getattr(table, column.name)
                is_own = (rows >= first_row) & (rows < stop_row)
                _require(np.all(is_own | (rows < 0)), f"/{name}/{column.name} points at another location")
