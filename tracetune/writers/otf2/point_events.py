"""The events that leave the call stack alone: messages, collectives, locks, marks and counters."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.numbering import distinct_pairs
from tracetune.readers.otf2.event_records import KIND
from tracetune.traces.codes import (
    THREAD_BEGIN,
    THREAD_CREATE,
    THREAD_END,
    THREAD_JOIN,
    UNKNOWN_OPERATION,
    OtherCollective,
)
from tracetune.traces.tables import Events, Receives, Sends
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import events_on, readings_of, series_read_together, span_on
from tracetune.writers.common.regions import PARADIGM_CODES
from tracetune.writers.otf2.event_writer import EventGrid
from tracetune.writers.otf2.ids import ArchiveIds, EventInRow

_COLLECTIVE_CREATE_HANDLE = 17  # stands in for an unknown operation
# These marks were made from records that the export writes anyway, where it needs them.
_IMPLIED_MARKS = ("BufferFlush", "ProgramEnd", "MeasurementOnOff")
_THREAD_MARKS = (THREAD_CREATE, THREAD_BEGIN, THREAD_END, THREAD_JOIN)


class PointEvents:
    """One location's, table by table, each with the row in which it happens."""

    def __init__(self, trace: Trace, ids: ArchiveIds, location: int) -> None:
        self._trace = trace
        self._ids = ids
        self._location = location
        self._request_count = 0  # a request id ties the two records of a non-blocking operation together

    def communication(self) -> list[EventGrid]:
        return [self._sends(), self._receives(), self._collectives()]

    def locks_and_marks(self) -> Iterator[EventInRow]:
        yield from self._locks()
        yield from self._marks()

    def readings(self) -> list[EventGrid]:
        return [self._readings(group) for group in series_read_together(self._trace, self._location)]

    def _entries(self, table: Events, *columns: str) -> Iterator[tuple[int, ...]]:
        """The row, the time and these columns."""
        return events_on(table, self._location, "row", "time", *columns)

    def _new_requests(self, count: int) -> Array:
        self._request_count += count
        return np.arange(self._request_count - count, self._request_count) + 1

    def _envelopes(self, messages: Sends | Receives) -> tuple[Array, ...]:
        return (
            *self._addresses(messages.communicator, messages.peer),
            messages.tag.astype(np.int64) % 2**32,
            messages.bytes,
        )

    def _sends(self) -> EventGrid:
        sends = self._trace.sends.take(span_on(self._trace.sends, self._location))
        start = (sends.row, sends.time, *self._envelopes(sends))
        request = self._new_requests(len(sends))
        end_row = sends.completion_row
        return EventGrid.in_turn(
            (end_row == sends.row, EventGrid.of("MpiSend", *start)),
            (end_row != sends.row, EventGrid.of("MpiIsend", *start, request)),
            (end_row > sends.row, EventGrid.of("MpiIsendComplete", end_row, self._trace.rows.time[end_row], request)),
        )

    def _receives(self) -> EventGrid:
        receives = self._trace.receives.take(span_on(self._trace.receives, self._location))
        end = (receives.row, receives.time, *self._envelopes(receives))
        request = self._new_requests(len(receives))
        post_row = receives.post_row
        is_blocking = post_row == receives.row
        return EventGrid.in_turn(
            (is_blocking, EventGrid.of("MpiRecv", *end)),
            (~is_blocking, EventGrid.of("MpiIrecv", *end, request)),
            (~is_blocking, EventGrid.of("MpiIrecvRequest", post_row, self._trace.rows.time[post_row], request)),
        )

    def _collectives(self) -> EventGrid:
        calls = self._trace.collectives.take(span_on(self._trace.collectives, self._location))
        is_other = (calls.operation >= OtherCollective.NEIGHBOURHOOD) & (
            calls.operation <= OtherCollective.WINDOW_RELEASE
        )
        calls = calls.take(~is_other & ~np.isin(calls.communicator, list(self._ids.communicators.windows)))
        root_rank, communicator = self._addresses(calls.communicator, calls.root)
        operation = np.where(calls.operation == UNKNOWN_OPERATION, _COLLECTIVE_CREATE_HANDLE, calls.operation)
        end = (
            calls.end_row,
            calls.end_time,
            operation,
            communicator,
            root_rank,
            calls.bytes_sent,
            calls.bytes_received,
        )
        request = self._new_requests(len(calls))
        choices = [
            (calls.blocking, EventGrid.of("MpiCollectiveBegin", calls.row, calls.time)),
            (calls.blocking, EventGrid.of("MpiCollectiveEnd", *end)),
        ]
        if not calls.blocking.all():
            choices.append(
                (~calls.blocking, EventGrid.of("NonBlockingCollectiveRequest", calls.row, calls.time, request))
            )
            choices.append((~calls.blocking, EventGrid.of("NonBlockingCollectiveComplete", *end, request)))
        return EventGrid.in_turn(*choices)

    def _locks(self) -> Iterator[EventInRow]:
        locks = self._entries(self._trace.locks, "acquired", "paradigm", "lock", "order")
        for row, time, is_acquired, paradigm_label, lock, order in locks:
            record = "ThreadAcquireLock" if is_acquired else "ThreadReleaseLock"
            paradigm = PARADIGM_CODES.get(self._trace.labels.text[paradigm_label], PARADIGM_CODES["openmp"])
            yield row, (record, time, paradigm, self._ids.locks[lock], order)

    def _marks(self) -> Iterator[EventInRow]:
        """A mark that was made from a record becomes that again, and any other a parameter."""
        labels = self._trace.labels.text
        marks = list(self._entries(self._trace.marks, "kind", "value", "value_label"))
        for row, time, kind, value, label in marks:
            name = labels[kind]
            if name in _THREAD_MARKS:
                yield row, (name, time, self._contingent, value % 2**64)
            elif name in _IMPLIED_MARKS or (name in KIND and name.startswith(("Rma", "Io", "Comm"))):
                continue
            elif label >= 0:
                yield row, ("ParameterString", time, self._ids.parameter(kind, is_text=True), label)
            else:
                yield row, ("ParameterInt", time, self._ids.parameter(kind, is_text=False), value % 2**64)

        # A recording has no mark for a thread's end.
        numbers = {labels[kind]: value for _, _, kind, value, _ in marks}
        if THREAD_BEGIN in numbers and THREAD_END not in numbers:
            last_row = int(self._trace.row_offsets[self._location + 1]) - 1
            end = int(self._trace.rows.time[last_row])
            yield last_row, (THREAD_END, end, self._contingent, numbers[THREAD_BEGIN] % 2**64)

    @cached_property
    def _contingent(self) -> int:
        return self._ids.communicators.contingent_of(self._location)

    def _addresses(self, communicator: Array, peer: Array) -> Array:
        """Two rows: the rank of each location `peer`, and the communicator in which it has that rank."""
        communicators = self._ids.communicators
        examples, index = distinct_pairs(communicator, peer)
        addresses = [
            (communicators.rank_of(other, shared, self._location), communicators.id_of(shared))
            for shared, other in zip(communicator[examples].tolist(), peer[examples].tolist(), strict=True)
        ]
        return np.array(addresses, np.int64).reshape(-1, 2)[index].T

    def _readings(self, group: list[int]) -> EventGrid:
        counters = tuple(self._trace.series.counter[group].tolist())
        types = np.array([self._ids.value_type(counter) for counter in counters], np.uint8)
        times, rows, _ = readings_of(self._trace, group[0])
        values = np.column_stack([self._value_bits(series) for series in group])
        value_addresses = values.ctypes.data + values.strides[0] * np.arange(len(values))
        metric_class = self._ids.metric_classes[counters]
        grid = EventGrid.of("Metric", rows, times, metric_class, len(counters), types.ctypes.data, value_addresses)
        return replace(grid, pointed_at=(types, values))

    def _value_bits(self, series: int) -> Array:
        """OTF2 takes each value as a union of 64 bits, which holds an integer or a double."""
        values = readings_of(self._trace, series).value
        if self._ids.is_integer[self._trace.series.counter[series]]:
            return values.astype(np.uint64)
        return values.view(np.uint64)
