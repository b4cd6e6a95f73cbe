"""For each wait, when its two sides last synchronised. What they did since then explains the wait."""

from dataclasses import replace

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.collectives import pattern_of, roles
from tracetune.analyses.waits.meetings import Meetings
from tracetune.analyses.waits.patterns import NOT_FOLLOWED, Pattern, Waits
from tracetune.analyses.waits.search import communication_of, waits_of
from tracetune.basics.arrays import I32, I64, Array, OutI64
from tracetune.basics.kernels import kernel
from tracetune.traces.blocks import first_after
from tracetune.traces.trace import Trace

_MEETING_PATTERNS = (
    *(Pattern.WAIT_AT_BARRIER, Pattern.WAIT_AT_NXN),
    *(Pattern.OMP_IMPLICIT_BARRIER_WAIT, Pattern.OMP_EXPLICIT_BARRIER_WAIT),
)


@per_trace
def synchronised_at(trace: Trace) -> Array:
    """For each of the trace's waits that has a delay cost; 0 where the two never did before."""
    waits = waits_of(trace)
    costless = waits.of_kinds((*NOT_FOLLOWED, Pattern.OMP_LOCK_WAIT))
    return last_synchronised(trace, replace(waits, cause=np.where(costless, np.int32(-1), waits.cause)))


def last_synchronised(trace: Trace, waits: Waits) -> Array:
    number, location, row, leave = _synchronisations(trace, waits_of(trace))
    member = number * len(trace.locations) + location
    by_member, by_row = np.argsort(member, kind="stable"), np.argsort(row, kind="stable")
    since = np.zeros(len(waits), np.int64)
    _previous(
        row[by_row], number[by_row], leave[by_row], member[by_member], row[by_member], leave[by_member],
        trace.row_offsets, waits.location, waits.row, waits.cause, waits.cause_row, since,
    )  # fmt: skip
    return since


def _synchronisations(trace: Trace, waits: Waits) -> Array:
    """[number, location, row, leave] of each call that takes part in one."""
    found, teams = communication_of(trace), trace.teams
    collectives = found.collectives
    binds = np.isin(pattern_of(collectives.records), _MEETING_PATTERNS) & collectives.records.blocking
    binds &= np.logical_or(*roles(collectives))
    groups: list[tuple[Array, ...]] = [
        (each.number, each.calls.location, each.calls.row, each.calls.end)
        for each in (Meetings(collectives.number[binds], collectives.calls.take(binds)), found.init, found.barriers)
    ]
    teams = teams.take(teams.fork >= 0)
    groups.append((teams.fork, teams.location, teams.row, teams.time))
    pairs = waits.take(~waits.of_kinds((*NOT_FOLLOWED, *_MEETING_PATTERNS, Pattern.OMP_LOCK_WAIT)))
    sides = [(pairs.location, pairs.cause), (pairs.row, pairs.cause_row), (pairs.leave, pairs.cause_leave)]
    groups.append((np.tile(np.arange(len(pairs)), 2), *map(np.concatenate, sides)))
    return np.concatenate(
        [np.array([number * len(groups) + kind, *rest], np.int64) for kind, (number, *rest) in enumerate(groups)],
        axis=1,
    )


@kernel
def _previous(
    row: I64,
    number: I64,
    leave: I64,
    member: I64,
    member_row: I64,
    member_leave: I64,
    row_offsets: I64,
    waiter: I32,
    waiter_row: I64,
    late: I32,
    late_row: I64,
    since: OutI64,
) -> None:
    for wait in range(len(since)):
        own = first_after(row, 0, len(row), waiter_row[wait] - 1) - 1
        while late[wait] >= 0 and own >= 0 and row[own] >= row_offsets[waiter[wait]]:
            wanted = number[own] * (len(row_offsets) - 1) + late[wait]
            other = first_after(member, 0, len(member), wanted) - 1
            if other >= 0 and member[other] == wanted and member_row[other] < late_row[wait]:
                since[wait] = min(leave[own], member_leave[other])
                break
            own -= 1
