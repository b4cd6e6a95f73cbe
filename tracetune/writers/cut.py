"""A part of a trace as a trace of its own. Calls and counters are clipped; messages need both ends inside."""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from tracetune.basics.arrays import Array, pick
from tracetune.basics.progress import Progress
from tracetune.traces.building.builder import GroupBuilder, LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.merge import merge
from tracetune.traces.codes import ACTIVITY_MASK, ROOT, Activity, BuiltIn, CounterMode, LocationKind
from tracetune.traces.matching import match_collectives
from tracetune.traces.store.files import open_store
from tracetune.traces.tables import Events, Rows
from tracetune.traces.trace import Trace
from tracetune.writers.walk import readings_of, series_read_together, span_on

EventTable = TypeVar("EventTable", bound=Events)


def cut(trace: Trace, start: int, end: int, locations: Array, scratch: Path, progress: Progress) -> Trace:
    """`locations` is a mask. Times in the result count from its own first event."""
    cutter = _Cutter(trace, start, end, locations)
    group = GroupBuilder(cutter.definitions, scratch / "cut-group")
    for location in np.flatnonzero(locations).tolist():
        progress("Cutting", location / len(locations))
        cutter.copy(location, group.location(int(cutter.new_location[location])), group.contexts)
    merge(cutter.definitions, [group.finish()], scratch / "cut.h5", progress)
    return open_store(scratch / "cut.h5", trace.source, trace.name)


class _Cutter:
    def __init__(self, trace: Trace, start: int, end: int, locations: Array) -> None:
        self._trace, self._start, self._end = trace, start, end
        self._stop = end + (end >= trace.duration)  # the run's last moment counts too
        self.new_location = np.where(locations, np.cumsum(locations) - 1, -1)
        self.definitions = self._copied_definitions(locations)
        sends = trace.sends
        self._is_whole = self._inside(sends) & pick(self._inside(trace.receives), sends.receive, False)

    def _inside(self, events: Events) -> Array:
        return (events.time >= self._start) & (events.time < self._stop) & (self.new_location[events.location] >= 0)

    def _copied_definitions(self, locations: Array) -> Definitions:
        """Only processes and locations change their numbers."""
        trace = self._trace
        new = Definitions(trace.header.format, trace.header.producer, trace.header.ticks_per_second)
        for name, kind, parent in zip(trace.machines.name, trace.machines.kind, trace.machines.parent, strict=True):
            new.machine(name, kind, parent)
        for process in np.unique(trace.locations.process[locations]).tolist():
            number = new.process(trace.processes.name[process], trace.processes.machine[process])
            for location in np.flatnonzero(locations & (trace.locations.process == process)):
                new.location(trace.locations.name[location], number, LocationKind(trace.locations.kind[location]))
        regions, old = list(BuiltIn), trace.regions
        regions += [
            new.region(
                old.name[each],
                Activity(old.activity[each]),
                file=old.file[each],
                lines=(old.first_line[each], old.last_line[each]),
                paradigm=old.paradigm[each],
                role=old.role[each],
            )  # type: ignore[misc]
            for each in range(len(BuiltIn), len(old))
        ]
        for parent, region in zip(trace.paths.parent[1:].tolist(), trace.paths.region[1:].tolist(), strict=True):
            new.context(parent, regions[region])
        for index, members in enumerate(
            np.split(trace.members.location, trace.communicators.first_member[1:])[: len(trace.communicators)]
        ):
            members = pick(self.new_location, members)
            new.communicator(
                trace.communicators.name[index],
                trace.communicators.paradigm[index],
                members[members >= 0],
                trace.communicators.parent[index],
            )
        for name, description, unit, mode in zip(*vars(trace.counters).values(), strict=True):
            new.counter(name, CounterMode(mode), unit, description)
        for text in trace.labels.text:
            new.label(text)
        return new

    def copy(self, location: int, builder: LocationBuilder, node_of_path: Array) -> None:
        trace = self._trace
        offset, limit = trace.row_offsets[location : location + 2].tolist()
        time = trace.rows.time[offset:limit]
        first = int(np.searchsorted(time, self._start))
        first -= 0 < first < len(time) and time[first] > self._start  # the segment that the start cuts
        stop = min(int(np.searchsorted(time, self._stop)), len(time) - 1)
        if first >= stop:
            return
        rows, last = trace.rows.take(slice(offset + first, offset + stop)), min(int(time[stop]), self._end)
        flags = np.where(rows.time < self._start, rows.flags & ACTIVITY_MASK, rows.flags)
        kept = Rows.of(
            time=np.append(np.maximum(rows.time, self._start), last),
            path=node_of_path[np.append(rows.path, ROOT)],
            flags=np.append(flags, Activity.IDLE),
        )
        builder.add_rows(kept, trace.header.sampled)

        def own_rows(old: Array) -> Array:
            return np.where(old >= 0, np.clip(old - offset - first, 0, len(kept) - 1), -1)

        def moved(table: EventTable, wanted: Array | None = None) -> EventTable:
            span = span_on(table, location)
            table = table.take(span).take(self._inside(table.take(span)) if wanted is None else wanted[span])
            columns = dict(vars(table))
            for column in table.columns():
                if column.into and column.into.table == "rows":
                    columns[column.name] = own_rows(columns[column.name])
                elif column.into and column.into.table == "locations":
                    columns[column.name] = pick(self.new_location, columns[column.name])
            return table.of(**columns)

        # A send's own index serves as the number of its pair.
        builder.add(moved(dataclasses.replace(trace.sends, receive=self._send_numbers), self._is_whole))
        builder.add(moved(trace.receives, self._receive_is_whole))
        builder.add(moved(trace.collectives, self._collective_is_whole))
        for table in (trace.locks, trace.file_transfers, trace.marks):
            builder.add(moved(table))
        for group in series_read_together(trace, location):
            self._copy_readings(group, builder, kept.time, own_rows)

    @cached_property
    def _send_numbers(self) -> Array:
        return np.arange(len(self._trace.sends))

    @cached_property
    def _receive_is_whole(self) -> Array:
        return pick(self._is_whole, self._trace.receives.send, False)

    @cached_property
    def _collective_is_whole(self) -> Array:
        calls = self._trace.collectives
        trace, is_whole = self._trace, self._inside(calls) & (calls.end_time <= self._end)
        # One that only some of the kept ranks have would shift the matching of all later ones.
        operation = match_collectives(calls, trace.communicators, trace.members, trace.locations.process)[0]
        is_torn = np.isin(operation, operation[~is_whole & (self.new_location[calls.location] >= 0) & (operation >= 0)])
        kept: Array = is_whole & ~is_torn & pick(self.new_location >= 0, calls.root, True)
        return kept

    def _copy_readings(
        self, group: list[int], builder: LocationBuilder, row_times: Array, own_rows: Callable[[Array], Array]
    ) -> None:
        """A reading is added at each edge that lies between two."""
        trace, (time, row, _) = self._trace, readings_of(self._trace, group[0])
        start, end = int(row_times[0]), int(row_times[-1])
        inside = np.flatnonzero((time >= start) & (time <= end))
        before = [start] if time[0] < start and not np.any(time[inside[:1]] == start) else []
        after = [end] if time[-1] > end and time[0] <= end else []
        if len(before) + len(inside) + len(after) == 0:
            return
        values = []
        for series in group:
            value, mode = readings_of(trace, series)[2], trace.counters.mode[trace.series.counter[series]]
            edges = np.interp([start, end], time, value)
            if mode in (CounterMode.LEVEL_SINCE_LAST, CounterMode.LEVEL_UNTIL_NEXT):
                edges = value.take(
                    np.searchsorted(time, [start, end], "right") - (mode == CounterMode.LEVEL_UNTIL_NEXT), mode="clip"
                )
            values.append(np.concatenate([edges[: len(before)], value[inside], edges[1 : 1 + len(after)]]))
        rows = np.concatenate([[0] * len(before), own_rows(row[inside]), [len(row_times) - 2] * len(after)]).astype(
            np.int64
        )
        moments = np.concatenate([np.array(before, np.int64), time[inside], np.array(after, np.int64)])
        builder.add_readings(tuple(trace.series.counter[group].tolist()), moments, rows, values)
