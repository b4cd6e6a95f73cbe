"""Who depends on whom: a need cannot pass until every post of its group has happened."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import mpi_calls
from tracetune.analyses.waits.collectives import NO_PATTERN, latest_below, pattern_of, roles
from tracetune.analyses.waits.meetings import CollectiveMeetings, Meetings
from tracetune.analyses.waits.pairs import Pairs
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.point_to_point import probed_sends
from tracetune.analyses.waits.search import communication_of
from tracetune.analyses.waits.sites import Sites
from tracetune.basics.arrays import I32, I64, U8, Array, Bools, pick
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace

POST, NEED, NEITHER = range(3)
_SMALLEST_RENDEZVOUS = 32 * 1024  # bytes; MPI libraries usually buffer shorter messages


@dataclass(frozen=True, eq=False)
class Links(Table):
    location: I32
    row: I64
    kind: U8
    group: I64
    since: I64  # a post happens then, and a need may block from then on
    until: I64  # the end of a need's call
    recorded: I64  # the time of the record itself
    is_strict: Bools  # no need of the group can be recorded before one of its posts


Piece = tuple[Links, Links]


def links_of(trace: Trace) -> Links:
    """In the order of the rows; within a call, its posts come first."""
    found, posts, needs, groups = communication_of(trace), [], [], 0
    for own_posts, own_needs in [
        *_messages(trace, found.pairs),
        *_collectives(trace, found.collectives),
        *(_all_for_all(trace, each, is_strict=False) for each in (found.init, found.finalize)),
        _all_for_all(trace, _after_tasks(trace, found.barriers), is_strict=True),
        _one_to_one(trace, found.locks[1], found.locks[0]),
        _forks(trace),
    ]:
        posts.append(replace(own_posts, group=own_posts.group + groups))
        needs.append(replace(own_needs, group=own_needs.group + groups))
        groups += max(own_posts.group.max(initial=0), own_needs.group.max(initial=0)) + 1
    links = Links.joined(posts + needs)
    return links.take(np.argsort(links.row, kind="stable"))


def _posts(calls: Sites, group: Array, recorded: Array, is_strict: Array | bool) -> Links:
    return Links.of(
        location=calls.location,
        row=calls.row,
        kind=POST,
        group=group,
        since=calls.start,
        until=calls.start,
        recorded=recorded,
        is_strict=is_strict,
    )


def _needs(trace: Trace, calls: Sites, group: Array, recorded: Array, is_strict: Array | bool) -> Links:
    since = np.maximum(trace.rows.time[calls.last_row], calls.start)
    return replace(
        _posts(calls, group, recorded, is_strict),
        row=calls.last_row,
        kind=np.full(len(calls), NEED, np.uint8),
        since=since,
        until=np.maximum(calls.end, since),
    )


def _one_to_one(trace: Trace, first: Sites, then: Sites, is_strict: bool = False) -> Piece:
    group = np.arange(len(first))
    return _posts(first, group, first.start, is_strict), _needs(trace, then, group, then.end, is_strict)


def _all_for_all(trace: Trace, meetings: Meetings, is_strict: bool) -> Piece:
    calls, group = meetings.calls, meetings.number
    return _posts(calls, group, calls.start, is_strict), _needs(trace, calls, group, calls.end, is_strict)


def _after_tasks(trace: Trace, barriers: Meetings) -> Meetings:
    """A thread has arrived at a barrier only when it has run its last task there."""
    calls = barriers.calls
    return Meetings(barriers.number, replace(calls, row=calls.last_row, start=trace.rows.time[calls.last_row]))


def _messages(trace: Trace, pairs: Pairs) -> Iterator[Piece]:
    group = np.arange(len(pairs.send))
    yield (
        _posts(pairs.sending, group, trace.sends.time[pairs.send], True),
        _needs(trace, pairs.receiving, group, trace.receives.time[pairs.receive], True),
    )
    probes, probed = probed_sends(trace, pairs)
    yield _one_to_one(trace, probed, probes)
    waits_for_receiver = mpi_calls(trace, call_kinds.SYNCHRONOUS_SENDS)[pairs.sending.path]
    waits_for_receiver |= trace.sends.bytes[pairs.send] >= _SMALLEST_RENDEZVOUS
    blocked = pairs.posting.start - pairs.send_completion.start
    waits_for_receiver |= 2 * blocked > pairs.send_completion.end - pairs.send_completion.start
    waits_for_receiver &= mpi_calls(trace)[pairs.send_completion.path]
    waits_for_receiver &= ~mpi_calls(trace, call_kinds.LOCAL)[pairs.send_completion.path]
    waits_for_receiver &= pairs.posting.start <= pairs.send_completion.end
    yield _one_to_one(trace, pairs.posting.take(waits_for_receiver), pairs.send_completion.take(waits_for_receiver))


def _collectives(trace: Trace, meetings: CollectiveMeetings) -> Iterator[Piece]:
    records, pattern = meetings.records, pattern_of(meetings.records)
    (awaited, waits), is_scan = roles(meetings), pattern == Pattern.EARLY_SCAN
    yield (
        _posts(meetings.calls, meetings.number, records.time, pattern != NO_PATTERN).take(awaited & ~is_scan),
        _needs(trace, meetings.completions, meetings.number, records.end_time, pattern != NO_PATTERN).take(
            waits & ~is_scan
        ),
    )
    if len(scans := np.flatnonzero(is_scan & waits)):
        yield _one_to_one(trace, meetings.calls.take(latest_below(meetings)[scans]), meetings.completions.take(scans))


def _forks(trace: Trace) -> Piece:
    events, teams = trace.thread_events, trace.teams
    teams = teams.take((teams.fork >= 0) & (pick(events.location, teams.fork) != teams.location))
    forks, group = np.unique(teams.fork, return_inverse=True)
    forked = events.take(forks)
    # Before its first team, a worker has been waiting since the run began.
    idle_since = np.where(teams.row == trace.row_offsets[teams.location], 0, trace.rows.time[teams.row])
    return (
        Links.of(
            **{name: getattr(forked, name) for name in ("location", "row")},
            **dict.fromkeys(("since", "until", "recorded"), forked.time),
            kind=POST,
            group=np.arange(len(forks)),
            is_strict=True,
        ),
        Links.of(
            **{name: getattr(teams, name) for name in ("location", "row")},
            **dict.fromkeys(("until", "recorded"), teams.time),
            since=idle_since,
            kind=NEED,
            group=group,
            is_strict=True,
        ),
    )


def ready_times(links: Links, time: Array) -> Array:
    """For each link, the latest of these times among its group's posts; -inf if it has none."""
    ready = np.full(links.group.max(initial=0) + 1, -np.inf)
    is_post = links.kind == POST
    np.maximum.at(ready, links.group[is_post], time[is_post].astype(np.float64))
    of_link: Array = ready[links.group]
    return of_link
