"""The events that leave the call stack alone: messages, collectives, locks, file transfers, marks and counters."""

import ctypes
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.codes import UNKNOWN_OPERATION, OtherCollective
from tracetune.traces.tables import Events
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import events_on, readings_of, series_read_together
from tracetune.writers.otf2.ids import ArchiveIds
from tracetune.writers.otf2.regions import PARADIGM_CODES

# The NAME of a function OTF2_EvtWriter_NAME, the time, and then the function's other arguments.
Event = tuple[Any, ...]
EventInRow = tuple[int, Event]

_COLLECTIVE_CREATE_HANDLE = 17  # stands in for an unknown operation
_NO_FLAGS = 0
# These marks were made from records that the export writes anyway, where it needs them.
_IMPLIED_MARKS = ("BufferFlush", "ProgramEnd", "MeasurementOnOff")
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
        yield from self._file_transfers()
        yield from self._marks()
        for group in series_read_together(self._trace, self._location):
            yield from self._readings(group)

    def _entries(self, table: Events, *columns: str) -> Iterator[tuple[int, ...]]:
        """The row, the time and these columns."""
        return events_on(table, self._location, "row", "time", *columns)

    def _sends(self) -> Iterator[EventInRow]:
        sends = self._entries(self._trace.sends, *_ENVELOPE, "completion_row")
        for row, time, peer, communicator, tag, size, completion_row in sends:
            envelope = (*self._ids.address(communicator, peer), tag % 2**32, size)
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
            envelope = (*self._ids.address(communicator, peer), tag % 2**32, size)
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
            if OtherCollective.NEIGHBOURHOOD <= operation <= OtherCollective.WINDOW_RELEASE:
                continue
            root_rank, communicator_id = self._ids.address(communicator, root)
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
            yield row, (record, time, paradigm, lock, order)

    def _file_transfers(self) -> Iterator[EventInRow]:
        transfers = self._entries(self._trace.file_transfers, "direction", "file", "bytes")
        for matching_id, (row, time, direction, file, size) in enumerate(transfers):
            handle = self._ids.files[file]
            yield row, ("IoOperationBegin", time, handle, direction, _NO_FLAGS, size, matching_id)
            yield row, ("IoOperationComplete", time, handle, size, matching_id)

    def _marks(self) -> Iterator[EventInRow]:
        for row, time, kind, value, label in self._entries(self._trace.marks, "kind", "value", "value_label"):
            if self._trace.labels.text[kind] in _IMPLIED_MARKS:
                continue
            is_text = label >= 0
            parameter = self._ids.parameters[kind, is_text]
            if is_text:
                yield row, ("ParameterString", time, parameter, label)
            else:
                yield row, ("ParameterInt", time, parameter, value % 2**64)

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
