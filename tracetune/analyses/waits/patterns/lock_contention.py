"""Lock contention: a rank wants a window of a target while another rank holds a lock on it."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate.sites import Sites
from tracetune.analyses.waits.matching.dependencies import Dependencies, one_to_one
from tracetune.analyses.waits.matching.missing import unless_recorded
from tracetune.analyses.waits.matching.one_sided import LOCKS, calls_under_way, lock_turns, one_sided_calls
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, longest_of_each_call, waiting_for
from tracetune.analyses.waits.patterns.groups import ONE_SIDED
from tracetune.basics.arrays import pick
from tracetune.traces.codes import PartnerRole
from tracetune.traces.trace import Trace


def _find(trace: Trace) -> Detection:
    waiting, unlocks = _calls_that_met_a_holder(trace)
    waits = longest_of_each_call(waiting_for(waiting, unlocks, until=unlocks.end))
    calls = one_sided_calls(trace)
    examined = calls.take(calls.having(*LOCKS, PartnerRole.UNLOCK_WINDOW, PartnerRole.FLUSH_WINDOW))
    return Detection(waits={LOCK_CONTENTION.key: waits}, examined=[examined])


def _calls_that_met_a_holder(trace: Trace) -> tuple[Sites, Sites]:
    """The library chooses whether the lock, an access, a flush or the unlock waits: the one under way then."""
    lock, unlock, previous = lock_turns(trace)
    calls = one_sided_calls(trace)
    call = np.full(len(lock), -1)
    for moment in (previous.end, previous.start):
        under_way = calls_under_way(trace, lock.location, lock.window, moment)
        row = pick(calls.row, under_way)
        call = np.where((row >= lock.row) & (row <= unlock.row), under_way, call)
    return calls.take(call[call >= 0]), previous.take(call >= 0)


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    waiting, unlocks = _calls_that_met_a_holder(trace)
    yield one_to_one(awaited=unlocks, waiting=waiting)


def _has_locks(trace: Trace) -> bool:
    return bool(np.isin(trace.partners.role, LOCKS).any())


LOCK_CONTENTION = Definition(
    key="lock_contention",
    label="Lock contention",
    about="A rank waits for another to unlock a window.",
    advice="Hold the lock for less time, take a shared one, or use MPI's atomic operations.",
    colour=0xA18072,
    group=ONE_SIDED,
    blame=Blame.MEANWHILE,
    found_by=Detector(find=_find, dependencies=_dependencies),
    occurs_in=_has_locks,
    missing_data=unless_recorded("win_lock", "which rank a lock is for", _has_locks),
)
