"""Finds which thread passed a lock to which, and which started and joined which."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, sites_around
from tracetune.analyses.contents.call_kinds import paths_in
from tracetune.analyses.contents.records import marks_of_kind
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.matching.openmp import woken_workers
from tracetune.basics.arrays import Array, find_equal, latest_before, run_starts
from tracetune.traces.codes import ACTIVITY_MASK, THREAD_BEGIN, THREAD_CREATE, THREAD_END, THREAD_JOIN, Activity
from tracetune.traces.tables import Events, Marks
from tracetune.traces.trace import Trace


class Handovers(NamedTuple):
    """One entry for each time that a thread could go on only because another had let go of a lock, or had ended."""

    acquiring: Sites
    releasing: Sites  # each starts at the moment of the release


@per_trace
def omp_lock_handovers(trace: Trace) -> Handovers:
    return _lock_handovers(trace, Activity.OPENMP, is_call_path=np.zeros(len(trace.paths), bool))


@per_trace
def mutex_handovers(trace: Trace) -> Handovers:
    """Those in the waits for conditions too."""
    return _lock_handovers(trace, Activity.THREADS, paths_in(trace, (Activity.THREADS,)))


def _lock_handovers(trace: Trace, activity: Activity, is_call_path: Array) -> Handovers:
    events = trace.locks.take(trace.rows.flags[trace.locks.row] & ACTIVITY_MASK == activity)
    is_release = ~events.acquired
    same_lock = [trace.locations.process[events.location], events.paradigm, events.lock]
    # A release has the same `order` as its acquisition, and must sort just after that.
    position = 2 * events.order + is_release
    previous_release = latest_before(same_lock, position, is_release)
    follows_another = (previous_release >= 0) & (events.location[previous_release] != events.location)
    acquisitions = np.flatnonzero(events.acquired & follows_another)
    releases = previous_release[acquisitions]

    acquiring = sites_around(trace, events.location[acquisitions], events.row[acquisitions], is_call_path)
    releasing = sites_around(trace, events.location[releases], events.row[releases], is_call_path)
    return Handovers(acquiring, replace(releasing, start=events.time[releases]))


@per_trace
def joins(trace: Trace) -> Handovers:
    """A thread ends when it leaves its function. If no mark says so, that is its last event."""
    joining, begun = _paired(trace, marks_of_kind(trace, THREAD_JOIN), marks_of_kind(trace, THREAD_BEGIN))
    last_row = trace.row_offsets[begun.location + 1] - 1
    ends = marks_of_kind(trace, THREAD_END)
    end = find_equal([ends.location, ends.value], [begun.location, begun.value])
    last_row[end >= 0] = ends.row[end[end >= 0]]

    is_call_path = paths_in(trace, (Activity.THREADS,))
    calls = sites_around(trace, joining.location, joining.row, is_call_path)
    ending = sites_around(trace, begun.location, last_row, np.zeros(len(trace.paths), bool))
    is_in_call = is_call_path[calls.path]
    return Handovers(calls.take(is_in_call), ending.take(is_in_call))


class Wakings(NamedTuple):
    """One entry for each time that a thread sets another going: a member of an OpenMP team, or a new thread."""

    waking: Events
    woken: Events


@per_trace
def wakings(trace: Trace) -> Wakings:
    workers = woken_workers(trace)
    begun, creating = _paired(trace, marks_of_kind(trace, THREAD_BEGIN), marks_of_kind(trace, THREAD_CREATE))
    # A tool may record other things of a new thread before it says that the thread has begun.
    first_row = trace.row_offsets[begun.location]
    is_first = run_starts(begun.location)
    begun = replace(
        begun,
        row=np.where(is_first, first_row, begun.row),
        time=np.where(is_first, trace.rows.time[first_row], begun.time),
    )
    return Wakings(Events.joined([trace.thread_events.take(workers.fork), creating]), Events.joined([workers, begun]))


def _paired(trace: Trace, marks: Marks, others: Marks) -> tuple[Marks, Marks]:
    """The marks for which there is another about the same thread, and those others."""
    process = trace.locations.process
    other = find_equal([process[others.location], others.value], [process[marks.location], marks.value])
    return marks.take(other >= 0), others.take(other[other >= 0])
