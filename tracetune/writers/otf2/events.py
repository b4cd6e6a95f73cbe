"""All of one location's events, in the order in which they are written."""

import struct
from collections import deque
from collections.abc import Iterator

from tracetune.readers.otf2.attributes import DOUBLE_TYPE, SAMPLED_ATTRIBUTE, STRING_TYPE, UINT8_TYPE
from tracetune.traces.codes import ACTIVITY_MASK, ENTER_FLAG, LEAVE_FLAG, ROOT, Activity, BuiltIn
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import arguments_of_calls, events_on, span_on
from tracetune.writers.common.walk import CallStacks, StackChange, rows_of
from tracetune.writers.otf2.file_events import file_events
from tracetune.writers.otf2.ids import ArchiveIds, Event, EventInRow
from tracetune.writers.otf2.one_sided_events import one_sided_events
from tracetune.writers.otf2.point_events import PointEvents
from tracetune.writers.otf2.threads import ThreadState

_MEASUREMENT_ON = 1
_UNWIND_DISTANCE = 2
_INTERRUPT_GENERATOR = 0
# No record of OTF2. A thread event changes the ThreadState, so it is translated only when its turn has come.
_THREAD_EVENT = "thread event"
ATTRIBUTE = "attribute"  # no record either: with a time, an id, a type and 64 bits, it belongs to the next event


class LocationEvents:
    def __init__(self, trace: Trace, ids: ArchiveIds, location: int) -> None:
        self._trace = trace
        self._ids = ids
        self._location = location
        self._region_of_path = trace.paths.region.tolist()
        self._follows_threads = len(trace.thread_events) > 0 and not ids.has_contexts
        self._threads = ThreadState(trace.paths, ids.communicators, trace.header.sampled)
        self._plain_stacks = CallStacks(trace, location, with_inherited=True)
        self._arguments = arguments_of_calls(trace, location)
        self._mark_kinds = set(trace.marks.kind[span_on(trace.marks, location)].tolist())

    def __iter__(self) -> Iterator[Event]:
        """A location lasts from its first event to its last, so a filler stands at each end that has no event.

        Scalasca wants a master thread to begin with its program, and a worker with its first team.
        """
        first_row, stop_row = self._rows_to_span()
        if first_row == stop_row:
            return
        start = int(self._trace.rows.time[first_row])
        end = int(self._trace.rows.time[stop_row - 1])
        is_master = self._trace.is_master[self._location]
        is_worker = not is_master and self._follows_threads and self._location in self._trace.teams.location
        last_time = None
        for event in self._events():
            time = event[1]
            if last_time is None and (is_master or (time > start and not is_worker)):
                yield self._filler_at_start(min(start, time))
            last_time = time
            yield event
        if last_time is None:
            yield self._filler_at_start(start)
        if last_time is None or is_master or (last_time < end and not is_worker):
            yield self._filler_at_end(end)

    def _rows_to_span(self) -> tuple[int, int]:
        """OTF2 cannot say that a master thread is idle, so one that begins idle begins later."""
        rows = self._trace.rows
        first, stop = self._trace.row_offsets[self._location : self._location + 2].tolist()
        if self._trace.is_master[self._location]:
            while first < stop - 2 and rows.path[first] == ROOT and rows.flags[first] & ACTIVITY_MASK == Activity.IDLE:
                first += 1
        return first, stop

    def _filler_at_start(self, time: int) -> Event:
        if self._trace.is_master[self._location]:
            return "ProgramBegin", time, self._ids.program_name, 0, 0  # with no arguments
        return "MeasurementOnOff", time, _MEASUREMENT_ON

    def _filler_at_end(self, time: int) -> Event:
        if self._trace.is_master[self._location]:
            return "ProgramEnd", time, 0
        return "MeasurementOnOff", time, _MEASUREMENT_ON

    def _events(self) -> Iterator[Event]:
        """For each row, the events that lead to its call path, and then those that happen within it."""
        trace = self._trace
        region_of_path = self._region_of_path
        pending = self._events_within_rows()
        thread_events = set(events_on(trace.thread_events, self._location, "row", "time"))
        previous_path = ROOT
        time = 0
        for row, time, path, flags in rows_of(trace, self._location):
            while pending and pending[0][1][0] == "ThreadBegin":
                yield "ThreadBegin", time, *pending.popleft()[1][2:]
            if region_of_path[path] == BuiltIn.FLUSH:  # it has a record of its own, and is on no stack
                yield "BufferFlush", time, int(trace.rows.time[row + 1])
            elif self._ids.has_contexts:
                yield from self._context_events(time, previous_path, path, flags)
                previous_path = path
            else:
                left, entered = self._stack_change(previous_path, path, flags, (row, time) in thread_events)
                for call in left:
                    yield "Leave", time, region_of_path[call]
                for call in entered:
                    if call == path and flags & ENTER_FLAG:
                        yield from self._attributes(row, time)
                    elif trace.header.sampled:
                        yield (
                            ATTRIBUTE,
                            time,
                            self._ids.attribute(self._ids.string(SAMPLED_ATTRIBUTE), UINT8_TYPE),
                            UINT8_TYPE,
                            1,
                        )
                    yield "Enter", time, region_of_path[call]
                previous_path = path
            while pending and pending[0][0] <= row:
                _, event = pending.popleft()
                yield self._threads.follow_event(*event[1:]) if event[0] == _THREAD_EVENT else event
        for call in reversed(self._threads.stack):
            yield "Leave", time, region_of_path[call]

    def _attributes(self, row: int, time: int) -> Iterator[Event]:
        """An argument that is a mark too has come from a parameter, and is written as that."""
        for name, (value, text) in self._arguments.get(row, {}).items():
            if name not in self._mark_kinds:
                value_type = STRING_TYPE if text >= 0 else DOUBLE_TYPE
                bits = text if text >= 0 else int.from_bytes(struct.pack("<d", value), "little")
                yield ATTRIBUTE, time, self._ids.attribute(name, value_type), value_type, bits

    def _events_within_rows(self) -> deque[EventInRow]:
        events: list[EventInRow] = []
        if self._follows_threads:
            thread_events = events_on(self._trace.thread_events, self._location, "row", "time", "op", "subject")
            events += [(row, (_THREAD_EVENT, time, op, subject)) for row, time, op, subject in thread_events]
        events += PointEvents(self._trace, self._ids, self._location)
        events += one_sided_events(self._trace, self._ids, self._location)
        events += file_events(self._trace, self._ids, self._location)
        return deque(sorted(events, key=_row_and_time))

    def _stack_change(self, previous_path: int, path: int, flags: int, has_thread_event: bool) -> StackChange:
        if self._follows_threads:
            return self._threads.follow_row(path, flags, has_thread_event)
        return self._plain_stacks.change(previous_path, path, bool(flags & ENTER_FLAG))

    def _context_events(self, time: int, previous_path: int, path: int, flags: int) -> Iterator[Event]:
        """In a sampled trace an event names a whole stack, as a calling context. Path n is context n - 1."""
        if flags & ENTER_FLAG:
            yield "CallingContextEnter", time, path - 1, _UNWIND_DISTANCE
        elif flags & LEAVE_FLAG and self._trace.paths.parent[previous_path] == path:
            yield "CallingContextLeave", time, previous_path - 1
        elif path != ROOT:
            yield "CallingContextSample", time, path - 1, _UNWIND_DISTANCE, _INTERRUPT_GENERATOR


def _row_and_time(event_in_row: EventInRow) -> tuple[int, int]:
    """A thread's beginning must be its first event."""
    row, event = event_in_row
    return -1 if event[0] == "ThreadBegin" else row, event[1]
