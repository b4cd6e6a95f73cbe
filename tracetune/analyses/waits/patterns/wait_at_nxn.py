"""Wait at N×N: in an operation where every rank needs data from every other, they all wait for the last one."""

from tracetune.analyses.waits.matching.collectives import CollectiveMeetings
from tracetune.analyses.waits.matching.missing import missing_collectives
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import OVERLAP_ADVICE, CollectiveRule, Roles
from tracetune.analyses.waits.patterns.groups import COLLECTIVE, COMPLETION


def _roles(meetings: CollectiveMeetings) -> Roles:
    """All ranks wait for all, unless one of them left before the last one arrived.

    The operation then did not synchronise them all, so only ranks that receive bytes wait, for ranks that send some.
    """
    records = meetings.records
    held_all_ranks = meetings.held_all_ranks()
    return Roles(
        is_awaited=held_all_ranks | (records.bytes_sent > 0),
        may_wait=held_all_ranks | (records.bytes_received > 0),
    )


_RULE = CollectiveRule(
    operations=("Allreduce", "Allgather", "Allgatherv", "Alltoall", "Reduce_scatter", "Reduce_scatter_block"),
    roles=_roles,
)

WAIT_AT_NXN = Definition(
    key="wait_at_nxn",
    label="Wait at N×N",
    about="A rank waits in a call such as MPI_Allreduce for the last one to arrive.",
    advice=OVERLAP_ADVICE,
    colour=0x3E63DD,
    group=COLLECTIVE,
    blame=Blame.LAST_TO_ARRIVE,
    found_by=_RULE,
    occurs_in=_RULE.occurs_in,
    missing_data=missing_collectives,
)

NXN_COMPLETION = Definition(
    key="nxn_completion",
    label="N×N completion",
    about="Time in a call such as MPI_Allreduce after the first rank has left.",
    colour=0xA3B5F2,
    group=COMPLETION,
    blame=Blame.NONE,
    found_by=_RULE,
    occurs_in=_RULE.occurs_in,
    missing_data=missing_collectives,
)
