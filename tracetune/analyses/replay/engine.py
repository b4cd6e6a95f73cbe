"""Computes when each point of a replay happens, by running each location until it has to wait for another."""

import numpy as np

from tracetune.analyses.replay.sync_points import SIGNAL, WAIT_POINT
from tracetune.basics.arrays import F64, I64, U8, Array, OutF64, OutI64
from tracetune.basics.kernels import helper, kernel

_NONE = -1


def replayed_times(
    *, offsets: Array, kind: Array, dependency: Array, busy: Array, slack: Array, earliest: Array
) -> Array:
    """The time of each point. Location i has the points from offsets[i] up to offsets[i + 1].

    A point happens `busy` ticks after the location's previous point, but not before `earliest`. A wait point is also
    held until the last signal of its dependency, less its `slack`.
    """
    dependency_count = int(dependency.max(initial=0)) + 1
    missing_signals = np.bincount(dependency[kind == SIGNAL], minlength=dependency_count)
    last_signal_time = np.full(dependency_count, -np.inf)
    first_blocked = np.full(dependency_count, _NONE)

    location_count = len(offsets) - 1
    next_point = offsets[:-1].copy()
    next_blocked = np.empty(location_count, np.int64)
    runnable = np.arange(location_count)
    time = np.zeros(len(kind))
    _advance(
        offsets, kind, dependency, busy, slack, earliest,
        missing_signals, last_signal_time, first_blocked,
        next_point, next_blocked, runnable, time,
    )  # fmt: skip
    return time


@helper
def _earliest_blocked_point(offsets: Array, next_point: Array, time: Array) -> int:
    """Of the wait points at which locations stand blocked, the one that was reached first."""
    earliest = _NONE
    for location in range(len(offsets) - 1):
        point = next_point[location]
        if point < offsets[location + 1] and (earliest == _NONE or time[point] < time[earliest]):
            earliest = point
    return earliest


@kernel
def _advance(
    offsets: I64,
    kind: U8,
    dependency: I64,
    busy: F64,
    slack: F64,
    earliest: F64,
    missing_signals: OutI64,
    last_signal_time: OutF64,
    first_blocked: OutI64,
    next_point: OutI64,
    next_blocked: OutI64,
    runnable: OutI64,
    time: OutF64,
) -> None:
    """Runs the locations in turn until all have passed their last point.

    `runnable` is a stack of the locations that can go on. The locations that are blocked on a dependency form a
    linked list, which begins at its `first_blocked` and continues through their `next_blocked`.
    """
    runnable_count = unfinished_count = len(offsets) - 1
    while unfinished_count > 0:
        released = _NONE  # the dependency whose blocked locations may go on after this turn
        if runnable_count == 0:
            # Everybody waits for somebody else, which mismatched records can bring about. To break the cycle, the
            # location that is furthest behind stops waiting for its missing signals.
            released = dependency[_earliest_blocked_point(offsets, next_point, time)]
            missing_signals[released] = 0
        else:
            runnable_count -= 1
            location = runnable[runnable_count]
            point = next_point[location]
            while point < offsets[location + 1]:
                number = dependency[point]
                previous_time = time[point - 1] if point > offsets[location] else 0.0
                time[point] = max(previous_time + busy[point], earliest[point])
                if kind[point] == WAIT_POINT:
                    if missing_signals[number] > 0:
                        next_blocked[location] = first_blocked[number]
                        first_blocked[number] = location
                        break
                    time[point] = max(time[point], last_signal_time[number] - slack[point])
                elif kind[point] == SIGNAL:
                    last_signal_time[number] = max(last_signal_time[number], time[point])
                    missing_signals[number] -= 1
                    if missing_signals[number] == 0 and first_blocked[number] != _NONE:
                        # End this turn to wake the others. This location goes on in a later one.
                        released = number
                        runnable[runnable_count] = location
                        runnable_count += 1
                        point += 1
                        break
                point += 1
            next_point[location] = point
            if point == offsets[location + 1] and released == _NONE:
                unfinished_count -= 1

        while released != _NONE and first_blocked[released] != _NONE:
            woken = first_blocked[released]
            first_blocked[released] = next_blocked[woken]
            runnable[runnable_count] = woken
            runnable_count += 1
