"""The kinds of waiting, and the table of their instances."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tracetune.analyses.aggregate.spans import Spans
from tracetune.analyses.waits.sites import Sites
from tracetune.basics.arrays import I32, I64, U8, Array


class Pattern(IntEnum):
    LATE_SENDER = 0
    WRONG_ORDER_SAME_SOURCE = 1
    WRONG_ORDER_DIFFERENT_SOURCES = 2
    LATE_SENDER_PROBE = 3
    LATE_RECEIVER = 4
    WAIT_AT_BARRIER = 5
    WAIT_AT_NXN = 6
    LATE_BROADCAST = 7
    EARLY_REDUCE = 8
    EARLY_SCAN = 9
    WAIT_AT_FINALIZE = 10
    BARRIER_COMPLETION = 11
    NXN_COMPLETION = 12
    OMP_IMPLICIT_BARRIER_WAIT = 13
    OMP_EXPLICIT_BARRIER_WAIT = 14
    OMP_LOCK_WAIT = 15

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def label(self) -> str:
        return _WORDS[self][0]

    @property
    def about(self) -> str:
        return _WORDS[self][1]


_WORDS = {
    Pattern.LATE_SENDER: ("Late sender", "A receive waits for a send that has not begun."),
    Pattern.WRONG_ORDER_SAME_SOURCE: (
        "Wrong order, same source",
        "A late sender, while an earlier message from the same rank lay ready.",
    ),
    Pattern.WRONG_ORDER_DIFFERENT_SOURCES: (
        "Wrong order, different sources",
        "A late sender, while an earlier message from another rank lay ready.",
    ),
    Pattern.LATE_SENDER_PROBE: ("Late sender in a probe", "MPI_Probe waits for a send that has not begun."),
    Pattern.LATE_RECEIVER: ("Late receiver", "A send waits for its receive to be posted."),
    Pattern.WAIT_AT_BARRIER: ("Wait at barrier", "A rank waits in MPI_Barrier for the last one to arrive."),
    Pattern.WAIT_AT_NXN: ("Wait at N×N", "A rank waits in a call such as MPI_Allreduce for the last one to arrive."),
    Pattern.LATE_BROADCAST: ("Late broadcast", "A rank waits in a broadcast or scatter for the root."),
    Pattern.EARLY_REDUCE: ("Early reduce", "The root of a reduce or gather waits for the last sender."),
    Pattern.EARLY_SCAN: ("Early scan", "A rank waits in a scan for a lower rank."),
    Pattern.WAIT_AT_FINALIZE: ("Wait at finalize", "A rank waits in MPI_Finalize for the last one to arrive."),
    Pattern.BARRIER_COMPLETION: ("Barrier completion", "Time in MPI_Barrier after the first rank has left it."),
    Pattern.NXN_COMPLETION: ("N×N completion", "Time in a call such as MPI_Allreduce after the first rank has left."),
    Pattern.OMP_IMPLICIT_BARRIER_WAIT: (
        "Wait at implicit barrier",
        "A thread waits at the end of an OpenMP construct for the last of its team.",
    ),
    Pattern.OMP_EXPLICIT_BARRIER_WAIT: (
        "Wait at explicit barrier",
        "A thread waits at an OpenMP barrier for the last of its team.",
    ),
    Pattern.OMP_LOCK_WAIT: ("Lock wait", "A thread waits for another to leave a critical section or release a lock."),
}

WRONG_ORDER = (Pattern.WRONG_ORDER_SAME_SOURCE, Pattern.WRONG_ORDER_DIFFERENT_SOURCES)
LATE_SENDERS = (Pattern.LATE_SENDER, *WRONG_ORDER)
MPI_WAITS = tuple(pattern for pattern in Pattern if pattern <= Pattern.WAIT_AT_FINALIZE)
COMPLETIONS = (Pattern.BARRIER_COMPLETION, Pattern.NXN_COMPLETION)
OMP_WAITS = (Pattern.OMP_IMPLICIT_BARRIER_WAIT, Pattern.OMP_EXPLICIT_BARRIER_WAIT, Pattern.OMP_LOCK_WAIT)
# The critical path and the delay costs pass over these, as Scalasca's do.
NOT_FOLLOWED = (Pattern.EARLY_SCAN, Pattern.WAIT_AT_FINALIZE, Pattern.LATE_SENDER_PROBE, *COMPLETIONS)


@dataclass(frozen=True, eq=False)
class Waits(Spans):
    """`row` is the first of the waiting call."""

    pattern: U8
    leave: I64  # when the waiting call returned
    cause: I32  # the location that was late, or -1
    cause_row: I64  # the first of the call that it was late for
    cause_leave: I64

    def of_kinds(self, patterns: tuple[Pattern, ...]) -> Array:
        chosen: Array = np.isin(np.arange(len(Pattern)), patterns)[self.pattern]
        return chosen


def waiting(pattern: Pattern | Array, calls: Sites, late: Sites, until: Array | None = None) -> Waits:
    """Each call waits from its start until the late one's, and at most to its own end. Some waits may be empty."""
    return Waits.of(
        location=calls.location,
        row=calls.row,
        start=calls.start,
        end=np.clip(late.start if until is None else until, calls.start, calls.end),
        path=calls.path,
        pattern=pattern,
        leave=calls.end,
        cause=late.location,
        cause_row=late.row,
        cause_leave=late.end,
    )
