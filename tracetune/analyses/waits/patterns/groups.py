"""The groups that wait patterns belong to, and the metrics that sum them.

A pattern of a new family, such as the reads of pipes, defines a `Group` and a `Total` like these in its own file.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tracetune.analyses.contents.call_kinds import COMMUNICATION_ACTIVITIES, MPI_ACTIVITIES, has_mpi
from tracetune.analyses.contents.records import has_time_in
from tracetune.analyses.waits.matching.missing import (
    missing_collectives,
    missing_communication,
    missing_omp_barriers,
    missing_thread_records,
)
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace


class Rest(NamedTuple):
    """A metric of the time that a run-time spends not waiting. With the waiting, it adds up to their parent."""

    key: str
    label: str
    about: str
    activities: tuple[Activity, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Total:
    """A metric that is the sum of the patterns below it in the metric tree."""

    key: str
    label: str
    about: str
    parent: str  # the key of a part of the time, such as `mpi_time`, or of the pattern that this is a part of
    missing_data: Callable[[Trace], str]  # why this trace cannot show it, or an empty text
    occurs_in: Callable[[Trace], bool] | None = None  # by default, it occurs wherever one of its patterns does
    rest: Rest | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Group:
    total: Total
    activities: tuple[Activity, ...]  # of the calls that wait; an exported wait gets the first
    links_locations: Callable[[Trace], bool]  # whether it gives this trace a critical path and delay costs to show
    weakened_by: str = ""  # the key of the health check that counts its unmatched records
    is_waiting: bool = True  # False for time that is charged like a wait, but that no other location causes


def has_openmp(trace: Trace) -> bool:
    return Activity.OPENMP in trace.activities


def _has_teams(trace: Trace) -> bool:
    return len(trace.teams) > 0


def _has_thread_calls(trace: Trace) -> bool:
    return Activity.THREADS in trace.activities


def _has_thread_records(trace: Trace) -> bool:
    return _has_thread_calls(trace) and not missing_thread_records(trace)


def _communicates(trace: Trace) -> bool:
    return has_time_in(trace, COMMUNICATION_ACTIVITIES)


MPI_WAIT = Total(
    key="mpi_wait",
    label="Waiting",
    about="MPI time before the other side has arrived.",
    parent="mpi_time",
    missing_data=missing_communication,
    occurs_in=has_mpi,
)
MPI_COMPLETION = Total(
    key="mpi_completion",
    label="Completion",
    about="Time in a collective operation after the first rank has left it.",
    parent="mpi_time",
    missing_data=missing_collectives,
)
OMP_WAIT = Total(
    key="omp_wait",
    label="Waiting",
    about="OpenMP time spent waiting for a thread.",
    parent="omp_time",
    missing_data=missing_omp_barriers,
    occurs_in=has_openmp,
    rest=Rest(
        key="omp_overhead",
        label="Overhead",
        about="Forks and joins, and the time in barriers, locks and task management that is not waiting.",
        activities=(Activity.OPENMP,),
    ),
)
THREAD_WAIT = Total(
    key="thread_wait",
    label="Waiting",
    about="Time in which a thread waits for a known other one to release a lock, signal a condition or end.",
    parent="thread_sync_time",
    missing_data=missing_thread_records,
    occurs_in=_has_thread_calls,
    rest=Rest(
        key="thread_sync_rest",
        label="Not examined",
        about="The calls' own work, and waits whose other side the trace does not name, as in a barrier.",
        activities=(Activity.THREADS,),
    ),
)

POINT_TO_POINT = Group(
    total=MPI_WAIT,
    activities=MPI_ACTIVITIES,
    links_locations=has_mpi,
    weakened_by="unmatched_messages",
)
COLLECTIVE = Group(
    total=MPI_WAIT,
    activities=MPI_ACTIVITIES,
    links_locations=has_mpi,
    weakened_by="unmatched_collectives",
)
ONE_SIDED = Group(
    total=MPI_WAIT,
    activities=COMMUNICATION_ACTIVITIES,
    links_locations=_communicates,
    weakened_by="unmatched_collectives",
)
COMPLETION = Group(
    total=MPI_COMPLETION,
    activities=MPI_ACTIVITIES,
    links_locations=has_mpi,
    weakened_by="unmatched_collectives",
    is_waiting=False,
)
OPENMP = Group(
    total=OMP_WAIT,
    activities=(Activity.OPENMP,),
    links_locations=_has_teams,
)
THREADS = Group(
    total=THREAD_WAIT,
    activities=(Activity.THREADS,),
    links_locations=_has_thread_records,
)
