"""Paints over the regions where threads were blocked, had no core, or ran in the kernel."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.charts.over_time import over_time
from tracetune.analyses.formulas.conditions import InActivity
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.frames import INNERMOST, NOTHING, Frame, Lane
from tracetune.analyses.timeline.overlays import PATTERN_NAMES, condition_shares
from tracetune.analyses.timeline.whole_run import activity_of_paths
from tracetune.basics.arrays import Array
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace


class ProcessorState(NamedTuple):
    key: str  # of the metric that counts it
    label: str


BLOCKED = ProcessorState("blocked_time", "Blocked")
DESCHEDULED = ProcessorState("descheduled_time", "Descheduled")
IN_KERNEL = ProcessorState("system_time", "In the kernel")
STATES = (BLOCKED, DESCHEDULED, IN_KERNEL)  # in a frame, their ids follow those of the wait patterns

_LEAST_SHARE = 0.02  # of a pixel; a clock's few microseconds, spread between two readings, would light all of it


def state_of_metric(key: str) -> ProcessorState | None:
    return next((state for state in STATES if state.key == key), None)


def with_state_lit(
    trace: Trace, frame: Frame, lanes: Sequence[Lane], zoom: Window, state: ProcessorState, *, only_lit: bool
) -> Frame:
    """A copy of the frame in which only this state is lit. With `only_lit`, only where the frame is lit already."""
    metric = metrics_of(trace)[state.key]
    shares = np.zeros(frame.share.shape)
    for index, lane in enumerate(lanes):
        if lane.depth == INNERMOST:
            shares[index] = np.nan_to_num(over_time(trace, metric, [lane.location], zoom, len(shares[index])))
    is_in_state = (shares >= _LEAST_SHARE) & (frame.name != NOTHING)
    if state is not BLOCKED:
        # The moment that it takes to fall asleep and to wake up must not light the whole sleep.
        blocking_names = trace.name_of_path[activity_of_paths(trace) == Activity.BLOCKED]
        is_in_state &= (shares > 0.5) | ~np.isin(frame.name, blocking_names)
    if only_lit:
        is_in_state &= frame.lit
    return replace(
        frame,
        name=np.where(is_in_state, _name_id(trace, state), frame.name),
        lit=is_in_state,
        share=np.where(is_in_state, shares, frame.share),
    )


def with_blocked_code(trace: Trace, frame: Frame, lanes: Sequence[Lane], zoom: Window) -> Frame:
    """Shows where a thread was blocked in a function of its own, which would otherwise look as if it ran.

    A blocking call that the trace names is a region, and has its colour already.
    """
    is_affected = _blocks_in_own_code(trace)
    indices = [index for index, lane in enumerate(lanes) if lane.depth == INNERMOST and is_affected[lane.location]]
    if not indices:
        return frame
    shares = np.zeros(frame.share.shape)
    blocked = InActivity((Activity.BLOCKED,))
    shares[indices] = condition_shares(trace, blocked, [lanes[index] for index in indices], zoom, len(shares[0]))
    is_blocked = (shares > 0.5) & (frame.name != NOTHING)
    return replace(frame, name=np.where(is_blocked, _name_id(trace, BLOCKED), frame.name))


def seconds_by_state(trace: Trace, location: int, window: Window) -> dict[ProcessorState, float]:
    """How long one location was in each state within the window. States that it has next to none of are left out."""
    if window.length <= 0:
        return {}
    seconds = {}
    for state in STATES:
        share = float(over_time(trace, metrics_of(trace)[state.key], [location], window, 1)[0])
        if share >= _LEAST_SHARE:
            seconds[state] = share * trace.seconds(window.length)
    return seconds


def _name_id(trace: Trace, state: ProcessorState) -> int:
    return len(trace.names) + len(PATTERN_NAMES) + STATES.index(state)


@per_trace
def _blocks_in_own_code(trace: Trace) -> Array:
    """A mask of the locations that have blocked segments in regions which are not themselves blocking calls."""
    slots = trace.slots
    region_activity = trace.regions.activity[trace.paths.region[slots.path]]
    is_unnamed = (slots.activity == Activity.BLOCKED) & (region_activity != Activity.BLOCKED)
    return np.bincount(slots.location[is_unnamed], minlength=len(trace.locations)) > 0
