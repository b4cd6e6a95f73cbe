"""One location's events, as (record, time, arguments…) in the order of writing."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from tracetune.readers.otf2.library import UNDEFINED_32
from tracetune.traces.codes import (
    ACTIVITY_MASK,
    ENTER_FLAG,
    IMPLICIT_TASK,
    LEAVE_FLAG,
    ROOT,
    UNKNOWN_OPERATION,
    Activity,
    BuiltIn,
    Op,
)
from tracetune.writers.otf2.definitions import PARADIGM_CODES, ArchiveDefinitions
from tracetune.writers.walk import Stacks, readings_of, records, rows_of, series_read_together, span_on

Event = tuple[Any, ...]

_OPENMP = PARADIGM_CODES["openmp"]
_MEASUREMENT_ON, _CREATE_HANDLE = 1, 17
_TASK_RECORDS = {
    Op.TASK_CREATE: "ThreadTaskCreate",
    Op.TASK_SWITCH: "ThreadTaskSwitch",
    Op.TASK_COMPLETE: "ThreadTaskComplete",
}
_IMPLIED_MARKS = ("BufferFlush", "ProgramEnd", "MeasurementOnOff")
_THREADING = "threading"


class LocationEvents:
    def __init__(self, definitions: ArchiveDefinitions, location: int) -> None:
        self._definitions, self._trace, self._location = definitions, definitions.trace, location
        self._regions = self._trace.paths.region.tolist()
        # With forks and tasks, the stack is not the call path: workers inherit theirs, and each task has its own.
        self._follows_threads = len(self._trace.thread_events) > 0 and not self._trace.header.sampled
        self._stacks = Stacks(self._trace, location, whole=True)
        self._open: dict[int, list[int]] = defaultdict(list)  # by task
        self._teams: list[tuple[int, int]] = [(-1, IMPLICIT_TASK)]  # the communicator, and the running task

    def __iter__(self) -> Iterator[Event]:
        """The first and the last event fix how long the location lasts, so a filler stands where there is none."""
        trace, location = self._trace, self._location
        first, stop = trace.row_offsets[location : location + 2].tolist()
        while (
            first < stop - 2
            and trace.is_master[location]
            and trace.rows.flags[first] & ACTIVITY_MASK == Activity.IDLE
            and trace.rows.path[first] == ROOT
        ):
            first += 1  # OTF2 has no way to say that a master thread is idle
        if first == stop:
            return
        start, end, is_master, written = (
            int(trace.rows.time[first]),
            int(trace.rows.time[stop - 1]),
            trace.is_master[location],
            None,
        )
        for event in self._events():
            if written is None and event[1] > start:
                yield self._filler(start, ("ProgramBegin", start, self._definitions.program_name, 0, 0), is_master)
            written = event[1]
            yield event
        if written is None:
            yield self._filler(start, ("ProgramBegin", start, self._definitions.program_name, 0, 0), is_master)
        if written is None or written < end:
            yield self._filler(end, ("ProgramEnd", end, 0), is_master)

    @staticmethod
    def _filler(time: int, for_master: Event, is_master: bool) -> Event:
        return for_master if is_master else ("MeasurementOnOff", time, _MEASUREMENT_ON)

    def _events(self) -> Iterator[Event]:
        trace, before, time = self._trace, ROOT, 0
        notes = iter(sorted(self._notes(), key=lambda note: (note[0], note[1][1])))
        note = next(notes, None)
        for row, time, path, flags in rows_of(trace, self._location):
            if self._regions[path] == BuiltIn.FLUSH:
                yield "BufferFlush", time, int(trace.rows.time[row + 1])
            elif trace.header.sampled:
                yield from self._contexts(time, before, path, flags)
                before = path
            else:
                left, entered = self._change(before, path, flags)
                for each in left:
                    yield "Leave", time, self._regions[each]
                for each in entered:
                    yield "Enter", time, self._regions[each]
                before = path
            while note and note[0] <= row:
                yield self._threading(*note[1][1:]) if note[1][0] == _THREADING else note[1]
                note = next(notes, None)
        for path in reversed(self._stack):
            yield "Leave", time, self._regions[path]

    @property
    def _stack(self) -> list[int]:
        """A team's implicit task goes on with the stack of the task that forked it."""
        return self._open[next((task for _, task in reversed(self._teams) if task != IMPLICIT_TASK), IMPLICIT_TASK)]

    def _change(self, before: int, path: int, flags: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        if not self._follows_threads:
            return self._stacks.change(before, path, bool(flags & ENTER_FLAG))
        stack = self._stack
        left: list[int] = []
        if flags & ENTER_FLAG:
            stack.append(path)
            return (), (path,)
        while (
            flags & LEAVE_FLAG and stack and not (left and stack[-1] <= path < self._trace.paths.subtree_end[stack[-1]])
        ):
            left.append(stack.pop())
        return tuple(left), ()

    def _contexts(self, time: int, before: int, path: int, flags: int) -> Iterator[Event]:
        if flags & ENTER_FLAG:
            yield "CallingContextEnter", time, path - 1, 2
        elif flags & LEAVE_FLAG and self._trace.paths.parent[before] == path:
            yield "CallingContextLeave", time, before - 1
        elif path != ROOT:
            yield "CallingContextSample", time, path - 1, 2, 0

    def _threading(self, time: int, op: int, subject: int) -> Event:
        team = self._teams[-1][0] % 2**32
        if op == Op.FORK:
            return "ThreadFork", time, _OPENMP, subject
        if op == Op.JOIN:
            return "ThreadJoin", time, _OPENMP
        if op == Op.TEAM_BEGIN:
            self._teams.append((subject, IMPLICIT_TASK))
            return "ThreadTeamBegin", time, subject % 2**32
        if op == Op.TEAM_END:
            self._teams = self._teams[:-1] or self._teams
            return "ThreadTeamEnd", time, subject % 2**32
        if op == Op.TASK_SWITCH:
            self._teams[-1] = (self._teams[-1][0], subject)
        creator, generation = (0, 0) if subject == IMPLICIT_TASK else (subject >> 32 & 0xFFFF, subject & UNDEFINED_32)
        return _TASK_RECORDS[Op(op)], time, team, creator, generation

    def _notes(self) -> Iterator[tuple[int, Event]]:
        """All that happens within a row, with that row."""
        trace, location, definitions = self._trace, self._location, self._definitions

        def own(table: Any, *columns: str) -> Iterator[tuple[int, ...]]:
            return records(table, span_on(table, location), "row", "time", *columns)

        if self._follows_threads:
            yield from ((row, (_THREADING, *rest)) for row, *rest in own(trace.thread_events, "op", "subject"))
        yield from self._messages(own)
        for row, time, acquired, paradigm, lock, order in own(trace.locks, "acquired", "paradigm", "lock", "order"):
            model = PARADIGM_CODES.get(trace.labels.text[paradigm], _OPENMP)
            yield row, ("ThreadAcquireLock" if acquired else "ThreadReleaseLock", time, model, lock, order)
        for number, (row, time, direction, file, size) in enumerate(
            own(trace.file_transfers, "direction", "file", "bytes")
        ):
            yield row, ("IoOperationBegin", time, definitions.files[file], direction, 0, size, number)
            yield row, ("IoOperationComplete", time, definitions.files[file], size, number)
        for row, time, kind, value, label in own(trace.marks, "kind", "value", "value_label"):
            if trace.labels.text[kind] not in _IMPLIED_MARKS:
                parameter = definitions.parameters[kind, label >= 0]
                yield (
                    row,
                    ("ParameterString", time, parameter, label)
                    if label >= 0
                    else ("ParameterInt", time, parameter, value % 2**64),
                )
        for group in series_read_together(trace, location):
            yield from self._readings(group)

    def _messages(self, own: Any) -> Iterator[tuple[int, Event]]:
        trace, address, starts, request = self._trace, self._definitions.address, self._trace.rows.time, 0
        fields: Event
        envelope = ("peer", "communicator", "tag", "bytes")
        for row, time, peer, communicator, tag, size, completed in own(trace.sends, *envelope, "completion_row"):
            fields, request = (time, *address(communicator, peer), tag % 2**32, size), request + 1
            yield row, ("MpiSend", *fields) if completed == row else ("MpiIsend", *fields, request)
            if completed > row:
                yield completed, ("MpiIsendComplete", int(starts[completed]), request)
        for row, time, peer, communicator, tag, size, posted in own(trace.receives, *envelope, "post_row"):
            fields, request = (time, *address(communicator, peer), tag % 2**32, size), request + 1
            yield row, ("MpiRecv", *fields) if posted == row else ("MpiIrecv", *fields, request)
            if posted != row:
                yield posted, ("MpiIrecvRequest", int(starts[posted]), request)
        columns = (
            "end_row",
            "end_time",
            "operation",
            "blocking",
            "communicator",
            "root",
            "bytes_sent",
            "bytes_received",
        )
        for row, time, end_row, end, operation, blocking, communicator, root, *sizes in own(
            trace.collectives, *columns
        ):
            rank, communicator = address(communicator, root)
            fields, request = (
                (end, _CREATE_HANDLE if operation == UNKNOWN_OPERATION else operation, communicator, rank, *sizes),
                request + 1,
            )
            yield row, ("MpiCollectiveBegin", time) if blocking else ("NonBlockingCollectiveRequest", time, request)
            yield (
                end_row,
                ("MpiCollectiveEnd", *fields) if blocking else ("NonBlockingCollectiveComplete", *fields, request),
            )

    def _readings(self, group: list[int]) -> Iterator[tuple[int, Event]]:
        definitions, (times, rows, _) = self._definitions, readings_of(self._trace, group[0])
        counters = tuple(self._trace.series.counter[group].tolist())
        types = (ctypes.c_uint8 * len(group))(*map(definitions.value_type, counters))
        columns = [readings_of(self._trace, series)[2] for series in group]
        words = np.column_stack(
            [
                each.astype(np.uint64) if definitions.is_whole[counter] else each.view(np.uint64)
                for counter, each in zip(counters, columns, strict=True)
            ]
        )
        for time, row, values in zip(times.tolist(), rows.tolist(), words, strict=True):
            yield row, ("Metric", time, definitions.metric_classes[counters], len(group), types, values.tobytes())
