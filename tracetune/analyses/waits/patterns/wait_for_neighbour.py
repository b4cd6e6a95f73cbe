"""Wait for a neighbour: in a neighbourhood collective, a rank waits for the last of those that it receives from."""

import numpy as np

from tracetune.analyses.waits.matching.collectives import collective_meetings
from tracetune.analyses.waits.matching.missing import unless_recorded
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import OVERLAP_ADVICE, CollectiveRule, all_wait_for_all
from tracetune.analyses.waits.patterns.groups import COLLECTIVE
from tracetune.basics.arrays import Array, distinct, find_equal, ranges
from tracetune.traces.codes import OtherCollective, PartnerRole
from tracetune.traces.trace import Trace


def _calls_of_neighbours(trace: Trace) -> tuple[Array, Array]:
    """A rank's neighbours on a communicator never change, so any call that names them stands for all."""
    process = trace.locations.process
    process_count = len(trace.processes)
    named = trace.partners.take((trace.partners.role == PartnerRole.NEIGHBOUR) & (trace.partners.peer >= 0))
    naming_rank = named.communicator.astype(np.int64) * process_count + process[named.location]
    rank, neighbour = np.divmod(distinct(naming_rank * process_count + process[named.peer]), process_count)

    meetings = collective_meetings(trace)
    calls = np.flatnonzero(meetings.records.operation == OtherCollective.NEIGHBOURHOOD)
    caller = process[meetings.records.location[calls]]
    calling_rank = meetings.records.communicator[calls].astype(np.int64) * process_count + caller
    first = np.searchsorted(rank, calling_rank)
    stop = np.searchsorted(rank, calling_rank, "right")
    needing = np.repeat(calls, stop - first)
    needed = find_equal([meetings.number[calls], caller], [meetings.number[needing], neighbour[ranges(first, stop)]])
    return needing[needed >= 0], calls[needed[needed >= 0]]


def _names_neighbours(trace: Trace) -> bool:
    return bool(np.any(trace.partners.role == PartnerRole.NEIGHBOUR))


_RULE = CollectiveRule(
    operations=(OtherCollective.NEIGHBOURHOOD,),
    roles=all_wait_for_all,
    needs_bytes=False,
    needed_calls=_calls_of_neighbours,
)

WAIT_FOR_NEIGHBOUR = Definition(
    key="wait_for_neighbour",
    label="Wait for a neighbour",
    about="A rank waits in a neighbourhood collective for the last of its neighbours.",
    advice=OVERLAP_ADVICE,
    colour=0x6E56CF,
    group=COLLECTIVE,
    blame=Blame.PARTNER,
    found_by=_RULE,
    occurs_in=_RULE.occurs_in,
    missing_data=unless_recorded(r"neighbor_\w+", "which ranks are neighbours", _names_neighbours),
)
