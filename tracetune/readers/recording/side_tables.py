"""A process's messages, collectives and locks. A request may be completed by another thread than posted it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import I32, I64, U8, Array, latest_before, offsets_of, pick
from tracetune.readers.recording.words import Record
from tracetune.traces.schema import Table
from tracetune.traces.tables import Collectives, Events, Locks, Receives, Sends

_NOBODY = -2
_A_SEND, _A_RECEIVE, _A_COLLECTIVE = range(3)


@dataclass(frozen=True, eq=False)
class Noted(Table):
    location: I32
    row: I64
    time: I64
    kind: U8
    value: I64
    call_row: I64  # and time, of the latest enter: the call's own
    call_time: I64
    a: I64  # its data
    b: I64
    c: I64
    d: I64
    e: I64
    f: I64

    def place(self) -> dict[str, Array]:
        return {"location": self.location, "row": self.row, "time": self.time}


class _Peers:
    def __init__(self, communicators: Mapping[int, tuple[int, Array]]) -> None:
        known = [communicators.get(each, (-1, np.zeros(0))) for each in range(max(communicators) + 2)]
        self._index = np.array([index for index, _ in known])
        self._first = offsets_of([len(peers) for _, peers in known])
        self._locations = np.concatenate([*(peers for _, peers in known), [-1]]).astype(np.int64)

    def communicator(self, ids: Array) -> Array:
        return self._index.take(ids, mode="clip")

    def location(self, ids: Array, ranks: Array) -> Array:
        ids = np.minimum(ids, len(self._index) - 1)
        places = self._first[ids] + ranks
        return self._locations[np.where((ranks >= 0) & (places < self._first[ids + 1]), places, -1)]


def side_tables(noted: Noted, communicators: Mapping[int, tuple[int, Array]], openmp_label: int) -> Iterator[Events]:
    """Each in the order of its locations and rows."""
    noted, peers = noted.take(np.argsort(noted.time, kind="stable")), _Peers(communicators)
    posts, what, end = _requests(noted)
    ends = noted.take(end)
    is_done, is_cancelled = end >= 0, (end >= 0) & (ends.value != 0)
    same_thread = is_done & (ends.location == posts.location)

    blocking = noted.take(noted.kind == Record.SEND)
    own = (what.b == _A_SEND) & (what.c >= 0) & ~is_cancelled
    yield _in_order(
        Sends.of(
            **blocking.place(),
            peer=peers.location(blocking.value, blocking.a),
            communicator=peers.communicator(blocking.value),
            tag=blocking.b,
            bytes=blocking.c,
            completion_row=blocking.row,
            receive=-1,
        ),
        Sends.of(
            **posts.place(),
            peer=peers.location(what.value, what.c),
            communicator=peers.communicator(what.value),
            tag=what.d,
            bytes=what.e,
            completion_row=np.where(same_thread, ends.row, -1),
            receive=-1,
        ).take(own),
    )

    blocking = noted.take(noted.kind == Record.RECEIVE)
    # MPICH completes a receive from MPI_PROC_NULL with rank 0 as its source.
    own = (what.b == _A_RECEIVE) & is_done & ~is_cancelled & (ends.b >= 0) & (what.c != _NOBODY)
    yield _in_order(
        Receives.of(
            **blocking.place(),
            peer=peers.location(blocking.value, blocking.a),
            communicator=peers.communicator(blocking.value),
            tag=blocking.b,
            bytes=blocking.c,
            post_row=blocking.row,
            send=-1,
        ),
        Receives.of(
            **ends.place(),
            peer=peers.location(what.value, ends.b),
            communicator=peers.communicator(what.value),
            tag=ends.c,
            bytes=ends.d,
            post_row=np.where(same_thread, posts.row, ends.row),
            send=-1,
        ).take(own),
    )

    blocking = noted.take(noted.kind == Record.COLLECTIVE)
    yield _in_order(
        Collectives.of(
            location=blocking.location,
            row=blocking.call_row,
            time=blocking.call_time,
            end_row=blocking.row,
            end_time=blocking.time,
            operation=blocking.a,
            blocking=True,
            communicator=peers.communicator(blocking.value),
            root=peers.location(blocking.value, blocking.b),
            bytes_sent=blocking.c,
            bytes_received=blocking.d,
        ),
        Collectives.of(
            **posts.place(),
            end_row=np.where(same_thread, ends.row, posts.row),
            end_time=np.where(same_thread, ends.time, posts.time),
            operation=what.d,
            blocking=False,
            communicator=peers.communicator(what.value),
            root=peers.location(what.value, what.c),
            bytes_sent=what.e,
            bytes_received=what.f,
        ).take(what.b == _A_COLLECTIVE),
    )
    yield _in_order(_locks(noted.take((noted.kind == Record.ACQUIRE) | (noted.kind == Record.RELEASE)), openmp_label))


def _requests(noted: Noted) -> tuple[Noted, Noted, Array]:
    """Where each request was started, the record that describes it, and the index of its completion or -1."""
    position = np.arange(len(noted))
    starts = np.flatnonzero((noted.kind == Record.POST) | (noted.kind == Record.START))
    prepared = latest_before([noted.a], position, (noted.kind == Record.PREPARE) | (noted.kind == Record.POST))[starts]
    starts, prepared = starts[prepared >= 0], prepared[prepared >= 0]
    # The first completion of its handle. Requests that are done at once may share one, and so their completion.
    end = latest_before([noted.a], -position, noted.kind == Record.COMPLETE)[starts]
    # A handle that was freed, and taken again, was completed for its last user only.
    is_last = np.zeros(len(starts), bool)
    is_last[len(starts) - 1 - np.unique(end[::-1], return_index=True)[1]] = True
    return noted.take(starts), noted.take(prepared), np.where(is_last | (noted.b[prepared] != _A_RECEIVE), end, -1)


def _locks(noted: Noted, label: int) -> Locks:
    """A release has the number of its own thread's acquisition, since it may be recorded after the next one."""
    acquired, position = noted.kind == Record.ACQUIRE, np.arange(len(noted))
    taken = latest_before([noted.a, noted.location], position, acquired)
    return Locks.of(**noted.place(), acquired=acquired, paradigm=label, lock=noted.a, order=pick(position, taken, 0))


def _in_order(first: Events, *others: Events) -> Events:
    table = type(first).joined([first, *others])
    return table.take(np.lexsort((table.time, table.row, table.location)))
