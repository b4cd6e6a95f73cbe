"""A process's messages, collectives and locks.

These are paired up over all its threads at once, because one thread may complete a request that another has posted.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import I32, I64, U8, Array, latest_before, pick
from tracetune.readers.recording.communicators import Peers
from tracetune.readers.recording.layout import FLUSH_ID, NULL_RANK, LockKind, Record, RequestKind
from tracetune.readers.recording.records import Records
from tracetune.traces.schema import Table
from tracetune.traces.tables import Collectives, Events, Locks, Partners, Receives, Sends

_LOCK_RECORDS = (Record.ACQUIRE, Record.RELEASE)
_BLOCKING_RECORDS = (Record.SEND, Record.RECEIVE, Record.COLLECTIVE)
_REQUEST_RECORDS = (Record.POST, Record.PREPARE, Record.START, Record.COMPLETE)
_PAUSE_RECORDS = (Record.RESUME, Record.SKIPPED)
_SIDE_RECORDS = (*_LOCK_RECORDS, *_BLOCKING_RECORDS, *_REQUEST_RECORDS, *_PAUSE_RECORDS, Record.PARTNER)
_FIELDS = ("handle", "request_kind", "peer", "tag", "bytes", "bytes_received", "count", "role")


@dataclass(frozen=True, eq=False)
class SideRecords(Table):
    """The records that the side tables are made of."""

    location: I32
    row: I64
    time: I64
    kind: U8
    value: I64
    call_row: I64  # Where the call that wrote the record was entered.
    call_time: I64
    # The fields, as `layout.py` describes them. One that a kind of record does not have is 0.
    handle: I64
    request_kind: I64
    peer: I64
    tag: I64
    bytes: I64
    bytes_received: I64
    count: I64
    role: I64

    def of_kind(self, *kinds: Record) -> "SideRecords":
        return self.take(np.isin(self.kind, kinds))

    def place(self) -> dict[str, Array]:
        return {"location": self.location, "row": self.row, "time": self.time}


class SideRecordCollector:
    """Collects one thread's side records, batch by batch."""

    def __init__(self, location: int) -> None:
        self.pieces: list[SideRecords] = []
        self._location = location
        # The last call of the batches so far, to which the first records of the next may still belong.
        self._last_call_row = 0
        self._last_call_time = 0

    def collect(self, batch: Records, time: Array, rows: Array) -> None:
        enters = np.flatnonzero((batch.kind == Record.ENTER) & (batch.value != FLUSH_ID))
        call_rows = np.append(self._last_call_row, rows[enters])
        call_times = np.append(self._last_call_time, time[enters])
        self._last_call_row = call_rows[-1]
        self._last_call_time = call_times[-1]

        index = batch.indices_of(*_SIDE_RECORDS)
        records = batch.take(index)
        call = np.searchsorted(enters, index)
        piece = SideRecords.of(
            location=np.full(len(index), self._location),
            row=rows[index],
            time=time[index],
            kind=records.kind,
            value=records.value,
            call_row=call_rows[call],
            call_time=call_times[call],
            **_field_columns(records),
        )
        self.pieces.append(piece)


def _field_columns(records: Records) -> dict[str, Array]:
    columns = {name: np.zeros(len(records), np.int64) for name in _FIELDS}
    for kind in _SIDE_RECORDS:
        index = records.indices_of(kind)
        if len(index):
            fields = records.take(index).fields(kind)
            for name in fields.keys() & columns.keys():
                columns[name][index] = fields[name]
    return columns


@dataclass(frozen=True)
class _Requests:
    """Three records for each non-blocking operation."""

    start: SideRecords  # Its POST or START.
    arguments: SideRecords  # Its POST or PREPARE.
    end: SideRecords  # Its COMPLETE, where `is_complete`.
    is_complete: Array

    @property
    def is_cancelled(self) -> Array:
        cancelled: Array = self.is_complete & (self.end.value != 0)
        return cancelled

    @property
    def ends_on_same_thread(self) -> Array:
        """Only then can the trace link the two rows."""
        same: Array = self.is_complete & (self.end.location == self.start.location)
        return same


def side_tables(records: SideRecords, peers: Peers, lock_labels: Array) -> Iterator[Events]:
    """Yields the sends, receives, collectives, locks and partners, each in the order of its locations and rows."""
    records = records.take(np.argsort(records.time, kind="stable"))
    requests = _pair_requests(records)
    yield _in_order(_blocking_sends(records, peers), _posted_sends(requests, peers))
    yield _in_order(_blocking_receives(records, peers), _posted_receives(requests, peers))
    yield _in_order(_blocking_collectives(records, peers), _posted_collectives(requests, peers))
    yield _in_order(_locks(records, lock_labels))
    yield _in_order(_partners(records, peers))


def _pair_requests(records: SideRecords) -> _Requests:
    """Follows each request by its handle. The records must be in the order of time."""
    position = np.arange(len(records))
    is_post = records.kind == Record.POST
    starts = np.flatnonzero(is_post | (records.kind == Record.START))
    arguments = latest_before([records.handle], position, is_post | (records.kind == Record.PREPARE))[starts]
    starts = starts[arguments >= 0]
    arguments = arguments[arguments >= 0]

    # A request ends at the next completion of its handle. Sends that are done at once may share both.
    ends = latest_before([records.handle], -position, records.kind == Record.COMPLETE)[starts]
    # Receives never share. If several lead to one completion, the handle was freed and reused: it ends only the last.
    _, from_the_back = np.unique(ends[::-1], return_index=True)
    is_last = np.zeros(len(starts), bool)
    is_last[len(starts) - 1 - from_the_back] = True
    is_receive = records.request_kind[arguments] == RequestKind.RECEIVE
    ends[is_receive & ~is_last] = -1
    # Across a pause, the handle may have come to stand for another request.
    pauses_before = np.cumsum(records.kind == Record.RESUME)
    ends[pick(pauses_before, ends) != pauses_before[starts]] = -1
    return _Requests(records.take(starts), records.take(arguments), records.take(ends), is_complete=ends >= 0)


def _envelope(communicator_ids: Array, message: SideRecords, peers: Peers) -> dict[str, Array]:
    """Returns the columns that sends and receives have in common."""
    return {
        "peer": peers.location(communicator_ids, message.peer),
        "communicator": peers.communicator(communicator_ids),
        "tag": message.tag,
        "bytes": message.bytes,
    }


def _blocking_sends(records: SideRecords, peers: Peers) -> Sends:
    sends = records.of_kind(Record.SEND)
    return Sends.of(**sends.place(), **_envelope(sends.value, sends, peers), completion_row=sends.row, receive=-1)


def _posted_sends(requests: _Requests, peers: Peers) -> Sends:
    arguments = requests.arguments
    sends = Sends.of(
        **requests.start.place(),
        **_envelope(arguments.value, arguments, peers),
        completion_row=np.where(requests.ends_on_same_thread, requests.end.row, -1),
        receive=-1,
    )
    return sends.take((arguments.request_kind == RequestKind.SEND) & (arguments.peer >= 0) & ~requests.is_cancelled)


def _blocking_receives(records: SideRecords, peers: Peers) -> Receives:
    receives = records.of_kind(Record.RECEIVE)
    return Receives.of(**receives.place(), **_envelope(receives.value, receives, peers), post_row=receives.row, send=-1)


def _posted_receives(requests: _Requests, peers: Peers) -> Receives:
    """Only the completion knows the source, tag and size of what arrived."""
    arguments = requests.arguments
    receives = Receives.of(
        **requests.end.place(),
        **_envelope(arguments.value, requests.end, peers),
        post_row=np.where(requests.ends_on_same_thread, requests.start.row, requests.end.row),
        send=-1,
    )
    has_arrived = requests.is_complete & ~requests.is_cancelled
    # MPICH completes a receive from MPI_PROC_NULL with rank 0 as its source, so both ends must be asked.
    has_sender = (requests.end.peer >= 0) & (arguments.peer != NULL_RANK)
    return receives.take((arguments.request_kind == RequestKind.RECEIVE) & has_arrived & has_sender)


def _collective_arguments(records: SideRecords, peers: Peers) -> dict[str, Array]:
    return {
        "operation": records.tag,
        "communicator": peers.communicator(records.value),
        "root": peers.location(records.value, records.peer),
        "bytes_sent": records.bytes,
        "bytes_received": records.bytes_received,
    }


def _blocking_collectives(records: SideRecords, peers: Peers) -> Collectives:
    """The record is written as the call returns."""
    ends = records.of_kind(Record.COLLECTIVE)
    return Collectives.of(
        location=ends.location,
        row=ends.call_row,
        time=ends.call_time,
        end_row=ends.row,
        end_time=ends.time,
        blocking=True,
        **_collective_arguments(ends, peers),
    )


def _posted_collectives(requests: _Requests, peers: Peers) -> Collectives:
    collectives = Collectives.of(
        **requests.start.place(),
        end_row=np.where(requests.ends_on_same_thread, requests.end.row, requests.start.row),
        end_time=np.where(requests.ends_on_same_thread, requests.end.time, requests.start.time),
        blocking=False,
        **_collective_arguments(requests.arguments, peers),
    )
    return collectives.take(requests.arguments.request_kind == RequestKind.COLLECTIVE)


def _locks(records: SideRecords, labels: Array) -> Locks:
    """`labels` has the paradigm of each LockKind.

    OpenMP's release gets the number of its own thread's acquisition, because it may be recorded after the next one.
    """
    locks = records.of_kind(*_LOCK_RECORDS)
    is_acquire = locks.kind == Record.ACQUIRE
    position = np.arange(len(locks))
    acquisition = latest_before([locks.handle, locks.location], position, is_acquire)
    order = np.where(locks.value == LockKind.OPENMP, pick(position, acquisition, 0), position)
    paradigm = labels.take(locks.value, mode="clip")
    return Locks.of(**locks.place(), acquired=is_acquire, paradigm=paradigm, lock=locks.handle, order=order)


def _partners(records: SideRecords, peers: Peers) -> Partners:
    partners = records.of_kind(Record.PARTNER)
    return Partners.of(
        **partners.place(),
        role=partners.role,
        communicator=peers.communicator(partners.value),
        peer=peers.location(partners.value, partners.peer),
        bytes=partners.bytes,
    )


def _in_order(first: Events, *others: Events) -> Events:
    table = type(first).joined([first, *others])
    return table.take(np.lexsort((table.time, table.row, table.location)))
