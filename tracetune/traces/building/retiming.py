"""A copy of a trace with other times."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, run_starts
from tracetune.basics.progress import Progress
from tracetune.traces import tables
from tracetune.traces.blocks import CounterData
from tracetune.traces.building.merge import write_summaries
from tracetune.traces.building.summaries import Grain
from tracetune.traces.store.files import StoreWriter
from tracetune.traces.trace import TABLES, Trace

_MADE_ANEW = ("rows", "slots", "blocks", "cells", "counter_cells", "long_calls", "tiles", "shares")


def write_retimed(
    trace: Trace, moved: Callable[[int, Array], Array], warnings: tuple[str, ...], store: Path, progress: Progress
) -> None:
    """`moved(location, times)` must keep their order. The store's folder serves as scratch space."""
    active = np.flatnonzero(np.diff(trace.row_offsets)).tolist()
    ends = np.array([moved(each, trace.rows.time[trace.row_offsets[each : each + 2] - [0, 1]]) for each in active])
    origin = int(ends.min())

    def column_moved(location: Array, time: Array) -> Array:
        starts = np.flatnonzero(run_starts(location))
        pieces = zip(location[starts].tolist(), np.split(time, starts[1:]), strict=False)
        return np.concatenate([time[:0], *(moved(each, piece) - origin for each, piece in pieces)])

    with StoreWriter(store) as writer:
        for name in (name for name in TABLES if name not in _MADE_ANEW):
            table = getattr(trace, name)
            moments = [column.name for column in table.columns() if column.is_moment]
            location = trace.location_of_row(table.row) if moments else np.zeros(0)
            writer.write(replace(table, **{each: column_moved(location, getattr(table, each)) for each in moments}))
        writer.reserve(tables.Rows, len(trace.rows))
        for each in active:
            progress("Aligning the clocks", each / len(trace.locations))
            rows = trace.rows.take(slice(*trace.row_offsets[each : each + 2]))
            writer.fill(trace.row_offsets[each], replace(rows, time=moved(each, rows.time) - origin))
        counters = CounterData(trace.series, writer.mapped(tables.ReadingMoments), trace.readings, trace.counters.mode)
        header, grain = trace.header, Grain(trace.header.block_rows, trace.header.tile_rows)
        write_summaries(
            writer, trace.locations, writer.mapped(tables.Rows), trace.paths, counters, grain, store.parent, progress
        )
        writer.finish(
            replace(header, origin=header.origin + origin, duration=int(ends.max()) - origin, warnings=warnings)
        )
