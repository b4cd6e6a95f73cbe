"""Groups the calls of MPI's collective operations into meetings."""

from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, mpi_sites
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.matching.meetings import Meetings
from tracetune.analyses.waits.matching.unrecorded import completing_rows, unrecorded_collectives
from tracetune.basics.arrays import Array, pick, run_starts
from tracetune.traces.codes import COLLECTIVE_OPERATIONS, OtherCollective
from tracetune.traces.matching import match_collectives
from tracetune.traces.tables import Collectives
from tracetune.traces.trace import Trace

_FROM_ROOT = ("Bcast", "Scatter", "Scatterv")
_TO_ROOT = ("Reduce", "Gather", "Gatherv")


@dataclass(frozen=True)
class CollectiveMeetings(Meetings):
    """The calls of each meeting are sorted by rank. A meeting that lacks a member, or has only one, is left out."""

    records: Collectives  # one for each call
    completions: Sites  # the same as the calls, except in non-blocking operations
    has_completion: Array  # False for a non-blocking call whose completing call is unknown
    single_rank_calls: Sites  # on communicators of one rank, where there is nobody to wait for
    unmatched_count: int  # of the calls whose meeting lacks a member

    def left_after_last_arrival(self) -> Array:
        """A mask of the calls that can have waited for all others of their meeting."""
        left_late: Array = self.records.end_time >= self.largest(self.records.time)
        return left_late

    def held_all_ranks(self) -> Array:
        """A mask of the calls of those meetings that no rank left before the last one had arrived."""
        return ~self.largest(~self.left_after_last_arrival())


@per_trace
def collective_meetings(trace: Trace) -> CollectiveMeetings:
    collectives = trace.collectives
    operation, rank, size = match_collectives(collectives, trace.communicators, trace.members, trace.locations.process)
    matched = np.flatnonzero((operation >= 0) & (size > 1))
    matched = matched[np.lexsort((rank[matched], operation[matched]))]
    records = collectives.take(matched)
    operation = operation[matched]
    calls = mpi_sites(trace, records.location, records.row, records.time)
    if not _has_sizes(trace, records, calls):
        # Assume that every call sends and receives something, as nearly all real ones do.
        one_byte = np.ones(len(records), np.int64)
        records = replace(records, bytes_sent=one_byte, bytes_received=one_byte)

    unrecorded = unrecorded_collectives(trace)
    if len(unrecorded.records):
        order = np.argsort(unrecorded.operation, kind="stable")
        records = Collectives.joined([records, unrecorded.records.take(order)])
        operation = np.concatenate([operation, -1 - unrecorded.operation[order]])
        calls = mpi_sites(trace, records.location, records.row, records.time)

    meetings = Meetings(np.cumsum(run_starts(operation)) - 1, calls)
    has_completion = _find_completions(trace, records, calls)
    completions = mpi_sites(trace, records.location, records.end_row, records.end_time)
    _time_by_calls(records, calls, completions)
    _find_roots(meetings, records, has_completion)
    _complete_inter_communicators(trace, meetings, records)
    single_rank = collectives.take(size == 1)
    return CollectiveMeetings(
        number=meetings.number,
        calls=calls,
        records=records,
        completions=completions,
        has_completion=has_completion,
        single_rank_calls=mpi_sites(trace, single_rank.location, single_rank.row, single_rank.time),
        unmatched_count=len(collectives) - len(matched) - len(single_rank),
    )


def _find_completions(trace: Trace, records: Collectives, calls: Sites) -> Array:
    """Fills in `end_row` where a non-blocking operation seems to end in its own start. Returns `has_completion`."""
    has_completion: Array = records.blocking | (records.end_row > calls.last_row)
    unknown = np.flatnonzero(~has_completion)
    rows = completing_rows(trace, calls.take(unknown))
    found = unknown[rows >= 0]
    records.end_row[found] = rows[rows >= 0]
    has_completion[found] = True
    return has_completion


def _time_by_calls(records: Collectives, calls: Sites, completions: Sites) -> None:
    """Only in the operations that Scalasca times by their own records do those count. Elsewhere the calls do."""
    by_calls = ~records.blocking | (records.operation >= OtherCollective.NEIGHBOURHOOD)
    by_calls &= completions.end > completions.start
    records.time[by_calls] = calls.start[by_calls]
    records.end_time[by_calls] = completions.end[by_calls]


def _find_roots(meetings: Meetings, records: Collectives, has_completion: Array) -> None:
    """Fills in the roots of operations that have no record.

    No rank has a broadcast's data before the root has begun, so of those that began in time, the last is the one that
    held the others up. Likewise, the root of a reduction ends last.
    """
    is_unrecorded = records.communicator < 0
    if not is_unrecorded.any():
        return
    ends = np.where(has_completion, records.end_time, records.end_time.max())
    first_out = meetings.latest(ends.max() - ends)
    is_first_out = np.arange(len(ends)) == first_out
    first_end_of_others = np.where(
        is_first_out, meetings.smallest(np.where(is_first_out, ends.max(), ends)), ends[first_out]
    )
    sender = meetings.latest(records.time, among=records.time <= first_end_of_others)
    for names, root in ((_FROM_ROOT, sender), (_TO_ROOT, meetings.latest(records.end_time))):
        applies = is_unrecorded & np.isin(records.operation, [COLLECTIVE_OPERATIONS.index(name) for name in names])
        records.root[applies] = pick(records.location, root)[applies]


def _complete_inter_communicators(trace: Trace, meetings: Meetings, records: Collectives) -> None:
    """Our recorder takes no sizes there, and only the other group names the root. Its own group has no part."""
    is_inter = pick(trace.communicators.first_group_size, records.communicator, 0) > 0
    if not is_inter.any():
        return
    lacks_sizes = is_inter & (meetings.largest(records.bytes_sent + records.bytes_received) == 0)
    root = meetings.largest(records.root)
    takes_part = lacks_sizes & ((records.root == root) | (records.location == root))
    records.root[takes_part] = root[takes_part]
    records.bytes_sent[takes_part] = 1
    records.bytes_received[takes_part] = 1


def _has_sizes(trace: Trace, records: Collectives, calls: Sites) -> bool:
    """Whether a size of zero means that a collective carried nothing, and not that its size went unrecorded.

    One size above zero shows that the tool recorded sizes. If there is none, the timestamps decide. Score-P
    and our recorder write a record of the operation, with its sizes, a moment before the call returns. If most
    operations end exactly with their calls, they may have been inferred from the calls alone, as in an Extrae trace
    without its optional size events. Both signs survive a conversion to OTF2.
    """
    if trace.collectives.bytes_sent.any() or trace.collectives.bytes_received.any():
        return True
    ends_inside_call = records.end_time < calls.end
    return bool(2 * np.count_nonzero(ends_inside_call) > len(records))
