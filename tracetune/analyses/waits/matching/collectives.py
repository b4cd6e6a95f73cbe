"""Groups the calls of MPI's collective operations into meetings."""

from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.matching.meetings import Meetings
from tracetune.analyses.waits.matching.sites import Sites, mpi_sites
from tracetune.basics.arrays import run_starts
from tracetune.traces.matching import match_collectives
from tracetune.traces.tables import Collectives
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class CollectiveMeetings(Meetings):
    """The calls of each meeting are sorted by rank. A meeting that lacks a member, or has only one, is left out."""

    records: Collectives  # one for each call
    completions: Sites  # the same as the calls, except in non-blocking operations
    single_rank_calls: Sites  # on communicators of one rank, where there is nobody to wait for
    unmatched_count: int  # of the calls whose meeting lacks a member


@per_trace
def collective_meetings(trace: Trace) -> CollectiveMeetings:
    collectives = trace.collectives
    operation, rank, size = match_collectives(collectives, trace.communicators, trace.members, trace.locations.process)
    matched = np.flatnonzero((operation >= 0) & (size > 1))
    matched = matched[np.lexsort((rank[matched], operation[matched]))]
    records = collectives.take(matched)
    calls = mpi_sites(trace, records.location, records.row, records.time)
    if not _has_sizes(trace, records, calls):
        # Assume that every call sends and receives something, as nearly all real ones do.
        one_byte = np.ones(len(records), np.int64)
        records = replace(records, bytes_sent=one_byte, bytes_received=one_byte)
    single_rank = collectives.take(size == 1)
    return CollectiveMeetings(
        number=np.cumsum(run_starts(operation[matched])) - 1,
        calls=calls,
        records=records,
        completions=mpi_sites(trace, records.location, records.end_row, records.end_time),
        single_rank_calls=mpi_sites(trace, single_rank.location, single_rank.row, single_rank.time),
        unmatched_count=len(collectives) - len(records) - len(single_rank),
    )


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
