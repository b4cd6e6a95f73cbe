"""Turns messages, collectives, locks, I/O and other rare events into the trace's tables."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tracetune.basics.arrays import Array, pick
from tracetune.readers.otf2 import windows
from tracetune.readers.otf2.attributes import PARAMETER_RECORDS
from tracetune.readers.otf2.catalogue import Catalogue
from tracetune.readers.otf2.definition_records import OPENMP_PARADIGM
from tracetune.readers.otf2.event_records import ARGUMENT_BITS, KIND, Records, argument_index
from tracetune.readers.otf2.library import UNDEFINED_32
from tracetune.readers.otf2.pairing import event_columns, find_begins
from tracetune.traces import tables

_SENDS = {"MpiSend", "MpiIsend"}
_RECEIVES = {"MpiRecv", "MpiIrecv", "MpiMrecv", "MpiImrecv"}
_COLLECTIVE_ENDS = {"MpiCollectiveEnd", "NonBlockingCollectiveComplete"}
_LOCKS = {"ThreadAcquireLock", "ThreadReleaseLock", "OmpAcquireLock", "OmpReleaseLock"}
_TRANSFER_ENDS = {"IoOperationComplete"}
_RMA_AND_IO = {name for name in KIND if name.startswith(("Rma", "Io"))}
_MARKS = {
    "MeasurementOnOff", "ProgramEnd", "MpiRequestTest", "MpiRequestCancelled", "MpiProbe", "CommCreate",
    "CommDestroy", "ThreadCreate", "ThreadBegin", "ThreadWait", "ThreadEnd", "BufferFlush", *PARAMETER_RECORDS,
    *(_RMA_AND_IO - {"IoOperationBegin", "IoOperationComplete", "RmaCollectiveBegin"}),
}  # fmt: skip

_SAMPLES = {"CallingContextSample"}  # they are among the records only if the archive has their lines

# A mark's value is the last argument of its record, unless this names another.
_MARKED_ARGUMENTS = {"RmaCollectiveEnd": 0, "RmaGroupSync": 0, "RmaRequestLock": 1, "RmaAcquireLock": 1}
_VALUE_OF_KIND = np.array([_MARKED_ARGUMENTS.get(name, len(bits) - 1) for name, bits in ARGUMENT_BITS.items()])
_AFTER_ALL_EVENTS = np.iinfo(np.int64).max


def side_tables(records: Records, catalogue: Catalogue) -> Iterator[tables.Events]:
    """Each function below is given the events that become its rows, and all the records to find their partners in."""
    counts = np.bincount(records.kind)
    present = {name for name, count in zip(KIND, counts, strict=False) if count}
    pieces: dict[type[tables.Events], list[tables.Events]] = defaultdict(list)
    for names, make_table in [
        (_SENDS, _sends),
        (_RECEIVES, _receives),
        (_COLLECTIVE_ENDS, _collectives),
        ({"RmaCollectiveEnd"}, windows.window_collectives),
        (windows.FILE_RECORDS, windows.file_collectives),
        (windows.PARTNER_RECORDS, windows.partners),
        ({"RmaGroupSync"}, windows.partners_of_epochs),
        (_LOCKS, _locks),
        (_TRANSFER_ENDS, _file_transfers),
        (_MARKS | _SAMPLES, _marks),
    ]:
        if names & present:
            table = make_table(records.named(*names), records, catalogue)
            pieces[type(table)].append(table)
    if "Enter" in present:
        for table in catalogue.topologies.tables(records.named("Enter"), records, int(records.location[0])):
            pieces[type(table)].append(table)

    for kind, parts in pieces.items():
        if len(parts) == 1 and kind is not tables.Collectives:
            yield parts[0]
        else:
            joined = kind.joined(parts)
            yield joined.take(np.lexsort((joined.row, joined.location)))


def _message_columns(messages: Records, catalogue: Catalogue) -> dict[str, Array]:
    """Sends and receives, whether blocking or not, begin with the same four arguments."""
    communicator = catalogue.communicators.of_message(messages.argument("MpiSend", "communicator"))
    return {
        "peer": catalogue.communicators.peers(messages.location, communicator, messages.argument("MpiSend", "rank")),
        "communicator": communicator,
        "tag": messages.argument("MpiSend", "tag"),
        "bytes": messages.argument("MpiSend", "size"),
    }


def _sends(sends: Records, records: Records, catalogue: Catalogue) -> tables.Sends:
    is_blocking = sends.are("MpiSend")

    # Receives are among the requests because one may take over the id of a freed send. If it is then cancelled,
    # the send was not.
    requests = records.named("MpiIsend", "MpiIrecvRequest")
    is_send_request = requests.are("MpiIsend")
    request_id = np.where(
        is_send_request, requests.argument("MpiIsend", "request"), requests.argument("MpiIrecvRequest", "request")
    )
    send_of_request = np.full(len(requests), -1)
    send_of_request[is_send_request] = np.flatnonzero(~is_blocking)

    ends = records.named("MpiIsendComplete", "MpiRequestCancelled")
    request_of_end = find_begins(requests, [request_id], ends, [ends.argument("MpiIsendComplete", "request")])
    send_of_end = pick(send_of_request, request_of_end)
    ends_a_send = send_of_end >= 0

    completion_row = np.where(is_blocking, sends.row, -1)
    completion_row[send_of_end[ends_a_send]] = ends.row[ends_a_send]
    was_sent = np.ones(len(sends), bool)
    was_sent[send_of_end[ends_a_send & ends.are("MpiRequestCancelled")]] = False
    table = tables.Sends.of(
        **event_columns(sends),
        **_message_columns(sends, catalogue),
        completion_row=completion_row,
        receive=-1,
    )
    return table.take(was_sent)


def _receives(receives: Records, records: Records, catalogue: Catalogue) -> tables.Receives:
    post_row = receives.row.copy()

    non_blocking = np.flatnonzero(receives.are("MpiIrecv"))
    completions = receives.take(non_blocking)
    posts = records.named("MpiIrecvRequest")
    post = find_begins(
        posts,
        [posts.argument("MpiIrecvRequest", "request")],
        completions,
        [completions.argument("MpiIrecv", "request")],
    )
    was_posted = post >= 0
    post_row[non_blocking[was_posted]] = posts.row[post[was_posted]]

    if receives.are("MpiMrecv", "MpiImrecv").any():
        _fill_in_from_probes(receives, post_row, records)
    return tables.Receives.of(
        **event_columns(receives),
        **_message_columns(receives, catalogue),
        post_row=post_row,
        send=-1,
    )


def _fill_in_from_probes(receives: Records, post_row: Array, records: Records) -> None:
    """Rewrites the arguments of matched receives to be like those of an MpiRecv, and sets their `post_row`.

    A matched receive names only a message. Its sender, communicator, tag and place in the order of receives are those
    of the probe that matched this message.
    """
    index = np.flatnonzero(receives.are("MpiMrecv", "MpiImrecv"))
    matched = receives.take(index)

    # A non-blocking one names only a request, which in turn names the message.
    requests = records.named("MpiImrecvRequest")
    request = find_begins(
        requests,
        [requests.argument("MpiImrecvRequest", "request")],
        matched,
        [matched.argument("MpiImrecv", "request")],
    )
    message_of_request = pick(requests.argument("MpiImrecvRequest", "message"), request)
    message = np.where(matched.are("MpiMrecv"), matched.argument("MpiMrecv", "message"), message_of_request)

    probes = records.named("MpiProbe")
    probe = find_begins(probes, [probes.argument("MpiProbe", "message")], matched, [message])
    for name in ("rank", "communicator", "tag"):
        of_probe = pick(probes.argument("MpiProbe", name), probe, missing=UNDEFINED_32)
        receives.arguments[argument_index("MpiRecv", name), index] = of_probe
    receives.arguments[argument_index("MpiRecv", "size"), index] = matched.argument("MpiMrecv", "size")
    was_probed = probe >= 0
    post_row[index[was_probed]] = probes.row[probe[was_probed]]


def _collectives(ends: Records, records: Records, catalogue: Catalogue) -> tables.Collectives:
    # A blocking collective has no request, so all of those are matched under the id 0.
    begins = records.named("MpiCollectiveBegin", "NonBlockingCollectiveRequest")
    begin_is_blocking = begins.are("MpiCollectiveBegin")
    begin_request = np.where(begin_is_blocking, 0, begins.argument("NonBlockingCollectiveRequest", "request"))
    is_blocking = ends.are("MpiCollectiveEnd")
    end_request = np.where(is_blocking, 0, ends.argument("NonBlockingCollectiveComplete", "request"))
    begin = find_begins(begins, [begin_is_blocking, begin_request], ends, [is_blocking, end_request])
    has_begin = begin >= 0

    communicator = catalogue.communicators.of_message(ends.argument("MpiCollectiveEnd", "communicator"))
    return tables.Collectives.of(
        location=ends.location,
        row=np.where(has_begin, pick(begins.row, begin), ends.row),
        time=np.where(has_begin, pick(begins.time, begin), ends.time),
        end_row=ends.row,
        end_time=ends.time,
        operation=ends.argument("MpiCollectiveEnd", "operation"),
        blocking=is_blocking,
        communicator=communicator,
        root=catalogue.communicators.peers(ends.location, communicator, ends.argument("MpiCollectiveEnd", "root")),
        bytes_sent=ends.argument("MpiCollectiveEnd", "sent"),
        bytes_received=ends.argument("MpiCollectiveEnd", "received"),
    )


def _locks(locks: Records, _records: Records, catalogue: Catalogue) -> tables.Locks:
    # The Omp records are the older form, which has no paradigm.
    is_old = locks.are("OmpAcquireLock", "OmpReleaseLock")
    paradigm = np.where(is_old, OPENMP_PARADIGM, locks.argument("ThreadAcquireLock", "paradigm"))
    return tables.Locks.of(
        **event_columns(locks),
        acquired=locks.are("ThreadAcquireLock", "OmpAcquireLock"),
        paradigm=catalogue.paradigm_labels(paradigm),
        lock=np.where(is_old, locks.argument("OmpAcquireLock", "lock"), locks.argument("ThreadAcquireLock", "lock")),
        order=np.where(is_old, locks.argument("OmpAcquireLock", "order"), locks.argument("ThreadAcquireLock", "order")),
    )


def _file_transfers(ends: Records, records: Records, catalogue: Catalogue) -> tables.FileTransfers:
    begins = records.named("IoOperationBegin")
    begin_ids = [begins.argument("IoOperationBegin", name) for name in ("handle", "request")]
    end_ids = [ends.argument("IoOperationComplete", name) for name in ("handle", "request")]
    begin = find_begins(begins, begin_ids, ends, end_ids)
    has_begin = begin >= 0
    ends = ends.take(has_begin)
    begins = begins.take(begin[has_begin])

    table = tables.FileTransfers.of(
        **event_columns(ends),
        direction=begins.argument("IoOperationBegin", "mode"),
        file=catalogue.file_labels(ends.argument("IoOperationComplete", "handle")),
        bytes=np.maximum(ends.argument("IoOperationComplete", "size"), 0),  # a failed operation has an undefined size
    )
    return table.take(_are_outermost(begins))


def _are_outermost(begins: Records) -> Array:
    """Takes the begins of I/O operations in the order of their ends, and tells which lie in no blocking operation.

    MPI-IO and stdio record an operation of their own around each one of the layer below. Only the outer one counts.
    """
    is_blocking = (begins.argument("IoOperationBegin", "flags") & windows.NON_BLOCKING_IO) == 0
    blocking_position = np.where(is_blocking, begins.position, _AFTER_ALL_EVENTS)
    earliest_of_those_ending_later = np.minimum.accumulate(blocking_position[::-1])[::-1]
    is_outermost: Array = earliest_of_those_ending_later >= begins.position
    return is_outermost


def _marks(marks: Records, _records: Records, catalogue: Catalogue) -> tables.Marks:
    """The value of a flush is its duration."""
    value = marks.arguments[_VALUE_OF_KIND[marks.kind], np.arange(len(marks))]
    value = np.where(marks.are("BufferFlush"), value - marks.time, value)
    value_label = np.where(marks.are("ParameterString"), catalogue.attributes.strings(value), -1)

    kind = np.array(catalogue.record_labels)[marks.kind]
    is_parameter = marks.are(*PARAMETER_RECORDS)
    kind[is_parameter] = catalogue.attributes.parameter_names(marks.argument("ParameterInt", "parameter")[is_parameter])

    is_sample = marks.are(*_SAMPLES)
    if is_sample.any():
        contexts = value[is_sample]
        kind[is_sample] = catalogue.sampled_line_label
        value_label[is_sample] = catalogue.context_labels(contexts)
        value[is_sample] = catalogue.context_lines(contexts)
    return tables.Marks.of(**event_columns(marks), kind=kind, value=value, value_label=value_label)
