"""What the waits of threads cost a run, in a trace that does not say who waits for whom.

It goes by what the other threads do meanwhile. While none works, the run stands still, and the wait that ends first is
the cause: the others wait for that thread. While some work, a wait costs nothing in itself, but the waiting thread
could have taken a share of their work, if there is a core for it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.bursts import whole_location
from tracetune.analyses.aggregate.quantities import activity_mask
from tracetune.analyses.contents.cores import cores_of
from tracetune.analyses.findings.study import Study
from tracetune.basics.arrays import I32, I64, Array, run_starts
from tracetune.traces.codes import ACTIVITIES, Activity
from tracetune.traces.schema import Table

_WORK = -1
_NEITHER = -2
_IS_WORK = ~activity_mask((Activity.IDLE, Activity.THREADS, Activity.BLOCKED, Activity.SPIN))
_WORKS_FROM = 0.01  # a thread that is useful for less of its life only watches or serves the others
_MINOR_BELOW = 0.1  # of the busiest thread's useful time
_PERIODIC_FROM = 3  # waits


class Wait(NamedTuple):
    """The segments of one activity in one call from one function, on any thread."""

    paths: Array  # a mask; recursion, or several callers, put that function on several call paths
    path: int  # the one of those that has most of the time
    activity: Activity


@dataclass(frozen=True, eq=False)
class Stretches(Table):
    """Times in which a thread works, or is in one wait."""

    location: I32
    row: I64  # the first
    start: I64
    end: I64
    wait: I32  # an index into the list of waits, or _WORK


class Cost(NamedTuple):
    """Of one wait. Times are seconds of the run."""

    stretches: Stretches
    standstill: float  # in which it holds up all threads
    unshared_work: float  # what its threads could save by sharing the work that others do meanwhile


def costs_of(study: Study, waits: list[Wait]) -> list[Cost]:
    stretches = _stretches(study, waits)
    moments = np.unique(np.concatenate([stretches.start, stretches.end]))
    seconds = np.diff(moments) / study.trace.header.ticks_per_second
    working = _count_between(moments, stretches.take(stretches.wait == _WORK))
    by_wait = [stretches.take(stretches.wait == index) for index in range(len(waits))]

    standstills = _standstills(study, by_wait, moments, np.where(working == 0, seconds, 0.0))
    helpers = np.array([_helpers(study, wait, own, moments) for wait, own in zip(waits, by_wait, strict=True)])
    is_spin = np.array([wait.activity is Activity.SPIN for wait in waits])
    all_helpers = helpers.sum(axis=0)
    spare_cores = np.clip((cores_of(study.trace, study.threads) or np.inf) - working, 0, None)
    # A spinning thread has a core already, if only by taking it from one that works.
    joining = np.maximum(np.minimum(all_helpers, spare_cores), helpers[is_spin].sum(axis=0))
    saved = np.where(working > 0, seconds * joining / np.maximum(working + joining, 1), 0.0)
    unshared = helpers @ (saved / np.maximum(all_helpers, 1))
    return [Cost(own, float(standstills[index]), float(unshared[index])) for index, own in enumerate(by_wait)]


def _stretches(study: Study, waits: list[Wait]) -> Stretches:
    trace = study.trace
    meaning = np.tile(np.where(_IS_WORK, _WORK, _NEITHER).astype(np.int8), len(trace.paths))
    for index, wait in enumerate(waits):
        meaning[np.flatnonzero(wait.paths) * ACTIVITIES + wait.activity] = index

    pieces = []
    for location in np.flatnonzero(study.threads).tolist():
        rows = whole_location(trace, location)
        if rows.count == 0:
            continue
        by_row = meaning.take(rows.paths * ACTIVITIES + rows.activities)
        first = np.flatnonzero(run_starts(by_row))
        edges = np.clip(rows.edges[np.append(first, rows.count)], study.window.start, study.window.end)
        piece = Stretches.of(
            location=location, row=rows.first + first, start=edges[:-1], end=edges[1:], wait=by_row[first]
        )
        pieces.append(piece.take((piece.wait != _NEITHER) & (piece.end > piece.start)))
    return Stretches.joined(pieces)


def _count_between(moments: Array, stretches: Stretches) -> Array:
    """How many of the stretches go on between each two moments."""
    begun = np.searchsorted(np.sort(stretches.start), moments[:-1], "right")
    ended = np.searchsorted(np.sort(stretches.end), moments[:-1], "right")
    return begun - ended


def _standstills(study: Study, by_wait: list[Stretches], moments: Array, seconds_without_work: Array) -> Array:
    """Gives each interval without work to the wait that ends first. A periodic timer gets it only if no other does."""
    idle = np.flatnonzero(seconds_without_work)
    next_ends = np.full((len(by_wait), len(idle)), np.inf)
    for next_end, stretches in zip(next_ends, by_wait, strict=True):
        is_waiting = _count_between(moments, stretches)[idle] > 0
        ends = np.sort(stretches.end)
        next_end[is_waiting] = ends[np.searchsorted(ends, moments[idle[is_waiting]], "right")]
        if _is_timer(study, stretches):
            next_end += study.trace.duration
    has_wait = np.isfinite(next_ends).any(axis=0)
    return np.bincount(next_ends.argmin(axis=0)[has_wait], seconds_without_work[idle][has_wait], len(by_wait))


def _is_timer(study: Study, stretches: Stretches) -> bool:
    """Whether these are the waits of threads that wake up again and again to do next to nothing."""
    useful = _by_thread(study, "useful_time")
    is_bystander = ~_does_work(study) & (useful < _MINOR_BELOW * useful.max())
    thread_count = len(np.unique(stretches.location))
    return len(stretches) >= _PERIODIC_FROM * thread_count and bool(is_bystander[stretches.location].all())


def _helpers(study: Study, wait: Wait, stretches: Stretches, moments: Array) -> Array:
    """Between each two moments, how many of the waiting threads could be expected to work instead.

    That is not a lone master, which waits for its workers, nor a lone thread that never works, such as one that
    handles signals. Several threads that wait at the same place are a pool.
    """
    waiting = _count_between(moments, stretches)
    if wait.activity is Activity.SPIN:
        return waiting
    is_worker = _does_work(study) & ~study.trace.is_master
    workers = _count_between(moments, stretches.take(is_worker[stretches.location]))
    return np.where(waiting > 1, waiting, workers)


def _does_work(study: Study) -> Array:
    does_work: Array = _by_thread(study, "useful_time") >= _WORKS_FROM * _by_thread(study, "time")
    return does_work


def _by_thread(study: Study, key: str) -> Array:
    return study.by_location(study.by_slot(key), np.ones(len(study.trace.paths), bool))
