"""Early reduce: the root enters a reduce or a gather before the ranks that send to it."""

from tracetune.analyses.waits.matching.collectives import CollectiveMeetings
from tracetune.analyses.waits.matching.missing import missing_collectives
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import OVERLAP_ADVICE, CollectiveRule, Roles
from tracetune.analyses.waits.patterns.groups import COLLECTIVE


def _roles(meetings: CollectiveMeetings) -> Roles:
    records = meetings.records
    is_root = records.root == records.location
    return Roles(is_awaited=~is_root & (records.bytes_sent > 0), may_wait=is_root)


_RULE = CollectiveRule(operations=("Reduce", "Gather", "Gatherv"), roles=_roles)

EARLY_REDUCE = Definition(
    key="early_reduce",
    label="Early reduce",
    about="The root of a reduce or gather waits for the last sender.",
    advice=OVERLAP_ADVICE,
    colour=0x46A758,
    group=COLLECTIVE,
    blame=Blame.PARTNER,
    found_by=_RULE,
    occurs_in=_RULE.occurs_in,
    missing_data=missing_collectives,
)
