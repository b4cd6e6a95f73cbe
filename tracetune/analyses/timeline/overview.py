"""What the whole run is doing at each moment, for the strip above the timeline."""

import numpy as np

from tracetune.analyses.selection.selection import whole
from tracetune.analyses.timeline.frames import NOTHING, Rasteriser
from tracetune.analyses.timeline.timeline import activity_of_paths
from tracetune.basics.arrays import I32, I64, Array, GridI32, OutGridF64
from tracetune.basics.kernels import kernel
from tracetune.traces.codes import ROOT, Activity, LocationKind
from tracetune.traces.trace import Trace

_ROWS_WORTH_A_PIXEL = 30  # with fewer, a location is quicker to go through by rows than by pixels


def activity_over_time(trace: Trace, width: int) -> dict[Activity, Array]:
    """For each pixel of the whole run, the share of the threads and streams in each activity but idleness."""
    present = np.unique(activity_of_paths(trace)).tolist()
    activities = [Activity(each) for each in present if each not in (Activity.IDLE, Activity.LANE)]
    if not activities or trace.duration == 0:
        return {}
    lane_of_activity = np.full(len(Activity), NOTHING, np.int32)
    lane_of_activity[activities] = np.arange(len(activities))
    lanes = np.tile(lane_of_activity[activity_of_paths(trace)], (2, 1))  # [is a master, path]
    lanes[:, ROOT] = NOTHING, lane_of_activity[Activity.USEFUL]
    locations = np.flatnonzero(trace.is_thread | (trace.locations.kind == LocationKind.ACCELERATOR))
    is_short = np.diff(trace.row_offsets)[locations] < _ROWS_WORTH_A_PIXEL * width
    shape = (len(activities), width)
    total = _by_rows(trace, locations[is_short], lanes, shape) + _by_pixels(trace, locations[~is_short], lanes, shape)
    return dict(zip(activities, total / max(len(locations), 1), strict=True))


def _by_pixels(trace: Trace, locations: Array, lanes: Array, shape: tuple[int, int]) -> Array:
    keys = np.where(lanes[:, None] == np.arange(shape[0])[:, None], 0, NOTHING).astype(np.int32)
    winner, share, mixed, total = np.empty(shape, np.int32), np.empty(shape), np.empty(shape, bool), np.zeros(shape)
    rasteriser = Rasteriser(trace, 1)
    for location in locations.tolist():
        rasteriser.run(location, whole(trace), keys[int(trace.is_master[location])], winner, share, mixed)
        total += share
    return total


def _by_rows(trace: Trace, locations: Array, lanes: Array, shape: tuple[int, int]) -> Array:
    steps = np.zeros((shape[0], shape[1] + 2))
    is_master, scale = trace.is_master.astype(np.int32), shape[1] / trace.duration
    _add_steps(trace.rows.time, trace.rows.path, trace.row_offsets, locations, is_master, lanes, scale, steps)
    return np.maximum(np.cumsum(steps, axis=1)[:, :-2], 0)


@kernel
def _add_steps(
    time: I64, path: I32, offsets: I64, locations: I64, is_master: I32, lanes: GridI32, scale: float, steps: OutGridF64
) -> None:
    """Each row is a step up at its start and down at its end, shared between the two pixels that it takes to rise."""
    for location in locations:
        for row in range(offsets[location], offsets[location + 1] - 1):
            lane = lanes[is_master[location], path[row]]
            if lane != NOTHING:
                for edge in range(2):
                    place = min(max(time[row + edge] * scale, 0.0), steps.shape[1] - 2.0)
                    pixel, sign = int(place), 1 - 2 * edge
                    steps[lane, pixel] += sign * (pixel + 1 - place)
                    steps[lane, pixel + 1] += sign * (place - pixel)
