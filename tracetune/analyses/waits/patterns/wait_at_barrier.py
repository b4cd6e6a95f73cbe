"""Wait at barrier: ranks wait in MPI_Barrier for the last one. Its completion is the time that they take to leave."""

from tracetune.analyses.waits.matching.missing import missing_collectives
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import CollectiveRule, all_wait_for_all
from tracetune.analyses.waits.patterns.groups import COLLECTIVE, COMPLETION

_RULE = CollectiveRule(operations=("Barrier",), roles=all_wait_for_all, needs_bytes=False)

WAIT_AT_BARRIER = Definition(
    key="wait_at_barrier",
    label="Wait at barrier",
    about="A rank waits in MPI_Barrier for the last one to arrive.",
    advice="Check whether the barrier is needed at all.",
    colour=0x8E4EC6,
    group=COLLECTIVE,
    blame=Blame.LAST_TO_ARRIVE,
    found_by=_RULE,
    occurs_in=_RULE.occurs_in,
    missing_data=missing_collectives,
)

BARRIER_COMPLETION = Definition(
    key="barrier_completion",
    label="Barrier completion",
    about="Time in MPI_Barrier after the first rank has left it.",
    colour=0xCBA9EA,
    group=COMPLETION,
    blame=Blame.NONE,
    found_by=_RULE,
    occurs_in=_RULE.occurs_in,
    missing_data=missing_collectives,
)
