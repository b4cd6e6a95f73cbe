"""Waits at OpenMP's barriers: the implicit ones that end a construct, and the explicit ones."""

from collections.abc import Iterator
from dataclasses import replace

from tracetune.analyses.contents.call_kinds import omp_barriers
from tracetune.analyses.waits.matching.dependencies import Dependencies, all_to_all
from tracetune.analyses.waits.matching.meetings import Meetings
from tracetune.analyses.waits.matching.missing import missing_omp_barriers
from tracetune.analyses.waits.matching.openmp import barrier_meetings
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, waiting_for_the_last
from tracetune.analyses.waits.patterns.groups import OPENMP
from tracetune.traces.trace import Trace


def _find(trace: Trace) -> Detection:
    waits = waiting_for_the_last(barrier_meetings(trace))
    is_implicit_path, _ = omp_barriers(trace)
    is_implicit = is_implicit_path[waits.path]
    return Detection(
        waits={
            OMP_IMPLICIT_BARRIER_WAIT.key: waits.take(is_implicit),
            OMP_EXPLICIT_BARRIER_WAIT.key: waits.take(~is_implicit),
        }
    )


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    """Threads run tasks in a barrier, and a thread has arrived only when it has finished its last task there."""
    barriers = barrier_meetings(trace)
    last_row = barriers.calls.last_row
    after_tasks = replace(barriers.calls, row=last_row, start=trace.rows.time[last_row])
    yield all_to_all(Meetings(barriers.number, after_tasks), is_strict=True)


def _has_implicit_barriers(trace: Trace) -> bool:
    is_implicit, _ = omp_barriers(trace)
    return bool(is_implicit.any())


def _has_explicit_barriers(trace: Trace) -> bool:
    _, is_explicit = omp_barriers(trace)
    return bool(is_explicit.any())


_DETECTOR = Detector(find=_find, dependencies=_dependencies, meetings=barrier_meetings)

OMP_IMPLICIT_BARRIER_WAIT = Definition(
    key="omp_implicit_barrier_wait",
    label="Wait at implicit barrier",
    about="A thread waits at the end of an OpenMP construct for the last of its team.",
    colour=0xE9B23C,
    group=OPENMP,
    blame=Blame.LAST_TO_ARRIVE,
    found_by=_DETECTOR,
    occurs_in=_has_implicit_barriers,
    missing_data=missing_omp_barriers,
)

OMP_EXPLICIT_BARRIER_WAIT = Definition(
    key="omp_explicit_barrier_wait",
    label="Wait at explicit barrier",
    about="A thread waits at an OpenMP barrier for the last of its team.",
    colour=0xB8872E,
    group=OPENMP,
    blame=Blame.LAST_TO_ARRIVE,
    found_by=_DETECTOR,
    occurs_in=_has_explicit_barriers,
    missing_data=missing_omp_barriers,
)
