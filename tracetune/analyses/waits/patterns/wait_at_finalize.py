"""Wait at finalize: MPI_Finalize acts as a barrier, so the ranks wait there for the last one."""

from collections.abc import Iterator

from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import mpi_calls
from tracetune.analyses.waits.matching.dependencies import Dependencies, all_to_all
from tracetune.analyses.waits.matching.meetings import finalize_meeting
from tracetune.analyses.waits.matching.missing import nothing_missing
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, waiting_for_the_last
from tracetune.analyses.waits.patterns.groups import COLLECTIVE
from tracetune.traces.trace import Trace


def _find(trace: Trace) -> Detection:
    return Detection(waits={WAIT_AT_FINALIZE.key: waiting_for_the_last(finalize_meeting(trace))})


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    yield all_to_all(finalize_meeting(trace), is_strict=False)


def _calls_finalize(trace: Trace) -> bool:
    return bool(mpi_calls(trace, call_kinds.FINALIZE).any())


WAIT_AT_FINALIZE = Definition(
    key="wait_at_finalize",
    label="Wait at finalize",
    about="A rank waits in MPI_Finalize for the last one to arrive.",
    colour=0x8D8D86,
    group=COLLECTIVE,
    blame=Blame.NONE,
    found_by=Detector(find=_find, dependencies=_dependencies),
    occurs_in=_calls_finalize,
    missing_data=nothing_missing,
)
