"""The lines of a .prv file, which holds the records of all threads in the order of time.

A record begins with its kind: 1 is a state, 2 is a list of events as type:value, and 3 is a message.
"""

import heapq
from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from tracetune.basics.progress import Progress
from tracetune.readers.paraver import extrae
from tracetune.traces.codes import Activity, CounterMode, LocationKind
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import events_on, readings_of, series_read_together
from tracetune.writers.common.text_files import nanoseconds
from tracetune.writers.common.walk import walk
from tracetune.writers.paraver.event_types import STATE_OF_ACTIVITY, EventTypes, State
from tracetune.writers.paraver.system import System

Record = tuple[int, str]  # its time in nanoseconds, and its line
_RECORDS_PER_REPORT = 100_000


class Records:
    def __init__(self, trace: Trace, system: System, event_types: EventTypes) -> None:
        self._trace = trace
        self._system = system
        self._event_types = event_types

    def lines(self, progress: Progress) -> Iterator[str]:
        duration = nanoseconds(self._trace, self._trace.duration)
        yield from self._system.header_lines(duration)
        for count, (time, line) in enumerate(heapq.merge(*self._streams(), key=itemgetter(0))):
            if count % _RECORDS_PER_REPORT == 0:
                progress("Writing", time / max(duration, 1))
            yield line

    def _streams(self) -> Iterator[Iterator[Record]]:
        """Each stream is in the order of time. Records with the same time keep the order of their streams."""
        trace = self._trace
        for location in range(len(trace.locations)):
            if trace.locations.kind[location] != LocationKind.METRIC:
                yield self._states(location)
            yield self._calls(location)
            yield self._messages(location)
            yield self._marks(location)
        for location in range(len(trace.locations)):
            for group in series_read_together(trace, location):
                yield self._readings(location, group)

    def _states(self, location: int) -> Iterator[Record]:
        """Neighbouring rows with the same state make one record, and rows that last no nanosecond are skipped."""
        address = self._system.address(location)
        state = None  # of the record that is being extended
        start = 0
        row_state = None  # of the row before, whose length is known only at the next
        row_start = 0
        for row, ticks, activity, _, _ in walk(self._trace, location):
            time = nanoseconds(self._trace, ticks)
            if row_state != state and time > row_start:
                if state is not None:
                    yield start, f"1:{address}:{start}:{row_start}:{state}\n"
                state = row_state
                start = row_start
            row_state = self._state_of(row, activity)
            row_start = time
        if state is not None:
            yield start, f"1:{address}:{start}:{row_start}:{state}\n"

    def _state_of(self, row: int, activity: int) -> State:
        if activity == Activity.MPI:
            return self._event_types.call(int(self._trace.rows.path[row])).mpi_state
        return STATE_OF_ACTIVITY[activity]

    def _calls(self, location: int) -> Iterator[Record]:
        address = self._system.address(location)
        call_of = self._event_types.call
        collective_facts = self._collective_facts(location)
        for row, ticks, _, left, entered in walk(self._trace, location):
            events = [f"{call_of(path).event_type}:0" for path in left]
            events += [f"{call.event_type}:{call.value}" for call in map(call_of, entered)]
            if row in collective_facts:
                events.append(collective_facts[row])
            if events:
                yield self._event_record(address, ticks, events)

    def _collective_facts(self, location: int) -> dict[int, str]:
        """For each row that begins a collective call, the events that give its sizes, communicator and root."""
        task_of = self._system.task_of_location
        columns = ("row", "bytes_sent", "bytes_received", "communicator", "root")
        facts_of_row = {}
        for row, sent, received, communicator, root in events_on(self._trace.collectives, location, *columns):
            facts = {extrae.BYTES_SENT: sent, extrae.BYTES_RECEIVED: received, extrae.COMMUNICATOR: communicator + 1}
            if root >= 0 and task_of[root] == task_of[location]:
                facts[extrae.IS_ROOT] = 1
            facts_of_row[row] = ":".join(f"{event_type}:{value}" for event_type, value in facts.items())
        if facts_of_row:
            self._event_types.label_collective_facts()
        return facts_of_row

    def _messages(self, location: int) -> Iterator[Record]:
        """Each end has a logical and a physical time. For the receiver, they are its posting and the arrival."""
        trace = self._trace
        sender = self._system.address(location)
        for ticks, size, tag, receive in events_on(trace.sends, location, "time", "bytes", "tag", "receive"):
            if receive < 0:
                continue
            receiver = self._system.address(trace.receives.location[receive])
            sent = nanoseconds(trace, ticks)
            posted = nanoseconds(trace, int(trace.rows.time[trace.receives.post_row[receive]]))
            received = nanoseconds(trace, int(trace.receives.time[receive]))
            yield sent, f"3:{sender}:{sent}:{sent}:{receiver}:{posted}:{received}:{size}:{tag}\n"

    def _marks(self, location: int) -> Iterator[Record]:
        address = self._system.address(location)
        marks = events_on(self._trace.marks, location, "time", "kind", "value", "value_label")
        for ticks, kind, number, label in marks:
            event_type, value = self._event_types.mark(kind, number, label)
            yield self._event_record(address, ticks, [f"{event_type}:{value}"])

    def _readings(self, location: int, group: list[int]) -> Iterator[Record]:
        trace = self._trace
        address = self._system.address(location)
        event_types = [self._event_types.counter(counter) for counter in trace.series.counter[group].tolist()]
        columns = [_counter_values(trace, series) for series in group]
        for ticks, *values in zip(readings_of(trace, group[0]).time.tolist(), *columns, strict=True):
            events = [f"{event_type}:{value}" for event_type, value in zip(event_types, values, strict=True)]
            yield self._event_record(address, ticks, events)

    def _event_record(self, address: str, ticks: int, events: list[str]) -> Record:
        time = nanoseconds(self._trace, ticks)
        return time, f"2:{address}:{time}:{':'.join(events)}\n"


def _counter_values(trace: Trace, series: int) -> list[int]:
    """Paraver has only integers. It takes a level as it is, and a running total as its changes."""
    values = np.rint(readings_of(trace, series).value).astype(np.int64)
    if trace.counters.mode[trace.series.counter[series]] == CounterMode.CUMULATIVE:
        values = np.diff(values, prepend=values[0])
    integers: list[int] = values.tolist()
    return integers
