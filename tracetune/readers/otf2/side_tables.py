"""One location's records other than enters, leaves and metrics, as the trace's tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from tracetune.basics.arrays import Array, latest_before, pick
from tracetune.readers.otf2.catalogue import Catalogue
from tracetune.readers.otf2.records import ARGUMENT_BITS, KIND
from tracetune.traces import tables

_OPENMP_PARADIGM = 3
_MARKS = {
    "MeasurementOnOff", "ProgramEnd", "MpiRequestTest", "MpiRequestCancelled", "MpiProbe", "CommCreate",
    "CommDestroy", "ThreadCreate", "ThreadBegin", "ThreadWait", "ThreadEnd", "BufferFlush",
    *(name for name in KIND if name.startswith(("Rma", "Io"))),
} - {"IoOperationBegin", "IoOperationComplete", "RmaCollectiveBegin"}  # fmt: skip


@dataclass(frozen=True)
class Records:
    kind: Array
    position: Array  # among the location's events
    time: Array
    row: Array
    arguments: Array  # [argument, record]

    def __len__(self) -> int:
        return len(self.kind)

    def take(self, index: Array) -> "Records":
        index = np.flatnonzero(index) if index.dtype == bool else index
        return Records(*(column.take(index, axis=-1) for column in vars(self).values()))

    def named(self, *names: str) -> "Records":
        return self.take(self.are(*names))

    def are(self, *names: str) -> Array:
        chosen: Array = _mask_of(names).take(self.kind)
        return chosen

    def place(self, location: int) -> dict[str, Array | int]:
        return {"location": location, "row": self.row, "time": self.time}


@cache
def _mask_of(names: tuple[str, ...]) -> Array:
    return np.array([name in names for name in KIND])


def side_tables(records: Records, location: int, catalogue: Catalogue) -> Iterator[tables.Events]:
    present = {name for name, count in zip(KIND, np.bincount(records.kind), strict=False) if count}
    for build, names in [
        (_sends, {"MpiSend", "MpiIsend"}),
        (_receives, {"MpiRecv", "MpiIrecv", "MpiMrecv", "MpiImrecv"}),
        (_collectives, {"MpiCollectiveEnd", "NonBlockingCollectiveComplete"}),
        (_locks, {"ThreadAcquireLock", "ThreadReleaseLock", "OmpAcquireLock", "OmpReleaseLock"}),
        (_file_transfers, {"IoOperationComplete"}),
        (_marks, _MARKS | {"ParameterString", "ParameterInt", "ParameterUnsignedInt"}),
    ]:
        if names & present:
            yield build(records.named(*names), records, location, catalogue)


def _preceding(sources: Records, source_ids: list[Array], users: Records, user_ids: list[Array]) -> Array:
    """For each user, the latest source before it with the same ids, or -1. Programs reuse request ids."""
    keys = [np.concatenate(pair) for pair in zip(source_ids, user_ids, strict=True)]
    position = np.concatenate([sources.position, users.position])
    return latest_before(keys, position, np.arange(len(position)) < len(sources))[len(sources) :]


def _envelope(arguments: Array, location: int, catalogue: Catalogue) -> dict[str, Array]:
    rank, communicator_id, tag = arguments[:3]
    communicator = catalogue.communicators.of_message(communicator_id)
    peer = catalogue.communicators.peers(location, communicator, rank)
    return {"peer": peer, "communicator": communicator, "tag": tag}


def _sends(sends: Records, records: Records, location: int, catalogue: Catalogue) -> tables.Sends:
    is_blocking = sends.are("MpiSend")
    posted = np.flatnonzero(~is_blocking)
    # A receive may take over the id of a freed send, and its cancellation is not the send's.
    openers = records.named("MpiIsend", "MpiIrecvRequest")
    request = np.where(openers.are("MpiIsend"), openers.arguments[4], openers.arguments[0])
    send_of_opener = np.full(len(openers), -1)
    send_of_opener[openers.are("MpiIsend")] = posted
    ends = records.named("MpiIsendComplete", "MpiRequestCancelled")
    ended = pick(send_of_opener, _preceding(openers, [request], ends, [ends.arguments[0]]))
    completion_row = np.where(is_blocking, sends.row, -1)
    completion_row[ended[ended >= 0]] = ends.row[ended >= 0]
    table = tables.Sends.of(
        **sends.place(location),
        **_envelope(sends.arguments, location, catalogue),
        bytes=sends.arguments[3],
        completion_row=completion_row,
        receive=-1,
    )
    was_sent = np.ones(len(sends), bool)
    was_sent[ended[(ended >= 0) & ends.are("MpiRequestCancelled")]] = False
    return table.take(was_sent)


def _receives(receives: Records, records: Records, location: int, catalogue: Catalogue) -> tables.Receives:
    arguments, post_row = receives.arguments.copy(), receives.row.copy()
    nonblocking = np.flatnonzero(receives.are("MpiIrecv"))
    posts = records.named("MpiIrecvRequest")
    post = _preceding(posts, [posts.arguments[0]], receives.take(nonblocking), [arguments[4, nonblocking]])
    post_row[nonblocking[post >= 0]] = posts.row[post[post >= 0]]

    # A matched receive takes its envelope, and its place in the order, from the probe that matched it.
    probed = np.flatnonzero(receives.are("MpiMrecv", "MpiImrecv"))
    if len(probed):
        matched, requests, probes = (
            receives.take(probed),
            records.named("MpiImrecvRequest"),
            records.named("MpiProbe"),
        )
        request = _preceding(requests, [requests.arguments[1]], matched, [matched.arguments[0]])
        message = np.where(matched.are("MpiMrecv"), matched.arguments[0], pick(requests.arguments[0], request))
        probe = _preceding(probes, [probes.arguments[3]], matched, [message])
        for field in range(3):
            arguments[field, probed] = pick(probes.arguments[field], probe, 2**32 - 1)
        arguments[3, probed] = matched.arguments[1]
        post_row[probed[probe >= 0]] = probes.row[probe[probe >= 0]]
    return tables.Receives.of(
        **receives.place(location),
        **_envelope(arguments, location, catalogue),
        bytes=arguments[3],
        post_row=post_row,
        send=-1,
    )


def _collectives(ends: Records, records: Records, location: int, catalogue: Catalogue) -> tables.Collectives:
    begins = records.named("MpiCollectiveBegin", "NonBlockingCollectiveRequest")
    blocking, begins_blocking = ends.are("MpiCollectiveEnd"), begins.are("MpiCollectiveBegin")
    begin = _preceding(
        begins,
        [begins_blocking, np.where(begins_blocking, 0, begins.arguments[0])],
        ends,
        [blocking, np.where(blocking, 0, ends.arguments[5])],
    )
    operation, communicator_id, root, sent, received = ends.arguments[:5]
    communicator = catalogue.communicators.of_message(communicator_id)
    table = tables.Collectives.of(
        location=location,
        row=np.where(begin >= 0, pick(begins.row, begin), ends.row),
        time=np.where(begin >= 0, pick(begins.time, begin), ends.time),
        end_row=ends.row,
        end_time=ends.time,
        operation=operation,
        blocking=blocking,
        communicator=communicator,
        root=catalogue.communicators.peers(location, communicator, root),
        bytes_sent=sent,
        bytes_received=received,
    )
    return table.take(np.argsort(table.row, kind="stable"))


def _locks(locks: Records, _: Records, location: int, catalogue: Catalogue) -> tables.Locks:
    first, second, third = locks.arguments[:3]
    names_paradigm = locks.are("ThreadAcquireLock", "ThreadReleaseLock")
    return tables.Locks.of(
        **locks.place(location),
        acquired=locks.are("ThreadAcquireLock", "OmpAcquireLock"),
        paradigm=catalogue.paradigm_labels(np.where(names_paradigm, first, _OPENMP_PARADIGM)),
        lock=np.where(names_paradigm, second, first),
        order=np.where(names_paradigm, third, second),
    )


def _file_transfers(ends: Records, records: Records, location: int, catalogue: Catalogue) -> tables.FileTransfers:
    """MPI-IO and stdio record an operation of their own around each of the layer below: only the outer counts."""
    begins = records.named("IoOperationBegin")
    handle, size, matching_id = ends.arguments[:3]
    begin = _preceding(begins, [begins.arguments[0], begins.arguments[4]], ends, [handle, matching_id])
    ends, size, begin = ends.take(begin >= 0), size[begin >= 0], begin[begin >= 0]
    is_blocking = begins.arguments[2, begin] & 1 == 0
    began = np.where(is_blocking, begins.position[begin], np.iinfo(np.int64).max)
    earliest_of_later = np.minimum.accumulate(began[::-1])[::-1]
    table = tables.FileTransfers.of(
        **ends.place(location),
        direction=begins.arguments[1, begin],
        file=catalogue.file_labels(ends.arguments[0]),
        bytes=np.maximum(size, 0),  # a failed operation has an undefined size
    )
    return table.take(earliest_of_later >= begins.position[begin])


def _marks(marks: Records, _: Records, location: int, catalogue: Catalogue) -> tables.Marks:
    """A mark's value is the last argument that we take of its record."""
    last_argument = np.array([len(bits) - 1 for bits in ARGUMENT_BITS.values()])[marks.kind]
    value = marks.arguments[last_argument, np.arange(len(marks))]
    value = np.where(marks.are("BufferFlush"), value - marks.time, value)
    kind = np.array(catalogue.record_labels)[marks.kind]
    parameters = marks.are("ParameterString", "ParameterInt", "ParameterUnsignedInt")
    kind[parameters] = catalogue.parameter_labels(marks.arguments[0, parameters])
    value_label = np.where(marks.are("ParameterString"), catalogue.string_labels(value), -1)
    return tables.Marks.of(**marks.place(location), kind=kind, value=value, value_label=value_label)
