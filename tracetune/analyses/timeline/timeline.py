"""The rest of what the timeline shows: arrows, counter curves, and what lies under the pointer."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.instances import paths_behind
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import block_index, long_call_index, with_callees
from tracetune.analyses.selection.selection import Selection, Window
from tracetune.analyses.timeline.frames import NOTHING, Highlight, Lane, shown_paths
from tracetune.basics.arrays import Array
from tracetune.traces.calls import find_calls
from tracetune.traces.codes import ACTIVITIES, ROOT, Activity, CounterMode
from tracetune.traces.trace import Trace


def highlight_of(profile: Profile, selection: Selection) -> Highlight | None:
    if not selection.points_at_something:
        return None
    trace, calls = profile.trace, selection.calls
    metric = find_metric(trace, selection.metric)
    paths = paths_behind(profile, metric, calls)
    lit = np.zeros(len(trace.paths), bool)
    lit[paths] = True
    if calls and (calls.inclusive or not metric.follows_expansion):
        lit = with_callees(trace, paths)
    return Highlight(lit, selection.focused_scope.location_mask(trace)) if len(paths) else None


@per_trace
def stack_depths(trace: Trace) -> Array:
    depths = np.zeros(len(trace.locations), np.int64)
    slots = trace.slots.take(np.flatnonzero(np.bincount(trace.cells.slot)))
    np.maximum.at(depths, slots.location, trace.paths.depth[slots.path])
    return depths


@per_trace
def activity_of_paths(trace: Trace) -> Array:
    """The activity that each call path spends most of its time on."""
    slots = trace.slots
    ticks = np.bincount(trace.cells.slot, trace.cells.ticks + 1, len(slots))
    by_activity = np.bincount(
        slots.path.astype(np.int64) * ACTIVITIES + slots.activity, ticks, len(trace.paths) * ACTIVITIES
    )
    activities: Array = by_activity.reshape(-1, ACTIVITIES).argmax(axis=1)
    return activities


@dataclass(frozen=True)
class Arrows:
    send: Array  # indices into the trace's sends
    sender: Array
    receiver: Array
    sent: Array
    received: Array
    in_view: int = 0


@per_trace
def _all_arrows(trace: Trace) -> Arrows:
    """Slowest first, which is the order in which they earn a place on the screen."""
    send = np.flatnonzero(trace.sends.receive >= 0)
    send = send[np.argsort(trace.sends.time[send] - trace.receives.time[trace.sends.receive[send]], kind="stable")]
    receive = trace.sends.receive[send]
    return Arrows(
        send,
        trace.sends.location[send],
        trace.receives.location[receive],
        trace.sends.time[send],
        trace.receives.time[receive],
    )


def arrows(trace: Trace, view: Window, visible: Array, most: int) -> Arrows:
    """Of the messages in view with an end on a visible location, the `most` that took longest."""
    every = _all_arrows(trace)
    start, end = int(np.ceil(view.start)), int(view.end)
    # Unaligned clocks can put a receive before its send.
    found = np.flatnonzero(
        ((every.sent <= end) | (every.received <= end)) & ((every.sent >= start) | (every.received >= start))
    )
    if not visible.all():
        found = found[visible[every.sender[found]] | visible[every.receiver[found]]]
    kept = found[:most]
    return Arrows(
        every.send[kept], every.sender[kept], every.receiver[kept], every.sent[kept], every.received[kept], len(found)
    )


@dataclass(frozen=True)
class Curve:
    counter: int
    values: Array  # for each pixel a level, or a change per second; NaN where there is no reading


def counter_curve(trace: Trace, location: int, view: Window, width: int, preferred: str) -> Curve | None:
    """Of the counter named `preferred`, or else of the location's first."""
    own = np.flatnonzero(trace.series.location == location).tolist()
    if not own:
        return None
    series = next((each for each in own if trace.counters.name[trace.series.counter[each]] == preferred), own[0])
    counter, count = int(trace.series.counter[series]), trace.series.count[series]
    time = trace.reading_moments.time[trace.series.first_moment[series] :][:count]
    value = trace.readings.value[trace.series.first_reading[series] :][:count]
    edges = np.linspace(view.start, view.end, width + 1)
    middles, mode = (edges[1:] + edges[:-1]) / 2, trace.counters.mode[counter]
    if mode == CounterMode.CUMULATIVE:
        values = np.diff(np.interp(edges, time, value)) / trace.seconds(view.length / width)
    elif mode == CounterMode.LEVEL_AT_POINT:
        values = np.interp(middles, time, value)
    else:
        values = value.take(
            np.searchsorted(time, middles, "right") - (mode == CounterMode.LEVEL_UNTIL_NEXT), mode="clip"
        )
    return Curve(counter, np.where((edges[1:] >= time[0]) & (edges[:-1] <= time[-1]), values, np.nan))


@dataclass(frozen=True)
class Box:
    location: int
    path: int
    call: Window | None  # None where the path is inherited from the forking thread


def box_at(trace: Trace, lane: Lane, pixel: Window, name: int) -> Box | None:
    """The call that gives a pixel its colour: of those with that name, the one on the path with the most time."""
    first, stop = trace.row_offsets[lane.location : lane.location + 2].tolist()
    time = trace.rows.time[first:stop]
    low = max(int(np.searchsorted(time, int(np.floor(pixel.start)), "right")) - 1, 0)
    high = min(int(np.searchsorted(time, int(np.ceil(pixel.end)))), len(time) - 1)
    if low >= high:
        return None
    shown = shown_paths(trace, lane.depth)[trace.rows.path[first + low : first + high]]
    ticks = np.diff(np.clip(time[low : high + 1], pixel.start, pixel.end))
    ticks *= (shown != NOTHING) & (trace.name_of_path[shown] == name)
    if not ticks.any():
        return None
    path = int(np.bincount(np.maximum(shown, 0), ticks).argmax())
    row = first + low + int((ticks * (shown == path)).argmax())
    return Box(lane.location, path, _call_around(trace, row, path))


def _call_around(trace: Trace, row: int, path: int) -> Window | None:
    first, stop = trace.long_calls.first_row, trace.long_calls.stop_row
    around = (long_call_index(trace).path == path) & (first <= row) & (row < stop)
    if not around.any():
        blocks = block_index(trace).rows
        block = np.searchsorted(blocks.first, row, "right") - 1
        block_stop = min(blocks.stop[block], blocks.last_of_location[block]) + 1
        first, stop = find_calls(
            trace.rows, trace.paths, blocks.first[block], block_stop, np.arange(len(trace.paths)) == path
        )
        around = (first <= row) & (row < stop)
    if not around.any():
        return None
    return Window(float(trace.rows.time[first[around][0]]), float(trace.rows.time[stop[around][0]]))


def names_by_time(trace: Trace) -> list[tuple[str, Activity]]:
    """The region names, each with its activity; the one with the most time first."""
    ticks = np.bincount(trace.name_of_path[trace.slots.path[trace.cells.slot]], trace.cells.ticks, len(trace.names))
    activities = np.zeros(len(trace.names), np.int64)
    activities[trace.name_of_path] = activity_of_paths(trace)
    activities[trace.name_of_path[ROOT]] = Activity.IDLE
    return [(trace.names[name], Activity(activities[name])) for name in np.argsort(-ticks, kind="stable").tolist()]
