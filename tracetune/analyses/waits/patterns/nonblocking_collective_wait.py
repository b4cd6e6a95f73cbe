"""The wait for a non-blocking collective: the call that completes it begins before another rank has started it."""

import numpy as np

from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import mpi_calls
from tracetune.analyses.waits.matching.missing import unless_recorded
from tracetune.analyses.waits.matching.unrecorded import unrecorded_collectives
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, longest_of_each_call, waiting_for
from tracetune.analyses.waits.patterns.groups import COLLECTIVE
from tracetune.traces.trace import Trace


def _find(trace: Trace) -> Detection:
    # Who needs whom is as in the blocking form, which that module looks up in the table of patterns.
    from tracetune.analyses.waits.collectives import non_blocking_completions

    calls, late_calls = non_blocking_completions(trace)
    can_wait = ~mpi_calls(trace, call_kinds.TESTS)[calls.path]
    waits = longest_of_each_call(waiting_for(calls.take(can_wait), late_calls.take(can_wait)))
    return Detection(waits={NONBLOCKING_COLLECTIVE_WAIT.key: waits}, examined=[calls])


def _has_non_blocking_collectives(trace: Trace) -> bool:
    return not (np.all(trace.collectives.blocking) and np.all(unrecorded_collectives(trace).records.blocking))


NONBLOCKING_COLLECTIVE_WAIT = Definition(
    key="nonblocking_collective_wait",
    label="Wait for a non-blocking collective",
    tree_label="Non-blocking collective",
    about="A rank waits for the end of a non-blocking collective that another has not started.",
    advice="Start it earlier, or do more work before waiting for it.",
    colour=0x3D8F9E,
    group=COLLECTIVE,
    blame=Blame.PARTNER,
    found_by=Detector(find=_find),  # the collectives' own dependencies include the non-blocking ones
    occurs_in=_has_non_blocking_collectives,
    missing_data=unless_recorded(
        call_kinds.NON_BLOCKING_COLLECTIVES, "which non-blocking calls belong together", _has_non_blocking_collectives
    ),
)
