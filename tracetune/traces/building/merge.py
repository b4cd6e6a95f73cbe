"""The second phase of a conversion: the groups become one store, with one call tree and one clock."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.basics.progress import Progress, silent
from tracetune.basics.workers import worker_count
from tracetune.traces import tables
from tracetune.traces.blocks import CounterData
from tracetune.traces.building.builder import BuiltGroup, RowBatch
from tracetune.traces.building.call_tree import REGION, Graft, GrowingTree
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.handing_over import hand_over_readings
from tracetune.traces.building.ledger import Ledger, largest_first
from tracetune.traces.building.spilled_events import SpilledEvents
from tracetune.traces.building.summaries import Grain, write_summaries
from tracetune.traces.building.teams import Inheritance, find_teams
from tracetune.traces.building.warnings import counter_warnings, location_warnings, message_warnings, path_warnings
from tracetune.traces.codes import BuiltIn
from tracetune.traces.matching import match_in_order, match_numbered
from tracetune.traces.store.writing import StoreWriter
from tracetune.traces.trace import TABLES, Header

# The merge works these out or completes them. Every other table of events is copied as the readers gave it.
_COMPLETED_EVENTS = (tables.ThreadEvents, tables.Teams, tables.Sends, tables.Receives)


class NoEvents(Exception):
    """Nothing could be read. The text says what was lost, where that is known."""


def merge(
    definitions: Definitions,
    groups: Sequence[BuiltGroup],
    store: Path,
    progress: Progress = silent,
    grain: Grain | None = None,
) -> None:
    """Writes the store. Each defined location must be in exactly one group. The store's folder is scratch space."""
    merger = _Merger(definitions, groups, store.parent, progress)
    with StoreWriter(store) as writer:
        merger.write(writer, grain)


class _Merger:
    def __init__(
        self, definitions: Definitions, groups: Sequence[BuiltGroup], scratch: Path, progress: Progress
    ) -> None:
        self._definitions = definitions
        self._scratch = scratch
        self._progress = progress
        self._locations = [location for group in groups for location in group.locations]
        self._locations.sort(key=lambda location: location.index)
        hand_over_readings(self._locations, scratch / "handed-over")
        self._warnings = definitions.warnings + location_warnings(definitions, self._locations)
        self._row_offsets = offsets_of([location.rows for location in self._locations])
        self._row_count = int(self._row_offsets[-1])

        with_rows = [location for location in self._locations if location.rows]
        if not with_rows:
            raise NoEvents("; ".join(self._warnings))
        self._origin = min(location.first_time for location in with_rows)
        self._duration = max(location.last_time for location in with_rows) - self._origin
        self._events = SpilledEvents(self._locations, self._row_offsets, self._origin)

        self._tree = GrowingTree()
        self._groups = sorted(
            (group for group in groups if group.locations), key=lambda group: group.locations[0].index
        )
        self._grafts = self._graft_of_each_location(groups)

    def write(self, writer: StoreWriter, grain: Grain | None) -> None:
        grain = grain or Grain.suiting(self._row_count, len(self._locations))
        locations = self._location_table()
        writer.write(locations, *self._definitions.finished_tables())
        inheritance = self._write_threading(writer, locations.process)
        with ThreadPoolExecutor(worker_count()) as executor:
            messages = executor.submit(self._write_messages, writer, locations.process)
            counters = executor.submit(self._write_events_and_counters, writer)
            paths, rows = self._write_rows(writer, inheritance, executor)
            counter_data, of_counters = counters.result()
            write_summaries(
                writer, locations, rows, paths, counter_data, grain, executor, self._scratch, self._progress
            )
            self._progress("Matching messages", 0.0)
            self._warnings += messages.result() + of_counters + path_warnings(paths)
        writer.finish(self._header(grain))

    def _graft_of_each_location(self, groups: Sequence[BuiltGroup]) -> list[Graft]:
        """The locations of a group share its call tree, and so they share the graft of that into the merged one."""
        regions = self._definitions.region_traits()
        by_index = {}
        for group in groups:
            graft = Graft(group.nodes, self._tree, regions)
            for location in group.locations:
                by_index[location.index] = graft
        return [by_index[location.index] for location in self._locations]

    def _header(self, grain: Grain) -> Header:
        ledger = Ledger()
        ledger.add(self._definitions.ledger)
        for location in self._locations:
            ledger.add(location.ledger)
        return Header(
            format=self._definitions.format,
            producer=self._definitions.producer,
            ticks_per_second=self._definitions.ticks_per_second,
            origin=self._origin,
            duration=self._duration,
            block_rows=grain.block_rows,
            tile_rows=grain.tile_rows,
            sampled=any(location.sampled for location in self._locations),
            repairs=sum(location.repairs.unclosed + location.repairs.stray for location in self._locations),
            warnings=tuple(self._warnings),
            about=self._definitions.about,
            has_time_axis=self._definitions.has_time_axis,
            columns=self._definitions.columns,
            records_used=largest_first(ledger.used),
            records_left=largest_first(ledger.left),
        )

    def _location_table(self) -> tables.Locations:
        records = []
        first_rows = self._row_offsets[:-1]
        for record, built, first_row in zip(self._definitions.locations, self._locations, first_rows, strict=True):
            records.append(record | {"damaged": bool(built.damage), "events": built.events, "first_row": first_row})
        return tables.Locations.of_records(records)

    def _write_threading(self, writer: StoreWriter, process_of_location: Array) -> Inheritance:
        events = self._events.whole_table(tables.ThreadEvents)
        teams = find_teams(events, process_of_location)
        writer.write(events, teams)
        forking_nodes = [nodes for location in self._locations for nodes in location.forking_nodes]
        return Inheritance(teams, events, np.concatenate([np.zeros(0, np.int32), *forking_nodes]), self._grafts)

    def _write_rows(
        self, writer: StoreWriter, inheritance: Inheritance, executor: Executor
    ) -> tuple[tables.Paths, tables.Rows]:
        # Paths can be numbered only once the whole tree is known, so the first pass just grows it.
        for done, group in enumerate(self._groups):
            self._progress("Merging call trees", done / len(self._groups))
            if _inherits(group):
                for batch in self._row_batches(group):
                    self._grafted(*batch, inheritance)
            else:
                self._graft_of(group)(np.flatnonzero(group.is_used).astype(np.int32))
        paths, path_of_node = self._tree.in_pre_order([region["name"] for region in self._definitions.regions])
        writer.write(paths)
        writer.reserve(tables.Rows, self._row_count)

        written = 0

        def write_batch(location: int, first_row: int, batch: RowBatch, path_of_own_node: Array | None) -> None:
            nonlocal written
            if path_of_own_node is None:
                path = path_of_node.take(self._grafted(location, first_row, batch, inheritance))
            else:
                path = batch.node.looked_up(path_of_own_node)
            writer.fill(first_row, tables.Rows(batch.time.load(less=self._origin), path, batch.flags.load()))
            written += len(path)
            self._progress("Writing the store", written / self._row_count)

        def write_inheriting(group: BuiltGroup) -> None:
            for batch in self._row_batches(group):  # in turn, since they share a graft
                write_batch(*batch, None)

        work = []
        for group in self._groups:
            if _inherits(group):
                work.append(executor.submit(write_inheriting, group))
                continue
            path_of_own_node = np.zeros(len(group.nodes), np.int32)
            used = np.flatnonzero(group.is_used).astype(np.int32)
            path_of_own_node[used] = path_of_node[self._graft_of(group)(used)]
            work += [executor.submit(write_batch, *batch, path_of_own_node) for batch in self._row_batches(group)]
        for future in work:
            future.result()
        return paths, writer.mapped(tables.Rows)

    def _graft_of(self, group: BuiltGroup) -> Graft:
        return self._grafts[group.locations[0].index]

    def _row_batches(self, group: BuiltGroup) -> Iterator[tuple[int, int, RowBatch]]:
        """Yields each batch of rows, after its location and its first row in the trace."""
        for location in group.locations:
            first_row = int(self._row_offsets[location.index])
            for batch in location.batches:
                yield location.index, first_row, batch
                first_row += batch.node.count

    def _grafted(self, location: int, first_row: int, batch: RowBatch, inheritance: Inheritance) -> Array:
        """The nodes of a batch in the merged tree."""
        base_starts, bases = inheritance.between(location, first_row, first_row + batch.node.count)
        return self._grafts[location](batch.node.load(), base_starts, bases)

    def _write_events_and_counters(self, writer: StoreWriter) -> tuple[CounterData, list[str]]:
        """Also returns the warnings about counters."""
        for kind in TABLES.values():
            if issubclass(kind, tables.Events) and kind not in _COMPLETED_EVENTS:
                self._events.write_table(writer, kind)
        series, falling_counters = self._events.write_readings(writer)
        modes = np.array([counter["mode"] for counter in self._definitions.counters], np.int64)
        data = CounterData(series, writer.mapped(tables.ReadingMoments), writer.mapped(tables.Readings), modes)
        return data, counter_warnings(self._definitions, falling_counters)

    def _receive_of_each_send(self, process_of_location: Array) -> Array:
        """A reader that knows the pairs gives both ends the same number. Where it leaves -1, MPI's rules apply."""
        send_numbers = self._events.raw_column(tables.Sends, "receive")
        if send_numbers.max(initial=-1) >= 0:
            return match_numbered(send_numbers, self._events.raw_column(tables.Receives, "send"))
        sends = self._events.whole_table(tables.Sends)
        receives = self._events.whole_table(tables.Receives)
        return match_in_order(sends, receives, process_of_location)

    def _write_messages(self, writer: StoreWriter, process_of_location: Array) -> list[str]:
        """Returns the warnings about them."""
        receive_of_send = self._receive_of_each_send(process_of_location)
        send_times = self._events.raw_column(tables.Sends, "time")
        receive_times = self._events.raw_column(tables.Receives, "time")
        matched_sends = np.flatnonzero(receive_of_send >= 0)
        send_of_receive = np.full(len(receive_times), -1, np.int64)
        send_of_receive[receive_of_send[matched_sends]] = matched_sends
        self._events.write_table(writer, tables.Sends, receive=receive_of_send)
        self._events.write_table(writer, tables.Receives, send=send_of_receive)
        return message_warnings(send_times, receive_times, receive_of_send)


def _inherits(group: BuiltGroup) -> bool:
    """Whether it has workers, whose nodes stand for other call paths from one fork to the next."""
    return bool(np.any(group.nodes[:, REGION] == BuiltIn.INHERITED))
