"""The first phase of a conversion: a reader feeds events to a group of locations, which spill their columns.

Groups share nothing, so they can be built in parallel. Three things are therefore provisional until the merge:
rows are counted from each location's first, call paths are nodes of the group's own tree, and times are on the
recording's clock.
"""

import threading
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import I32, I64, Array, OutI64, offsets_of, run_starts
from tracetune.basics.kernels import kernel
from tracetune.traces.building.call_tree import PARENT, Graft, GrowingTree
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.ledger import Ledger
from tracetune.traces.building.stack_machine import Repairs, StackMachine
from tracetune.traces.codes import ROOT, LocationKind, Op
from tracetune.traces.spill import Spill, Spilled
from tracetune.traces.tables import Events, Rows, ThreadEvents


@dataclass(frozen=True)
class RowBatch:
    time: Spilled
    node: Spilled
    flags: Spilled


@dataclass(frozen=True)
class ReadingBatch:
    time: Spilled
    row: Spilled
    values: list[Spilled]
    owners: tuple[Array, Array] | None = None  # of a bundle's batch: its locations, and how many moments each has


@dataclass
class BuiltLocation:
    """What the merge needs of one location. Its columns are in the group's scratch file.

    The first location of a bundle holds the rows, events and readings of them all.
    """

    index: int
    events: int = 0
    rows: int = 0
    first_time: int = 0
    last_time: int = 0
    sampled: bool = False
    damage: str = ""
    ledger: Ledger = field(default_factory=Ledger)
    repairs: Repairs = field(default_factory=Repairs)
    batches: list[RowBatch] = field(default_factory=list)
    tables: dict[type[Events], list[list[Spilled]]] = field(default_factory=lambda: defaultdict(list))
    forking_nodes: list[Array] = field(default_factory=list)  # the caller at each FORK
    readings: dict[tuple[int, ...], list[ReadingBatch]] = field(default_factory=lambda: defaultdict(list))
    # By their location and counters, each as the times and then the values of each counter.
    readings_of_others: dict[tuple[int, tuple[int, ...]], list[list[Spilled]]] = field(default_factory=dict)


@dataclass(frozen=True)
class BuiltGroup:
    nodes: Array  # of the group's call tree
    is_used: Array  # for each node, whether a row has it
    locations: list[BuiltLocation]


WATCHED = threading.Event()  # a converting process sets it to have all its groups listed, finished ones too
GROUPS_AT_WORK: list["GroupBuilder"] = []
_UNUSED = -1


class GroupBuilder:
    def __init__(self, definitions: Definitions, spill_file: Path) -> None:
        self.definitions = definitions
        self.tree = GrowingTree()
        self.spill = Spill(spill_file)
        self._regions = definitions.region_traits()
        contexts = np.array(definitions.contexts, np.int32)
        graft = Graft(contexts, self.tree, self.regions)
        self.contexts = graft(np.arange(len(contexts), dtype=np.int32))  # the node of each calling context
        self._builders: list[LocationBuilder] = []
        self.ticks_of_node = np.zeros(0, np.int64)  # roughly, for a preview; _UNUSED if no row has the node
        if WATCHED.is_set():
            GROUPS_AT_WORK.append(self)

    @property
    def regions(self) -> Array:
        """The regions' traits, kept up to date, since a reader may define regions as it meets them."""
        if len(self._regions) != len(self.definitions.regions):
            self._regions = self.definitions.region_traits()
        return self._regions

    def location(self, index: int) -> "LocationBuilder":
        self._builders.append(LocationBuilder(self, [index]))
        return self._builders[-1]

    def bundle(self, indices: list[int], event_counts: list[int]) -> "LocationBuilder":
        """For neighbouring locations that are so short that all their events are fed at once."""
        self._builders.append(BundleBuilder(self, indices, event_counts))
        return self._builders[-1]

    def note_use(self, rows: Rows) -> None:
        known = len(self.ticks_of_node)
        if known < self.tree.size[0]:
            self.ticks_of_node = np.pad(self.ticks_of_node, (0, int(self.tree.size[0])), constant_values=_UNUSED)
        _add_ticks(
            np.ascontiguousarray(rows.time, np.int64), np.ascontiguousarray(rows.path, np.int32), self.ticks_of_node
        )

    def finish(self) -> BuiltGroup:
        locations = [location for builder in self._builders for location in builder.finish()]
        self.spill.close()
        nodes = self.tree.used_nodes()
        self.note_use(Rows.empty())
        self._builders.clear()
        self.tree.shrink()
        return BuiltGroup(nodes, self.ticks_of_node[: len(nodes)] != _UNUSED, locations)


class LocationBuilder:
    def __init__(self, group: GroupBuilder, indices: list[int]) -> None:
        records = [group.definitions.locations[index] for index in indices]
        roles = [(each["kind"], each["thread"] == 0 and each["kind"] == LocationKind.THREAD) for each in records]
        self.index = indices[0]
        self._group = group
        self._stack_machine = StackMachine(group.tree, roles)
        self._built = BuiltLocation(self.index)
        self.ledger = self._built.ledger  # for a reader whose locations are read apart from each other
        self._unclosed = 0

    def location_of(self, events: Array) -> Array:
        """The location of some events of a batch."""
        return np.full(len(events), self.index, np.int32)

    def feed(self, time: Array, op: Array, subject: Array, records: int | None = None) -> Array:
        """Adds a batch of events, in the order in which they happened, and returns the row that each falls in.

        `records` is the number of the input's records that the events stand for, if that is not one each.
        """
        rows, row_of_event = self._run(time, op, subject, np.array([0, len(time)]))
        rare = np.flatnonzero(op > Op.LEAVE.value)  # most batches hold nothing but enters and leaves
        if len(rare):
            events = self._thread_events(rare, time, op, subject, row_of_event)
            fork_rows = events.row[events.op == Op.FORK.value] - self._built.rows
            self._add_thread_events(events, rows.path[fork_rows])
            self._built.sampled |= bool(_are_samples(op[rare]).any())
        self._built.events += len(time) if records is None else records
        self._spill_rows(rows)
        return row_of_event

    def add_rows(self, rows: Rows, sampled: bool, records: int | None = None) -> None:
        """Takes all of the location's rows in place of its events. Their paths are nodes of the group's tree."""
        self._built.events = len(rows) if records is None else records
        self._built.sampled = sampled
        self._spill_rows(rows)

    def add(self, table: Events) -> None:
        """Adds events that leave the call stack alone, such as messages, at the rows that `feed` returned."""
        if len(table):
            columns = [self._group.spill.put(column) for column in vars(table).values()]
            self._built.tables[type(table)].append(columns)

    def add_readings(
        self, counters: tuple[int, ...], time: Array, row: Array, values: list[Array], location: Array | None = None
    ) -> None:
        """Adds counters that were read at the same moments. `values` has an array for each of `counters`.

        A bundle needs the `location` of each moment.
        """
        put = self._group.spill.put
        owners = None
        if location is not None and location[-1] != self.index:
            starts = np.flatnonzero(run_starts(location))
            owners = (location[starts], np.diff(starts, append=len(location)))
        batch = ReadingBatch(put(time), put(row), [put(readings) for readings in values], owners)
        self._built.readings[counters].append(batch)

    def add_readings_of_other(self, location: int, counters: tuple[int, ...], time: Array, values: list[Array]) -> None:
        """For counters that this location reads on behalf of another. The merge finds their rows there."""
        columns = [self._group.spill.put(column) for column in (time, *values)]
        self._built.readings_of_others.setdefault((location, counters), []).append(columns)

    def report_unclosed(self, count: int) -> None:
        """Counts regions that had no leave, and that the reader has closed itself."""
        self._unclosed += count

    def report_damage(self, what: str) -> None:
        """Notes the first damage. `what` completes a sentence that begins with the location's name."""
        self._built.damage = self._built.damage or what

    def finish(self) -> list[BuiltLocation]:
        (self._built.repairs,) = self._stack_machine.repairs()
        if self._built.sampled:  # a sample's stack is never left
            self._built.repairs.unclosed = 0
        self._built.repairs.unclosed += self._unclosed
        self._spill_rows(self._stack_machine.last_rows())
        return [self._built]

    def _run(self, time: Array, op: Array, subject: Array, bounds: Array) -> tuple[Rows, Array]:
        return self._stack_machine.run(time, op, subject, bounds, self._group.regions, self._group.contexts)

    def _thread_events(self, rare: Array, time: Array, op: Array, subject: Array, row_of_event: Array) -> ThreadEvents:
        chosen = rare[op[rare] <= Op.TASK_COMPLETE.value]
        return ThreadEvents.of(
            location=self.location_of(chosen),
            row=row_of_event[chosen],
            time=time[chosen],
            op=op[chosen],
            subject=subject[chosen],
        )

    def _add_thread_events(self, events: ThreadEvents, fork_nodes: Array) -> None:
        """A fork's row is charged to [fork/join]. The parent of that node is the caller, which workers inherit."""
        self.add(events)
        self._built.forking_nodes.append(np.maximum(self._group.tree.nodes[fork_nodes, PARENT], ROOT))

    def _spill_rows(self, rows: Rows) -> None:
        if len(rows) == 0:
            return
        built = self._built
        if built.rows == 0:
            built.first_time = int(rows.time[0])
        built.last_time = int(rows.time[-1])
        built.rows += len(rows)
        self._put_rows(rows)

    def _put_rows(self, rows: Rows) -> None:
        put = self._group.spill.put
        self._group.note_use(rows)
        self._built.batches.append(RowBatch(put(rows.time), put(rows.path), put(rows.flags)))


class BundleBuilder(LocationBuilder):
    """Takes one batch, which holds all the events of its locations. Each has at least one.

    A trace of many thousand ranks would otherwise spend its time on starting array operations, a few events each.
    """

    def __init__(self, group: GroupBuilder, indices: list[int], event_counts: list[int]) -> None:
        super().__init__(group, indices)
        self._indices = np.array(indices, np.int32)
        self._bounds = offsets_of(event_counts)
        self._members = [self._built, *map(BuiltLocation, indices[1:])]
        for member, count in zip(self._members, event_counts, strict=True):
            member.events = count

    def location_of(self, events: Array) -> Array:
        locations: Array = self._indices[self._member_of(events)]
        return locations

    def feed(self, time: Array, op: Array, subject: Array, records: int | None = None) -> Array:
        rows, row_of_event = self._run(time, op, subject, self._bounds)
        row_offsets = offsets_of(self._stack_machine.row_counts)
        rare = np.flatnonzero(op > Op.LEAVE.value)
        events = self._thread_events(rare, time, op, subject, row_of_event)
        forks = np.flatnonzero(op == Op.FORK.value)
        self._add_thread_events(events, rows.path[row_offsets[self._member_of(forks)] + row_of_event[forks]])
        for member in np.unique(self._member_of(rare[_are_samples(op[rare])])).tolist():
            self._members[member].sampled = True

        last_rows = self._stack_machine.last_rows()
        spans = zip(
            np.diff(row_offsets).tolist(), rows.time[row_offsets[:-1]].tolist(), last_rows.time.tolist(), strict=True
        )
        for built, (count, first_time, last_time) in zip(self._members, spans, strict=True):
            built.rows = count + 1
            built.first_time = first_time
            built.last_time = last_time
        columns = zip(vars(rows).values(), vars(last_rows).values(), strict=True)
        self._put_rows(Rows(*(np.insert(column, row_offsets[1:], last) for column, last in columns)))
        return row_of_event

    def finish(self) -> list[BuiltLocation]:
        for built, repairs in zip(self._members, self._stack_machine.repairs(), strict=True):
            built.repairs = replace(repairs, unclosed=0) if built.sampled else repairs
        return self._members

    def _member_of(self, events: Array) -> Array:
        members: Array = np.searchsorted(self._bounds, events, "right") - 1
        return members


def _are_samples(op: Array) -> Array:
    are_samples: Array = (op == Op.SAMPLE.value) | (op == Op.PUSH.value)
    return are_samples


@kernel
def _add_ticks(time: I64, nodes: I32, ticks: OutI64) -> None:
    for row in range(len(nodes)):
        node = np.uint32(nodes[row])
        length = time[np.uint64(min(row + 1, len(time) - 1))] - time[row]
        ticks[node] = max(max(ticks[node], 0) + length, 0)
