"""Lock wait: a thread asks for an OpenMP lock or a critical section while another thread holds it."""

from collections.abc import Iterator

from tracetune.analyses.waits.matching.dependencies import Dependencies, one_to_one
from tracetune.analyses.waits.matching.missing import missing_omp_barriers
from tracetune.analyses.waits.matching.threads import omp_lock_handovers
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, waiting_for
from tracetune.analyses.waits.patterns.groups import OPENMP, has_openmp
from tracetune.traces.trace import Trace


def _find(trace: Trace) -> Detection:
    handovers = omp_lock_handovers(trace)
    return Detection(waits={OMP_LOCK_WAIT.key: waiting_for(handovers.acquiring, handovers.releasing)})


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    """The threads take a lock in the same order as in the recorded run."""
    handovers = omp_lock_handovers(trace)
    yield one_to_one(awaited=handovers.releasing, waiting=handovers.acquiring)


def _has_locks(trace: Trace) -> bool:
    return has_openmp(trace) and len(trace.locks) > 0


def _missing_locks(trace: Trace) -> str:
    """A trace without lock records has no lock waits, unless its tool recorded no OpenMP synchronisation at all."""
    return "" if len(trace.locks) > 0 else missing_omp_barriers(trace)


OMP_LOCK_WAIT = Definition(
    key="omp_lock_wait",
    label="Lock wait",
    about="A thread waits for another to leave a critical section or release a lock.",
    advice="Shorten the critical section, or replace it with a reduction, atomics or finer locks.",
    colour=0x866347,
    group=OPENMP,
    blame=Blame.LOCK_HOLDER,
    found_by=Detector(find=_find, dependencies=_dependencies),
    occurs_in=_has_locks,
    missing_data=_missing_locks,
)
