"""An open trace: its tables, and what follows directly from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import get_type_hints

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.names import short_names
from tracetune.traces import code_tables, tables
from tracetune.traces.codes import ACTIVITIES, ROOT, Activity, LocationKind
from tracetune.traces.schema import Table


@dataclass(frozen=True)
class Header:
    """What holds for the whole trace. A field that is added here needs a default, for the stores that lack it."""

    format: str  # of the source, for people: an analysis asks what the tables hold instead
    producer: str
    ticks_per_second: int
    origin: int  # the first event on the recording's own clock
    duration: int  # in ticks, from the first event to the last
    block_rows: int
    tile_rows: int
    sampled: bool
    repairs: int  # enters and leaves that had no partner
    warnings: tuple[str, ...]
    about: dict[str, str] = field(default_factory=dict)  # how the run was made, by label
    has_time_axis: bool = True  # a profile has none: its call paths are merely laid end to end
    columns: dict[str, str] = field(default_factory=dict)  # the user's choices for reading it
    records_used: dict[str, int] = field(default_factory=dict)  # of the source, by kind
    records_left: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """A store, mapped into memory. Its fields list the tables, and the store has a group for each."""

    source: Path  # what the user opened
    store: Path  # the HDF5 file that it was converted to
    name: str
    header: Header

    machines: tables.Machines
    processes: tables.Processes
    locations: tables.Locations
    regions: tables.Regions
    communicators: tables.Communicators
    members: tables.Members
    counters: tables.Counters
    labels: tables.Labels

    paths: tables.Paths
    rows: tables.Rows
    sends: tables.Sends
    receives: tables.Receives
    collectives: tables.Collectives
    partners: tables.Partners
    thread_events: tables.ThreadEvents
    teams: tables.Teams
    locks: tables.Locks
    file_transfers: tables.FileTransfers
    marks: tables.Marks
    arguments: tables.Arguments
    measurements: tables.Measurements
    series: tables.Series
    reading_moments: tables.ReadingMoments
    readings: tables.Readings

    processors: code_tables.Processors
    modules: code_tables.Modules
    lines: code_tables.Lines
    functions: code_tables.Functions
    instructions: code_tables.Instructions
    loops: code_tables.Loops
    accesses: code_tables.Accesses
    remarks: code_tables.Remarks
    samples: code_tables.Samples

    slots: tables.Slots
    blocks: tables.Blocks
    cells: tables.Cells
    counter_cells: tables.CounterCells
    long_calls: tables.LongCalls
    tiles: tables.Tiles
    shares: tables.Shares

    fingerprint: str = ""  # of a large store as it was opened, under which the cache keeps results; see `seal.py`

    def __repr__(self) -> str:
        return f"<Trace {self.name}: {len(self.locations)} locations, {self.seconds(self.duration):.6g} s>"

    @property
    def duration(self) -> int:
        return self.header.duration

    def seconds(self, ticks: float) -> float:
        return ticks / self.header.ticks_per_second

    @cached_property
    def row_offsets(self) -> Array:
        """Location i has the rows from row_offsets[i] to row_offsets[i + 1]."""
        return np.append(self.locations.first_row, len(self.rows))

    @cached_property
    def block_offsets(self) -> Array:
        """Location i has the blocks from block_offsets[i] to block_offsets[i + 1]."""
        return np.searchsorted(self.blocks.location, np.arange(len(self.locations) + 1))

    @cached_property
    def cell_offsets(self) -> Array:
        """Location i has the cells from cell_offsets[i] to cell_offsets[i + 1]."""
        offsets: Array = np.append(self.blocks.first_cell, len(self.cells))[self.block_offsets]
        return offsets

    @cached_property
    def is_thread(self) -> Array:
        """A mask of the locations that efficiencies count: no service threads, and none whose events were all lost."""
        lost = self.locations.damaged & (self.locations.events == 0)
        counted: Array = (self.locations.kind == LocationKind.THREAD) & ~lost & ~self.locations.service
        return counted

    @cached_property
    def is_master(self) -> Array:
        masters: Array = self.is_thread & (self.locations.thread == 0)
        return masters

    @cached_property
    def activities(self) -> set[int]:
        """The activities that have any time. A worker's idleness outside all regions does not count."""
        slots = self.slots
        has_time = np.bincount(self.cells.slot, self.cells.ticks, len(slots)) > 0
        is_idle_outside = (slots.activity == Activity.IDLE) & (slots.path == ROOT)
        return set(slots.activity[has_time & ~is_idle_outside].tolist())

    @cached_property
    def slot_keys(self) -> Array:
        return slot_keys(self.slots.location, self.slots.path, self.slots.activity, len(self.paths))

    @cached_property
    def names(self) -> list[str]:
        """The distinct names on call paths, sorted. Regions that share a name count as one."""
        return sorted({self.regions.name[region] for region in np.unique(self.paths.region).tolist()})

    @cached_property
    def short_names(self) -> dict[str, str]:
        """The form of each of `names` that people read."""
        return short_names(self.names)

    def short_name(self, name: str) -> str:
        return self.short_names.get(name, name)

    @cached_property
    def name_ids(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def name_of_path(self) -> Array:
        """For each call path, the index in `names` of its innermost region."""
        of_region = np.array([self.name_ids.get(name, -1) for name in self.regions.name], np.int32)
        of_path: Array = of_region[self.paths.region]
        return of_path

    def path_name(self, path: int) -> str:
        return self.regions.name[int(self.paths.region[path])]

    def path_names(self, path: int) -> tuple[str, ...]:
        """The names along a call path, outermost first."""
        names = []
        while path != ROOT:
            names.append(self.path_name(path))
            path = int(self.paths.parent[path])
        return tuple(reversed(names))

    def children(self, path: int) -> Iterable[int]:
        child = path + 1
        while child < self.paths.subtree_end[path]:
            yield child
            child = int(self.paths.subtree_end[child])

    def location_of_row(self, rows: Array) -> Array:
        return np.searchsorted(self.row_offsets, rows, "right") - 1

    def location_name(self, location: int) -> str:
        """The name of the process, followed by the thread's where the process has several."""
        process = int(self.locations.process[location])
        name = self.processes.name[process]
        if self._locations_in_process[process] == 1:
            return name
        return f"{name} · {self.locations.name[location]}"

    @cached_property
    def _locations_in_process(self) -> Array:
        return np.bincount(self.locations.process, minlength=len(self.processes))


def slot_keys(location: Array, path: Array, activity: Array, path_count: int) -> Array:
    """One integer that sorts as (location, path, activity) does."""
    keys: Array = (location.astype(np.int64) * path_count + path) * ACTIVITIES + activity
    return keys


TABLES: dict[str, type[Table]] = {name: kind for name, kind in get_type_hints(Trace).items() if issubclass(kind, Table)}
TABLE_NAMES = {kind: name for name, kind in TABLES.items()}
