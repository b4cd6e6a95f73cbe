"""What each pixel of the timeline shows: exactly the region that has the most time in it."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.rasteriser import NOTHING as NOTHING
from tracetune.analyses.timeline.rasteriser import Rasteriser
from tracetune.basics.arrays import Array
from tracetune.basics.workers import worker_count
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

INNERMOST = 0  # the depth of the lane that shows whatever runs; depth 1 is the bottom of the stack


@dataclass(frozen=True)
class Lane:
    """One strip of the timeline: a location as a whole, or one level of its call stack."""

    location: int
    depth: int = INNERMOST


@dataclass(frozen=True, eq=False)
class Highlight:
    """Masks of the call paths and the locations that are lit."""

    paths: Array
    locations: Array


@dataclass(frozen=True)
class Frame:
    """Arrays of [lane, pixel]. What is lit wins over what is not, and anything over nothing, however short."""

    name: Array  # an index into the trace's names, or NOTHING
    lit: Array
    share: Array  # of the pixel's time that is lit; if none is, that is not empty
    mixed: Array  # whether the pixel holds the end of a box


class _Job(NamedTuple):
    """All lanes of a location are rasterised in one pass over its rows."""

    location: int
    lanes: slice
    keys: Array  # [lane, call path]


def frame(trace: Trace, lanes: Sequence[Lane], view: Window, width: int, highlight: Highlight | None = None) -> Frame:
    """The lanes of one location must be adjacent."""
    shape = (len(lanes), width)
    key = np.empty(shape, np.int32)
    share = np.empty(shape)
    mixed = np.empty(shape, bool)
    jobs = _jobs(trace, lanes, highlight)
    workers = max(min(worker_count(), len(jobs)), 1)

    def rasterise(worker: int) -> None:
        rasteriser = Rasteriser(trace, key_count=2 * len(trace.names))
        for job in jobs[worker::workers]:
            rasteriser.run(job.location, view, job.keys, key[job.lanes], share[job.lanes], mixed[job.lanes])

    with ThreadPoolExecutor(workers) as pool:
        other_workers = [pool.submit(rasterise, worker) for worker in range(1, workers)]
        rasterise(0)
        for future in other_workers:
            future.result()
    is_lit = (key & 1 == 1) & (key != NOTHING)
    return Frame(key >> 1, is_lit, share, mixed)


def shown_paths(trace: Trace, depth: int) -> Array:
    """For each call path, the one that a lane of this depth shows while it runs, or NOTHING."""
    paths = np.arange(len(trace.paths))
    if depth == INNERMOST:
        return paths
    # Paths are in pre-order, so a path's ancestor at some depth is the last path of that depth before it.
    ancestors = np.maximum.accumulate(np.where(trace.paths.depth == depth, paths, ROOT))
    return np.where(trace.paths.depth >= depth, ancestors, NOTHING)


def _jobs(trace: Trace, lanes: Sequence[Lane], highlight: Highlight | None) -> list[_Job]:
    shared_keys: dict[tuple[object, ...], Array] = {}  # most locations need the same keys
    jobs = []
    first_lane = 0
    for location, its_lanes in itertools.groupby(lanes, lambda lane: lane.location):
        depths = tuple(lane.depth for lane in its_lanes)
        lit_paths = highlight.paths if highlight and highlight.locations[location] else None
        is_master = bool(trace.is_master[location])
        kind = (depths, lit_paths is None, is_master)
        if kind not in shared_keys:
            shared_keys[kind] = np.array([_keys(trace, depth, lit_paths, is_master) for depth in depths], np.int32)
        jobs.append(_Job(location, slice(first_lane, first_lane + len(depths)), shared_keys[kind]))
        first_lane += len(depths)
    return jobs


def _keys(trace: Trace, depth: int, lit_paths: Array | None, is_master: bool) -> Array:
    """The key under which each call path competes for a pixel: twice its name's id, plus one if it is lit."""
    shown = shown_paths(trace, depth)
    keys = 2 * trace.name_of_path[shown]
    if lit_paths is not None:
        keys += lit_paths[shown]
    is_empty = shown == NOTHING
    if not is_master:
        is_empty |= shown == ROOT  # outside all regions, only a master thread is at work
    return np.where(is_empty, NOTHING, keys)
