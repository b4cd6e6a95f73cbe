"""The critical path: the chain of work that decides how long the run takes."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.spans import Spans, spans_between
from tracetune.analyses.devices.gaps import releases
from tracetune.analyses.keeping import kept
from tracetune.analyses.waits.matching.meetings import finalize_meeting, init_meeting
from tracetune.analyses.waits.matching.threads import wakings
from tracetune.analyses.waits.patterns import patterns_with
from tracetune.analyses.waits.patterns.definition import Blame
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.arrays import I32, I64, Array, OutI64
from tracetune.basics.kernels import kernel
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class _Stalls(Table):
    """Stretches in which a location could not go on until another, its `cause`, let it."""

    location: I32
    start: I64
    end: I64
    cause: I32


@kept
def critical_path(trace: Trace) -> Spans:
    """The location that is on the path at each moment, from the entry of MPI_Init to the last entry of MPI_Finalize.

    It is found by walking backwards in time. Whenever the walk meets a wait, it moves to the location that caused it.
    """
    threads = np.flatnonzero(trace.is_thread & (np.diff(trace.row_offsets) > 0))
    if len(threads) == 0:
        return Spans.joined([])
    last_location, last_time = _end_of_path(trace, threads)
    stalls = _stalls(trace)
    stall_offsets = np.searchsorted(stalls.location, np.arange(len(trace.locations) + 1))

    most_spans = len(stalls) + 1
    location = np.empty(most_spans, np.int64)
    start = np.empty(most_spans, np.int64)
    end = np.empty(most_spans, np.int64)
    count = _walk_back(
        stall_offsets, stall_offsets[1:].copy(), stalls.start, stalls.end, stalls.cause,
        _start_times(trace), last_location, last_time,
        location, start, end,
    )  # fmt: skip
    return spans_between(trace, location[:count], start[:count], end[:count])


def _end_of_path(trace: Trace, threads: Array) -> tuple[int, int]:
    """The location and the time of the last entry of MPI_Finalize, or else of the last event of these threads."""
    finalize = finalize_meeting(trace).calls
    if len(finalize) > 0:
        locations, times = finalize.location, finalize.start
    else:
        locations, times = threads, trace.rows.time[trace.row_offsets[threads + 1] - 1]
    return int(locations[times.argmax()]), int(times.max())


def _start_times(trace: Trace) -> Array:
    """For each location, the time at which a walk ends there: its entry of MPI_Init, or else its first event."""
    times: Array = trace.rows.time.take(trace.row_offsets[:-1], mode="clip")
    init = init_meeting(trace).calls
    times[init.location] = init.start
    return times


def _stalls(trace: Trace) -> _Stalls:
    """The waits, and the moments at which a worker or a stream is set going, sorted by location and time."""
    waits = waits_of(trace)
    waits = waits.take(~waits.of_patterns(patterns_with(Blame.NONE)))

    forks, workers = wakings(trace)
    # A new thread has no rows before its first event, so the path stays on the forking thread until then.
    first_event = trace.rows.time[trace.row_offsets[workers.location]]
    woken_at = np.maximum(forks.time, first_event)

    streams = releases(trace)
    stalls = _Stalls.joined(
        [
            _Stalls(location=waits.location, start=waits.start, end=waits.end, cause=waits.cause),
            _Stalls(location=workers.location, start=woken_at - 1, end=woken_at, cause=forks.location),
            _Stalls.of(location=streams.stream, start=streams.time - 1, end=streams.time, cause=streams.cause),
        ]
    )
    return stalls.take(np.lexsort((stalls.start, stalls.location)))


@kernel
def _walk_back(
    first_stall: I64,
    stop_stall: OutI64,
    stall_start: I64,
    stall_end: I64,
    cause: I32,
    start_time: I64,
    location: int,
    time: int,
    span_location: OutI64,
    span_start: OutI64,
    span_end: OutI64,
) -> int:
    """Walks back from `location` and `time`, writes the spans that it passes, and returns their number.

    A location's `stop_stall` shrinks as its stalls are passed. No stall is therefore passed twice, and the walk ends
    even where the clocks contradict each other.
    """
    count = 0
    while True:
        stall = stop_stall[location] - 1
        while stall >= first_stall[location] and stall_start[stall] >= time:
            stall -= 1
        has_no_stall = stall < first_stall[location]
        busy_since = start_time[location] if has_no_stall else stall_end[stall]
        busy_since = min(busy_since, time)
        span_location[count] = location
        span_start[count] = busy_since
        span_end[count] = time
        count += 1
        if has_no_stall:
            return count
        stop_stall[location] = stall
        location = cause[stall]
        time = busy_since
