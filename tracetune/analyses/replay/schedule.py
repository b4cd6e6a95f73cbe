"""A window of a run, prepared for replaying: its points, and how long each location is busy between them."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.spans import ANY_PATH, Spans, rows_at, rows_wanted, ticks_by_span
from tracetune.analyses.contents.call_kinds import MPI_ACTIVITIES
from tracetune.analyses.memo import per_trace, set_aside
from tracetune.analyses.replay.engine import replayed_times
from tracetune.analyses.replay.sync_points import PLAIN_POINT, WAIT_POINT, last_signal_times, sync_points_of
from tracetune.analyses.selection.rows import calls_of
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.sharing import pieces_of, shared
from tracetune.basics.arrays import I32, I64, U8, Array, run_starts
from tracetune.traces.codes import ACTIVITY_MASK
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class _TimedPoints(Table):
    """Synchronisation points, with the times that they had in the recorded run."""

    location: I32
    row: I64
    kind: U8
    dependency: I64
    since: I64  # when the location reached the point
    time: I64  # when it passed it; for a wait point, that is when the last signal that its call needs came
    slack: I64  # how long before its last signal a wait point was passed, as happens when the clocks disagree


class Schedule:
    """Its arrays have one entry for each point. Replayed without a change, it gives the recorded times."""

    def __init__(self, trace: Trace, window: Window) -> None:
        self.trace = trace
        self.window = window
        points = _points_in_window(trace, window)
        self._points = points
        self._offsets = np.searchsorted(points.location, np.arange(len(trace.locations) + 1))
        self._slack = set_aside(trace, points.slack.astype(np.float64))
        self._earliest = np.zeros(len(points))
        self._busy_spans = set_aside(trace, _busy_spans(points))
        self.location = points.location
        self.time = set_aside(trace, np.clip(points.time, window.start, window.end))

        # The ticks since the previous point, without those that the location stood blocked at this one.
        previous_time = np.where(run_starts(points.location), 0.0, np.roll(self.time, 1))
        blocked_since = np.maximum(points.since, previous_time)
        blocked = np.where(points.kind == WAIT_POINT, np.maximum(self.time - blocked_since, 0), 0.0)
        self.busy = set_aside(trace, self.time - previous_time - blocked)

    def ticks(self, paths: Array | None = None, activities: tuple[int, ...] = ()) -> Array:
        """The part of `busy` that is spent on these paths and in these activities."""
        return ticks_by_span(self.trace, self._busy_spans, self.window, rows_wanted(self.trace, paths, activities))

    def visits(self, paths: Array) -> Array:
        """For each point, the number of calls of these paths that begin between the previous point and it."""
        pieces = []
        for locations in pieces_of(self.trace, len(self.trace.locations), least=1):
            points = slice(self._offsets[locations.start], self._offsets[locations.stop])
            pieces.append((paths, self.window, self.location[points], self._points.row[points]))
        return np.concatenate(shared(self.trace, _visits, pieces))

    def wait_points_in(self, paths: Array, activities: tuple[int, ...]) -> Array:
        """A mask of the wait points that lie on these paths and in these activities."""
        rows, points = self.trace.rows, self._points
        is_on_path = paths[rows.path[points.row]]
        is_in_activity = np.isin(rows.flags[points.row] & ACTIVITY_MASK, activities)
        is_chosen: Array = (points.kind == WAIT_POINT) & is_on_path & is_in_activity
        return is_chosen

    def length(self, busy: Array, dropped: Array | None = None, locations: Array | None = None) -> float:
        """Replays the window with these busy times, and returns its length in ticks.

        The wait points in the mask `dropped` hold nobody up. The window ends when the last of the `locations` does,
        which by default are all threads.
        """
        kind = self._points.kind
        if dropped is not None:
            kind = np.where(dropped, np.uint8(PLAIN_POINT), kind)
        time = replayed_times(
            offsets=self._offsets,
            kind=kind,
            dependency=self._points.dependency,
            busy=np.maximum(busy, 0),
            slack=self._slack,
            earliest=self._earliest,
        )
        if locations is None:
            locations = self.trace.is_thread
        decides_end = locations & (np.diff(self._offsets) > 0)
        if np.any(decides_end & self.trace.is_master):
            # A worker is done when its master joins it, however long it idles afterwards.
            decides_end &= self.trace.is_master
        last_points = self._offsets[1:][decides_end] - 1
        return float(time[last_points].max(initial=self.window.start) - self.window.start)


def _visits(trace: Trace, paths: Array, window: Window, location_of_point: Array, row_of_point: Array) -> Array:
    """The points are all those of some neighbouring locations."""
    visits = np.zeros(len(row_of_point), np.int64)
    if len(visits) == 0:
        return visits
    for call_rows, _ in calls_of(trace, paths, locations=slice(location_of_point[0], location_of_point[-1] + 1)):
        # Each batch of calls covers a range of locations.
        first_location, last_location = trace.location_of_row(call_rows[[0, -1]])
        points = slice(*np.searchsorted(location_of_point, [first_location, last_location + 1]))
        call_time = trace.rows.time[call_rows]
        is_in_window = (call_time >= window.start) & (call_time < window.end)
        call_rows = np.sort(call_rows[is_in_window], kind="stable")

        calls_so_far = np.searchsorted(call_rows, np.maximum.accumulate(row_of_point[points]), "right")
        calls_before = np.roll(calls_so_far, 1)
        location = location_of_point[points]
        is_first = run_starts(location)
        calls_before[is_first] = np.searchsorted(call_rows, trace.row_offsets[location[is_first]])
        visits[points] = calls_so_far - calls_before
    return visits


def ideal_length(trace: Trace, window: Window, locations: Array) -> float:
    """The window's length in ticks if MPI calls took no time, but kept their dependencies."""
    schedule = Schedule(trace, window)
    return schedule.length(schedule.busy - schedule.ticks(activities=MPI_ACTIVITIES), locations=locations)


@per_trace
def _all_points(trace: Trace) -> _TimedPoints:
    points = sync_points_of(trace)
    last_signal = np.maximum(last_signal_times(points, points.since), 0).astype(np.int64)
    time = np.clip(last_signal, points.since, points.until)
    if len(points) > 0:
        # A call with several wait points, such as MPI_Waitall, passes them all when it passes the last.
        starts_call = run_starts(points.row, points.kind, points.since)
        time_by_call = np.maximum.reduceat(time, np.flatnonzero(starts_call))
        time = time_by_call[np.cumsum(starts_call) - 1]
    return _TimedPoints(
        location=points.location,
        row=points.row,
        kind=points.kind,
        dependency=points.dependency,
        since=points.since,
        time=time,
        slack=np.maximum(last_signal - time, 0),
    )


def _points_in_window(trace: Trace, window: Window) -> _TimedPoints:
    """The points that overlap the window, with a plain point added where each location begins and ends in it."""
    start, end = int(window.start), int(np.ceil(window.end))
    locations = np.flatnonzero(np.diff(trace.row_offsets) > 0)
    edges = _edge_points(trace, locations, start, end)
    points = _all_points(trace)
    is_inside = (points.time >= start) & (points.since <= end)

    # One location's end goes in at the same index as the next one's beginning. np.insert keeps them in that order.
    offsets = np.append(np.searchsorted(points.location[is_inside], locations), np.count_nonzero(is_inside))
    indices = np.column_stack([offsets[:-1], offsets[1:]]).ravel()
    return _TimedPoints(
        **{
            name: set_aside(trace, np.insert(column[is_inside], indices, getattr(edges, name)))
            for name, column in vars(points).items()
        }
    )


def _edge_points(trace: Trace, locations: Array, start: int, end: int) -> _TimedPoints:
    """Two plain points for each location: at its first and at its last event, moved to between `start` and `end`."""
    first_time = trace.rows.time[trace.row_offsets[locations]]
    last_time = trace.rows.time[trace.row_offsets[locations + 1] - 1]

    # A worker whose first event follows a fork has been waiting for that fork since the run began.
    points = _all_points(trace)
    awaits_first_fork = (points.kind == WAIT_POINT) & (points.since == 0) & ~trace.is_master[points.location]
    first_time[np.isin(locations, points.location[awaits_first_fork])] = 0

    time = np.clip(np.column_stack([first_time, last_time]).ravel(), start, end)
    location = np.repeat(locations, 2)
    return _TimedPoints.of(
        location=location,
        row=rows_at(trace, location, time),
        kind=PLAIN_POINT,
        dependency=0,
        since=time,
        time=time,
        slack=0,
    )


def _busy_spans(points: _TimedPoints) -> Spans:
    """For each point, the span from passing the previous point to reaching this one. A location's first is empty."""
    end = np.where(points.kind == WAIT_POINT, points.since, points.time)
    return Spans.of(
        location=points.location,
        row=np.roll(points.row, 1),
        start=np.where(run_starts(points.location), end, np.roll(points.time, 1)),
        end=end,
        path=ANY_PATH,
    )
