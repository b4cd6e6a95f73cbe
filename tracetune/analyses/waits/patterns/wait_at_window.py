"""Waits in the collective calls on a window: its creation, its fences and its release. SHMEM's barriers are fences."""

import numpy as np

from tracetune.analyses.waits.matching.collectives import CollectiveMeetings
from tracetune.analyses.waits.matching.missing import unless_recorded
from tracetune.analyses.waits.matching.one_sided import last_accesses_before_fences
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import CollectiveRule, Part, Roles, Waits
from tracetune.analyses.waits.patterns.groups import ONE_SIDED
from tracetune.basics.arrays import Array, find_equal, pick
from tracetune.traces.codes import OtherCollective
from tracetune.traces.trace import Trace


def _roles(meetings: CollectiveMeetings) -> Roles:
    """A library need not make these calls wait. It did so only if no rank left before the last one arrived."""
    held_all_ranks = meetings.held_all_ranks()
    return Roles(is_awaited=held_all_ranks, may_wait=held_all_ranks)


def _pattern(
    key: str, label: str, about: str, advice: str, colour: int, operation: OtherCollective, names: str
) -> Definition:
    rule = CollectiveRule(operations=(operation,), roles=_roles, needs_bytes=False, may_return_early=True)
    return Definition(
        key=key,
        label=label,
        about=about,
        advice=advice,
        colour=colour,
        group=ONE_SIDED,
        blame=Blame.LAST_TO_ARRIVE,
        found_by=rule,
        occurs_in=rule.occurs_in,
        missing_data=unless_recorded(names, "which ranks share a window", rule.occurs_in),
    )


def _until_last_access(trace: Trace, waits: Waits) -> tuple[Array, Array]:
    accesses = last_accesses_before_fences(trace)
    last_access = pick(accesses.time, find_equal([accesses.row], [waits.row]))
    return waits.start, np.where(last_access <= waits.leave, last_access, waits.start)


def _has_partners(trace: Trace) -> bool:
    return len(trace.partners) > 0


WAIT_AT_CREATE = _pattern(
    key="wait_at_create",
    label="Wait at window creation",
    about="A rank waits for the last one to arrive where a window is made.",
    advice="Make the window once, and use it again.",
    colour=0x29A383,
    operation=OtherCollective.WINDOW_CREATION,
    names=r"win_(create|allocate)\w*",
)

WAIT_AT_FENCE = _pattern(
    key="wait_at_fence",
    label="Wait at fence",
    about="A rank waits in MPI_Win_fence, or in a barrier of SHMEM, for the last one to arrive.",
    advice="Synchronise only the ranks that exchange data, as MPI_Win_post and MPI_Win_start do.",
    colour=0xAB4ABA,
    operation=OtherCollective.WINDOW_FENCE,
    names="win_fence",
)

EARLY_FENCE = Definition(
    key="early_fence",
    label="Early fence",
    about="The part of a wait at a fence in which an access to this rank was still to come.",
    colour=0xDC8FE8,
    group=ONE_SIDED,
    subtotal=WAIT_AT_FENCE,
    blame=Blame.LAST_TO_ARRIVE,
    found_by=Part(within=_until_last_access),
    occurs_in=WAIT_AT_FENCE.occurs_in,
    missing_data=unless_recorded("r?(put|get|accumulate)", "which rank an access goes to", _has_partners),
)

WAIT_AT_FREE = _pattern(
    key="wait_at_free",
    label="Wait at window release",
    about="A rank waits in MPI_Win_free for the last one to arrive.",
    advice="Keep the window, and use it again.",
    colour=0x8ECFBC,
    operation=OtherCollective.WINDOW_RELEASE,
    names="win_free",
)
