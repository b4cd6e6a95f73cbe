"""What each location is for: which only sum up or wrap the others, and which do the same kind of work."""

import re

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array
from tracetune.traces.codes import ROOT, Activity, LocationKind
from tracetune.traces.trace import Trace

_SUMMARY_REGION = re.compile(r"Total .*|PyTorch Profiler.*")
_WRAPPING_LANE = re.compile(r".* (annotations|waits)(, lane [0-9]+)?")
MOSTLY_WORK = 0.9  # work that spans this share of a run is shown with all of the run
_NUMBERED_METRICS = re.compile(r"Metrics( [0-9]+)?")


@per_trace
def _ticks_by_slot(trace: Trace) -> Array:
    return np.bincount(trace.cells.slot, trace.cells.ticks, len(trace.slots))


@per_trace
def is_summary(trace: Trace) -> Array:
    """A mask of the lanes whose time other locations have already, such as Clang's totals and a profiler's own span."""
    is_lane = trace.locations.kind == LocationKind.LANE
    if not is_lane.any() or is_lane.all():
        return np.zeros(len(is_lane), bool)
    is_summary_name = np.array([_SUMMARY_REGION.fullmatch(name) is not None for name in trace.names])
    is_work = (trace.slots.path != ROOT) & ~is_summary_name[trace.name_of_path[trace.slots.path]]
    has_work = np.bincount(trace.slots.location[is_work], minlength=len(is_lane)) > 0
    wraps = np.array([_WRAPPING_LANE.fullmatch(name) is not None for name in trace.locations.name])
    mask: Array = is_lane & (wraps | ~has_work)
    return mask


@per_trace
def working_locations(trace: Trace) -> frozenset[int] | None:
    """The filter that leaves the summaries out, or None if there are none."""
    summaries = is_summary(trace)
    return frozenset(np.flatnonzero(~summaries).tolist()) if summaries.any() else None


def working_paths(trace: Trace) -> Array:
    """A mask of the call paths that occur on other locations than summaries."""
    paths = trace.slots.path[~is_summary(trace)[trace.slots.location]]
    running = np.cumsum(np.bincount(paths + 1, minlength=len(trace.paths) + 1))
    mask: Array = running[trace.paths.subtree_end] > running[:-1]
    return mask


@per_trace
def working_span(trace: Trace) -> tuple[float, float]:
    """From the first to the last event of the locations that are no summaries."""
    works = ~is_summary(trace) & (np.diff(trace.row_offsets) > 0)
    if not works.any():
        return 0.0, float(trace.duration)
    first_rows, stop_rows = trace.row_offsets[:-1][works], trace.row_offsets[1:][works]
    return float(trace.rows.time[first_rows].min()), float(trace.rows.time[stop_rows - 1].max())


@per_trace
def roles_of(trace: Trace) -> Array:
    """A number for each location, which is the same for those that could take over each other's work.

    With OpenMP, all threads could. Otherwise the masters are alike, and so are others that mostly run the same code.
    """
    slots = trace.slots
    outermost = np.maximum.accumulate(np.where(trace.paths.depth <= 1, np.arange(len(trace.paths)), ROOT))
    ticks = _ticks_by_slot(trace) * (slots.path != ROOT)
    keys, key_of_slot = np.unique(
        slots.location * np.int64(len(trace.paths)) + outermost[slots.path], return_inverse=True
    )
    location, path = np.divmod(keys[np.argsort(np.bincount(key_of_slot, ticks), kind="stable")], len(trace.paths))
    roles = np.zeros(len(trace.locations), np.int64)
    np.put(roles, location, path + 1)  # of several for one location, the last and largest stays
    has_openmp = len(trace.teams) > 0 or Activity.OPENMP in trace.activities
    roles[trace.is_thread if has_openmp else trace.is_master] = 0
    return roles


def location_label(trace: Trace, location: int) -> str:
    """Its name within its process. One that has no name of its own and holds one counter is named after that."""
    name = trace.locations.name[location]
    if trace.locations.kind[location] == LocationKind.METRIC and _NUMBERED_METRICS.fullmatch(name):
        counters = trace.series.counter[trace.series.location == location]
        if len(counters) == 1:
            return counter_label(trace.counters.name[counters[0]])
    return name


def counter_label(name: str) -> str:
    """Without the component that PAPI puts first, as in `rocm_smi:::power`."""
    return name.rpartition(":::")[2]


def is_serial(trace: Trace) -> bool:
    """Whether one thread does all the work, so that there is no efficiency or balance to speak of."""
    has_others = np.any(trace.locations.kind == LocationKind.ACCELERATOR) or Activity.MPI in trace.activities
    return np.count_nonzero(trace.is_thread) == 1 and not has_others
