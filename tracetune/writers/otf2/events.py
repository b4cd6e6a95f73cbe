"""Writes all of one location's events: for each row, those that lead to its call path, and then those within it."""

import math
import struct
from itertools import chain

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.numbering import distinct_pairs
from tracetune.readers.otf2.attributes import DOUBLE_TYPE, SAMPLED_ATTRIBUTE, STRING_TYPE, UINT8_TYPE
from tracetune.traces.codes import ACTIVITY_MASK, ENTER_FLAG, LEAVE_FLAG, ROOT, THREAD_BEGIN, Activity, BuiltIn
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import arguments_of_calls, events_on, span_on
from tracetune.writers.common.walk import StackChange, Walk, pieces_of_rows
from tracetune.writers.otf2.event_writer import ATTRIBUTE, EventGrid, EventWriter, Step
from tracetune.writers.otf2.file_events import file_events
from tracetune.writers.otf2.ids import ArchiveIds, Event, EventInRow
from tracetune.writers.otf2.one_sided_events import one_sided_events
from tracetune.writers.otf2.point_events import PointEvents
from tracetune.writers.otf2.threads import ThreadState

_MEASUREMENT_ON = 1
_UNWIND_DISTANCE = 2
_INTERRUPT_GENERATOR = 0
_BEFORE_ALL_ROWS = -1


class LocationEvents:
    def __init__(self, trace: Trace, ids: ArchiveIds, walk: Walk, location: int) -> None:
        self._trace = trace
        self._ids = ids
        self._walk = walk
        self._location = location
        self._first_row, self._stop_row = trace.row_offsets[location : location + 2].tolist()
        self._follows_threads = len(trace.thread_events) > 0 and not ids.has_contexts
        self._mark_kinds = set(trace.marks.kind[span_on(trace.marks, location)].tolist())
        # Where the stack has to be followed row by row: each row's change, and the calls that are open at the end.
        self._followed: list[StackChange] | None = None
        self._left_open: list[int] = []

    def write(self, writer: EventWriter) -> None:
        """A location lasts from its first event to its last, so a filler stands at each end that has no event.

        Scalasca wants a master thread to begin with its program, and a worker with its first team.
        """
        if self._first_row == self._stop_row:
            return
        trace = self._trace
        start = int(trace.rows.time[self._first_row_to_span()])
        end = int(trace.rows.time[self._stop_row - 1])
        is_master = trace.is_master[self._location]
        is_worker = not is_master and self._follows_threads and self._location in trace.teams.location

        within = self._events_within_rows()
        has_begun = False
        for piece in pieces_of_rows(self._first_row, self._stop_row):
            steps, step = self._steps(piece)
            time = trace.rows.time[piece]
            is_first, is_last = piece.start == self._first_row, piece.stop == self._stop_row
            others = within.between(-math.inf if is_first else piece.start, math.inf if is_last else piece.stop)
            if not has_begun:
                with_events = np.array([len(events) > 0 for events in steps])[step]
                first_times = [*time[with_events][:1].tolist(), *others.times[:1].tolist()]
                has_begun = bool(first_times)
                if has_begun and (is_master or (min(first_times) > start and not is_worker)):
                    writer.write_event(self._filler_at_start(min(start, *first_times)))
            writer.write_rows(piece.start, time, step, steps, others)
        for call in reversed(self._left_open):
            writer.write_event(("Leave", end, trace.paths.region[call]))
        if not has_begun:
            writer.write_event(self._filler_at_start(start))
        if not has_begun or is_master or (writer.last_time < end and not is_worker):
            writer.write_event(self._filler_at_end(end))

    def _first_row_to_span(self) -> int:
        """OTF2 cannot say that a master thread is idle, so one that begins idle begins later."""
        rows = self._trace.rows
        first = self._first_row
        if self._trace.is_master[self._location]:
            while (
                first < self._stop_row - 2
                and rows.path[first] == ROOT
                and rows.flags[first] & ACTIVITY_MASK == Activity.IDLE
            ):
                first += 1
        return int(first)

    def _filler_at_start(self, time: int) -> Event:
        if self._trace.is_master[self._location]:
            return "ProgramBegin", time, self._ids.program_name, 0, 0  # with no arguments
        return "MeasurementOnOff", time, _MEASUREMENT_ON

    def _filler_at_end(self, time: int) -> Event:
        if self._trace.is_master[self._location]:
            return "ProgramEnd", time, 0
        return "MeasurementOnOff", time, _MEASUREMENT_ON

    def _events_within_rows(self) -> EventGrid:
        trace = self._trace
        points = PointEvents(trace, self._ids, self._location)
        thread_events = EventGrid.of_events(self._thread_events() if self._follows_threads else ())
        start = int(trace.rows.time[self._first_row])
        # A thread's beginning must be its first event.
        rare = [
            (_BEFORE_ALL_ROWS, (THREAD_BEGIN, start, *event[2:])) if event[0] == THREAD_BEGIN else (row, event)
            for row, event in points.locks_and_marks()
        ]
        rarer = chain(one_sided_events(trace, self._ids, self._location), file_events(trace, self._ids, self._location))
        grids = [thread_events, *points.communication(), EventGrid.of_events(rare), *points.readings()]
        return EventGrid.in_order([*grids, EventGrid.of_events(rarer)])

    def _thread_events(self) -> list[EventInRow]:
        """Follows the stack too, unless each leave simply ends the call of the row before."""
        trace = self._trace
        threads = ThreadState(trace.paths, self._ids.communicators, trace.header.sampled)
        entries = sorted(
            events_on(trace.thread_events, self._location, "row", "time", "op", "subject"), key=lambda entry: entry[:2]
        )
        rows = trace.rows.take(slice(self._first_row, self._stop_row))
        depth = np.cumsum((rows.flags & ENTER_FLAG != 0).view(np.int8) - (rows.flags & LEAVE_FLAG != 0), dtype=np.int32)
        if not (trace.header.sampled or trace.header.repairs or depth[-1] or depth.min() < 0):
            return [(row, threads.follow_event(*fields)) for row, *fields in entries]

        moments = {entry[:2] for entry in entries}
        is_flush = (trace.paths.region == BuiltIn.FLUSH).tolist()
        events: list[EventInRow] = []
        self._followed = []
        columns = (rows.time.tolist(), rows.path.tolist(), rows.flags.tolist())
        for row, (time, path, flags) in enumerate(zip(*columns, strict=True), self._first_row):
            self._followed.append(
                ((), ()) if is_flush[path] else threads.follow_row(path, flags, (row, time) in moments)
            )
            while len(events) < len(entries) and entries[len(events)][0] <= row:
                events.append((row, threads.follow_event(*entries[len(events)][1:])))
        self._left_open = threads.stack
        return events

    def _steps(self, piece: slice) -> tuple[list[Step], Array]:
        """Returns the distinct steps of these rows, and the index of each row's step."""
        trace = self._trace
        path = trace.rows.path[piece]
        flags = trace.rows.flags[piece]
        previous = self._previous_paths(piece)
        if self._ids.has_contexts:
            rows, step = _distinct_rows(previous, path, flags)
            steps = [self._context_step(*row) for row in rows]
        else:
            changes, step = self._stack_changes(piece, previous, path, flags)
            steps = [self._step(*change) for change in changes]
            for row, arguments in arguments_of_calls(trace, piece).items():
                change, is_enter = changes[step[row - piece.start]]
                steps.append(self._step(change, is_enter, self._attributes(arguments)))
                step[row - piece.start] = len(steps) - 1
        # A flush has a record of its own, and is on no stack.
        for index in self._flushes_among(path).tolist():
            steps.append((("BufferFlush", int(trace.rows.time[piece.start + index + 1])),))
            step[index] = len(steps) - 1
        return steps, step

    def _flushes_among(self, path: Array) -> Array:
        is_flush = self._trace.paths.region == BuiltIn.FLUSH
        return np.flatnonzero(is_flush[path]) if is_flush.any() else np.zeros(0, np.int64)

    def _previous_paths(self, piece: slice) -> Array:
        """For each row, the path of the last row before it that is no flush."""
        path = self._trace.rows.path
        previous = np.concatenate([[ROOT], path[piece][:-1]], dtype=np.int32, casting="unsafe")
        if piece.start > self._first_row:
            previous[0] = path[piece.start - 1]
        for index in self._flushes_among(previous).tolist():
            row = piece.start + index - 1
            while row >= self._first_row and self._trace.paths.region[path[row]] == BuiltIn.FLUSH:
                row -= 1
            previous[index] = path[row] if row >= self._first_row else ROOT
        return previous

    def _stack_changes(
        self, piece: slice, previous: Array, path: Array, flags: Array
    ) -> tuple[list[tuple[StackChange, bool]], Array]:
        """Returns the distinct changes, each with whether it ends in a real enter, and the index of each row's."""
        if self._followed is not None:
            numbers: dict[tuple[StackChange, bool], int] = {}
            followed = self._followed[piece.start - self._first_row : piece.stop - self._first_row]
            keys = zip(followed, (flags & ENTER_FLAG != 0).tolist(), strict=True)
            index = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32)
            return list(numbers), index
        if self._follows_threads:
            rows, index = _distinct_rows(previous, path, flags)
            return [(_plain_change(*row), True) for row in rows], index
        location = np.full(len(path), self._location)
        steps, index = self._walk.steps(location, path, previous, flags, note=flags & ENTER_FLAG)
        return [((step.left, step.entered), bool(step.note)) for step in steps], index

    def _step(self, change: StackChange, is_enter: bool, attributes: Step = ()) -> Step:
        left, entered = change
        region_of_path = self._trace.paths.region
        events: list[Event] = [("Leave", int(region_of_path[call])) for call in left]
        for call in entered:
            if is_enter and call == entered[-1]:
                events += attributes
            elif self._trace.header.sampled:
                attribute = self._ids.attribute(self._ids.string(SAMPLED_ATTRIBUTE), UINT8_TYPE)
                events.append((ATTRIBUTE, attribute, UINT8_TYPE, 1))
            events.append(("Enter", int(region_of_path[call])))
        return tuple(events)

    def _attributes(self, arguments: dict[int, tuple[float, int]]) -> Step:
        """An argument that is a mark too has come from a parameter, and is written as that."""
        attributes = []
        for name, (value, text) in arguments.items():
            if name not in self._mark_kinds:
                value_type = STRING_TYPE if text >= 0 else DOUBLE_TYPE
                bits = text if text >= 0 else int.from_bytes(struct.pack("<d", value), "little")
                attributes.append((ATTRIBUTE, self._ids.attribute(name, value_type), value_type, bits))
        return tuple(attributes)

    def _context_step(self, previous_path: int, path: int, flags: int) -> Step:
        """In a sampled trace an event names a whole stack, as a calling context. Path n is context n - 1."""
        if flags & ENTER_FLAG:
            return (("CallingContextEnter", path - 1, _UNWIND_DISTANCE),)
        if flags & LEAVE_FLAG and self._trace.paths.parent[previous_path] == path:
            return (("CallingContextLeave", previous_path - 1),)
        if path != ROOT:
            return (("CallingContextSample", path - 1, _UNWIND_DISTANCE, _INTERRUPT_GENERATOR),)
        return ()


def _distinct_rows(previous: Array, path: Array, flags: Array) -> tuple[list[tuple[int, int, int]], Array]:
    examples, index = distinct_pairs(previous.astype(np.int64) << 32 | path, flags)
    return list(zip(*(column[examples].tolist() for column in (previous, path, flags)), strict=True)), index


def _plain_change(previous_path: int, path: int, flags: int) -> StackChange:
    if flags & ENTER_FLAG:
        return (), (path,)
    return ((previous_path,) if flags & LEAVE_FLAG else ()), ()
