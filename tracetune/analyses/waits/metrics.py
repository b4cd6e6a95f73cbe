"""The part of the metric tree that tells waiting from the rest of the time, built from the table of patterns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.quantities import Quantity, Remainder, Seconds
from tracetune.analyses.contents.call_kinds import MPI_ACTIVITIES, has_mpi, omp_parallel_regions
from tracetune.analyses.devices.streams import has_devices
from tracetune.analyses.waits.matching.missing import missing_communication
from tracetune.analyses.waits.patterns import GROUPS, RUNS_OF_CALLS, Pattern
from tracetune.analyses.waits.patterns.groups import MPI_COMPLETION, MPI_WAIT, Total, has_openmp
from tracetune.analyses.waits.quantities import (
    CriticalPath,
    DelayCost,
    Examined,
    IdleThreads,
    InActivities,
    MpiTimeOn,
    Waiting,
    WaitingBetweenCalls,
    blocking_calls,
    init_and_finalize_calls,
)
from tracetune.basics.units import Unit
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

_Node = Pattern | Total  # of the metric tree
_SHMEM_WAIT = "one_sided_wait"


def wait_metrics(trace: Trace) -> Iterator[Metric]:
    """The metrics, parents before their children. The children of `mpi_time` and of `omp_time` add up to those."""
    yield from _one_sided_libraries(trace)
    mpi_totals = (MPI_WAIT, MPI_COMPLETION)
    for total in mpi_totals:
        yield from _subtree(trace, total)
    yield from _rest_of_mpi_time(trace)
    for total in dict.fromkeys(group.total for group in GROUPS):
        if total not in mpi_totals:
            yield from _subtree(trace, total)
    yield from (_whole_runs(trace, pattern) for pattern in RUNS_OF_CALLS)
    yield _idle_threads(trace)
    yield from _cause_metrics(trace)


def _subtree(trace: Trace, node: _Node) -> Iterator[Metric]:
    metric = _pattern_metric(trace, node) if isinstance(node, Pattern) else _total_metric(trace, node)
    yield metric
    for child in _children(node):
        yield from _subtree(trace, child)
    if isinstance(node, Total) and node.rest:
        yield Metric(
            key=node.rest.key,
            label=node.rest.label,
            unit=Unit.SECONDS,
            about=node.rest.about,
            amount=Remainder(Seconds(node.rest.activities), (metric.amount,)),
            parent=metric.parent,
            relevant=metric.relevant,
            unavailable=metric.unavailable,
        )


def _children(node: _Node) -> list[_Node]:
    """The patterns that a total sums, or what is part of a pattern, as wrong order is of late sender."""
    if isinstance(node, Total):
        return [pattern for pattern in Pattern if pattern.definition.parent is node]
    parents = dict.fromkeys(pattern.definition.parent for pattern in Pattern)
    subtotals = [total for total in parents if isinstance(total, Total) and total.parent == node.key]
    return [*subtotals, *(pattern for pattern in Pattern if pattern.definition.parent is node.definition)]


def _patterns_in_subtree(node: _Node) -> tuple[Pattern, ...]:
    patterns = [node] if isinstance(node, Pattern) else []
    for child in _children(node):
        patterns += _patterns_in_subtree(child)
    return tuple(patterns)


def _pattern_metric(trace: Trace, pattern: Pattern) -> Metric:
    definition = pattern.definition
    metric = Metric(
        key=definition.key,
        label=definition.tree_label or definition.label,
        unit=Unit.SECONDS,
        about=definition.about,
        amount=Waiting(_patterns_in_subtree(pattern)),
        parent=definition.parent.key,
        relevant=definition.occurs_in(trace),
        unavailable=definition.missing_data(trace),
    )
    if definition.spans_calls:
        about = f"{definition.about} This is the time in the calls themselves."
        return replace(metric, key=f"{metric.key}_in_calls", about=about)
    if definition.parent is MPI_WAIT and Activity.ONE_SIDED in pattern.group.activities and _has_only_shmem(trace):
        return replace(metric, parent=_SHMEM_WAIT)
    return metric


def _whole_runs(trace: Trace, pattern: Pattern) -> Metric:
    """The time between the calls is no MPI time, so this stands outside the tree of `time`."""
    return replace(
        _pattern_metric(trace, pattern),
        key=pattern.key,
        about=f"{pattern.about} The time between the calls is included.",
        amount=WaitingBetweenCalls((pattern,)),
        parent=None,
    )


def _has_only_shmem(trace: Trace) -> bool:
    return Activity.ONE_SIDED in trace.activities and not has_mpi(trace)


def _waiting_in(trace: Trace, total: Total) -> Quantity:
    """SHMEM's calls have some of MPI's patterns, but their waits are no MPI time."""
    waiting = Waiting(_patterns_in_subtree(total))
    if total in (MPI_WAIT, MPI_COMPLETION) and Activity.ONE_SIDED in trace.activities:
        return InActivities(waiting, MPI_ACTIVITIES)
    return waiting


def _one_sided_libraries(trace: Trace) -> Iterator[Metric]:
    waiting = InActivities(Waiting(_patterns_in_subtree(MPI_WAIT)), (Activity.ONE_SIDED,))
    has_calls = Activity.ONE_SIDED in trace.activities
    has_records = len(trace.collectives) > 0 or not has_calls
    metric = Metric(
        key=_SHMEM_WAIT,
        label="Waiting",
        unit=Unit.SECONDS,
        about="Time in calls of SHMEM and its kin before the other side has arrived.",
        amount=waiting,
        parent="one_sided_time",
        relevant=has_calls,
        unavailable="" if has_records else "this trace has no records of these calls, so they were not examined",
    )
    yield metric
    yield replace(
        metric,
        key="one_sided_rest",
        label="Not known to wait",
        about="Transfers, and waits whose other side the trace does not name, as for a change in memory.",
        amount=Remainder(Seconds((Activity.ONE_SIDED,)), (waiting,)),
    )


def _total_metric(trace: Trace, total: Total) -> Metric:
    patterns = _patterns_in_subtree(total)
    if total.occurs_in:
        is_relevant = total.occurs_in(trace)
    else:
        is_relevant = any(pattern.definition.occurs_in(trace) for pattern in patterns)
    return Metric(
        key=total.key,
        label=total.label,
        unit=Unit.SECONDS,
        about=total.about,
        amount=_waiting_in(trace, total),
        parent=total.parent,
        relevant=is_relevant,
        unavailable=total.missing_data(trace),
    )


def _rest_of_mpi_time(trace: Trace) -> Iterator[Metric]:
    waiting = _waiting_in(trace, MPI_WAIT)
    completion = _waiting_in(trace, MPI_COMPLETION)
    init_and_finalize = Remainder(MpiTimeOn(init_and_finalize_calls), (Waiting((Pattern.WAIT_AT_FINALIZE,)),))
    unexamined = Remainder(MpiTimeOn(blocking_calls), (Examined(),))
    yield Metric(
        key="mpi_transfer",
        label="Transfer",
        unit=Unit.SECONDS,
        about="MPI time that is known not to be waiting: moving data, and the library's own work.",
        amount=Remainder(Seconds(MPI_ACTIVITIES), (waiting, completion, init_and_finalize, unexamined)),
        parent="mpi_time",
        relevant=has_mpi(trace),
    )
    yield Metric(
        key="mpi_init_finalize",
        label="Init and finalize",
        unit=Unit.SECONDS,
        about="Time in MPI_Init and MPI_Finalize, without the wait for the last rank.",
        amount=init_and_finalize,
        parent="mpi_time",
        relevant=bool(init_and_finalize_calls(trace).any()),
    )
    yield Metric(
        key="mpi_unexamined",
        label="Not examined",
        unit=Unit.SECONDS,
        about=(
            "Time in MPI calls that may hide waiting: those that make communicators, and those whose other side the "
            "trace does not name."
        ),
        amount=unexamined,
        parent="mpi_time",
        relevant=has_mpi(trace),
    )


def _idle_threads(trace: Trace) -> Metric:
    has_parallel_regions = len(trace.teams) > 0 or bool(omp_parallel_regions(trace).any())
    is_unrecorded = has_openmp(trace) and not has_parallel_regions
    return Metric(
        key="omp_idle",
        label="Idle threads",
        unit=Unit.SECONDS,
        about="Workers idle while their master runs this code outside parallel regions. It comes on top of Time.",
        amount=IdleThreads(),
        relevant=has_parallel_regions,
        unavailable="this trace does not record parallel regions" if is_unrecorded else "",
    )


def _cause_metrics(trace: Trace) -> Iterator[Metric]:
    has_several_threads = bool(np.count_nonzero(trace.is_thread) > 1) or has_devices(trace)
    is_parallel = has_several_threads and any(group.links_locations(trace) for group in GROUPS)
    reason = missing_communication(trace)
    yield Metric(
        key="critical_path",
        label="Critical path",
        unit=Unit.SECONDS,
        about="Time on the chain of work that decides the runtime. Only shortening this shortens the run.",
        amount=CriticalPath(),
        relevant=is_parallel,
        unavailable=reason,
    )
    yield Metric(
        key="delay_cost",
        label="Delay cost",
        unit=Unit.SECONDS,
        about="The waiting that this code causes on other locations, directly or by making them late in turn.",
        amount=DelayCost(),
        relevant=is_parallel,
        unavailable=reason,
    )
