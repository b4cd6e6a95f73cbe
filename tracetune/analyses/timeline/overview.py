"""What the whole run is doing at each moment, for the strip above the timeline."""

import numpy as np

from tracetune.analyses.selection.selection import whole
from tracetune.analyses.timeline.rasteriser import NOTHING, Rasteriser
from tracetune.analyses.timeline.whole_run import activity_of_paths
from tracetune.basics.arrays import I32, I64, Array, GridI32, OutGridF64
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.codes import ROOT, Activity, LocationKind
from tracetune.traces.trace import Trace

_ROWS_WORTH_A_PIXEL = 30  # with fewer, a location is quicker to go through by rows than by pixels

_NOT_SHOWN = {Activity.IDLE, Activity.LANE}


def activity_over_time(trace: Trace, width: int) -> dict[Activity, Array]:
    """For each pixel of the whole run, the share of the threads and streams in each activity but idleness."""
    present = map(Activity, np.unique(activity_of_paths(trace)).tolist())
    activities = [activity for activity in present if activity not in _NOT_SHOWN]
    if not activities or trace.duration == 0:
        return {}
    lanes = _lanes_of_paths(trace, activities)
    locations = np.flatnonzero(trace.is_thread | (trace.locations.kind == LocationKind.ACCELERATOR))
    is_short = np.diff(trace.row_offsets)[locations] < _ROWS_WORTH_A_PIXEL * width
    shape = (len(activities), width)
    total = _by_rows(trace, locations[is_short], lanes, shape) + _by_pixels(trace, locations[~is_short], lanes, shape)
    return dict(zip(activities, total / max(len(locations), 1), strict=True))


def _lanes_of_paths(trace: Trace, activities: list[Activity]) -> Array:
    """Each activity is summed in a lane of its own. This gives the lane, or NOTHING, by [is a master, call path]."""
    lane_of_activity = np.full(len(Activity), NOTHING, np.int32)
    lane_of_activity[activities] = np.arange(len(activities))
    on_workers = lane_of_activity[activity_of_paths(trace)]
    on_masters = on_workers.copy()
    on_workers[ROOT] = NOTHING
    on_masters[ROOT] = lane_of_activity[Activity.USEFUL]
    return np.stack([on_workers, on_masters])


def _by_pixels(trace: Trace, locations: Array, lanes: Array, shape: tuple[int, int]) -> Array:
    # A lane shows its own call paths under one key, so its share of a pixel is that of its activity.
    is_in_lane = lanes[:, None] == np.arange(shape[0])[:, None]  # [is a master, lane, call path]
    keys = np.where(is_in_lane, 0, NOTHING).astype(np.int32)
    winner = np.empty(shape, np.int32)
    share = np.empty(shape)
    mixed = np.empty(shape, bool)
    total = np.zeros(shape)
    rasteriser = Rasteriser(trace, key_count=1)
    for location in locations.tolist():
        rasteriser.run(location, whole(trace), keys[int(trace.is_master[location])], winner, share, mixed)
        total += share
    return total


def _by_rows(trace: Trace, locations: Array, lanes: Array, shape: tuple[int, int]) -> Array:
    """Each row is a step up at its start and a step down at its end; their running sum is the number of locations."""
    lane_count, width = shape
    steps = np.zeros((lane_count, width + 2))  # a step at the very end falls beyond the last pixel
    is_master = trace.is_master.astype(np.int32)
    pixels_per_tick = width / trace.duration
    _add_steps(trace.rows.time, trace.rows.path, trace.row_offsets, locations, is_master, lanes, pixels_per_tick, steps)
    return np.maximum(np.cumsum(steps, axis=1)[:, :width], 0)


@kernel
def _add_steps(
    time: I64,
    path: I32,
    row_offsets: I64,
    locations: I64,
    is_master: I32,
    lanes: GridI32,
    pixels_per_tick: float,
    steps: OutGridF64,
) -> None:
    for location in locations:
        for row in range(row_offsets[location], row_offsets[location + 1] - 1):
            lane = lanes[is_master[location], path[row]]
            if lane != NOTHING:
                _add_step(steps, lane, time[row] * pixels_per_tick, 1.0)
                _add_step(steps, lane, time[row + 1] * pixels_per_tick, -1.0)


@helper
def _add_step(steps: Array, lane: int, x: float, height: float) -> None:
    """The pixel that holds the step rises by the part of it that lies after `x`, and the next pixel by the rest."""
    x = min(max(x, 0.0), steps.shape[1] - 2.0)
    pixel = int(x)
    steps[lane, pixel] += height * (pixel + 1 - x)
    steps[lane, pixel + 1] += height * (x - pixel)
