"""The lines of a .prv file, which holds the records of all threads in the order of time.

A record begins with its kind: 1 is a state, 2 is a list of events as type:value, and 3 is a message.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import Array, distinct, ranges, run_starts
from tracetune.basics.numbering import distinct_pairs
from tracetune.basics.progress import Progress
from tracetune.basics.workers import in_order
from tracetune.readers.paraver import extrae
from tracetune.traces.codes import ACTIVITIES, ACTIVITY_MASK, Activity, CounterMode, LocationKind
from tracetune.traces.trace import Trace
from tracetune.writers.common.lines import Lines, integer
from tracetune.writers.common.lookup import readings_of, series_read_together
from tracetune.writers.common.text_files import nanoseconds
from tracetune.writers.common.walk import ROWS_AT_ONCE, Step, Walk, locations_of, pieces_of_rows, rows_before
from tracetune.writers.paraver.event_types import STATE_OF_ACTIVITY, EventTypes
from tracetune.writers.paraver.system import System

# A record's first numbers are its task, its thread and its time. The processor is not known, which is written as 0.
_TIME = integer(2)
_PLACE = f"0:1:{integer(0)}:{integer(1)}:{_TIME}"
_OWN_NUMBERS = 3  # where the others begin
_COLLECTIVE, _ROOT_OF_COLLECTIVE = 1, 2  # a row's note
_TIMES_SAMPLED_FOR_A_WINDOW = 64


class _Records(NamedTuple):
    """Records of one form, in the order of time."""

    time: Array  # in nanoseconds
    location: Array
    templates: list[str]
    template: Array
    numbers: list[Array]

    def take(self, records: Array | slice) -> "_Records":
        numbers = [column[records] for column in self.numbers]
        return _Records(self.time[records], self.location[records], self.templates, self.template[records], numbers)


class Records:
    """The calls are made for one window of time after another. All other records are few enough to be held."""

    def __init__(self, trace: Trace, system: System, event_types: EventTypes) -> None:
        self._trace = trace
        self._system = system
        self._event_types = event_types
        self._walk = Walk(trace)
        self._events_of = cache(self._events_of_step)
        self._collectives = trace.collectives.take(np.argsort(trace.collectives.row, kind="stable"))

    def text(self, progress: Progress) -> Iterator[str | memoryview]:
        trace = self._trace
        yield from self._system.header_lines(int(nanoseconds(trace, np.array([trace.duration]))[0]))
        states, *others = (
            records.take(np.argsort(records.time, kind="stable"))
            for records in (self._states(), self._messages(), self._marks(), *self._readings())
        )

        def text_of(window: tuple[int, int]) -> memoryview:
            # At one time, a thread's state comes first, then its calls, and then the rest.
            earlier, *later = (held.take(slice(*np.searchsorted(held.time, window))) for held in (states, *others))
            parts = [earlier, self._calls(*window), *later]
            order = np.argsort(np.concatenate([part.time for part in parts]), kind="stable")
            return Lines.joined([self._lines(part) for part in parts]).take(order).text()

        windows = self._windows()
        for done, text in enumerate(in_order(text_of, windows)):
            progress("Writing", done / len(windows))
            yield text

    def _windows(self) -> list[tuple[int, int]]:
        """In nanoseconds, each with about as many rows."""
        sample = np.sort(self._trace.rows.time[:: ROWS_AT_ONCE // _TIMES_SAMPLED_FOR_A_WINDOW])
        borders = distinct(nanoseconds(self._trace, sample[_TIMES_SAMPLED_FOR_A_WINDOW::_TIMES_SAMPLED_FOR_A_WINDOW]))
        return list(pairwise([np.iinfo(np.int64).min, *borders.tolist(), np.iinfo(np.int64).max]))

    def _lines(self, records: _Records) -> Lines:
        place = self._system.tasks_and_threads(records.location)
        return Lines.of(records.templates, records.template, *place, records.time, *records.numbers)

    def _records(self, template: str, ticks: Array, location: Array, *numbers: Array) -> _Records:
        return _Records(
            nanoseconds(self._trace, ticks), location, [template], np.zeros(len(ticks), np.int32), [*numbers]
        )

    def _states(self) -> _Records:
        """Neighbouring rows with the same state make one record, and rows that last no nanosecond are skipped."""
        trace = self._trace
        state_of = np.tile(
            [STATE_OF_ACTIVITY.get(activity, 0) for activity in range(ACTIVITIES)], (len(trace.paths), 1)
        )
        for path in np.unique(trace.slots.path[trace.slots.activity == Activity.MPI]).tolist():
            state_of[path, Activity.MPI] = self._event_types.call(path).mpi_state
        last_rows = trace.row_offsets[1:] - 1
        has_states = trace.locations.kind != LocationKind.METRIC

        def changes_in(piece: slice) -> Array:
            time = nanoseconds(trace, trace.rows.time[piece.start : piece.stop + 1])
            state = state_of.ravel().take(
                trace.rows.path[piece] * ACTIVITIES + (trace.rows.flags[piece] & ACTIVITY_MASK)
            )
            has_length = time[1:] > time[:-1]
            has_length[last_rows[(last_rows >= piece.start) & (last_rows < piece.stop)] - piece.start] = False
            lasting = np.flatnonzero(has_length)
            location = locations_of(trace, piece)[lasting]
            changes = run_starts(location, state[lasting])
            return np.array([location[changes], time[lasting[changes]], state[lasting[changes]]])

        pieces = in_order(changes_in, pieces_of_rows(0, len(trace.rows) - 1))
        changes = np.concatenate([np.zeros((3, 0), np.int64), *pieces], axis=1)
        location, start, state = changes[:, run_starts(changes[0], changes[2]) & has_states[changes[0]]]
        is_last = np.roll(run_starts(location), -1)
        end = np.where(is_last, nanoseconds(trace, trace.rows.time[last_rows[location]]), np.roll(start, -1))
        template = f"1:{_PLACE}:{integer(3)}:{integer(4)}\n"
        return _Records(start, location, [template], np.zeros(len(start), np.int32), [end, state])

    def _calls(self, start_ns: int, end_ns: int) -> _Records:
        trace = self._trace
        first, stop = (rows_before(trace, _first_tick_at(trace, ns)) for ns in (start_ns, end_ns))
        rows = ranges(first, stop)
        location = np.repeat(np.arange(len(first)), stop - first)

        # A row that begins a collective call also gives its sizes, communicator and root.
        calls = self._collectives
        calls = calls.take(ranges(np.searchsorted(calls.row, first), np.searchsorted(calls.row, stop)))
        place = np.searchsorted(rows, calls.row)
        task_of = self._system.task_of_location
        note = np.zeros(len(rows), np.uint8)
        is_root = (calls.root >= 0) & (task_of[calls.root] == task_of[calls.location])
        note[place] = np.where(is_root, _ROOT_OF_COLLECTIVE, _COLLECTIVE)
        facts = np.zeros((3, len(rows)), np.int64)
        facts[:, place] = calls.bytes_sent, calls.bytes_received, calls.communicator + 1

        steps, template = self._walk.steps_of(rows, location, note)
        time = nanoseconds(trace, trace.rows.time[rows])
        return _Records(time, location, list(map(self._events_of, steps)), template, list(facts))

    def _events_of_step(self, step: Step) -> str:
        call_of = self._event_types.call
        events = [f"{call_of(path).event_type}:0" for path in step.left]
        events += [f"{call.event_type}:{call.value}" for call in map(call_of, step.entered)]
        if step.note:
            self._event_types.label_collective_facts()
            events.append(_with_numbers([extrae.BYTES_SENT, extrae.BYTES_RECEIVED, extrae.COMMUNICATOR]))
        if step.note == _ROOT_OF_COLLECTIVE:
            events.append(f"{extrae.IS_ROOT}:1")
        return f"2:{_PLACE}:{':'.join(events)}\n" if events else ""

    def _messages(self) -> _Records:
        """Each end has a logical and a physical time. For the receiver, they are its posting and the arrival."""
        trace = self._trace
        sends = trace.sends.take(trace.sends.receive >= 0)
        receives = trace.receives.take(sends.receive)
        numbers = [
            *self._system.tasks_and_threads(receives.location),
            nanoseconds(trace, trace.rows.time[receives.post_row]),
            nanoseconds(trace, receives.time),
            sends.bytes,
            sends.tag,
        ]
        fields = ":".join(integer(_OWN_NUMBERS + index) for index in range(len(numbers)))
        return self._records(f"3:{_PLACE}:{_TIME}:0:1:{fields}\n", sends.time, sends.location, *numbers)

    def _marks(self) -> _Records:
        marks = self._trace.marks
        examples, template = distinct_pairs(marks.kind, marks.value_label)
        templates = []
        for kind, label in zip(marks.kind[examples].tolist(), marks.value_label[examples].tolist(), strict=True):
            event_type, value = self._event_types.mark(kind, label)
            templates.append(f"2:{_PLACE}:{event_type}:{integer(_OWN_NUMBERS) if value is None else value}\n")
        return _Records(nanoseconds(self._trace, marks.time), marks.location, templates, template, [marks.value])

    def _readings(self) -> Iterator[_Records]:
        """One form for each set of counters that are read together."""
        trace = self._trace
        groups_of_counters = defaultdict(list)
        for location in np.unique(trace.series.location).tolist():
            for group in series_read_together(trace, location):
                groups_of_counters[tuple(trace.series.counter[group].tolist())].append(group)
        for counters, groups in groups_of_counters.items():
            leaders = trace.series.take(np.array([group[0] for group in groups]))
            ticks = trace.reading_moments.time[ranges(leaders.first_moment, leaders.first_moment + leaders.count)]
            values = [
                np.concatenate([_counter_values(trace, series) for series in of_counter])
                for of_counter in zip(*groups, strict=True)
            ]
            events = _with_numbers([self._event_types.counter(counter) for counter in counters])
            yield self._records(f"2:{_PLACE}:{events}\n", ticks, np.repeat(leaders.location, leaders.count), *values)


def _with_numbers(event_types: list[int]) -> str:
    return ":".join(f"{event_type}:{integer(index)}" for index, event_type in enumerate(event_types, _OWN_NUMBERS))


def _first_tick_at(trace: Trace, time_ns: int) -> int:
    """The first tick that is rounded to this time or a later one."""
    rate = trace.header.ticks_per_second
    return min(max(-((rate // 2 - time_ns * rate) // 10**9), 0), trace.duration + 1)


def _counter_values(trace: Trace, series: int) -> Array:
    """Paraver has only integers. It takes a level as it is, and a running total as its changes."""
    values: Array = np.rint(readings_of(trace, series).value).astype(np.int64)
    if trace.counters.mode[trace.series.counter[series]] == CounterMode.CUMULATIVE:
        return np.diff(values, prepend=values[0])
    return values
