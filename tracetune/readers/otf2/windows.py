"""Turns records of windows and of shared files into collectives and partners."""

import numpy as np

from tracetune.basics.arrays import Array, earliest_after, pick
from tracetune.readers.otf2.catalogue import Catalogue
from tracetune.readers.otf2.event_records import Records
from tracetune.readers.otf2.pairing import event_columns, find_begins
from tracetune.traces import tables
from tracetune.traces.codes import COLLECTIVE_OPERATIONS, OtherCollective, PartnerRole

NON_BLOCKING_IO = 1  # flags of IoOperationBegin
COLLECTIVE_IO = 2
EXCLUSIVE_LOCK = 0
FILE_RECORDS = {"IoCreateHandle", "IoDestroyHandle", "IoOperationBegin"}

_ROLES = {
    "RmaPut": PartnerRole.PUT,
    "RmaGet": PartnerRole.GET,
    "RmaAtomic": PartnerRole.ACCUMULATE,
    "RmaRequestLock": PartnerRole.LOCK_SHARED,
    "RmaAcquireLock": PartnerRole.LOCK_SHARED,
    "RmaReleaseLock": PartnerRole.UNLOCK_WINDOW,
    "RmaSync": PartnerRole.FLUSH_WINDOW,
}
PARTNER_RECORDS = set(_ROLES)
# The four calls of an epoch all write the same record.
_ROLES_OF_CALLS = {
    "win_post": PartnerRole.EXPOSE,
    "win_start": PartnerRole.START_ACCESS,
    "win_complete": PartnerRole.COMPLETE_ACCESS,
    "win_wait": PartnerRole.AWAIT_ACCESS,
    "win_test": PartnerRole.AWAIT_ACCESS,
}
# OTF2's operations after MPI's make or free a handle, memory, or both, in turn. A barrier on a window is a fence.
_WINDOW_OPERATIONS = np.array(
    [
        OtherCollective.WINDOW_FENCE,
        *range(1, len(COLLECTIVE_OPERATIONS)),
        *(OtherCollective.WINDOW_CREATION, OtherCollective.WINDOW_RELEASE) * 3,
    ]
)


def window_collectives(ends: Records, records: Records, catalogue: Catalogue) -> tables.Collectives:
    begins = records.named("RmaCollectiveBegin")
    begin = find_begins(begins, [np.zeros(len(begins))], ends, [np.zeros(len(ends))])
    window = catalogue.communicators.of_window(ends.argument("RmaCollectiveEnd", "window"))
    return tables.Collectives.of(
        location=ends.location,
        row=np.where(begin >= 0, pick(begins.row, begin), ends.row),
        time=np.where(begin >= 0, pick(begins.time, begin), ends.time),
        end_row=ends.row,
        end_time=ends.time,
        operation=_WINDOW_OPERATIONS.take(ends.argument("RmaCollectiveEnd", "operation"), mode="clip"),
        blocking=True,
        communicator=window,
        root=catalogue.communicators.peers(ends.location, window, ends.argument("RmaCollectiveEnd", "root")),
        bytes_sent=ends.argument("RmaCollectiveEnd", "sent"),
        bytes_received=ends.argument("RmaCollectiveEnd", "received"),
    ).take(window >= 0)


def file_collectives(calls: Records, records: Records, catalogue: Catalogue) -> tables.Collectives:
    """Opening and closing a file that has a communicator are collective, and so is an operation with that flag."""
    file = catalogue.communicators.of_file(calls.argument("IoOperationBegin", "handle"))
    is_operation = calls.are("IoOperationBegin")
    flags = np.where(is_operation, calls.argument("IoOperationBegin", "flags"), COLLECTIVE_IO)
    is_collective = (file >= 0) & (flags & COLLECTIVE_IO != 0)
    calls = calls.take(is_collective)
    is_blocking = flags[is_collective] & NON_BLOCKING_IO == 0

    ends = records.named("IoOperationComplete")
    keys = [
        np.concatenate([ends.argument("IoOperationComplete", name), calls.argument("IoOperationBegin", name)])
        for name in ("handle", "request")
    ]
    keys.append(np.concatenate([ends.location, calls.location]))
    position = np.concatenate([ends.position, calls.position])
    end = earliest_after(keys, position, np.arange(len(position)) < len(ends))[len(ends) :]
    ends_later = ~is_blocking & (end >= 0)
    return tables.Collectives.of(
        **event_columns(calls),
        end_row=np.where(ends_later, pick(ends.row, end), calls.row),
        end_time=np.where(ends_later, pick(ends.time, end), calls.time),
        operation=OtherCollective.FILE,
        blocking=is_blocking,
        communicator=file[is_collective],
        root=-1,
        bytes_sent=0,
        bytes_received=0,
    )


def partners(calls: Records, records: Records, catalogue: Catalogue) -> tables.Partners:
    """These records all begin with a window and a rank."""
    has_requests = np.isin(calls.location, calls.location[calls.are("RmaRequestLock")])
    calls = calls.take(~(has_requests & calls.are("RmaAcquireLock")))  # which would count a lock twice
    role = np.select([calls.are(name) for name in _ROLES], list(_ROLES.values()))
    is_exclusive = (role == PartnerRole.LOCK_SHARED) & (calls.argument("RmaRequestLock", "type") == EXCLUSIVE_LOCK)
    window = catalogue.communicators.of_window(calls.argument("RmaPut", "window"))
    sizes = [calls.argument("RmaPut", "size"), calls.argument("RmaAtomic", "sent")]
    return tables.Partners.of(
        **event_columns(calls),
        role=np.where(is_exclusive, PartnerRole.LOCK_EXCLUSIVE, role),
        communicator=window,
        peer=catalogue.communicators.peers(calls.location, window, calls.argument("RmaPut", "remote")),
        bytes=np.select([calls.are("RmaPut", "RmaGet"), calls.are("RmaAtomic")], sizes),
    )


def partners_of_epochs(calls: Records, records: Records, catalogue: Catalogue) -> tables.Partners:
    """A post or a start gets an entry for each rank of its group. A call that ends an epoch gets one for all."""
    window = catalogue.communicators.of_window(calls.argument("RmaGroupSync", "window"))
    group = calls.argument("RmaGroupSync", "group")
    pieces = []
    for region, group_id in set(zip(calls.call.tolist(), group.tolist(), strict=True)):
        name = catalogue.definitions.regions[region]["name"].lower()
        role = next((role for word, role in _ROLES_OF_CALLS.items() if word in name), None)
        if role is None:
            continue
        peers: Array = np.array([-1])
        if role in (PartnerRole.EXPOSE, PartnerRole.START_ACCESS):
            peers = catalogue.communicators.members_of_group(group_id)
        chosen = np.flatnonzero((calls.call == region) & (group == group_id))
        call = np.repeat(chosen, len(peers))
        pieces.append(
            tables.Partners.of(
                **event_columns(calls.take(call)),
                role=role,
                communicator=window[call],
                peer=np.tile(peers, len(chosen)),
                bytes=0,
            )
        )
    table = tables.Partners.joined(pieces)
    return table.take(np.lexsort((table.row, table.location)))
