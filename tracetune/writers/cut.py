"""Makes a part of a trace a trace of its own. Calls and counters are clipped; a message needs both ends inside."""

import dataclasses
from pathlib import Path
from typing import TypeVar

import numpy as np

from tracetune.basics.arrays import Array, pick
from tracetune.basics.progress import Progress
from tracetune.traces.building.builder import GroupBuilder, LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.merge import merge
from tracetune.traces.code_tables import CODE_TABLES
from tracetune.traces.codes import ACTIVITY_MASK, ROOT, Activity, BuiltIn, CounterMode, LocationKind
from tracetune.traces.matching import match_collectives
from tracetune.traces.store.reading import open_store
from tracetune.traces.tables import Events, Rows
from tracetune.traces.trace import TABLE_NAMES, Trace
from tracetune.writers.common.lookup import (
    CounterReadings,
    members_of_communicators,
    readings_of,
    series_read_together,
    span_on,
)

EventTable = TypeVar("EventTable", bound=Events)


def cut(trace: Trace, start: int, end: int, locations: Array, scratch: Path, progress: Progress) -> Trace:
    """`locations` is a mask. Times in the result count from its own first event."""
    new_location = np.where(locations, np.cumsum(locations) - 1, -1)
    definitions = _copied_definitions(trace, new_location)
    cutter = _Cutter(trace, start, end, new_location)
    group = GroupBuilder(definitions, scratch / "cut-group")
    for location in np.flatnonzero(locations).tolist():
        progress("Cutting", location / len(locations))
        cutter.copy(location, group.location(int(new_location[location])), group.contexts)
    merge(definitions, [group.finish()], scratch / "cut.h5", progress)
    return open_store(scratch / "cut.h5", trace.source, trace.name)


def _copied_definitions(trace: Trace, new_location: Array) -> Definitions:
    """Only processes and locations change their numbers. `new_location` is -1 for those that are left out."""
    definitions = Definitions(trace.header.format, trace.header.producer, trace.header.ticks_per_second)
    definitions.has_time_axis = trace.header.has_time_axis
    _copy_system(trace, new_location >= 0, definitions)
    _copy_call_paths(trace, definitions)
    communicators = trace.communicators
    for index, old_members in enumerate(members_of_communicators(trace)):
        members = pick(new_location, old_members)
        definitions.communicator(
            communicators.name[index],
            communicators.paradigm[index],
            members[members >= 0],
            communicators.parent[index],
            first_group_size=int(np.count_nonzero(members[: communicators.first_group_size[index]] >= 0)),
        )
    counters = trace.counters
    for index, name in enumerate(counters.name):
        definitions.counter(name, CounterMode(counters.mode[index]), counters.unit[index], counters.description[index])
    for text in trace.labels.text:
        definitions.label(text)
    definitions.code = [getattr(trace, TABLE_NAMES[kind]) for kind in CODE_TABLES]
    return definitions


def _copy_system(trace: Trace, is_kept: Array, definitions: Definitions) -> None:
    for name, kind, parent in zip(trace.machines.name, trace.machines.kind, trace.machines.parent, strict=True):
        definitions.machine(name, kind, parent)
    locations = trace.locations
    processes = trace.processes
    for process in np.unique(locations.process[is_kept]).tolist():
        new_process = definitions.process(
            processes.name[process],
            processes.machine[process],
            cpus=processes.cpus[process],
            cpu_quota=processes.cpu_quota[process],
        )
        for location in np.flatnonzero(is_kept & (locations.process == process)):
            location_kind = LocationKind(locations.kind[location])
            is_service = bool(locations.service[location])
            definitions.location(locations.name[location], new_process, location_kind, service=is_service)


def _copy_call_paths(trace: Trace, definitions: Definitions) -> None:
    """Each call path becomes the calling context with the same number."""
    regions = trace.regions
    new_regions: list[int] = list(BuiltIn)
    for region in range(len(BuiltIn), len(regions)):
        new_region = definitions.region(
            regions.name[region],
            Activity(regions.activity[region]),
            file=regions.file[region],
            lines=(regions.first_line[region], regions.last_line[region]),
            paradigm=regions.paradigm[region],
            role=regions.role[region],
            inlined=bool(regions.inlined[region]),
        )
        new_regions.append(new_region)
    for parent, region in zip(trace.paths.parent[1:].tolist(), trace.paths.region[1:].tolist(), strict=True):
        definitions.context(parent, new_regions[region])


@dataclasses.dataclass(frozen=True)
class _KeptRows:
    """The rows that one location has in the part."""

    rows: Rows
    first_old_row: int

    def renumbered(self, old_rows: Array) -> Array:
        """A row outside the part becomes the nearest one inside, and -1 stays."""
        return np.where(old_rows >= 0, np.clip(old_rows - self.first_old_row, 0, len(self.rows) - 1), -1)


class _Cutter:
    def __init__(self, trace: Trace, start: int, end: int, new_location: Array) -> None:
        self._trace = trace
        self._start = start
        self._end = end
        self._stop = end + 1 if end >= trace.duration else end  # exclusive, but the run's last moment is inside
        self._new_location = new_location
        self._events = self._events_to_keep()

    def copy(self, location: int, builder: LocationBuilder, node_of_path: Array) -> None:
        kept = self._clipped_rows(location, node_of_path)
        if kept is None:
            return
        builder.add_rows(kept.rows, self._trace.header.sampled)
        for table, is_kept in self._events:
            span = span_on(table, location)
            builder.add(self._renumbered(table.take(span).take(is_kept[span]), kept))
        for group in series_read_together(self._trace, location):
            _copy_readings(self._trace, group, kept, builder)

    def _events_to_keep(self) -> list[tuple[Events, Array]]:
        """The tables of events that a part has, each with a mask of those that are in it."""
        trace = self._trace
        keeps_send = self._is_inside(trace.sends) & pick(self._is_inside(trace.receives), trace.sends.receive, False)
        keeps_receive = pick(keeps_send, trace.receives.send, False)
        # The merge pairs a send and a receive that have the same number. Receives already hold their send's index.
        numbered_sends = dataclasses.replace(trace.sends, receive=np.arange(len(trace.sends)))
        return [
            (numbered_sends, keeps_send),
            (trace.receives, keeps_receive),
            (trace.collectives, self._collectives_to_keep()),
            (trace.partners, self._is_inside(trace.partners)),
            (trace.locks, self._is_inside(trace.locks)),
            (trace.file_transfers, self._is_inside(trace.file_transfers)),
            (trace.marks, self._is_inside(trace.marks)),
            (trace.arguments, self._arguments_to_keep()),
            (trace.measurements, self._is_inside(trace.measurements)),
            (trace.samples, self._is_inside(trace.samples)),
        ]

    def _is_inside(self, events: Events) -> Array:
        return (events.time >= self._start) & (events.time < self._stop) & (self._new_location[events.location] >= 0)

    def _arguments_to_keep(self) -> Array:
        """A call that the window cuts keeps its arguments, if it has called nothing before the window begins."""
        arguments = self._trace.arguments
        row_end = self._trace.rows.time.take(arguments.row + 1, mode="clip")
        is_kept: Array = self._is_inside(arguments) | ((arguments.time < self._start) & (row_end > self._start))
        return is_kept

    def _collectives_to_keep(self) -> Array:
        """An operation is kept on all the kept ranks or on none, or all later ones would be matched wrongly."""
        trace = self._trace
        calls = trace.collectives
        keeps_location = self._new_location >= 0
        is_whole = self._is_inside(calls) & (calls.end_time <= self._end)
        operation = match_collectives(calls, trace.communicators, trace.members, trace.locations.process)[0]
        torn_operations = operation[~is_whole & keeps_location[calls.location] & (operation >= 0)]
        keeps_root = pick(keeps_location, calls.root, True)
        is_kept: Array = is_whole & ~np.isin(operation, torn_operations) & keeps_root
        return is_kept

    def _clipped_rows(self, location: int, node_of_path: Array) -> _KeptRows | None:
        """The location's rows within the window, and a last row that ends them; None if it has none there."""
        trace = self._trace
        offset, next_offset = trace.row_offsets[location : location + 2].tolist()
        time = trace.rows.time[offset:next_offset]
        first = int(np.searchsorted(time, self._start))
        if 0 < first < len(time) and time[first] > self._start:
            first -= 1  # the window starts within the segment before
        stop = min(int(np.searchsorted(time, self._stop)), len(time) - 1)
        if first >= stop:
            return None
        rows = trace.rows.take(slice(offset + first, offset + stop))
        # An enter before the window is no visit within it, so such a row keeps only its activity.
        flags = np.where(rows.time < self._start, rows.flags & ACTIVITY_MASK, rows.flags)
        end_time = min(int(time[stop]), self._end)
        clipped = Rows.of(
            time=np.append(np.maximum(rows.time, self._start), end_time),
            path=node_of_path[np.append(rows.path, ROOT)],
            flags=np.append(flags, Activity.IDLE),
        )
        return _KeptRows(clipped, offset + first)

    def _renumbered(self, events: EventTable, kept: _KeptRows) -> EventTable:
        """The same events, pointing at the part's rows and locations."""
        columns = dict(vars(events))
        for column in events.columns():
            if column.is_moment:
                columns[column.name] = np.maximum(columns[column.name], kept.rows.time[0])
            elif column.points_at_rows:
                columns[column.name] = kept.renumbered(columns[column.name])
            elif column.into and column.into.table == "locations":
                columns[column.name] = pick(self._new_location, columns[column.name])
        return events.of(**columns)


def _copy_readings(trace: Trace, group: list[int], kept: _KeptRows, builder: LocationBuilder) -> None:
    """Copies counters that were read together, adding a reading at each edge of the part that lies between two."""
    old_times, old_rows, _ = readings_of(trace, group[0])
    start = int(kept.rows.time[0])
    end = int(kept.rows.time[-1])
    inside = np.flatnonzero((old_times >= start) & (old_times <= end))
    has_reading_at_start = len(inside) > 0 and old_times[inside[0]] == start
    adds_start = old_times[0] < start and not has_reading_at_start
    adds_end = old_times[0] <= end < old_times[-1]
    if len(inside) == 0 and not adds_start and not adds_end:
        return

    def with_edges(column: Array, at_start: float, at_end: float) -> Array:
        if adds_start:
            column = np.insert(column, 0, at_start)
        if adds_end:
            column = np.append(column, at_end)
        return column

    counters = tuple(trace.series.counter[group].tolist())
    values = []
    for series, counter in zip(group, counters, strict=True):
        readings = readings_of(trace, series)
        at_start, at_end = _values_at([start, end], readings, trace.counters.mode[counter])
        values.append(with_edges(readings.value[inside], at_start, at_end))
    last_segment = len(kept.rows) - 2
    rows = with_edges(kept.renumbered(old_rows[inside]), 0, last_segment)
    builder.add_readings(counters, with_edges(old_times[inside], start, end), rows, values)


def _values_at(moments: list[int], readings: CounterReadings, mode: int) -> Array:
    following = np.searchsorted(readings.time, moments, "right")
    if mode == CounterMode.LEVEL_SINCE_LAST:
        return readings.value.take(following, mode="clip")
    if mode == CounterMode.LEVEL_UNTIL_NEXT:
        return readings.value.take(following - 1, mode="clip")
    return np.interp(moments, readings.time, readings.value)
