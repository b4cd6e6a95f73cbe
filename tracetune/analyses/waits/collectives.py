"""The detector of all patterns that have a `CollectiveRule`. It applies their rules in one pass over the calls."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.sites import Sites
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.matching.collectives import CollectiveMeetings, collective_meetings
from tracetune.analyses.waits.matching.dependencies import Dependencies, Side, one_to_one
from tracetune.analyses.waits.matching.meetings import Meetings
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.patterns.definition import Blame
from tracetune.analyses.waits.patterns.detection import (
    NO_CAUSE,
    CollectiveRule,
    Detection,
    Detector,
    Waits,
    waiting_for,
)
from tracetune.basics.arrays import Array, largest_of_each
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class CollectiveRoles:
    """What the rules say about each call of a trace's collective meetings.

    In an operation without a rule, such as MPI_Comm_split, all calls depend on each other, but no wait is charged.
    """

    has_rule: Array
    is_awaited: Array  # others cannot return until this call has begun
    may_wait: Array  # it cannot return until the calls that it needs have begun
    has_own_partner: Array  # it needs particular calls, as in a scan, and not all awaited calls of its meeting
    late_call: Array  # the index of the last call to begin of those that it needs, or -1
    needed_pairs: tuple[Array, Array]  # indices of a call that has its own partners, and of one of those
    synchronises_all: Array  # it is a blocking call of an operation that holds all of its ranks, such as a barrier


@per_trace
def collective_roles(trace: Trace) -> CollectiveRoles:
    meetings = collective_meetings(trace)
    records = meetings.records
    carries_bytes = meetings.largest((records.bytes_sent > 0) | (records.bytes_received > 0))
    has_rule = np.zeros(len(records), bool)
    is_awaited = np.ones(len(records), bool)
    may_wait = np.ones(len(records), bool)
    partner = np.full(len(records), -1)
    synchronises_all = np.zeros(len(records), bool)
    needing = needed = np.zeros(0, np.int64)

    for pattern, rule, applies in _rules_that_apply(trace):
        if not pattern.group.is_waiting:
            continue
        roles = rule.roles(meetings)
        if rule.needed_calls:
            needing, needed = rule.needed_calls(trace)
            applies &= np.isin(np.arange(len(records)), needing)
            last = largest_of_each(needing, records.time[needed])
            partner[needing[last]] = needed[last]
        has_rule |= applies
        is_awaited = np.where(applies, roles.is_awaited, is_awaited)
        may_wait = np.where(applies, roles.may_wait, may_wait)
        if rule.needs_bytes:
            is_empty = applies & ~carries_bytes
            is_awaited &= ~is_empty
            may_wait &= ~is_empty
        if rule.late_call:
            partner = np.where(applies, rule.late_call(meetings), partner)
        if pattern.definition.blame is Blame.LAST_TO_ARRIVE:
            synchronises_all |= (
                applies & records.blocking & (meetings.held_all_ranks() if rule.may_return_early else True)
            )

    has_own_partner = partner >= 0
    has_one = np.setdiff1d(np.flatnonzero(has_own_partner & may_wait), needing)
    return CollectiveRoles(
        has_rule=has_rule,
        is_awaited=is_awaited,
        may_wait=may_wait,
        has_own_partner=has_own_partner,
        late_call=np.where(has_own_partner, partner, meetings.latest(records.time, among=is_awaited)),
        needed_pairs=(np.concatenate([needing, has_one]), np.concatenate([needed, partner[has_one]])),
        synchronises_all=synchronises_all,
    )


def _rules_that_apply(trace: Trace) -> Iterator[tuple[Pattern, CollectiveRule, Array]]:
    """Each collective pattern that occurs in the trace, with its rule and a mask of the calls that it applies to."""
    operation = collective_meetings(trace).records.operation
    for pattern in Pattern:
        rule = pattern.definition.found_by
        if isinstance(rule, CollectiveRule) and rule.occurs_in(trace):
            yield pattern, rule, np.isin(operation, rule.operation_codes)


class Completions(NamedTuple):
    """The calls that complete non-blocking collectives."""

    calls: Sites
    late_calls: Sites  # the last start that each needs, which may be its own


@per_trace
def non_blocking_completions(trace: Trace) -> Completions:
    meetings = collective_meetings(trace)
    roles = collective_roles(trace)
    known = np.flatnonzero(roles.has_rule & ~meetings.records.blocking & meetings.has_completion)
    late_call = np.where(roles.may_wait & (roles.late_call >= 0), roles.late_call, np.arange(len(roles.late_call)))
    return Completions(meetings.completions.take(known), meetings.calls.take(late_call[known]))


def _find(trace: Trace) -> Detection:
    meetings = collective_meetings(trace)
    records, calls = meetings.records, meetings.calls
    roles = collective_roles(trace)
    is_examined = roles.has_rule & records.blocking

    # As in Scalasca, the lengths come from the begin and end records, which lie a little inside the call.
    wait_ticks = np.clip(records.time[roles.late_call], records.time, records.end_time) - records.time
    wait_ticks *= is_examined & roles.may_wait & (roles.late_call >= 0)
    completion_ticks = _completion_ticks(meetings)
    completion_ticks *= is_examined & (roles.is_awaited | roles.may_wait)

    waits = {}
    for pattern, _, applies in _rules_that_apply(trace):
        if pattern.group.is_waiting:
            charged = np.flatnonzero(applies & (wait_ticks != 0))
            late_calls = calls.take(roles.late_call[charged])
            until = calls.start[charged] + wait_ticks[charged]
            waits[pattern.key] = waiting_for(calls.take(charged), late_calls, until)
        else:
            charged = np.flatnonzero(applies & (completion_ticks > 0))
            waits[pattern.key] = _completions(calls.take(charged), wait_ticks[charged], completion_ticks[charged])
    return Detection(waits, examined=[calls.take(is_examined), meetings.single_rank_calls])


def _completion_ticks(meetings: CollectiveMeetings) -> Array:
    """How long each call goes on after all ranks have arrived and the first has left."""
    records = meetings.records
    first_leave = meetings.smallest(records.end_time)
    last_arrival = meetings.largest(records.time)
    ticks: Array = records.end_time - np.maximum(first_leave, np.minimum(last_arrival, records.end_time))
    return ticks


def _completions(calls: Sites, wait_ticks: Array, completion_ticks: Array) -> Waits:
    """A completion lies at the end of its call, and does not overlap the wait at the start. Nobody causes it."""
    start = np.maximum(calls.end - completion_ticks, calls.start + wait_ticks)
    completions = waiting_for(replace(calls, start=start), calls, until=calls.end)
    return replace(completions, cause=np.full(len(calls), NO_CAUSE, np.int32))


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    """A non-blocking operation arrives with the call that starts it, and waits in the call that completes it."""
    meetings = collective_meetings(trace)
    roles = collective_roles(trace)

    def side(calls: Sites, record_time: Array, has_role: Array) -> Side:
        chosen = np.flatnonzero(has_role & ~roles.has_own_partner)
        return Side(calls.take(chosen), meetings.number[chosen], record_time[chosen], is_strict=roles.has_rule[chosen])

    yield Dependencies(
        awaited=side(meetings.calls, meetings.records.time, roles.is_awaited),
        waiting=side(meetings.completions, meetings.records.end_time, roles.may_wait & meetings.has_completion),
    )
    needing, needed = roles.needed_pairs
    yield one_to_one(awaited=meetings.calls.take(needed), waiting=meetings.completions.take(needing))


def _synchronising_meetings(trace: Trace) -> Meetings:
    meetings = collective_meetings(trace)
    roles = collective_roles(trace)
    takes_part = roles.synchronises_all & (roles.is_awaited | roles.may_wait)
    return Meetings.of(meetings.number[takes_part], meetings.calls.take(takes_part))


COLLECTIVE_DETECTOR = Detector(find=_find, dependencies=_dependencies, meetings=_synchronising_meetings)
