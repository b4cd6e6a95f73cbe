"""Pairs up the one-sided calls of origins and targets: accesses with fences, posts with starts, and locks in turn.

An *access* is a put, a get or an accumulate. An *epoch* is the time in which an origin may make them to one target.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, mpi_sites
from tracetune.analyses.aggregate.spans import rows_at
from tracetune.analyses.contents.call_kinds import COMMUNICATION_ACTIVITIES, paths_in
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.matching.collectives import collective_meetings
from tracetune.basics.arrays import (
    I64,
    U8,
    Array,
    distinct,
    earliest_after,
    find_equal,
    largest_of_each,
    latest_before,
    occurrence,
    pick,
    ranges,
)
from tracetune.traces.codes import OtherCollective
from tracetune.traces.codes import PartnerRole as Role
from tracetune.traces.trace import Trace

ACCESSES = (Role.PUT, Role.GET, Role.ACCUMULATE)
LOCKS = (Role.LOCK_SHARED, Role.LOCK_EXCLUSIVE)
_ALL_RANKS = -1


@dataclass(frozen=True, eq=False)
class OneSidedCalls(Sites):
    """A call is listed once for each rank that it names."""

    role: U8
    window: I64
    process: I64
    peer: I64  # a process, or _ALL_RANKS

    def having(self, *roles: Role) -> Array:
        return np.isin(self.role, roles)


@per_trace
def one_sided_calls(trace: Trace) -> OneSidedCalls:
    """In the order in which they began."""
    partners = trace.partners
    is_one_sided = (partners.role != Role.NEIGHBOUR) & (partners.communicator >= 0)
    partners = partners.take(is_one_sided & paths_in(trace, COMMUNICATION_ACTIVITIES)[trace.rows.path[partners.row]])
    calls = OneSidedCalls.of(
        **vars(mpi_sites(trace, partners.location, partners.row)),
        role=partners.role,
        window=partners.communicator,
        process=trace.locations.process[partners.location],
        peer=pick(trace.locations.process, partners.peer, _ALL_RANKS),
    )
    return calls.take(np.lexsort((calls.row, calls.start)))


def calls_under_way(trace: Trace, location: Array, window: Array, time: Array) -> Array:
    """The index of the one-sided call on this window that each location is in at this time, or -1."""
    calls = one_sided_calls(trace)
    around = mpi_sites(trace, location, rows_at(trace, location, time))
    index = find_equal([calls.row, calls.window], [around.row, window])
    return np.where(pick(calls.end, index) >= time, index, -1)


class LastAccesses(NamedTuple):
    row: Array  # of a fence
    time: Array  # when the last access to that fence's rank, of those that the fence completes, returned


def last_accesses_before_fences(trace: Trace) -> LastAccesses:
    meetings = collective_meetings(trace)
    is_fence = meetings.records.operation == OtherCollective.WINDOW_FENCE
    fences = meetings.calls.take(is_fence)
    meeting = meetings.number[is_fence]
    process = trace.locations.process[fences.location]
    calls = one_sided_calls(trace)
    accesses = calls.take(calls.having(*ACCESSES))

    keys = [
        np.concatenate([meetings.records.communicator[is_fence], accesses.window]),
        np.concatenate([process, accesses.process]),
    ]
    time = np.concatenate([fences.start, accesses.end])
    fence_of_origin = earliest_after(keys, time, np.arange(len(time)) < len(fences))[len(fences) :]
    fence_of_target = find_equal([meeting, process], [pick(meeting, fence_of_origin), accesses.peer])
    last = largest_of_each(fence_of_target, accesses.end)
    last = last[fence_of_target[last] >= 0]
    return LastAccesses(fences.row[fence_of_target[last]], accesses.end[last])


class ActiveEpochs(NamedTuple):
    """One entry for each epoch of an origin and a target that are tied by MPI_Win_start and MPI_Win_post."""

    start: OneSidedCalls
    complete: OneSidedCalls
    post: OneSidedCalls
    wait: OneSidedCalls
    last_access: Array  # when it returned; without any access, when the start did


@per_trace
def active_epochs(trace: Trace) -> ActiveEpochs:
    """An origin's k-th start that names a target belongs with that target's k-th post that names the origin."""
    calls = one_sided_calls(trace)
    starts = np.flatnonzero(calls.having(Role.START_ACCESS))
    posts = np.flatnonzero(calls.having(Role.EXPOSE))
    start_keys = [calls.window[starts], calls.process[starts], calls.peer[starts]]
    post_keys = [calls.window[posts], calls.peer[posts], calls.process[posts]]
    post = pick(posts, find_equal([*post_keys, occurrence(*post_keys)], [*start_keys, occurrence(*start_keys)]))

    position = np.arange(len(calls))
    own_window = [calls.window, calls.process]
    complete = earliest_after(own_window, position, calls.having(Role.COMPLETE_ACCESS))[starts]
    wait = pick(earliest_after(own_window, position, calls.having(Role.AWAIT_ACCESS)), post)

    accesses = np.flatnonzero(calls.having(*ACCESSES))
    epoch = latest_before([*own_window, calls.peer], position, calls.having(Role.START_ACCESS))[accesses]
    epoch_end = np.full(len(calls), -1)
    epoch_end[starts] = complete
    is_inside = accesses < pick(epoch_end, epoch)
    last_access = calls.end.copy()
    np.maximum.at(last_access, epoch[is_inside], calls.end[accesses[is_inside]])

    # A trace that begins or ends in the middle of an epoch may pair the wrong ones, whose order in time shows it.
    is_whole = (complete >= 0) & (wait >= 0)
    is_whole &= pick(calls.end, wait) >= calls.start[starts]
    return ActiveEpochs(
        start=calls.take(starts[is_whole]),
        complete=calls.take(complete[is_whole]),
        post=calls.take(post[is_whole]),
        wait=calls.take(wait[is_whole]),
        last_access=last_access[starts[is_whole]],
    )


class LockTurns(NamedTuple):
    """One entry for each epoch under a lock that another rank's epoch had to precede."""

    lock: OneSidedCalls
    unlock: OneSidedCalls
    previous_unlock: OneSidedCalls


@per_trace
def lock_turns(trace: Trace) -> LockTurns:
    calls = one_sided_calls(trace)
    position = np.arange(len(calls))
    lock = np.flatnonzero(calls.having(*LOCKS))
    unlock = earliest_after([calls.window, calls.process, calls.peer], position, calls.having(Role.UNLOCK_WINDOW))[lock]
    lock, unlock = lock[unlock >= 0], unlock[unlock >= 0]
    epoch, target = _targets_of_epochs(calls.take(lock), len(trace.processes))
    locks = calls.take(lock[epoch])
    unlocks = calls.take(unlock[epoch])

    # Where the library waits in the lock, the next holder may be done before a slow unlock has returned. Where it
    # waits in the unlock, the next holder may enter that first.
    waits_in_lock = (locks.end - locks.start).sum() > (unlocks.end - unlocks.start).sum()
    turn = np.argsort(np.argsort(unlocks.start if waits_in_lock else unlocks.end, kind="stable"))
    is_exclusive = locks.role == Role.LOCK_EXCLUSIVE

    def previous(among: Array) -> Array:
        keys = [np.tile(locks.window, 2), np.tile(target, 2)]
        is_source = np.concatenate([among, np.zeros(len(turn), bool)])
        return latest_before(keys, np.concatenate([turn, turn - 1]), is_source)[len(turn) :]

    before = np.where(is_exclusive, previous(np.ones(len(turn), bool)), previous(is_exclusive))
    follows_another = np.flatnonzero((before >= 0) & (locks.process[before] != locks.process))
    return LockTurns(locks.take(follows_another), unlocks.take(follows_another), unlocks.take(before[follows_another]))


def _targets_of_epochs(locks: OneSidedCalls, process_count: int) -> tuple[Array, Array]:
    """Pairs of an index and a target. MPI_Win_lock_all has one for each target that anybody locks exclusively."""
    is_exclusive = (locks.role == Role.LOCK_EXCLUSIVE) & (locks.peer != _ALL_RANKS)
    contested = distinct((locks.window * process_count + locks.peer)[is_exclusive])
    of_all = np.flatnonzero(locks.peer == _ALL_RANKS)
    first = np.searchsorted(contested, locks.window[of_all] * process_count)
    stop = np.searchsorted(contested, (locks.window[of_all] + 1) * process_count)
    of_one = np.flatnonzero(locks.peer != _ALL_RANKS)
    return (
        np.concatenate([of_one, np.repeat(of_all, stop - first)]),
        np.concatenate([locks.peer[of_one], contested[ranges(first, stop)] % process_count]),
    )
