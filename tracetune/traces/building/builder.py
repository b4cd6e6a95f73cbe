"""The first phase of a conversion: a reader feeds a group of locations, which spill their columns.

Groups share nothing, so they can be built in parallel. Rows count from each location's first, call
paths are the group's own nodes, and times are the recording's; the merge settles all three.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.building.call_tree import PARENT, Graft, GrowingTree
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.stack_machine import Repairs, Replay
from tracetune.traces.codes import LocationKind, Op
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
    index: int
    events: int = 0
    rows: int = 0
    first_time: int = 0
    last_time: int = 0
    sampled: bool = False
    damage: str = ""
    repairs: Repairs = field(default_factory=Repairs)
    batches: list[RowBatch] = field(default_factory=list)
    tables: dict[type[Events], list[list[Spilled]]] = field(default_factory=lambda: defaultdict(list))
    forking_nodes: list[Array] = field(default_factory=list)  # the caller at each FORK
    readings: dict[tuple[int, ...], list[ReadingBatch]] = field(default_factory=lambda: defaultdict(list))


@dataclass(frozen=True)
class BuiltGroup:
    nodes: Array
    locations: list[BuiltLocation]


class GroupBuilder:
    def __init__(self, definitions: Definitions, spill_file: Path) -> None:
        self.definitions = definitions
        self.tree = GrowingTree()
        self.spill = Spill(spill_file)
        self._regions = definitions.region_traits()
        contexts = np.array(definitions.contexts, np.int32)
        self.contexts = Graft(contexts, self.tree, self.regions)(np.arange(len(contexts), dtype=np.int32))
        self._locations: list[LocationBuilder] = []

    @property
    def regions(self) -> Array:
        """A reader whose groups share one process may define regions as it meets them."""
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
        self._replay = Replay(group.tree, record["kind"], is_master)
        self._built = BuiltLocation(index)
        self._unclosed = 0

    def feed(self, time: Array, op: Array, subject: Array, records: int | None = None) -> Array:
        """Add events in the order in which they happened; returns the row that each falls in.

        `records` is how many of the input's they stand for, if not one each.
        """
        built, group = self._built, self._group
        rows, row_of_event = self._replay.run(time, op, subject, group.regions, group.contexts)
        rare = np.flatnonzero(op > Op.LEAVE.value)
        if len(rare):
            kept = rare[op[rare] <= Op.TASK_COMPLETE.value]
            self.add(
                ThreadEvents.of(
                    location=self.index, row=row_of_event[kept], time=time[kept], op=op[kept], subject=subject[kept]
                )
            )
            fork_rows = row_of_event[kept[op[kept] == Op.FORK.value]] - built.rows
            built.forking_nodes.append(np.maximum(group.tree.nodes[rows.path[fork_rows], PARENT], 0))
            built.sampled |= bool(np.any((op[rare] == Op.SAMPLE.value) | (op[rare] == Op.PUSH.value)))
        built.events += len(time) if records is None else records
        self._spill_rows(rows)
        return row_of_event

    def add_rows(self, rows: Rows, sampled: bool) -> None:
        """Instead of events: all of the location's rows, with the group's nodes as their paths."""
        self._built.events, self._built.sampled = len(rows), sampled
        self._spill_rows(rows)

    def add(self, table: Events) -> None:
        if len(table):
            self._built.tables[type(table)].append([self._group.spill.put(each) for each in vars(table).values()])

    def add_readings(self, counters: tuple[int, ...], time: Array, row: Array, values: list[Array]) -> None:
        """Counters read at the same moments: a running total or a level, as each one's mode says."""
        put = self._group.spill.put
        self._built.readings[counters].append(ReadingBatch(put(time), put(row), [put(each) for each in values]))

    def report_unclosed(self, count: int) -> None:
        """Regions that the reader itself had to close."""
        self._unclosed += count

    def report_damage(self, what: str) -> None:
        """`what` completes a sentence that begins with the location's name."""
        self._built.damage = self._built.damage or what

    def finish(self) -> BuiltLocation:
        last_row, self._built.repairs = self._replay.finish()
        if self._built.sampled:  # a sample's stack is never left
            self._built.repairs.unclosed = 0
        self._built.repairs.unclosed += self._unclosed
        self._spill_rows(last_row)
        return self._built

    def _spill_rows(self, rows: Rows) -> None:
        if len(rows) == 0:
            return
        built, put = self._built, self._group.spill.put
        if built.rows == 0:
            built.first_time = int(rows.time[0])
        built.last_time = int(rows.time[-1])
        built.rows += len(rows)
        built.batches.append(RowBatch(put(rows.time), put(rows.path), put(rows.flags)))
