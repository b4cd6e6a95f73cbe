"""The first phase of a conversion: a reader feeds events to a group of locations, which spill their columns.

Groups share nothing, so they can be built in parallel. Three things are therefore provisional until the merge:
rows are counted from each location's first, call paths are nodes of the group's own tree, and times are on the
recording's clock.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array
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


@dataclass
class BuiltLocation:
    """What the merge needs of one location. Its columns are in the group's scratch file."""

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
    locations: list[BuiltLocation]


class GroupBuilder:
    def __init__(self, definitions: Definitions, spill_file: Path) -> None:
        self.definitions = definitions
        self.tree = GrowingTree()
        self.spill = Spill(spill_file)
        self._regions = definitions.region_traits()
        contexts = np.array(definitions.contexts, np.int32)
        graft = Graft(contexts, self.tree, self.regions)
        self.contexts = graft(np.arange(len(contexts), dtype=np.int32))  # the node of each calling context
        self._locations: list[LocationBuilder] = []

    @property
    def regions(self) -> Array:
        """The regions' traits, kept up to date, since a reader may define regions as it meets them."""
        if len(self._regions) != len(self.definitions.regions):
            self._regions = self.definitions.region_traits()
        return self._regions

    def location(self, index: int) -> "LocationBuilder":
        self._locations.append(LocationBuilder(self, index))
        return self._locations[-1]

    def finish(self) -> BuiltGroup:
        locations = [location.finish() for location in self._locations]
        self.spill.close()
        return BuiltGroup(self.tree.used_nodes(), locations)


class LocationBuilder:
    def __init__(self, group: GroupBuilder, index: int) -> None:
        record = group.definitions.locations[index]
        is_master = record["thread"] == 0 and record["kind"] == LocationKind.THREAD
        self.index = index
        self._group = group
        self._stack_machine = StackMachine(group.tree, record["kind"], is_master)
        self._built = BuiltLocation(index)
        self.ledger = self._built.ledger  # for a reader whose locations are read apart from each other
        self._unclosed = 0

    def feed(self, time: Array, op: Array, subject: Array, records: int | None = None) -> Array:
        """Adds a batch of events, in the order in which they happened, and returns the row that each falls in.

        `records` is the number of the input's records that the events stand for, if that is not one each.
        """
        rows, row_of_event = self._stack_machine.run(time, op, subject, self._group.regions, self._group.contexts)
        rare = np.flatnonzero(op > Op.LEAVE.value)  # most batches hold nothing but enters and leaves
        if len(rare):
            threading = rare[op[rare] <= Op.TASK_COMPLETE.value]
            events = ThreadEvents.of(
                location=self.index,
                row=row_of_event[threading],
                time=time[threading],
                op=op[threading],
                subject=subject[threading],
            )
            self.add(events)
            self._note_forking_nodes(events, rows)
            if np.any((op[rare] == Op.SAMPLE.value) | (op[rare] == Op.PUSH.value)):
                self._built.sampled = True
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

    def add_readings(self, counters: tuple[int, ...], time: Array, row: Array, values: list[Array]) -> None:
        """Adds counters that were read at the same moments. `values` has an array for each of `counters`."""
        put = self._group.spill.put
        batch = ReadingBatch(put(time), put(row), [put(readings) for readings in values])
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

    def finish(self) -> BuiltLocation:
        last_row, self._built.repairs = self._stack_machine.finish()
        if self._built.sampled:  # a sample's stack is never left
            self._built.repairs.unclosed = 0
        self._built.repairs.unclosed += self._unclosed
        self._spill_rows(last_row)
        return self._built

    def _note_forking_nodes(self, events: ThreadEvents, new_rows: Rows) -> None:
        """A fork's row is charged to [fork/join]. The parent of that node is the caller, which workers inherit."""
        fork_rows = events.row[events.op == Op.FORK.value] - self._built.rows
        callers = self._group.tree.nodes[new_rows.path[fork_rows], PARENT]
        self._built.forking_nodes.append(np.maximum(callers, ROOT))

    def _spill_rows(self, rows: Rows) -> None:
        if len(rows) == 0:
            return
        built = self._built
        put = self._group.spill.put
        if built.rows == 0:
            built.first_time = int(rows.time[0])
        built.last_time = int(rows.time[-1])
        built.rows += len(rows)
        built.batches.append(RowBatch(put(rows.time), put(rows.path), put(rows.flags)))
