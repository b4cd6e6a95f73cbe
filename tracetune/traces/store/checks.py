"""Kernels check no bounds, so every id and offset from a file is checked before they see it."""

from collections.abc import Callable
from typing import get_type_hints

import numpy as np

from tracetune.basics.arrays import Array, occurrence
from tracetune.traces.codes import ROOT, Activity, CounterMode, LocationKind
from tracetune.traces.schema import Into
from tracetune.traces.tables import Events
from tracetune.traces.tiles import level_offsets
from tracetune.traces.trace import TABLES, Header, Trace


class Inconsistent(Exception):
    pass


def check(trace: Trace, release_pages: Callable[[], None]) -> None:
    _check_header(trace.header)
    for name, kind in TABLES.items():
        table = getattr(trace, name)
        for column in kind.columns():
            values = getattr(table, column.name)
            _require(len(values) == len(table), f"the columns of /{name} differ in length")
            if column.into and len(values):
                target = len(getattr(trace, column.into.table))
                _require(_points_into(values, column.into, target), f"/{name}/{column.name} is out of range")
        release_pages()
    _check_codes(trace)
    _check_trees(trace)
    _check_blocks(trace)
    _check_series(trace)
    _check_events(trace)


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise Inconsistent(complaint)


def _points_into(values: Array, into: Into, length: int) -> bool:
    if into.offset:
        return bool(values[0] == 0 and values[-1] <= length and np.all(values[1:] >= values[:-1]))
    if into.optional:
        return bool(values.min() >= -1 and values.max() < length)
    # Seen as unsigned, a negative id is too large, which saves a pass over the rows.
    return bool(values.view(f"u{values.itemsize}").max() < length)


def _check_header(header: Header) -> None:
    for name, kind in get_type_hints(Header).items():
        _require(
            name in ("warnings", "about") or type(getattr(header, name)) is kind, f"the header's {name} is invalid"
        )
    _require(all(isinstance(warning, str) for warning in header.warnings), "a warning is not text")
    is_text = isinstance(header.about, dict) and all(isinstance(each, str) for each in header.about.values())
    _require(is_text, "the header's about is invalid")
    _require(header.ticks_per_second > 0 and 0 <= header.duration < 2**63, "the clock is invalid")
    sizes_fit = 0 < header.block_rows < 2**31 and 0 < header.tile_rows < 2**31
    _require(sizes_fit and header.tile_rows.bit_count() == 1, "the block sizes are invalid")


def _check_codes(trace: Trace) -> None:
    for name, values, codes in [
        ("locations/kind", trace.locations.kind, LocationKind),
        ("counters/mode", trace.counters.mode, CounterMode),
        ("regions/activity", trace.regions.activity, Activity),
        ("slots/activity", trace.slots.activity, Activity),
    ]:
        _require(np.isin(values, list(codes)).all(), f"/{name} holds an unknown code")


def _check_trees(trace: Trace) -> None:
    paths, machines = trace.paths, trace.machines
    _require(len(paths) and len(trace.rows) and len(trace.locations), "it holds no events")
    ids, parent = np.arange(1, len(paths)), paths.parent[1:]
    root_is_sound = (paths.parent[ROOT], paths.depth[ROOT], paths.subtree_end[ROOT]) == (-1, 0, len(paths))
    _require(root_is_sound and np.all((parent >= 0) & (parent < ids)), "/paths is not a tree")
    _require(np.array_equal(paths.depth[1:], paths.depth[parent] + 1), "/paths/depth is wrong")
    ends = paths.subtree_end[1:]
    _require(np.all((ends > ids) & (ends <= paths.subtree_end[parent])), "/paths/subtree_end is wrong")
    # With nested ranges, equal counts of enclosing ranges and of ancestors make them the same paths.
    enclosing = np.arange(len(paths)) - np.cumsum(np.bincount(paths.subtree_end, minlength=len(paths) + 1))[:-1]
    _require(np.array_equal(enclosing, paths.depth), "/paths is not in pre-order")
    process = trace.locations.process
    is_numbered = np.all(np.diff(process) >= 0) and np.array_equal(trace.locations.thread, occurrence(process))
    _require(is_numbered, "/locations is out of order")
    _require(np.all(machines.parent < np.arange(len(machines))), "/machines is not a tree")


def _check_blocks(trace: Trace) -> None:
    blocks, rows = trace.blocks, len(trace.rows)
    starts = trace.row_offsets[:-1][np.diff(trace.row_offsets) > 0]
    _require(
        len(blocks)
        and np.all(np.diff(blocks.first_row, append=rows) > 0)
        and np.all(np.isin(starts, blocks.first_row))
        and np.array_equal(np.diff(trace.block_offsets), -(-np.diff(trace.row_offsets) // trace.header.block_rows))
        and np.array_equal(blocks.location, trace.location_of_row(blocks.first_row)),
        "/blocks does not fit the rows",
    )
    _require(len(trace.slots) and np.all(np.diff(trace.slot_keys) > 0), "/slots is out of order")
    _require(len(trace.tiles) == level_offsets(rows, trace.header.tile_rows)[-1] + 1, "/tiles does not fit the rows")


def _check_events(trace: Trace) -> None:
    for name, kind in TABLES.items():
        table = getattr(trace, name)
        for column in kind.columns() if issubclass(kind, Events) else ():
            if column.into and column.into.table == "rows":
                rows = getattr(table, column.name)
                is_own = (rows >= trace.row_offsets[table.location]) & (rows < trace.row_offsets[1:][table.location])
                _require(np.all(is_own | (rows < 0)), f"/{name}/{column.name} points at another location")


def _check_series(trace: Trace) -> None:
    series = trace.series
    room = np.minimum(len(trace.reading_moments) - series.first_moment, len(trace.readings) - series.first_reading)
    _require(np.all((series.count > 0) & (series.count <= room)), "/series/count is out of range")
    cells = np.diff(trace.cell_offsets)[series.location].sum()
    _require(cells == len(trace.counter_cells), "/counter_cells does not fit the cells")
