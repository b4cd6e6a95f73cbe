"""Finds the part of one run that does what a range of time does in another.

Both runs enter and leave the same call paths. The n-th entry of a path in one run is the n-th in the other, so
these *landmarks* map the times of one onto the other. Between two of them, time is stretched evenly.
"""

from typing import NamedTuple

import numpy as np

from tracetune.analyses.selection.selection import Window
from tracetune.analyses.selection.windows import mpi_window
from tracetune.basics.arrays import Array, run_starts
from tracetune.basics.units import show_interval
from tracetune.traces.trace import Trace

_FEWEST_ITERATIONS = 3
_MOST_DISORDER = 0.02  # of all landmarks: how far one may be from the same place in the order of the other run
_WIDEST_GAP = 0.5  # of the run; a wider one between two landmarks says little about the times within it


class Carried(NamedTuple):
    window: Window | None
    note: str  # completes a sentence that begins with the other run's name


def carried(window: Window, source: Trace, target: Trace) -> Carried:
    if window.name == "whole" or not (source.header.has_time_axis and target.header.has_time_axis):
        return Carried(None, "")
    if window.name == "mpi":
        there = mpi_window(target)
        return Carried(there, "" if there else "has no mpi window, so all of it is taken")

    here, there_times = _landmarks(source, target)
    ends = np.array([window.start, window.end])
    bounds = np.concatenate([[0], here, [source.duration]])
    gaps = np.diff(bounds)[(np.searchsorted(bounds, ends, "right") - 1).clip(0, len(here))]
    distances = np.abs(bounds[:, None] - ends).min(axis=0)
    is_placed = (gaps <= _WIDEST_GAP * source.duration) | (distances <= window.length / 10)
    start, end = np.interp(ends, bounds, np.concatenate([[0], there_times, [target.duration]])).tolist()
    if end <= start:
        return Carried(None, "has nothing that corresponds to the range, so all of it is taken")
    interval = show_interval(target.seconds(start), target.seconds(end))
    if len(here) and is_placed.all():
        return Carried(Window(start, end), f"is taken over {interval}, where it makes the same calls")
    return Carried(Window(start, end), f"is taken over {interval}, which is a guess: no shared call marks those times")


def _landmarks(source: Trace, target: Trace) -> tuple[Array, Array]:
    """Their times in both runs, in order."""
    ids: dict[tuple[int, str], int] = {}
    passages_here, passages_there = _passages(source, ids), _passages(target, ids)
    shared = [key for key in passages_here if key in passages_there]
    chosen = [key for key in shared if len(passages_here[key]) == len(passages_there[key])]
    repeated = [key for key in shared if min(len(passages_here[key]), len(passages_there[key])) >= _FEWEST_ITERATIONS]
    if repeated and set(repeated).isdisjoint(chosen):
        # The runs have different numbers of iterations, so those are counted from the first.
        chosen.append(max(repeated, key=lambda key: np.median(np.diff(passages_here[key])) * len(passages_here[key])))
    pairs = [np.zeros((2, 0), np.int64)]
    for key in chosen:
        count = min(len(passages_here[key]), len(passages_there[key]))
        pairs.append(np.array([passages_here[key][:count], passages_there[key][:count]]))
    here, there = np.concatenate(pairs, axis=1)
    order = np.lexsort((there, here))
    here, there = here[order], there[order]
    disorder = np.abs(np.argsort(np.argsort(there, kind="stable")) - np.arange(len(there)))
    in_order = disorder <= _MOST_DISORDER * len(there) + 1
    return here[in_order], np.maximum.accumulate(there[in_order])


def _passages(trace: Trace, ids: dict[tuple[int, str], int]) -> dict[int, Array]:
    """The times at which the first master thread passes from one call path to another, by those two paths.

    `ids` numbers the call paths of all runs by their names.
    """
    shared_id = [0]
    for parent, name in zip(trace.paths.parent[1:].tolist(), trace.name_of_path[1:].tolist(), strict=True):
        shared_id.append(ids.setdefault((shared_id[parent], trace.names[name]), len(ids) + 1))
    location = int(np.argmax(trace.is_master))
    rows = slice(*trace.row_offsets[location : location + 2])
    path = np.concatenate([[0], trace.rows.path[rows]])
    is_passage = path[1:] != path[:-1]
    if trace.header.sampled:  # where a sample happens to fall is no landmark
        is_entered = np.bincount(trace.slots.path, trace.slots.entered, len(trace.paths)) > 0
        is_passage &= is_entered[np.maximum(path[1:], path[:-1])]
    shared_path = np.array(shared_id, np.int64)[path]
    keys = (shared_path[:-1] << 32 | shared_path[1:])[is_passage]
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(run_starts(keys[order]))
    times = np.split(trace.rows.time[rows][is_passage][order], firsts[1:])
    return dict(zip(keys[order][firsts].tolist(), times, strict=False))
