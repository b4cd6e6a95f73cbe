"""Finds when the two sides of a wait last synchronised.

They were level at that moment, so whatever made one of them late happened in the interval since.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.keeping import kept
from tracetune.analyses.waits.matching.meetings import Meetings, init_meeting
from tracetune.analyses.waits.patterns import patterns_with
from tracetune.analyses.waits.patterns.definition import Blame
from tracetune.analyses.waits.patterns.detection import NO_CAUSE, Waits
from tracetune.analyses.waits.search import DETECTORS, waits_of
from tracetune.basics.arrays import I32, I64, Array, OutI64
from tracetune.basics.kernels import kernel
from tracetune.traces.blocks import first_after
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace

PATTERNS_WITH_DELAY_COST = patterns_with(Blame.PARTNER, Blame.LAST_TO_ARRIVE, Blame.MEANWHILE)


@dataclass(frozen=True, eq=False)
class _SynchronisingCalls(Table):
    number: I64  # the calls of one synchronisation share it
    location: I64
    row: I64
    leave: I64


@kept
def synchronised_at(trace: Trace) -> Array:
    """`last_synchronised` of all the trace's waits. It is left at 0 for those that have no delay cost."""
    waits = waits_of(trace)
    counts_from_start = waits.of_patterns(patterns_with(Blame.MEANWHILE))
    cause = np.where(waits.of_patterns(PATTERNS_WITH_DELAY_COST) & ~counts_from_start, waits.cause, np.int32(NO_CAUSE))
    return np.where(counts_from_start, waits.start, last_synchronised(trace, replace(waits, cause=cause)))


def last_synchronised(trace: Trace, waits: Waits) -> Array:
    """For each wait, when its two sides last synchronised before it, or 0 if they never did.

    The time of a synchronisation is when the first of their two calls returned.
    """
    calls = _synchronising_calls(trace)
    member_key = calls.number * len(trace.locations) + calls.location
    by_row = np.argsort(calls.row, kind="stable")
    by_member = np.argsort(member_key, kind="stable")
    since = np.zeros(len(waits), np.int64)
    _find_last_shared(
        calls.row[by_row], calls.number[by_row], calls.leave[by_row],
        member_key[by_member], calls.row[by_member], calls.leave[by_member],
        trace.row_offsets, waits.location, waits.row, waits.cause, waits.cause_row, since,
    )  # fmt: skip
    return since


def _synchronising_calls(trace: Trace) -> _SynchronisingCalls:
    sources = [*map(_calls_of_meetings, _meetings(trace)), _team_begins(trace), _sides_of_waits(trace)]
    # Each source numbers its synchronisations from 0. Interleaving the numbers keeps them distinct.
    return _SynchronisingCalls.joined(
        replace(calls, number=calls.number * len(sources) + index) for index, calls in enumerate(sources)
    )


def _meetings(trace: Trace) -> Iterator[Meetings]:
    for detector in DETECTORS:
        if detector.meetings:
            yield detector.meetings(trace)
    yield init_meeting(trace)


def _calls_of_meetings(meetings: Meetings) -> _SynchronisingCalls:
    calls = meetings.calls
    return _SynchronisingCalls.of(number=meetings.number, location=calls.location, row=calls.row, leave=calls.end)


def _team_begins(trace: Trace) -> _SynchronisingCalls:
    """A fork synchronises the threads of its team."""
    teams = trace.teams.take(trace.teams.fork >= 0)
    return _SynchronisingCalls.of(number=teams.fork, location=teams.location, row=teams.row, leave=teams.time)


def _sides_of_waits(trace: Trace) -> _SynchronisingCalls:
    """A wait for one partner, such as a late sender, synchronises those two locations."""
    waits = waits_of(trace)
    waits = waits.take(waits.of_patterns(patterns_with(Blame.PARTNER)))
    return _SynchronisingCalls.of(
        number=np.tile(np.arange(len(waits)), 2),
        location=np.concatenate([waits.location, waits.cause]),
        row=np.concatenate([waits.row, waits.cause_row]),
        leave=np.concatenate([waits.leave, waits.cause_leave]),
    )


@kernel
def _find_last_shared(
    row: I64,
    number: I64,
    leave: I64,
    member_key: I64,
    member_row: I64,
    member_leave: I64,
    row_offsets: I64,
    waiter: I32,
    waiter_row: I64,
    late: I32,
    late_row: I64,
    since: OutI64,
) -> None:
    """Walks back through each waiter's synchronisations, to the first that the late location also took part in.

    The synchronising calls are given twice: sorted by row for that walk, and sorted by `member_key` for looking up
    a location's call in a synchronisation.
    """
    location_count = len(row_offsets) - 1
    for wait in range(len(since)):
        call = first_after(row, 0, len(row), waiter_row[wait] - 1) - 1
        while late[wait] != NO_CAUSE and call >= 0 and row[call] >= row_offsets[waiter[wait]]:
            late_key = number[call] * location_count + late[wait]
            late_call = first_after(member_key, 0, len(member_key), late_key) - 1
            if late_call >= 0 and member_key[late_call] == late_key and member_row[late_call] < late_row[wait]:
                since[wait] = min(leave[call], member_leave[late_call])
                break
            call -= 1
