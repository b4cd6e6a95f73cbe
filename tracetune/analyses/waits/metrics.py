"""The part of the metric tree that tells waiting from the rest."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.quantities import Quantity, Remainder, Seconds
from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import (
    MPI_ACTIVITIES,
    has_mpi,
    mpi_calls,
    omp_barriers,
    omp_parallel_regions,
)
from tracetune.analyses.waits import quantities
from tracetune.analyses.waits.collectives import pattern_of
from tracetune.analyses.waits.patterns import COMPLETIONS, LATE_SENDERS, MPI_WAITS, OMP_WAITS, WRONG_ORDER, Pattern
from tracetune.analyses.waits.quantities import MpiTimeOn, Waiting
from tracetune.basics.units import Unit
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

_RECEIVES = r"i?m?recv|sendrecv\w*"
_COLLECTIVES = r"barrier|bcast|(all)?(gather|reduce)\w*|scatterv?|alltoall\w?|(ex)?scan"
_SHORT_LABELS = {Pattern.WRONG_ORDER_SAME_SOURCE: "Same source", Pattern.WRONG_ORDER_DIFFERENT_SOURCES: "Other source"}


def missing_messages(trace: Trace) -> str:
    """Why waiting for messages cannot be told, or nothing."""
    if mpi_calls(trace, _RECEIVES).any() and len(trace.sends) + len(trace.receives) + len(trace.collectives) == 0:
        return "this trace has MPI calls but no message records"
    if len(trace.sends) + len(trace.receives) > 0 and not np.any(trace.sends.receive >= 0):
        return "no message in this trace has both of its ends recorded"
    return ""


def missing_collectives(trace: Trace) -> str:
    unrecorded = len(trace.collectives) == 0 and mpi_calls(trace, _COLLECTIVES).any()
    return "this trace has collective calls but no records of them" if unrecorded else ""


def missing_communication(trace: Trace) -> str:
    """Why nothing can be said about who waits for whom, or nothing."""
    has_records = len(trace.collectives) > 0 or np.any(trace.sends.receive >= 0)
    return "" if has_records else missing_messages(trace) or missing_collectives(trace)


def wait_metrics(trace: Trace) -> Iterator[Metric]:
    """Each part of `mpi_time` and `omp_time` is a child of it, and the children add up to it."""
    yield from _mpi(trace)
    yield from _openmp(trace)
    is_parallel = np.count_nonzero(trace.is_thread) > 1 and (has_mpi(trace) or len(trace.teams) > 0)
    reason = missing_communication(trace)
    about = "Time on the chain of work that decides the runtime. Only shortening this shortens the run."
    yield _seconds("critical_path", "Critical path", about, quantities.CriticalPath(), None, is_parallel, reason)
    about = "The waiting that this code causes on other locations, directly or by making them late in turn."
    yield _seconds("delay_cost", "Delay cost", about, quantities.DelayCost(), None, is_parallel, reason)


def _seconds(
    key: str, label: str, about: str, amount: Quantity, parent: str | None, relevant: object, unavailable: str = ""
) -> Metric:
    return Metric(
        key, label, Unit.SECONDS, about, amount, parent=parent, relevant=bool(relevant), unavailable=unavailable
    )


def _pattern(pattern: Pattern, parent: str, relevant: object, unavailable: str = "") -> Metric:
    amount = Waiting(LATE_SENDERS if pattern is Pattern.LATE_SENDER else (pattern,))
    label = _SHORT_LABELS.get(pattern, pattern.label)
    return _seconds(pattern.key, label, pattern.about, amount, parent, relevant, unavailable)


def _mpi(trace: Trace) -> Iterator[Metric]:
    mpi, nothing = has_mpi(trace), missing_communication(trace)
    no_messages, no_collectives = missing_messages(trace), missing_collectives(trace)
    messages = mpi and (len(trace.sends) > 0 or bool(no_messages))
    kinds = set(np.unique(pattern_of(trace.collectives)).tolist())
    waiting, completion = Waiting(MPI_WAITS), Waiting(COMPLETIONS)

    about = "MPI time before the other side has arrived."
    yield _seconds("mpi_wait", "Waiting", about, waiting, "mpi_time", mpi, nothing)
    yield _pattern(Pattern.LATE_SENDER, "mpi_wait", messages, no_messages)
    about = "The late senders during which a message that was sent earlier, and is received later, lay ready."
    ordered = messages and not no_messages
    yield _seconds("wrong_order", "Wrong order", about, Waiting(WRONG_ORDER), "late_sender", ordered, no_messages)
    yield from (_pattern(each, "wrong_order", ordered, no_messages) for each in WRONG_ORDER)
    yield _pattern(Pattern.LATE_SENDER_PROBE, "mpi_wait", mpi_calls(trace, call_kinds.PROBES).any(), no_messages)
    yield _pattern(Pattern.LATE_RECEIVER, "mpi_wait", messages, no_messages)
    for pattern in map(Pattern, range(Pattern.WAIT_AT_BARRIER, Pattern.WAIT_AT_FINALIZE)):
        yield _pattern(pattern, "mpi_wait", pattern in kinds, no_collectives)
    yield _pattern(Pattern.WAIT_AT_FINALIZE, "mpi_wait", mpi_calls(trace, call_kinds.FINALIZE).any())

    about = "Time in a collective operation after the first rank has left it."
    begun = [pattern in kinds for pattern in (Pattern.WAIT_AT_BARRIER, Pattern.WAIT_AT_NXN)]
    yield _seconds("mpi_completion", "Completion", about, completion, "mpi_time", any(begun), no_collectives)
    for pattern, occurs in zip(COMPLETIONS, begun, strict=True):
        yield _pattern(pattern, "mpi_completion", occurs, no_collectives)

    ends = Remainder(MpiTimeOn(quantities.start_and_end_calls), (Waiting((Pattern.WAIT_AT_FINALIZE,)),))
    unexamined = Remainder(MpiTimeOn(quantities.blocking_calls), (quantities.Examined(),))
    transfer = Remainder(Seconds(MPI_ACTIVITIES), (waiting, completion, ends, unexamined))
    about = "MPI time that is known not to be waiting: moving data, and the library's own work."
    yield _seconds("mpi_transfer", "Transfer", about, transfer, "mpi_time", mpi)
    about = "Time in MPI_Init and MPI_Finalize, without the wait for the last rank."
    has_ends = quantities.start_and_end_calls(trace).any()
    yield _seconds("mpi_init_finalize", "Init and finalize", about, ends, "mpi_time", has_ends)
    about = (
        "Time in MPI calls that may hide waiting which no pattern looks for: tests, Alltoallv, one-sided calls, "
        "file I/O, making communicators, and calls whose other side is not in the trace."
    )
    yield _seconds("mpi_unexamined", "Not examined", about, unexamined, "mpi_time", mpi)


def _openmp(trace: Trace) -> Iterator[Metric]:
    openmp = Activity.OPENMP in trace.activities
    implicit, explicit = (paths.any() for paths in omp_barriers(trace))
    reason = "this trace does not record OpenMP's barriers" if openmp and not (implicit or explicit) else ""
    waiting = Waiting(OMP_WAITS)
    yield _seconds(
        "omp_wait", "Waiting", "OpenMP time spent waiting for a thread.", waiting, "omp_time", openmp, reason
    )
    yield _pattern(Pattern.OMP_IMPLICIT_BARRIER_WAIT, "omp_wait", implicit, reason)
    yield _pattern(Pattern.OMP_EXPLICIT_BARRIER_WAIT, "omp_wait", explicit, reason)
    has_locks = len(trace.locks) > 0
    yield _pattern(Pattern.OMP_LOCK_WAIT, "omp_wait", openmp and has_locks, "" if has_locks else reason)
    about = "Forks and joins, and the time in barriers, locks and task management that is not waiting."
    overhead = Remainder(Seconds((Activity.OPENMP,)), (waiting,))
    yield _seconds("omp_overhead", "Overhead", about, overhead, "omp_time", openmp, reason)
    forks = len(trace.teams) > 0 or omp_parallel_regions(trace).any()
    about = "Workers idle while their master runs this code outside parallel regions. It comes on top of Time."
    reason = "this trace does not record parallel regions" if openmp and not forks else ""
    yield _seconds("omp_idle", "Idle threads", about, quantities.IdleThreads(), None, forks, reason)
