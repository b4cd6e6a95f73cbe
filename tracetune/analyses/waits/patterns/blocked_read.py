"""Blocked read: a read of a pipe begins when all that was written to it has been read, and so waits for a write."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, sites_around
from tracetune.analyses.contents.call_kinds import paths_in
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.matching.dependencies import Dependencies, one_to_one
from tracetune.analyses.waits.matching.missing import nothing_missing
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, waiting_for
from tracetune.analyses.waits.patterns.groups import Group, Rest, Total
from tracetune.basics.arrays import Array, offsets_of
from tracetune.traces.codes import Activity, Transfer
from tracetune.traces.tables import FileTransfers
from tracetune.traces.trace import Trace


@per_trace
def _reads_and_their_writes(trace: Trace) -> tuple[Sites, Sites]:
    """Each read of a pipe, and the write by another location that gave its first byte."""
    is_call_path = paths_in(trace, (Activity.IO,))
    transfers = trace.file_transfers
    transfers = transfers.take((transfers.bytes > 0) & is_call_path[trace.rows.path[transfers.row]])
    is_read = transfers.direction == Transfer.READ
    is_write = transfers.direction == Transfer.WRITE
    all_reads = []
    all_writes = []
    for file in np.intersect1d(transfers.file[is_read], transfers.file[is_write]).tolist():
        is_of_file = transfers.file == file
        reads, bytes_read = _in_order(trace, transfers.take(is_of_file & is_read), is_call_path)
        writes, bytes_written = _in_order(trace, transfers.take(is_of_file & is_write), is_call_path)
        # No record says what is a pipe. In one, every byte is read once, and only after its write has begun.
        written_by_then = bytes_written[np.searchsorted(writes.start, reads.end, "right")]
        if np.any(bytes_read[1:] > written_by_then) or bytes_read[-1] != bytes_written[-1]:
            continue
        writes = writes.take(np.searchsorted(bytes_written, bytes_read[:-1], "right") - 1)
        is_from_another = writes.location != reads.location
        all_reads.append(reads.take(is_from_another))
        all_writes.append(writes.take(is_from_another))
    return Sites.joined(all_reads), Sites.joined(all_writes)


def _in_order(trace: Trace, transfers: FileTransfers, is_call_path: Array) -> tuple[Sites, Array]:
    """The calls by their start, and the bytes before each and after the last."""
    calls = sites_around(trace, transfers.location, transfers.row, is_call_path)
    order = np.argsort(calls.start, kind="stable")
    return calls.take(order), offsets_of(transfers.bytes[order])


def _find(trace: Trace) -> Detection:
    return Detection(waits={BLOCKED_READ.key: waiting_for(*_reads_and_their_writes(trace))})


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    reads, writes = _reads_and_their_writes(trace)
    yield one_to_one(awaited=writes, waiting=reads)


def _has_pipes(trace: Trace) -> bool:
    reads, _ = _reads_and_their_writes(trace)
    return len(reads) > 0


_PIPE_WAIT = Total(
    key="io_wait",
    label="Waiting",
    about="Time in file calls that wait for another location.",
    parent="system_io_time",
    missing_data=nothing_missing,
    rest=Rest(
        key="io_transfer",
        label="Transfer",
        about="Time in file calls that are not known to wait for another location.",
        activities=(Activity.IO,),
    ),
)

BLOCKED_READ = Definition(
    key="blocked_read",
    label="Blocked read",
    about="A read of a pipe waits for a write that has not begun.",
    advice="Write earlier, or let the reader do other work until data arrive.",
    colour=0x978365,
    group=Group(total=_PIPE_WAIT, activities=(Activity.IO,), links_locations=_has_pipes),
    blame=Blame.PARTNER,
    found_by=Detector(find=_find, dependencies=_dependencies),
    occurs_in=_has_pipes,
    missing_data=nothing_missing,
)
