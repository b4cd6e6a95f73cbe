"""The second phase of a conversion: the groups become one store, with one call tree and one clock."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.basics.progress import Progress, silent
from tracetune.basics.workers import worker_count
from tracetune.traces import tables
from tracetune.traces.blocks import CounterData
from tracetune.traces.building import warnings as health
from tracetune.traces.building.builder import BuiltGroup, BuiltLocation, RowBatch
from tracetune.traces.building.call_tree import Graft, GrowingTree
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.summaries import Grain, summarise
from tracetune.traces.building.teams import Inheritance, find_teams
from tracetune.traces.codes import CounterMode, LocationKind
from tracetune.traces.matching import match_in_order, match_numbered
from tracetune.traces.spill import Spill
from tracetune.traces.store.files import StoreWriter
from tracetune.traces.tiles import build_tiles
from tracetune.traces.trace import Header

EventTable = TypeVar("EventTable", bound=tables.Events)
_EVENTS_AT_ONCE = 1 << 15


class NoEvents(Exception):
    """Nothing could be read. The text says what was lost, where that is known."""


def merge(
    definitions: Definitions,
    groups: Sequence[BuiltGroup],
    store: Path,
    progress: Progress = silent,
    grain: Grain | None = None,
) -> None:
    """Each defined location must be in exactly one group. The store's folder serves as scratch space."""
    merger = _Merger(definitions, groups, store.parent, progress)
    with StoreWriter(store) as writer:
        merger.write(writer, grain)


def write_summaries(
    writer: StoreWriter,
    locations: tables.Locations,
    rows: tables.Rows,
    paths: tables.Paths,
    counters: CounterData,
    grain: Grain,
    scratch: Path,
    progress: Progress,
) -> None:
    def report(fraction: float) -> None:
        writer.release_pages()
        progress("Summarising", min(fraction, 1.0))

    row_offsets = np.append(locations.first_row, len(rows))
    is_worker = (locations.kind == LocationKind.THREAD) & (locations.thread > 0)
    forker = np.where(is_worker, np.arange(len(locations)) - locations.thread, -1)
    with ThreadPoolExecutor(worker_count()) as executor:
        tiling = executor.submit(build_tiles, rows, len(paths), grain.tile_rows, Spill(scratch / "shares"))
        writer.write(*summarise(rows, paths, row_offsets, counters, grain, forker, executor, report))
    tiles, pieces = tiling.result()
    writer.write(tiles)
    writer.reserve(tables.Shares, int(tiles.first_share[-1]))
    for (path, ticks), first in zip(pieces, offsets_of([path.count for path, _ in pieces]), strict=False):
        writer.fill(first, tables.Shares(path.load(), ticks.load()))


class _Merger:
    def __init__(
        self, definitions: Definitions, groups: Sequence[BuiltGroup], scratch: Path, progress: Progress
    ) -> None:
        self._definitions = definitions
        self._scratch = scratch
        self._progress = progress
        self._locations = sorted((each for group in groups for each in group.locations), key=lambda e: e.index)
        self._warnings = definitions.warnings + health.location_warnings(definitions, self._locations)
        self._row_offsets = offsets_of([location.rows for location in self._locations])
        active = [location for location in self._locations if location.rows]
        if not active:
            raise NoEvents("; ".join(self._warnings))
        self._origin = min(location.first_time for location in active)
        self._duration = max(location.last_time for location in active) - self._origin

        self._tree = GrowingTree()
        regions = definitions.region_traits()
        graft_of: dict[int, Graft] = {}
        for group in groups:
            graft = Graft(group.nodes, self._tree, regions)
            graft_of |= {location.index: graft for location in group.locations}
        self._grafts = [graft_of[location.index] for location in self._locations]

    def write(self, writer: StoreWriter, grain: Grain | None) -> None:
        grain = grain or Grain.suiting(int(self._row_offsets[-1]), len(self._locations))
        locations = self._location_table()
        writer.write(locations, *self._definitions.finished_tables())
        inheritance = self._write_threading(writer, locations.process)
        with ThreadPoolExecutor(1) as beside:
            rest = beside.submit(self._write_all_but_rows, writer, locations.process)
            paths, rows = self._write_rows(writer, inheritance)
            self._progress("Matching messages", 0.0)
        counters = rest.result()
        self._warnings += health.path_warnings(paths)
        write_summaries(writer, locations, rows, paths, counters, grain, self._scratch, self._progress)
        writer.finish(
            Header(
                format=self._definitions.format,
                producer=self._definitions.producer,
                ticks_per_second=self._definitions.ticks_per_second,
                origin=self._origin,
                duration=self._duration,
                block_rows=grain.block_rows,
                tile_rows=grain.tile_rows,
                sampled=any(location.sampled for location in self._locations),
                repairs=sum(each.repairs.unclosed + each.repairs.stray for each in self._locations),
                warnings=tuple(self._warnings),
                about=self._definitions.about,
            )
        )

    def _write_all_but_rows(self, writer: StoreWriter, process_of_location: Array) -> CounterData:
        self._write_messages(writer, self._receive_of_each_send(process_of_location))
        for kind in (tables.Collectives, tables.Locks, tables.FileTransfers, tables.Marks):
            self._copy_events(writer, kind)
        return self._write_readings(writer)

    def _location_table(self) -> tables.Locations:
        return tables.Locations.of_records(
            [
                record | {"damaged": bool(built.damage), "events": built.events, "first_row": first_row}
                for record, built, first_row in zip(
                    self._definitions.locations, self._locations, self._row_offsets[:-1], strict=True
                )
            ]
        )

    def _pieces(self, kind: type[EventTable]) -> Iterator[EventTable]:
        """The locations' events of one kind, pointing at the trace's rows and timed from its origin."""
        parts = [spilled for built in self._locations for spilled in built.tables[kind]]
        ends = np.cumsum([spilled[0].count for spilled in parts], dtype=np.int64)
        for _, together in groupby(zip(ends // _EVENTS_AT_ONCE, parts, strict=True), itemgetter(0)):
            columns = zip(*(spilled for _, spilled in together), strict=True)
            table = kind(*(np.concatenate([each.load() for each in column]) for column in columns))
            for column in kind.columns():
                values = getattr(table, column.name)
                if column.is_moment:
                    values -= self._origin
                elif column.into and column.into.table == "rows":
                    values += np.where(values >= 0, self._row_offsets[table.location], 0)
            yield table

    def _gathered(self, kind: type[EventTable]) -> EventTable:
        return kind.joined(self._pieces(kind))

    def _column(self, kind: type[tables.Events], name: str) -> Array:
        """As the readers gave it."""
        index = [column.name for column in kind.columns()].index(name)
        pieces = [spilled[index].load() for built in self._locations for spilled in built.tables[kind]]
        return np.concatenate([np.zeros(0, np.int64), *pieces])

    def _copy_events(self, writer: StoreWriter, kind: type[tables.Events], **replacements: Array) -> None:
        writer.reserve(kind, sum(spilled[0].count for built in self._locations for spilled in built.tables[kind]))
        done = 0
        for piece in self._pieces(kind):
            own = {name: column[done : done + len(piece)] for name, column in replacements.items()}
            writer.fill(done, kind(**vars(piece) | own))
            done += len(piece)

    def _write_threading(self, writer: StoreWriter, process_of_location: Array) -> Inheritance:
        events = self._gathered(tables.ThreadEvents)
        teams = find_teams(events, process_of_location)
        writer.write(events, teams)
        forking_nodes = [nodes for built in self._locations for nodes in built.forking_nodes]
        return Inheritance(teams, events, np.concatenate([np.zeros(0, np.int32), *forking_nodes]), self._grafts)

    def _write_rows(self, writer: StoreWriter, inheritance: Inheritance) -> tuple[tables.Paths, tables.Rows]:
        total = int(self._row_offsets[-1])
        # Ids can be given only once the whole tree is known, so the first pass just grows it.
        for first, _, _ in self._grafted_batches(inheritance):
            self._progress("Merging call trees", first / total)
        paths, path_of_node = self._tree.in_pre_order([each["name"] for each in self._definitions.regions])
        writer.write(paths)
        writer.reserve(tables.Rows, total)
        for first, batch, nodes in self._grafted_batches(inheritance):
            self._progress("Writing the store", first / total)
            time = batch.time.load()
            time -= self._origin
            writer.fill(first, tables.Rows(time, path_of_node.take(nodes), batch.flags.load()))
        return paths, writer.mapped(tables.Rows)

    def _grafted_batches(self, inheritance: Inheritance) -> Iterator[tuple[int, RowBatch, Array]]:
        first = 0
        for built, graft in zip(self._locations, self._grafts, strict=True):
            for batch in built.batches:
                stop = first + batch.node.count
                yield first, batch, graft(batch.node.load(), *inheritance.between(built.index, first, stop))
                first = stop

    def _receive_of_each_send(self, process_of_location: Array) -> Array:
        """A reader that knows the pairs numbers them; any other leaves -1."""
        numbers = self._column(tables.Sends, "receive")
        if numbers.max(initial=-1) >= 0:
            return match_numbered(numbers, self._column(tables.Receives, "send"))
        return match_in_order(self._gathered(tables.Sends), self._gathered(tables.Receives), process_of_location)

    def _write_messages(self, writer: StoreWriter, receive: Array) -> None:
        sent, received = self._column(tables.Sends, "time"), self._column(tables.Receives, "time")
        self._warnings += health.message_warnings(sent, received, receive)
        send = np.full(len(received), -1, np.int64)
        send[receive[receive >= 0]] = np.flatnonzero(receive >= 0)
        self._copy_events(writer, tables.Sends, receive=receive)
        self._copy_events(writer, tables.Receives, send=send)

    def _write_readings(self, writer: StoreWriter) -> CounterData:
        groups = [(built, counters) for built in self._locations for counters in built.readings]
        counts = [sum(batch.time.count for batch in built.readings[counters]) for built, counters in groups]
        widths = np.array([len(counters) for _, counters in groups], np.int64)
        count_of_series = np.repeat(np.array(counts, np.int64), widths)
        series = tables.Series.of(
            location=np.repeat([built.index for built, _ in groups], widths),
            counter=[counter for _, counters in groups for counter in counters],
            count=count_of_series,
            first_moment=np.repeat(offsets_of(counts)[:-1], widths),
            first_reading=offsets_of(count_of_series)[:-1],
        )
        writer.write(series)
        writer.reserve(tables.ReadingMoments, sum(counts))
        writer.reserve(tables.Readings, int(count_of_series.sum()))
        modes = np.array([counter["mode"] for counter in self._definitions.counters], np.int64)
        falling = set()
        for (built, counters), first_series in zip(groups, offsets_of(widths), strict=False):
            own = series.take(slice(first_series, first_series + len(counters)))
            falling |= self._write_series(writer, built, counters, own)
        if names := [
            self._definitions.counters[c]["name"] for c in sorted(falling) if modes[c] == CounterMode.CUMULATIVE
        ]:
            self._warnings.append(
                f"Declared as totals but falling at times, so changes can be negative: {health.listed(names)}"
            )
        return CounterData(series, writer.mapped(tables.ReadingMoments), writer.mapped(tables.Readings), modes)

    def _write_series(
        self, writer: StoreWriter, built: BuiltLocation, counters: tuple[int, ...], series: tables.Series
    ) -> set[int]:
        """Returns the counters whose values fall somewhere."""
        falling, done = set(), 0
        for batch in built.readings[counters]:
            rows = batch.row.load() + self._row_offsets[built.index]
            writer.fill(series.first_moment[0] + done, tables.ReadingMoments(batch.time.load() - self._origin, rows))
            for counter, first, spilled in zip(counters, series.first_reading, batch.values, strict=True):
                values = spilled.load()
                writer.fill(first + done, tables.Readings(values))
                if np.any(values[1:] < values[:-1]):
                    falling.add(counter)
            done += len(rows)
        return falling
