"""The ways in which a pattern's waits are found: by a detector, by a rule for a collective, or as part of others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.sites import Sites
from tracetune.analyses.aggregate.spans import Spans
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.matching.collectives import CollectiveMeetings
from tracetune.analyses.waits.matching.dependencies import Dependencies
from tracetune.analyses.waits.matching.meetings import Meetings
from tracetune.analyses.waits.matching.unrecorded import unrecorded_collectives
from tracetune.basics.arrays import I32, I64, Array, largest_of_each
from tracetune.traces.codes import COLLECTIVE_OPERATIONS, OtherCollective
from tracetune.traces.trace import Trace

NO_CAUSE = -1
OVERLAP_ADVICE = "Use the non-blocking form and compute meanwhile, or call it less often."


@dataclass(frozen=True, eq=False)
class Waits(Spans):
    """Stretches of calls in which a location waits for another. `row` is the first row of the waiting call."""

    leave: I64  # when the waiting call returned
    cause: I32  # the location that was late, or NO_CAUSE
    cause_row: I64  # the first row of the call that it was late for
    cause_leave: I64  # when that call returned


def waiting_for(calls: Sites, late_calls: Sites, until: Array | None = None) -> Waits:
    """Lets each call wait from its start until its late call starts, or until the given time.

    A wait ends with its call at the latest. Some of the waits may have no length; the search drops those.
    """
    if until is None:
        until = late_calls.start
    return Waits.of(
        location=calls.location,
        row=calls.row,
        start=calls.start,
        end=np.clip(until, calls.start, calls.end),
        path=calls.path,
        leave=calls.end,
        cause=late_calls.location,
        cause_row=late_calls.row,
        cause_leave=late_calls.end,
    )


def longest_of_each_call(waits: Waits) -> Waits:
    """A call that needs several others waits once: for the last of them."""
    return waits.take(largest_of_each(waits.row, waits.end))


def waiting_for_the_last(meetings: Meetings) -> Waits:
    """Lets each call wait until the last call of its meeting starts."""
    calls = meetings.calls
    return waiting_for(calls, calls.take(meetings.latest(calls.start)))


class Detection(NamedTuple):
    waits: dict[str, Waits]  # by the key of their pattern
    examined: Sequence[Sites] = ()  # the MPI calls that were checked; their other time is known not to be waiting


@dataclass(frozen=True, eq=False, kw_only=True)
class Detector:
    """Finds the waits of one pattern, or of several that share their work. It runs once for a trace."""

    find: Callable[[Trace], Detection]
    # What a replay must respect, so that these waits can arise anew in it.
    dependencies: Callable[[Trace], Iterable[Dependencies]] = lambda trace: ()
    # For patterns with Blame.LAST_TO_ARRIVE: the meetings that synchronise their members.
    meetings: Callable[[Trace], Meetings] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    """Finds a pattern within the waits of its `subtotal`, which are split there."""

    within: Callable[[Trace, Waits], tuple[Array, Array]]  # gives a start and an end for each wait


class Roles(NamedTuple):
    """Two masks over the calls of collective operations. A call may have both roles."""

    is_awaited: Array  # others cannot return until this call has begun
    may_wait: Array  # it cannot return until the awaited calls of its meeting have begun


def all_wait_for_all(meetings: CollectiveMeetings) -> Roles:
    every_call = np.ones(len(meetings.calls), bool)
    return Roles(is_awaited=every_call, may_wait=every_call)


@dataclass(frozen=True, eq=False, kw_only=True)
class CollectiveRule:
    """Says who waits for whom in some collective operations. `waits/collectives.py` derives the rest.

    Its functions are given the calls of all operations, and their answers count only for the rule's own.
    """

    operations: tuple[str | OtherCollective, ...]  # names are from COLLECTIVE_OPERATIONS
    roles: Callable[[CollectiveMeetings], Roles]
    may_return_early: bool = False  # whether a library may let a rank go before all have arrived
    needs_bytes: bool = True  # whether nobody waits in an operation that carries no bytes
    # The index of the call that each call waits for, if that is not the last awaited call of its meeting.
    late_call: Callable[[CollectiveMeetings], Array] | None = None
    # Or, if each call needs several others: pairs of indices, of a call and of one that it needs.
    needed_calls: Callable[[Trace], tuple[Array, Array]] | None = None

    @property
    def operation_codes(self) -> list[int]:
        return [COLLECTIVE_OPERATIONS.index(name) if isinstance(name, str) else name for name in self.operations]

    def occurs_in(self, trace: Trace) -> bool:
        return not _operation_codes_in(trace).isdisjoint(self.operation_codes)


@per_trace
def _operation_codes_in(trace: Trace) -> set[int]:
    tables = (trace.collectives, unrecorded_collectives(trace).records)
    return {code for table in tables for code in np.unique(table.operation).tolist()}
