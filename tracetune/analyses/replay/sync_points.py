"""Lists the signals and wait points of a trace: those that the wait patterns declare, of MPI_Init, and of forks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.memo import set_aside
from tracetune.analyses.waits.matching.dependencies import Dependencies, Side, all_to_all
from tracetune.analyses.waits.matching.meetings import init_meeting
from tracetune.analyses.waits.matching.threads import wakings
from tracetune.analyses.waits.search import DETECTORS
from tracetune.basics.arrays import I32, I64, U8, Array, Bools
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace

# The kinds of point. A plain point only marks a moment, such as the end of a location's events.
SIGNAL, WAIT_POINT, PLAIN_POINT = range(3)


@dataclass(frozen=True, eq=False)
class SyncPoints(Table):
    location: I32
    row: I64
    kind: U8
    dependency: I64  # a wait point is passed once all signals with the same number have happened
    since: I64  # when a signal happens, or when a location reaches a wait point
    until: I64  # when the call of a wait point returned
    record_time: I64  # the time of the record itself, such as that of the message's arrival
    is_strict: Bools  # whether correct clocks can never record the wait point before one of its signals


def sync_points_of(trace: Trace) -> SyncPoints:
    """All points, in the order of the rows. Within one call, the signals come before the wait points."""
    all_signals = []
    all_wait_points = []
    first_number = 0
    for signals, wait_points in _points_by_source(trace):
        # Each source numbers its dependencies from 0.
        all_signals.append(set_aside(trace, replace(signals, dependency=signals.dependency + first_number)))
        all_wait_points.append(set_aside(trace, replace(wait_points, dependency=wait_points.dependency + first_number)))
        first_number += max(signals.dependency.max(initial=0), wait_points.dependency.max(initial=0)) + 1

    def joined(name: str) -> Array:
        return np.concatenate([getattr(piece, name) for piece in all_signals + all_wait_points])

    # These are the largest tables of the analyses, so only one column at a time is held twice.
    order = np.argsort(joined("row"), kind="stable")
    return SyncPoints(*(set_aside(trace, joined(column.name)[order]) for column in SyncPoints.columns()))


def last_signal_times(points: SyncPoints, time: Array) -> Array:
    """For each point, the latest of these times among the signals of its dependency; -inf if that has no signals."""
    by_dependency = np.full(points.dependency.max(initial=0) + 1, -np.inf)
    is_signal = points.kind == SIGNAL
    np.maximum.at(by_dependency, points.dependency[is_signal], time[is_signal].astype(np.float64))
    by_point: Array = by_dependency[points.dependency]
    return by_point


def _points_by_source(trace: Trace) -> Iterator[tuple[SyncPoints, SyncPoints]]:
    """Pairs of signals and the wait points that depend on them."""
    for dependencies in _dependencies_between_calls(trace):
        yield _signals(dependencies.awaited), _wait_points(trace, dependencies.waiting)
    yield _fork_points(trace)


def _dependencies_between_calls(trace: Trace) -> Iterator[Dependencies]:
    for detector in DETECTORS:
        yield from detector.dependencies(trace)
    yield all_to_all(init_meeting(trace), is_strict=False)


def _signals(side: Side) -> SyncPoints:
    """A call signals as soon as it begins."""
    calls = side.calls
    return SyncPoints.of(
        location=calls.location,
        row=calls.row,
        kind=SIGNAL,
        dependency=side.dependency,
        since=calls.start,
        until=calls.start,
        record_time=side.record_time,
        is_strict=side.is_strict,
    )


def _wait_points(trace: Trace, side: Side) -> SyncPoints:
    """A call's wait point lies in its last row, after any task or flush that interrupted the call."""
    calls = side.calls
    since = np.maximum(trace.rows.time[calls.last_row], calls.start)
    return SyncPoints.of(
        location=calls.location,
        row=calls.last_row,
        kind=WAIT_POINT,
        dependency=side.dependency,
        since=since,
        until=np.maximum(calls.end, since),
        record_time=side.record_time,
        is_strict=side.is_strict,
    )


def _fork_points(trace: Trace) -> tuple[SyncPoints, SyncPoints]:
    """A fork or the creation of a thread is a signal, and each thread that it sets going has a wait point."""
    forks, workers = wakings(trace)
    _, first_of_fork, fork_of_worker = np.unique(forks.row, return_index=True, return_inverse=True)
    forks = forks.take(first_of_fork)
    signals = SyncPoints.of(
        location=forks.location,
        row=forks.row,
        kind=SIGNAL,
        dependency=np.arange(len(forks)),
        since=forks.time,
        until=forks.time,
        record_time=forks.time,
        is_strict=True,
    )
    # Before its first team, a worker has been waiting since the run began.
    is_first_team = workers.row == trace.row_offsets[workers.location]
    wait_points = SyncPoints.of(
        location=workers.location,
        row=workers.row,
        kind=WAIT_POINT,
        dependency=fork_of_worker,
        since=np.where(is_first_team, 0, trace.rows.time[workers.row]),
        until=workers.time,
        record_time=workers.time,
        is_strict=True,
    )
    return signals, wait_points
