"""The records of windows: their collective calls, their epochs and locks, and the accesses."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tracetune.readers.otf2.windows import EXCLUSIVE_LOCK
from tracetune.traces.codes import COLLECTIVE_OPERATIONS, LocationKind, OtherCollective, PartnerRole
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import events_on
from tracetune.writers.otf2.ids import ArchiveIds, EventInRow

_OPERATION_CODES: dict[int, int] = {
    OtherCollective.WINDOW_FENCE: COLLECTIVE_OPERATIONS.index("Barrier"),
    OtherCollective.WINDOW_CREATION: len(COLLECTIVE_OPERATIONS),
    OtherCollective.WINDOW_RELEASE: len(COLLECTIVE_OPERATIONS) + 1,
}
_HANDLE_RECORDS: dict[int, str] = {
    OtherCollective.WINDOW_CREATION: "RmaWinCreate",
    OtherCollective.WINDOW_RELEASE: "RmaWinDestroy",
}
_EPOCH_ROLES = (PartnerRole.EXPOSE, PartnerRole.START_ACCESS, PartnerRole.COMPLETE_ACCESS, PartnerRole.AWAIT_ACCESS)
_SYNCHRONISES_PROCESSES = 1
_SHARED_LOCK = 1
_LOCK_ID = _ACCUMULATES = _SYNCHRONISES_MEMORY = 0


def one_sided_events(trace: Trace, ids: ArchiveIds, location: int) -> Iterator[EventInRow]:
    """A stream's copies are written as calls, so they need no puts and gets."""
    if trace.locations.kind[location] != LocationKind.ACCELERATOR:
        yield from _collectives(trace, ids, location)
        yield from _partners(trace, ids, location)


def _collectives(trace: Trace, ids: ArchiveIds, location: int) -> Iterator[EventInRow]:
    windows = ids.communicators.windows
    columns = (
        "row",
        "time",
        "end_row",
        "end_time",
        "operation",
        "communicator",
        "root",
        "bytes_sent",
        "bytes_received",
    )
    for row, time, end_row, end_time, operation, window, root, *sizes in events_on(
        trace.collectives, location, *columns
    ):
        if window not in windows:
            continue
        yield row, ("RmaCollectiveBegin", time)
        if operation in _HANDLE_RECORDS:
            yield row, (_HANDLE_RECORDS[operation], time, windows[window])
        code = _OPERATION_CODES.get(operation, operation)
        root_rank = ids.communicators.rank_of(root, window, location)
        yield end_row, ("RmaCollectiveEnd", end_time, code, _SYNCHRONISES_PROCESSES, windows[window], root_rank, *sizes)


def _partners(trace: Trace, ids: ArchiveIds, location: int) -> Iterator[EventInRow]:
    communicators = ids.communicators
    entries = events_on(trace.partners, location, "row", "time", "role", "communicator", "peer", "bytes")
    numbers = itertools.count(1)
    for (row, time, role, window), of_call in itertools.groupby(entries, key=lambda entry: entry[:4]):
        if window not in communicators.windows:
            continue
        window_id = communicators.windows[window]
        if role in _EPOCH_ROLES:
            peers = np.array([peer for *_, peer, _ in of_call if peer >= 0], int)
            yield row, ("RmaGroupSync", time, _SYNCHRONISES_PROCESSES, window_id, communicators.group_of("mpi", peers))
            continue
        for *_, peer, size in of_call:
            record, *fields = _record_of(role, size, next(numbers))
            yield row, (record, time, window_id, communicators.rank_of(peer, window, location), *fields)


def _record_of(role: int, size: int, number: int) -> tuple[Any, ...]:
    """With the arguments that follow the window and the rank."""
    records: dict[int, tuple[Any, ...]] = {
        PartnerRole.PUT: ("RmaPut", size, number),
        PartnerRole.GET: ("RmaGet", size, number),
        PartnerRole.ACCUMULATE: ("RmaAtomic", _ACCUMULATES, size, 0, number),
        PartnerRole.LOCK_SHARED: ("RmaRequestLock", _LOCK_ID, _SHARED_LOCK),
        PartnerRole.LOCK_EXCLUSIVE: ("RmaRequestLock", _LOCK_ID, EXCLUSIVE_LOCK),
        PartnerRole.UNLOCK_WINDOW: ("RmaReleaseLock", _LOCK_ID),
        PartnerRole.FLUSH_WINDOW: ("RmaSync", _SYNCHRONISES_MEMORY),
    }
    return records[role]
