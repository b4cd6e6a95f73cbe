"""Wait at Alltoallv: like a wait at N×N, but a rank needs data only from some others, and no record says from which."""

import numpy as np

from tracetune.analyses.waits.matching.collectives import CollectiveMeetings
from tracetune.analyses.waits.matching.missing import missing_collectives
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import OVERLAP_ADVICE, CollectiveRule, all_wait_for_all
from tracetune.analyses.waits.patterns.groups import COLLECTIVE
from tracetune.basics.arrays import Array, latest_before


def _late_call_of_early_leavers(meetings: CollectiveMeetings) -> Array:
    """A rank that left before the last one arrived is taken to have needed the last that came in time."""
    records = meetings.records
    late_call = np.full(len(records), -1)
    left_early = ~meetings.left_after_last_arrival()
    if left_early.any():
        time = np.concatenate([records.time, records.end_time[left_early]])
        meeting = np.concatenate([meetings.number, meetings.number[left_early]])
        late_call[left_early] = latest_before([meeting], time, np.arange(len(time)) < len(records))[len(records) :]
    return late_call


_RULE = CollectiveRule(
    operations=("Alltoallv", "Alltoallw"),
    roles=all_wait_for_all,
    may_return_early=True,
    late_call=_late_call_of_early_leavers,
)

WAIT_AT_ALLTOALLV = Definition(
    key="wait_at_alltoallv",
    label="Wait at Alltoallv",
    about="A rank waits in MPI_Alltoallv or MPI_Alltoallw for the last one to arrive.",
    advice=OVERLAP_ADVICE,
    colour=0x5B8DEF,
    group=COLLECTIVE,
    blame=Blame.LAST_TO_ARRIVE,
    found_by=_RULE,
    occurs_in=_RULE.occurs_in,
    missing_data=missing_collectives,
)
