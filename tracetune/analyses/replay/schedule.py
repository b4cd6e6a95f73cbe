"""A window of a run as nodes, with the time that each location is busy between them."""

from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.aggregate.spans import ANY_PATH, Spans, rows_at, rows_wanted, ticks_by_span
from tracetune.analyses.contents.call_kinds import MPI_ACTIVITIES
from tracetune.analyses.memo import per_trace
from tracetune.analyses.replay.engine import advance
from tracetune.analyses.replay.links import NEED, NEITHER, links_of, ready_times
from tracetune.analyses.selection.rows import calls_of
from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import I32, I64, U8, Array, run_starts
from tracetune.traces.codes import ACTIVITY_MASK
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class _Nodes(Table):
    location: I32
    row: I64
    kind: U8
    group: I64
    since: I64
    time: I64  # a need's is when the last of its call's posts came
    slack: I64  # by how much the need passed before its posts, as when the clocks disagree


@per_trace
def _all_nodes(trace: Trace) -> _Nodes:
    links = links_of(trace)
    ready = np.maximum(ready_times(links, links.since), 0).astype(np.int64)
    time = np.clip(ready, links.since, links.until)
    if len(links):
        firsts = run_starts(links.row, links.kind, links.since)
        time = np.maximum.reduceat(time, np.flatnonzero(firsts))[np.cumsum(firsts) - 1]
    return _Nodes(links.location, links.row, links.kind, links.group, links.since, time, np.maximum(ready - time, 0))


class Schedule:
    """Replayed unchanged, it gives the recorded times. Its arrays have an entry for each node."""

    def __init__(self, trace: Trace, window: Window) -> None:
        self.trace, self.window = trace, window
        self._nodes = nodes = _in_window(trace, window)
        self.location = nodes.location
        self.first = np.searchsorted(nodes.location, np.arange(len(trace.locations) + 1))
        self.time = np.clip(nodes.time, window.start, window.end)
        self.path = trace.rows.path[nodes.row]
        is_first = run_starts(nodes.location)
        before = np.where(is_first, 0.0, np.roll(self.time, 1))
        self.blocked = np.where(nodes.kind == NEED, np.maximum(self.time - np.maximum(nodes.since, before), 0), 0.0)
        self.busy = self.time - before - self.blocked
        busy_until = np.where(nodes.kind == NEED, nodes.since, nodes.time)
        start = np.where(is_first, busy_until, np.roll(nodes.time, 1))
        self._gaps = Spans(
            nodes.location, np.roll(nodes.row, 1), start, busy_until, np.full(len(nodes), ANY_PATH, "i4")
        )
        self._slack, self._earliest = nodes.slack.astype(np.float64), np.zeros(len(nodes))

    def ticks(self, paths: Array | None = None, activities: tuple[int, ...] = ()) -> Array:
        """The part of `busy` that is spent on these paths and activities."""
        return ticks_by_span(self.trace, self._gaps, self.window, rows_wanted(self.trace, paths, activities))

    def visits(self, paths: Array) -> Array:
        """The calls of these paths that begin before each node, and after the one before."""
        trace, visits = self.trace, np.zeros(len(self.time), np.int64)
        for rows, _ in calls_of(trace, paths):
            lowest, highest = trace.location_of_row(rows[[0, -1]])
            time, own = trace.rows.time[rows], slice(self.first[lowest], self.first[highest + 1])
            rows = np.sort(rows[(time >= self.window.start) & (time < self.window.end)], kind="stable")
            begun = np.searchsorted(rows, np.maximum.accumulate(self._nodes.row[own]), "right")
            before, firsts = np.roll(begun, 1), run_starts(self.location[own])
            before[firsts] = np.searchsorted(rows, trace.row_offsets[self.location[own][firsts]])
            visits[own] = begun - before
        return visits

    def needs_in(self, paths: Array, activities: tuple[int, ...]) -> Array:
        activity = self.trace.rows.flags[self._nodes.row] & ACTIVITY_MASK
        chosen: Array = (self._nodes.kind == NEED) & paths[self.path] & np.isin(activity, activities)
        return chosen

    def length(self, busy: Array, dropped: Array | None = None, locations: Array | None = None) -> float:
        """The window's length with these gaps, and without the `dropped` needs. Workers end when they are joined."""
        trace, nodes = self.trace, self._nodes
        kind = nodes.kind if dropped is None else np.where(dropped, np.uint8(NEITHER), nodes.kind)
        at = advance(self.first, kind, nodes.group, np.maximum(busy, 0), self._slack, self._earliest)
        ending = (np.diff(self.first) > 0) & (trace.is_thread if locations is None else locations)
        ending &= trace.is_master if np.any(ending & trace.is_master) else True
        return float(at[self.first[1:][ending] - 1].max(initial=self.window.start) - self.window.start)


def ideal_length(trace: Trace, window: Window, locations: Array) -> float:
    """If MPI took no time, but kept its dependencies."""
    schedule = Schedule(trace, window)
    return schedule.length(schedule.busy - schedule.ticks(activities=MPI_ACTIVITIES), locations=locations)


def _in_window(trace: Trace, window: Window) -> _Nodes:
    """With a node at each thread's beginning and end."""
    nodes, time = _all_nodes(trace), trace.rows.time
    start, end = int(window.start), int(np.ceil(window.end))
    threads = np.flatnonzero(np.diff(trace.row_offsets) > 0)
    first_rows, last_rows = trace.row_offsets[threads], trace.row_offsets[threads + 1] - 1
    began = time[first_rows]
    woken = nodes.location[(nodes.kind == NEED) & (nodes.since == 0) & ~trace.is_master[nodes.location]]
    began[np.isin(threads, woken)] = 0
    nodes = nodes.take((nodes.time >= start) & (nodes.since <= end))
    bounds = np.append(np.searchsorted(nodes.location, threads), len(nodes))
    # Where one location's end and the next one's beginning go to the same place, the end must come first.
    places = np.column_stack([bounds[:-1], bounds[1:]]).ravel()
    moments = np.clip(np.column_stack([began, time[last_rows]]).ravel(), start, end)
    location = np.repeat(threads, 2)
    edges = _Nodes.of(
        location=location,
        row=rows_at(trace, location, moments),
        kind=NEITHER,
        group=0,
        since=moments,
        time=moments,
        slack=0,
    )
    return replace(
        nodes, **{name: np.insert(column, places, vars(edges)[name]) for name, column in vars(nodes).items()}
    )
