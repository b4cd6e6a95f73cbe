"""Early scan: a rank enters a scan before one of the lower ranks, whose values it needs."""

import numpy as np

from tracetune.analyses.waits.matching.collectives import CollectiveMeetings
from tracetune.analyses.waits.matching.missing import missing_collectives
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import OVERLAP_ADVICE, CollectiveRule, all_wait_for_all
from tracetune.analyses.waits.patterns.groups import COLLECTIVE
from tracetune.basics.arrays import Array


def _latest_up_to_own_rank(meetings: CollectiveMeetings) -> Array:
    """For each call, the index of the call that began last among the ranks up to its own."""
    count = len(meetings.records)
    by_time = np.argsort(meetings.records.time, kind="stable")
    place_in_time = np.empty(count, np.int64)
    place_in_time[by_time] = np.arange(count)
    # One running maximum serves all meetings, because the keys of each meeting exceed those of the meeting before.
    # The keys hold places instead of times, so that they cannot overflow.
    running_maximum = np.maximum.accumulate(meetings.number * count + place_in_time)
    latest: Array = by_time[running_maximum % max(count, 1)]
    return latest


_RULE = CollectiveRule(operations=("Scan", "Exscan"), roles=all_wait_for_all, late_call=_latest_up_to_own_rank)

EARLY_SCAN = Definition(
    key="early_scan",
    label="Early scan",
    about="A rank waits in a scan for a lower rank.",
    advice=OVERLAP_ADVICE,
    colour=0x00A2C7,
    group=COLLECTIVE,
    blame=Blame.NONE,
    found_by=_RULE,
    occurs_in=_RULE.occurs_in,
    missing_data=missing_collectives,
)
