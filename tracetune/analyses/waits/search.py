"""All of a trace's waits. They are matched over the whole trace, once; a window only clips them."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.spans import Spans
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits import meetings
from tracetune.analyses.waits.collectives import collective_waits, waits_for_the_last
from tracetune.analyses.waits.meetings import CollectiveMeetings, Meetings
from tracetune.analyses.waits.openmp import barrier_waits, lock_handovers, lock_waits
from tracetune.analyses.waits.pairs import Pairs, message_pairs
from tracetune.analyses.waits.patterns import Pattern, Waits
from tracetune.analyses.waits.point_to_point import message_waits
from tracetune.analyses.waits.sites import Sites, mpi_sites
from tracetune.basics.arrays import pick, run_starts
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Communication:
    """Every way in which the locations depend on each other."""

    pairs: Pairs
    collectives: CollectiveMeetings
    init: Meetings
    finalize: Meetings
    barriers: Meetings
    locks: tuple[Sites, Sites]


@per_trace
def communication_of(trace: Trace) -> Communication:
    return Communication(
        message_pairs(trace),
        meetings.collective_meetings(trace),
        meetings.init_meeting(trace),
        meetings.finalize_meeting(trace),
        meetings.barrier_meetings(trace),
        lock_handovers(trace),
    )


def waits_of(trace: Trace) -> Waits:
    """By location and time. Completions are among them."""
    return _searched(trace)[0]


def examined_calls(trace: Trace) -> Spans:
    """The MPI calls for which it is known how long they waited."""
    return _searched(trace)[1]


@per_trace
def _searched(trace: Trace) -> tuple[Waits, Spans]:
    found = communication_of(trace)
    in_messages, in_collectives = message_waits(trace, found.pairs), collective_waits(found.collectives)
    waits = Waits.joined(
        [
            *in_messages[0],
            *in_collectives[0],
            waits_for_the_last(Pattern.WAIT_AT_FINALIZE, found.finalize),
            barrier_waits(trace, found.barriers),
            lock_waits(*found.locks),
        ]
    )
    waits = waits.take(trace.locations.kind[waits.location] != LocationKind.ACCELERATOR)
    calls = Spans.joined(sites.spans() for sites in (*in_messages[1], *in_collectives[1]))
    calls = calls.take(np.argsort(calls.row, kind="stable"))
    waits, calls = _without_overlaps(waits), calls.take(run_starts(calls.row))
    # A call that also completes something unknown may have gone on waiting for that.
    unknown = [trace.collectives.end_row[~trace.collectives.blocking], trace.receives.row[trace.receives.send < 0]]
    rows = np.concatenate(unknown)
    doubtful = np.flatnonzero(np.isin(calls.row, mpi_sites(trace, trace.location_of_row(rows), rows).row))
    last_wait = np.searchsorted(waits.row, calls.row[doubtful], "right") - 1
    is_own = pick(waits.row, last_wait) == calls.row[doubtful]
    calls.end[doubtful] = np.where(is_own, pick(waits.end, last_wait), calls.start[doubtful])
    return waits, calls.take(calls.end > calls.start)


def _without_overlaps(waits: Waits) -> Waits:
    """Some tools also record the messages inside a collective. The call's longest wait then stands for it."""
    waits = waits.take(waits.end > waits.start)
    waits = waits.take(np.lexsort((-waits.end, waits.start, waits.row)))
    while (covered := (waits.row[1:] == waits.row[:-1]) & (waits.start[1:] < waits.end[:-1])).any():
        waits = waits.take(np.append(True, ~covered))
    return waits
