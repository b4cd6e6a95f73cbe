"""OTF2's event records, and a container for some of one location's events."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tracetune.basics.arrays import Array

# The arguments that libotf2 passes for each record, in their order and with their widths in bits. Unused arguments at
# the end are left out. The three frequent records come first, so that one comparison finds the rare ones.
ARGUMENT_BITS: dict[str, dict[str, int]] = {
    "Enter": {"region": 32},
    "Leave": {"region": 32},
    "Metric": {"metric": 32, "value_count": 8, "types": 64, "values": 64},
    "Unknown": {},
    "BufferFlush": {"stop_time": 64},
    "MeasurementOnOff": {"mode": 8},
    "ProgramBegin": {"name": 32},
    "ProgramEnd": {"exit_status": 64},
    "MpiSend": {"rank": 32, "communicator": 32, "tag": 32, "size": 64},
    "MpiIsend": {"rank": 32, "communicator": 32, "tag": 32, "size": 64, "request": 64},
    "MpiIsendComplete": {"request": 64},
    "MpiIrecvRequest": {"request": 64},
    "MpiRecv": {"rank": 32, "communicator": 32, "tag": 32, "size": 64},
    "MpiIrecv": {"rank": 32, "communicator": 32, "tag": 32, "size": 64, "request": 64},
    "MpiRequestTest": {"request": 64},
    "MpiRequestCancelled": {"request": 64},
    "MpiProbe": {"rank": 32, "communicator": 32, "tag": 32, "message": 64},
    "MpiMrecv": {"message": 64, "size": 64},
    "MpiImrecvRequest": {"message": 64, "request": 64},
    "MpiImrecv": {"request": 64, "size": 64},
    "MpiCollectiveBegin": {},
    "MpiCollectiveEnd": {"operation": 8, "communicator": 32, "root": 32, "sent": 64, "received": 64},
    "NonBlockingCollectiveRequest": {"request": 64},
    "NonBlockingCollectiveComplete": {
        "operation": 8,
        "communicator": 32,
        "root": 32,
        "sent": 64,
        "received": 64,
        "request": 64,
    },
    "CommCreate": {"communicator": 32},
    "CommDestroy": {"communicator": 32},
    "OmpFork": {"thread_count": 32},
    "OmpJoin": {},
    "OmpAcquireLock": {"lock": 32, "order": 32},
    "OmpReleaseLock": {"lock": 32, "order": 32},
    "OmpTaskCreate": {"task": 64},
    "OmpTaskSwitch": {"task": 64},
    "OmpTaskComplete": {"task": 64},
    "ThreadFork": {"paradigm": 8, "thread_count": 32},
    "ThreadJoin": {"paradigm": 8},
    "ThreadTeamBegin": {"team": 32},
    "ThreadTeamEnd": {"team": 32},
    "ThreadAcquireLock": {"paradigm": 8, "lock": 32, "order": 32},
    "ThreadReleaseLock": {"paradigm": 8, "lock": 32, "order": 32},
    "ThreadTaskCreate": {"team": 32, "creator": 32, "generation": 32},
    "ThreadTaskSwitch": {"team": 32, "creator": 32, "generation": 32},
    "ThreadTaskComplete": {"team": 32, "creator": 32, "generation": 32},
    "ThreadCreate": {"contingent": 32, "sequence": 64},
    "ThreadBegin": {"contingent": 32, "sequence": 64},
    "ThreadWait": {"contingent": 32, "sequence": 64},
    "ThreadEnd": {"contingent": 32, "sequence": 64},
    "CallingContextEnter": {"context": 32},
    "CallingContextLeave": {"context": 32},
    "CallingContextSample": {"context": 32},
    "ParameterString": {"parameter": 32, "value": 32},
    "ParameterInt": {"parameter": 32, "value": 64},
    "ParameterUnsignedInt": {"parameter": 32, "value": 64},
    "RmaWinCreate": {"window": 32},
    "RmaWinDestroy": {"window": 32},
    "RmaCollectiveBegin": {},
    "RmaCollectiveEnd": {"operation": 8, "sync_level": 32, "window": 32, "root": 32, "sent": 64, "received": 64},
    "RmaGroupSync": {"sync_level": 32, "window": 32, "group": 32},
    "RmaRequestLock": {"window": 32, "remote": 32, "lock": 64, "type": 8},
    "RmaAcquireLock": {"window": 32, "remote": 32, "lock": 64, "type": 8},
    "RmaTryLock": {"window": 32, "remote": 32},
    "RmaReleaseLock": {"window": 32, "remote": 32},
    "RmaSync": {"window": 32, "remote": 32},
    "RmaWaitChange": {"window": 32},
    "RmaPut": {"window": 32, "remote": 32, "size": 64},
    "RmaGet": {"window": 32, "remote": 32, "size": 64},
    "RmaAtomic": {"window": 32, "remote": 32, "operation": 8, "sent": 64},
    "RmaOpCompleteBlocking": {"window": 32, "request": 64},
    "RmaOpCompleteNonBlocking": {"window": 32, "request": 64},
    "RmaOpTest": {"window": 32, "request": 64},
    "RmaOpCompleteRemote": {"window": 32, "request": 64},
    "IoCreateHandle": {"handle": 32},
    "IoDestroyHandle": {"handle": 32},
    "IoDuplicateHandle": {"handle": 32, "new_handle": 32},
    "IoSeek": {"handle": 32, "requested_offset": 64, "whence": 8, "offset": 64},
    "IoChangeStatusFlags": {"handle": 32},
    "IoDeleteFile": {"paradigm": 8, "file": 32},
    "IoOperationBegin": {"handle": 32, "mode": 8, "flags": 32, "size": 64, "request": 64},
    "IoOperationTest": {"handle": 32, "request": 64},
    "IoOperationIssued": {"handle": 32, "request": 64},
    "IoOperationComplete": {"handle": 32, "size": 64, "request": 64},
    "IoOperationCancelled": {"handle": 32, "request": 64},
    "IoAcquireLock": {"handle": 32},
    "IoReleaseLock": {"handle": 32},
    "IoTryLock": {"handle": 32},
}
MOST_ARGUMENTS = max(len(arguments) for arguments in ARGUMENT_BITS.values())
KIND = {name: kind for kind, name in enumerate(ARGUMENT_BITS)}  # the number by which we know each record


@dataclass(frozen=True)
class Records:
    """Some events of one location or of a bundle, in their order, as parallel arrays."""

    location: Array
    kind: Array
    position: Array  # among all the events of the location or the bundle
    time: Array
    row: Array
    arguments: Array  # [argument, event]
    call: Array  # the region that was entered last; it is filled in only for archives with windows or topologies

    @staticmethod
    def concatenate(parts: "list[Records]") -> "Records":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Records(*(np.concatenate(pieces, axis=-1) for pieces in columns))

    def __len__(self) -> int:
        return len(self.kind)

    def take(self, index: Array) -> "Records":
        """`index` holds indices, or is a mask."""
        if index.dtype == bool:
            index = np.flatnonzero(index)
        return Records(*(column.take(index, axis=-1) for column in vars(self).values()))

    def are(self, *names: str) -> Array:
        """Returns a mask of the events that have one of these kinds."""
        mask: Array = _mask_of_kinds(names).take(self.kind)
        return mask

    def named(self, *names: str) -> "Records":
        return self.take(self.are(*names))

    def argument(self, record: str, name: str) -> Array:
        """Returns an argument of each event, taken from where `record` has it. For other kinds it may be garbage."""
        values: Array = self.arguments[argument_index(record, name)]
        return values


@cache
def argument_index(record: str, name: str) -> int:
    return list(ARGUMENT_BITS[record]).index(name)


@cache
def _mask_of_kinds(names: tuple[str, ...]) -> Array:
    return np.array([name in names for name in KIND])
