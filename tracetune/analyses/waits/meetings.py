"""The calls that belong to one collective operation or one barrier."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tracetune.analyses.aggregate.forks import nesting
from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import mpi_calls, omp_barriers
from tracetune.analyses.waits.sites import Sites, mpi_sites, sites_of_paths
from tracetune.basics.arrays import I32, I64, Array, Bools, OutI64, latest_before, occurrence, pick, run_starts
from tracetune.basics.kernels import kernel
from tracetune.traces.codes import Op
from tracetune.traces.matching import match_collectives
from tracetune.traces.tables import Collectives
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Meetings:
    """Calls, sorted by the meeting that they belong to. Each method gives a value for each call."""

    number: Array  # from 0, without gaps
    calls: Sites

    @classmethod
    def of(cls, key: Array, calls: Sites) -> "Meetings":
        order = np.argsort(key, kind="stable")
        return cls(np.cumsum(run_starts(key[order])) - 1, calls.take(order))

    @cached_property
    def starts(self) -> Array:
        return np.flatnonzero(run_starts(self.number))

    def size(self) -> Array:
        sizes: Array = np.diff(self.starts, append=len(self.number))[self.number]
        return sizes

    def largest(self, values: Array) -> Array:
        largest: Array = np.maximum.reduceat(values, self.starts)[self.number] if len(values) else values
        return largest

    def latest(self, time: Array, among: Array | None = None) -> Array:
        """The call of the same meeting that has the latest time, or -1."""
        time = time if among is None else np.where(among, time, -1)
        return self.largest(np.where((time == self.largest(time)) & (time >= 0), np.arange(len(time)), -1))


@dataclass(frozen=True)
class CollectiveMeetings(Meetings):
    """Within a meeting, by rank. Those that lack a member, or that have only one, are left out."""

    records: Collectives
    completions: Sites  # differ from the calls only for non-blocking operations
    alone: Sites  # the calls on communicators of one rank
    unmatched: int


def collective_meetings(trace: Trace) -> CollectiveMeetings:
    every = trace.collectives
    if trace.header.format == "Paraver" and not (every.bytes_sent.any() or every.bytes_received.any()):
        # There the sizes are optional events, so their absence does not mean that nothing was carried.
        every = replace(every, bytes_sent=np.ones(len(every), np.int64), bytes_received=np.ones(len(every), np.int64))
    operation, rank, size = match_collectives(every, trace.communicators, trace.members, trace.locations.process)
    kept = np.flatnonzero((operation >= 0) & (size > 1))
    kept = kept[np.lexsort((rank[kept], operation[kept]))]
    records, alone = every.take(kept), every.take(size == 1)
    return CollectiveMeetings(
        np.cumsum(run_starts(operation[kept])) - 1,
        mpi_sites(trace, records.location, records.row, records.time),
        records,
        mpi_sites(trace, records.location, records.end_row, records.end_time),
        mpi_sites(trace, alone.location, alone.row, alone.time),
        len(every) - len(records) - len(alone),
    )


def init_meeting(trace: Trace) -> Meetings:
    return _one_meeting(trace, call_kinds.INIT)


def finalize_meeting(trace: Trace) -> Meetings:
    return _one_meeting(trace, call_kinds.FINALIZE)


def _one_meeting(trace: Trace, name: str) -> Meetings:
    calls = sites_of_paths(trace, mpi_calls(trace, name))
    calls = calls.take(run_starts(trace.locations.process[calls.location]))
    return Meetings(np.zeros(len(calls), np.int64), calls)


def barrier_meetings(trace: Trace) -> Meetings:
    """OpenMP's. A thread's k-th barrier in a team is every member's k-th."""
    calls = sites_of_paths(trace, np.logical_or(*omp_barriers(trace)))
    team = _teams_around(trace, calls)
    fork = pick(trace.teams.fork, team)
    key = fork * len(calls) + occurrence(team)
    # Without team records, those calls meet that are under way when the first of them returns.
    loose = np.flatnonzero(fork < 0)
    process = trace.locations.process[calls.location[loose]]
    by_enter, by_leave = (np.lexsort((time[loose], process)) for time in (calls.start, calls.end))
    meeting = np.full(len(loose), -1, np.int64)
    _meet_by_time(
        process, ~run_starts(calls.location[loose]), calls.start[loose], calls.end[loose], by_enter, by_leave, meeting
    )
    key[loose] = -1 - meeting
    return Meetings.of(key, calls)


def _teams_around(trace: Trace, calls: Sites) -> Array:
    """For each call, the innermost entry of the trace's teams that it lies in, or -1."""
    events = trace.thread_events
    events = events.take((events.op == Op.TEAM_BEGIN) | (events.op == Op.TEAM_END))
    is_begin = events.op == Op.TEAM_BEGIN
    depth = nesting(events.location, np.where(is_begin, 1, -1))
    open_begin = latest_before([events.location, depth], np.arange(len(events)), is_begin)
    team_after = pick(np.cumsum(is_begin) - 1, open_begin)
    before = np.searchsorted(events.row, calls.row) - 1
    team = np.where(pick(events.location, before) == calls.location, pick(team_after, before), -1)
    return np.where(team < len(trace.teams), team, -1)


@kernel
def _meet_by_time(
    process: I32, follows_on: Bools, start: I64, end: I64, by_enter: I64, by_leave: I64, meeting: OutI64
) -> None:
    entered = 0
    for first_out in by_leave:
        if meeting[first_out] >= 0:
            continue
        meeting[first_out] = first_out
        while entered < len(by_enter):
            call = by_enter[entered]
            is_later = start[call] > end[first_out] or (follows_on[call] and meeting[call - 1] == first_out)
            if process[call] > process[first_out] or (process[call] == process[first_out] and is_later):
                break
            if meeting[call] < 0:
                meeting[call] = first_out
            entered += 1
