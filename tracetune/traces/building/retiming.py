"""Writes a copy of a trace with other times, as aligning the clocks needs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, run_starts
from tracetune.basics.progress import Progress
from tracetune.basics.workers import worker_count
from tracetune.traces import tables
from tracetune.traces.blocks import CounterData
from tracetune.traces.building.summaries import SUMMARY_TABLES, Grain, write_summaries
from tracetune.traces.schema import Table
from tracetune.traces.store.writing import StoreWriter
from tracetune.traces.trace import TABLES, Trace

# Takes a location and some of its times, and returns their new values. It must keep their order.
Retiming = Callable[[int, Array], Array]


def write_retimed(trace: Trace, moved: Retiming, warnings: tuple[str, ...], store: Path, progress: Progress) -> None:
    """The store's folder serves as scratch space."""
    locations_with_rows = np.flatnonzero(np.diff(trace.row_offsets)).tolist()
    ends = np.array([moved(location, _rows_of(trace, location).time[[0, -1]]) for location in locations_with_rows])
    origin = int(ends.min())
    duration = int(ends.max()) - origin

    def moved_from_origin(location: int, times: Array) -> Array:
        return moved(location, times) - origin

    with StoreWriter(store) as writer:
        for name in TABLES:
            if name != "rows" and name not in SUMMARY_TABLES:
                writer.write(_retimed_table(trace, getattr(trace, name), moved_from_origin))

        writer.reserve(tables.Rows, len(trace.rows))
        for location in locations_with_rows:
            progress("Aligning the clocks", location / len(trace.locations))
            rows = _rows_of(trace, location)
            writer.fill(trace.row_offsets[location], replace(rows, time=moved_from_origin(location, rows.time)))

        header = trace.header
        counters = CounterData(trace.series, writer.mapped(tables.ReadingMoments), trace.readings, trace.counters.mode)
        grain = Grain(header.block_rows, header.tile_rows)
        new_rows = writer.mapped(tables.Rows)
        with ThreadPoolExecutor(worker_count()) as pool:
            write_summaries(
                writer, trace.locations, new_rows, trace.paths, counters, grain, pool, store.parent, progress
            )
        writer.finish(replace(header, origin=header.origin + origin, duration=duration, warnings=warnings))


def _rows_of(trace: Trace, location: int) -> tables.Rows:
    return trace.rows.take(slice(trace.row_offsets[location], trace.row_offsets[location + 1]))


def _retimed_table(trace: Trace, table: Table, moved: Retiming) -> Table:
    """A table with times also has a `row`, which tells each entry's location."""
    columns = vars(table)
    time_columns = [column.name for column in table.columns() if column.is_moment]
    if not time_columns or len(table) == 0:
        return table
    location_of_entry = trace.location_of_row(columns["row"])
    starts = np.flatnonzero(run_starts(location_of_entry))
    locations = location_of_entry[starts].tolist()
    new_columns = {}
    for name in time_columns:
        pieces = zip(locations, np.split(columns[name], starts[1:]), strict=True)
        new_columns[name] = np.concatenate([moved(location, times) for location, times in pieces])
    return replace(table, **new_columns)
