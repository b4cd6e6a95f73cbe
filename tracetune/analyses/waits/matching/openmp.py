"""Groups the calls of OpenMP's barriers into meetings."""

import numpy as np

from tracetune.analyses.aggregate.forks import nesting
from tracetune.analyses.aggregate.sites import Sites, sites_of_paths
from tracetune.analyses.contents.call_kinds import omp_barriers
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.matching.meetings import Meetings
from tracetune.basics.arrays import I32, I64, Array, Bools, OutI64, latest_before, occurrence, pick, run_starts
from tracetune.basics.kernels import kernel
from tracetune.traces.codes import Op
from tracetune.traces.tables import Teams
from tracetune.traces.trace import Trace


def woken_workers(trace: Trace) -> Teams:
    """The entries of the trace's teams in which a thread joins a team that another thread has forked."""
    teams = trace.teams
    forking_thread = pick(trace.thread_events.location, teams.fork)
    return teams.take((teams.fork >= 0) & (forking_thread != teams.location))


@per_trace
def barrier_meetings(trace: Trace) -> Meetings:
    """A thread's k-th barrier in a team meets the k-th of every other member.

    Barriers that no team record covers are grouped by their times instead.
    """
    is_implicit, is_explicit = omp_barriers(trace)
    calls = sites_of_paths(trace, is_implicit | is_explicit)
    team = _teams_around(trace, calls)
    fork = pick(trace.teams.fork, team)
    key = fork * len(calls) + occurrence(team)
    # Negative keys keep the two kinds of meeting apart.
    without_team = np.flatnonzero(fork < 0)
    key[without_team] = -1 - _meetings_by_time(trace, calls.take(without_team))
    return Meetings.of(key, calls)


def _teams_around(trace: Trace, calls: Sites) -> Array:
    """For each call, the innermost entry of the trace's teams that it lies in, or -1."""
    events = trace.thread_events
    events = events.take((events.op == Op.TEAM_BEGIN) | (events.op == Op.TEAM_END))
    is_begin = events.op == Op.TEAM_BEGIN
    depth = nesting(events.location, np.where(is_begin, 1, -1))
    open_begin = latest_before([events.location, depth], np.arange(len(events)), is_begin)
    team_after_event = pick(np.cumsum(is_begin) - 1, open_begin)

    previous_event = np.searchsorted(events.row, calls.row) - 1
    is_same_location = pick(events.location, previous_event) == calls.location
    team = np.where(is_same_location, pick(team_after_event, previous_event), -1)
    return np.where(team < len(trace.teams), team, -1)


def _meetings_by_time(trace: Trace, calls: Sites) -> Array:
    """A key for each call. Those calls of a process meet that are under way when the first of them returns."""
    process = trace.locations.process[calls.location]
    has_previous = ~run_starts(calls.location)
    by_enter = np.lexsort((calls.start, process))
    by_leave = np.lexsort((calls.end, process))
    meeting = np.full(len(calls), -1, np.int64)
    _meet_by_time(process, has_previous, calls.start, calls.end, by_enter, by_leave, meeting)
    return meeting


@kernel
def _meet_by_time(
    process: I32, has_previous: Bools, start: I64, end: I64, by_enter: I64, by_leave: I64, meeting: OutI64
) -> None:
    """Names each meeting after its first call to return. `has_previous` says that a call is not its thread's first."""
    entered = 0
    for first_out in by_leave:
        if meeting[first_out] >= 0:
            continue
        meeting[first_out] = first_out
        while entered < len(by_enter):
            call = by_enter[entered]
            # A thread whose previous call is in this meeting has already gone on to the next one.
            is_later = start[call] > end[first_out] or (has_previous[call] and meeting[call - 1] == first_out)
            if process[call] > process[first_out] or (process[call] == process[first_out] and is_later):
                break
            if meeting[call] < 0:
                meeting[call] = first_out
            entered += 1
