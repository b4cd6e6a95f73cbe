"""Waiting in OpenMP's barriers and locks."""

import dataclasses

import numpy as np

from tracetune.analyses.contents.call_kinds import omp_barriers
from tracetune.analyses.waits.collectives import waits_for_the_last
from tracetune.analyses.waits.meetings import Meetings
from tracetune.analyses.waits.patterns import Pattern, Waits, waiting
from tracetune.analyses.waits.sites import Sites, sites_around
from tracetune.basics.arrays import latest_before
from tracetune.traces.codes import ACTIVITY_MASK, Activity
from tracetune.traces.trace import Trace


def barrier_waits(trace: Trace, meetings: Meetings) -> Waits:
    is_implicit = omp_barriers(trace)[0][meetings.calls.path]
    return waits_for_the_last(
        np.where(is_implicit, Pattern.OMP_IMPLICIT_BARRIER_WAIT, Pattern.OMP_EXPLICIT_BARRIER_WAIT), meetings
    )


def lock_handovers(trace: Trace) -> tuple[Sites, Sites]:
    """The calls that take an OpenMP lock after another thread, and the moments at which that one let go."""
    locks = trace.locks.take(trace.rows.flags[trace.locks.row] & ACTIVITY_MASK == Activity.OPENMP)
    keys = [trace.locations.process[locks.location], locks.paradigm, locks.lock]
    release = latest_before(keys, 2 * locks.order + ~locks.acquired, ~locks.acquired)
    taken = np.flatnonzero(locks.acquired & (release >= 0) & (locks.location[release] != locks.location))
    no_path = np.zeros(len(trace.paths), bool)
    acquiring, releasing = (
        sites_around(trace, locks.location[each], locks.row[each], no_path) for each in (taken, release[taken])
    )
    return acquiring, dataclasses.replace(releasing, start=locks.time[release[taken]])


def lock_waits(acquiring: Sites, releasing: Sites) -> Waits:
    return waiting(Pattern.OMP_LOCK_WAIT, acquiring, releasing)
