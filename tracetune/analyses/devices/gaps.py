"""Why work began no earlier, and what the host did while a device had nothing to do."""

from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.spans import Spans, spans_between
from tracetune.analyses.devices.launches import launch_of_operations, launches_of
from tracetune.analyses.devices.streams import devices_of
from tracetune.analyses.devices.usage import Intervals, occupations
from tracetune.analyses.devices.work import operations_of
from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array, latest_before, pick, run_starts
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

_USUAL_LATENCY_S = 20e-6  # after a longer gap, work that was already queued must have waited for something


class Releases(NamedTuple):
    """Moments at which another location let a stream go on."""

    stream: Array
    time: Array
    cause: Array


@per_trace
def host_threads(trace: Trace) -> Array:
    """For each device, the master thread of its process, or else of the run. -1 if there is none."""
    masters = np.flatnonzero(trace.is_master & (np.diff(trace.row_offsets) > 0))
    master_of_process = np.full(len(trace.processes), masters[0] if len(masters) else -1)
    master_of_process[trace.locations.process[masters]] = masters
    hosts: Array = master_of_process[devices_of(trace).process]
    return hosts


def releases(trace: Trace) -> Releases:
    """Work waits for the last of three: its launch, the work before it, and perhaps that of another stream."""
    work = operations_of(trace)
    launches = launches_of(trace)
    launch = launch_of_operations(trace)
    latency = _USUAL_LATENCY_S * trace.header.ticks_per_second
    previous_end = np.where(run_starts(work.location), -1, np.roll(work.end, 1))
    has_paused = (work.start - previous_end > latency) | (previous_end < 0)

    count = len(work)
    both_devices = np.tile(work.device, 2)
    other = latest_before([both_devices], np.concatenate([work.end, work.start]), np.arange(2 * count) < count)[count:]
    other_end = pick(work.end, other)
    follows_other = has_paused & (other_end > previous_end) & (work.start - other_end <= latency)
    follows_other &= pick(work.location, other) != work.location

    unknown_launch = np.where(has_paused & ~follows_other, work.start, -1)
    launched = np.where(launch >= 0, np.minimum(pick(launches.end, launch), work.start), unknown_launch)
    host = np.where(launch >= 0, pick(launches.location, launch), host_threads(trace)[work.device])
    follows_other &= other_end > launched
    follows_host = (launched > previous_end) & (host >= 0)
    chosen = follows_other | follows_host
    time = np.where(follows_other, other_end, launched)
    cause = np.where(follows_other, pick(work.location, other), host)
    return Releases(work.location[chosen], time[chosen], cause[chosen])


@per_trace
def host_while_idle(trace: Trace) -> list[Spans]:
    """For each device, its idle time as spans on the host.

    A gap goes to the master thread. If another thread launches the work that ends it, that thread gets the part since
    it began its outermost call.
    """
    work = operations_of(trace)
    launches = launches_of(trace)
    launch_of_work = launch_of_operations(trace)
    outer_call_start = _start_of_outermost_calls(trace, launches.row)
    by_device = []
    for device, (occupation, master) in enumerate(zip(occupations(trace), host_threads(trace), strict=True)):
        start = np.append(0, occupation.busy.end)
        end = np.append(occupation.busy.start, trace.duration)
        own = np.flatnonzero(work.device == device)
        own = own[np.argsort(work.start[own], kind="stable")]
        launch = np.append(launch_of_work[own[np.searchsorted(work.start[own], end[:-1])]], -1)
        handed_over = np.clip(np.where(launch >= 0, pick(outer_call_start, launch), end), start, end)
        location = np.concatenate([np.full(len(start), master), pick(launches.location, launch)])
        is_known = location >= 0
        starts, ends = np.concatenate([start, handed_over]), np.concatenate([handed_over, end])
        by_device.append(spans_between(trace, location[is_known], starts[is_known], ends[is_known]))
    return by_device


@per_trace
def host_while_any_is_idle(trace: Trace) -> Spans:
    spans = Spans.joined(host_while_idle(trace))
    pieces = []
    for location in np.unique(spans.location).tolist():
        is_here = spans.location == location
        united = Intervals.union(spans.start[is_here], spans.end[is_here])
        pieces.append(spans_between(trace, np.full(len(united.start), location), united.start, united.end))
    return Spans.joined(pieces)


def _start_of_outermost_calls(trace: Trace, rows: Array) -> Array:
    location = trace.location_of_row(rows)
    start = np.zeros(len(rows), np.int64)
    for thread in np.unique(location).tolist():
        first, stop = trace.row_offsets[thread : thread + 2]
        beginnings = first + np.append(0, np.flatnonzero(trace.rows.path[first : stop - 1] == ROOT) + 1)
        is_here = location == thread
        start[is_here] = trace.rows.time[beginnings[np.searchsorted(beginnings, rows[is_here], "right") - 1]]
    return start
