"""What the timeline needs to know of the whole run to size its rows and choose its colours."""

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array
from tracetune.traces.codes import ACTIVITIES, ROOT, Activity
from tracetune.traces.trace import Trace


@per_trace
def stack_depths(trace: Trace) -> Array:
    """For each location, the depth of its deepest call path."""
    used_slots = trace.slots.take(np.flatnonzero(np.bincount(trace.cells.slot)))
    depths = np.zeros(len(trace.locations), np.int64)
    np.maximum.at(depths, used_slots.location, trace.paths.depth[used_slots.path])
    return depths


@per_trace
def activity_of_paths(trace: Trace) -> Array:
    """The activity that each call path spends most of its time on."""
    slots = trace.slots
    # The extra tick lets calls without any length count too.
    ticks_of_slot = np.bincount(trace.cells.slot, trace.cells.ticks + 1, len(slots))
    path_and_activity = slots.path.astype(np.int64) * ACTIVITIES + slots.activity
    ticks = np.bincount(path_and_activity, ticks_of_slot, len(trace.paths) * ACTIVITIES)
    activities: Array = ticks.reshape(-1, ACTIVITIES).argmax(axis=1)
    return activities


def names_by_time(trace: Trace) -> list[tuple[str, Activity]]:
    """The region names, each with its activity; the one with the most time first."""
    name_of_cell = trace.name_of_path[trace.slots.path[trace.cells.slot]]
    ticks = np.bincount(name_of_cell, trace.cells.ticks, len(trace.names))
    activities = np.zeros(len(trace.names), np.int64)
    activities[trace.name_of_path] = activity_of_paths(trace)
    activities[trace.name_of_path[ROOT]] = Activity.IDLE
    longest_first = np.argsort(-ticks, kind="stable").tolist()
    return [(trace.names[name], Activity(activities[name])) for name in longest_first]
