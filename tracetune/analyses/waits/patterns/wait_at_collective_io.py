"""Wait at collective I/O: ranks that open, read, write or close a file together wait for the last one."""

import numpy as np

from tracetune.analyses.waits.matching.collectives import CollectiveMeetings
from tracetune.analyses.waits.matching.missing import unless_recorded
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import CollectiveRule, Roles
from tracetune.analyses.waits.patterns.groups import COLLECTIVE
from tracetune.traces.codes import OtherCollective


def _roles(meetings: CollectiveMeetings) -> Roles:
    """A library may let each rank do its own I/O. One that was done before the last arrived did not wait."""
    return Roles(is_awaited=np.ones(len(meetings.calls), bool), may_wait=meetings.left_after_last_arrival())


_RULE = CollectiveRule(operations=(OtherCollective.FILE,), roles=_roles, needs_bytes=False, may_return_early=True)

WAIT_AT_COLLECTIVE_IO = Definition(
    key="wait_at_collective_io",
    label="Wait at collective I/O",
    about="A rank waits in a collective call of MPI-IO for the last one to arrive.",
    advice="Use the non-blocking form and compute meanwhile, or write less often.",
    colour=0x0D74CE,
    group=COLLECTIVE,
    blame=Blame.LAST_TO_ARRIVE,
    found_by=_RULE,
    occurs_in=_RULE.occurs_in,
    missing_data=unless_recorded(r"file_\w+_(all|ordered)", "which ranks share a file", _RULE.occurs_in),
)
