"""The table of wait patterns.

To add a pattern, write a file in this folder with its `Definition`, and give it a row in `Pattern`. Its metric, its
colour on the timeline, and its part in the critical path, the delay costs, the replay, the health checks and the
findings all follow from that. `late_receiver.py` is an example with a detector of its own, and `late_broadcast.py`
is one for a collective operation.
"""

from enum import IntEnum
from typing import Any, Self

from tracetune.analyses.waits.patterns import (
    blocked_read,
    device_wait,
    early_reduce,
    early_scan,
    late_broadcast,
    late_post,
    late_receiver,
    late_sender,
    late_sender_probe,
    lock_contention,
    nonblocking_collective_wait,
    omp_barrier_wait,
    omp_lock_wait,
    polling,
    thread_waits,
    wait_at_alltoallv,
    wait_at_barrier,
    wait_at_collective_io,
    wait_at_finalize,
    wait_at_nxn,
    wait_at_window,
    wait_for_neighbour,
)
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.groups import Group, Total


class Pattern(IntEnum):
    """The rows are in the order of the metric tree. A pattern's number is its position, which no file stores."""

    LATE_SENDER = late_sender.LATE_SENDER
    WRONG_ORDER_SAME_SOURCE = late_sender.WRONG_ORDER_SAME_SOURCE
    WRONG_ORDER_DIFFERENT_SOURCES = late_sender.WRONG_ORDER_DIFFERENT_SOURCES
    LATE_SENDER_PROBE = late_sender_probe.LATE_SENDER_PROBE
    LATE_RECEIVER = late_receiver.LATE_RECEIVER
    POLLING = polling.POLLING
    WAIT_AT_BARRIER = wait_at_barrier.WAIT_AT_BARRIER
    WAIT_AT_NXN = wait_at_nxn.WAIT_AT_NXN
    LATE_BROADCAST = late_broadcast.LATE_BROADCAST
    EARLY_REDUCE = early_reduce.EARLY_REDUCE
    EARLY_SCAN = early_scan.EARLY_SCAN
    WAIT_AT_ALLTOALLV = wait_at_alltoallv.WAIT_AT_ALLTOALLV
    WAIT_FOR_NEIGHBOUR = wait_for_neighbour.WAIT_FOR_NEIGHBOUR
    NONBLOCKING_COLLECTIVE_WAIT = nonblocking_collective_wait.NONBLOCKING_COLLECTIVE_WAIT
    WAIT_AT_COLLECTIVE_IO = wait_at_collective_io.WAIT_AT_COLLECTIVE_IO
    WAIT_AT_CREATE = wait_at_window.WAIT_AT_CREATE
    WAIT_AT_FENCE = wait_at_window.WAIT_AT_FENCE
    EARLY_FENCE = wait_at_window.EARLY_FENCE
    WAIT_AT_FREE = wait_at_window.WAIT_AT_FREE
    LATE_POST = late_post.LATE_POST
    EARLY_WAIT = late_post.EARLY_WAIT
    LATE_COMPLETE = late_post.LATE_COMPLETE
    LOCK_CONTENTION = lock_contention.LOCK_CONTENTION
    WAIT_AT_FINALIZE = wait_at_finalize.WAIT_AT_FINALIZE
    BARRIER_COMPLETION = wait_at_barrier.BARRIER_COMPLETION
    NXN_COMPLETION = wait_at_nxn.NXN_COMPLETION
    OMP_IMPLICIT_BARRIER_WAIT = omp_barrier_wait.OMP_IMPLICIT_BARRIER_WAIT
    OMP_EXPLICIT_BARRIER_WAIT = omp_barrier_wait.OMP_EXPLICIT_BARRIER_WAIT
    OMP_LOCK_WAIT = omp_lock_wait.OMP_LOCK_WAIT
    MUTEX_CONTENTION = thread_waits.MUTEX_CONTENTION
    CONDITION_WAIT = thread_waits.CONDITION_WAIT
    JOIN_WAIT = thread_waits.JOIN_WAIT
    BLOCKED_READ = blocked_read.BLOCKED_READ
    DEVICE_WAIT = device_wait.DEVICE_WAIT

    definition: Definition

    def __new__(cls, definition: Any) -> Self:
        """Numbers the rows as the class is built. Afterwards `Pattern(number)` looks one up, as with any enum."""
        number = len(cls.__members__)
        pattern = int.__new__(cls, number)
        pattern._value_ = number
        pattern.definition = definition
        return pattern

    @property
    def key(self) -> str:
        return self.definition.key

    @property
    def label(self) -> str:
        return self.definition.label

    @property
    def about(self) -> str:
        return self.definition.about

    @property
    def colour(self) -> int:
        return self.definition.colour

    @property
    def group(self) -> Group:
        return self.definition.group


def patterns_in(group: Group) -> tuple[Pattern, ...]:
    return tuple(pattern for pattern in Pattern if pattern.group is group)


def patterns_with(*blames: Blame) -> tuple[Pattern, ...]:
    return tuple(pattern for pattern in Pattern if pattern.definition.blame in blames)


GROUPS: tuple[Group, ...] = tuple(dict.fromkeys(pattern.group for pattern in Pattern))
# The metrics, such as `mpi_wait`, that together hold all waiting exactly once.
WAITING_TOTALS: tuple[Total, ...] = tuple(dict.fromkeys(group.total for group in GROUPS if group.is_waiting))
# The activities of the calls in which some pattern looks for waits.
WAITING_ACTIVITIES = tuple(dict.fromkeys(activity for group in GROUPS for activity in group.activities))
RUNS_OF_CALLS = tuple(pattern for pattern in Pattern if pattern.definition.spans_calls)
COMPLETIONS = tuple(pattern for pattern in Pattern if not pattern.group.is_waiting)
