"""The events that leave the call stack alone: messages, collectives, locks, marks and counters."""

import ctypes
import itertools
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.otf2.event_records import KIND
from tracetune.traces.codes import (
    THREAD_BEGIN,
    THREAD_CREATE,
    THREAD_END,
    THREAD_JOIN,
    UNKNOWN_OPERATION,
    OtherCollective,
)
from tracetune.traces.tables import Events
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import events_on, readings_of, series_read_together
from tracetune.writers.common.regions import PARADIGM_CODES
from tracetune.writers.otf2.ids import ArchiveIds, EventInRow

_COLLECTIVE_CREATE_HANDLE = 17  # stands in for an unknown operation
# These marks were made from records that the export writes anyway, where it needs them.
_IMPLIED_MARKS = ("BufferFlush", "ProgramEnd", "MeasurementOnOff")
_THREAD_MARKS = (THREAD_CREATE, THREAD_BEGIN, THREAD_END, THREAD_JOIN)
_ENVELOPE = ("peer", "communicator", "tag", "bytes")


class PointEvents:
    """One location's, table by table, each with the row in which it happens."""

    def __init__(self, trace: Trace, ids: ArchiveIds, location: int) -> None:
        self._trace = trace
        self._ids = ids
        self._location = location
        self._requests = itertools.count(1)  # a request id ties the two records of a non-blocking operation together

    def __iter__(self) -> Iterator[EventInRow]:
        yield from self._sends()
        yield from self._receives()
        yield from self._collectives()
        yield from self._locks()
        yield from self._marks()
        for group in series_read_together(self._trace, self._location):
            yield from self._readings(group)

    def _entries(self, table: Events, *columns: str) -> Iterator[tuple[int, ...]]:
        """The row, the time and these columns."""
        return events_on(table, self._location, "row", "time", *columns)

    def _sends(self) -> Iterator[EventInRow]:
        sends = self._entries(self._trace.sends, *_ENVELOPE, "completion_row")
        for row, time, peer, communicator, tag, size, completion_row in sends:
            envelope = (*self._address(communicator, peer), tag % 2**32, size)
            request = next(self._requests)
            if completion_row == row:
                yield row, ("MpiSend", time, *envelope)
            else:
                yield row, ("MpiIsend", time, *envelope, request)
            if completion_row > row:
                yield completion_row, ("MpiIsendComplete", int(self._trace.rows.time[completion_row]), request)

    def _receives(self) -> Iterator[EventInRow]:
        receives = self._entries(self._trace.receives, *_ENVELOPE, "post_row")
        for row, time, peer, communicator, tag, size, post_row in receives:
            envelope = (*self._address(communicator, peer), tag % 2**32, size)
            request = next(self._requests)
            if post_row == row:
                yield row, ("MpiRecv", time, *envelope)
            else:
                yield row, ("MpiIrecv", time, *envelope, request)
                yield post_row, ("MpiIrecvRequest", int(self._trace.rows.time[post_row]), request)

    def _collectives(self) -> Iterator[EventInRow]:
        columns = ("end_row", "end_time", "operation", "blocking", "communicator", "root")
        calls = self._entries(self._trace.collectives, *columns, "bytes_sent", "bytes_received")
        for row, time, end_row, end_time, operation, is_blocking, communicator, root, sent, received in calls:
            is_other = OtherCollective.NEIGHBOURHOOD <= operation <= OtherCollective.WINDOW_RELEASE
            if is_other or communicator in self._ids.communicators.windows:
                continue
            root_rank, communicator_id = self._address(communicator, root)
            operation_code = _COLLECTIVE_CREATE_HANDLE if operation == UNKNOWN_OPERATION else operation
            facts = (operation_code, communicator_id, root_rank, sent, received)
            request = next(self._requests)
            if is_blocking:
                yield row, ("MpiCollectiveBegin", time)
                yield end_row, ("MpiCollectiveEnd", end_time, *facts)
            else:
                yield row, ("NonBlockingCollectiveRequest", time, request)
                yield end_row, ("NonBlockingCollectiveComplete", end_time, *facts, request)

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

    def _address(self, communicator: int, peer: int) -> tuple[int, int]:
        """The rank of the location `peer`, and the communicator in which it has that rank."""
        communicators = self._ids.communicators
        return communicators.rank_of(peer, communicator, self._location), communicators.id_of(communicator)

    def _readings(self, group: list[int]) -> Iterator[EventInRow]:
        counters = tuple(self._trace.series.counter[group].tolist())
        metric_class = self._ids.metric_classes[counters]
        types = (ctypes.c_uint8 * len(counters))(*map(self._ids.value_type, counters))
        times, rows, _ = readings_of(self._trace, group[0])
        values_by_moment = np.column_stack([self._value_bits(series) for series in group])
        for time, row, values in zip(times.tolist(), rows.tolist(), values_by_moment, strict=True):
            yield row, ("Metric", time, metric_class, len(counters), types, values.tobytes())

    def _value_bits(self, series: int) -> Array:
        """OTF2 takes each value as a union of 64 bits, which holds an integer or a double."""
        values = readings_of(self._trace, series).value
        if self._ids.is_integer[self._trace.series.counter[series]]:
            return values.astype(np.uint64)
        return values.view(np.uint64)
