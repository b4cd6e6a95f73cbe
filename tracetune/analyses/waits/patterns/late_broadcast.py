"""Late broadcast: ranks enter a broadcast or a scatter before its root does."""

from tracetune.analyses.waits.matching.collectives import CollectiveMeetings
from tracetune.analyses.waits.matching.missing import missing_collectives
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import CollectiveRule, Roles
from tracetune.analyses.waits.patterns.groups import COLLECTIVE


def _roles(meetings: CollectiveMeetings) -> Roles:
    records = meetings.records
    is_root = records.root == records.location
    return Roles(is_awaited=is_root, may_wait=~is_root & (records.bytes_received > 0))


_RULE = CollectiveRule(operations=("Bcast", "Scatter", "Scatterv"), roles=_roles)

LATE_BROADCAST = Definition(
    key="late_broadcast",
    label="Late broadcast",
    about="A rank waits in a broadcast or scatter for the root.",
    advice="Let the root get there sooner, or let each rank compute the data itself.",
    colour=0x12A594,
    group=COLLECTIVE,
    blame=Blame.PARTNER,
    found_by=_RULE,
    occurs_in=_RULE.occurs_in,
    missing_data=missing_collectives,
)
