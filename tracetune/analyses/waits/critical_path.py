"""The critical path: the chain of work that decides how long the run takes."""

import numpy as np

from tracetune.analyses.aggregate.spans import Spans, spans_between
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.patterns import NOT_FOLLOWED
from tracetune.analyses.waits.search import communication_of, waits_of
from tracetune.basics.arrays import I32, I64, Array, OutGridI64, OutI64, pick
from tracetune.basics.kernels import kernel
from tracetune.traces.trace import Trace


@per_trace
def critical_path(trace: Trace) -> Spans:
    """One location at each moment, from the entry of MPI_Init to the last entry of MPI_Finalize."""
    communication, rows = communication_of(trace), trace.rows
    threads = np.flatnonzero(trace.is_thread & (np.diff(trace.row_offsets) > 0))
    if len(threads) == 0:
        return Spans.joined([])
    finalize, init = communication.finalize.calls, communication.init.calls
    location, time = threads, rows.time[trace.row_offsets[threads + 1] - 1]
    if len(finalize):
        location, time = finalize.location, finalize.start
    earliest = rows.time.take(trace.row_offsets[:-1], mode="clip")
    earliest[init.location] = init.start

    waiter, start, end, cause = _hand_overs(trace)
    first = np.searchsorted(waiter, np.arange(len(trace.locations) + 1))
    found = np.empty((3, len(waiter) + 1), np.int64)
    count = _walk_back(first, first[1:].copy(), start, end, cause, earliest, location[time.argmax()], time.max(), found)
    return spans_between(trace, *found[:, :count])


def _hand_overs(trace: Trace) -> list[Array]:
    """The waits, and for each worker the fork that it was woken by."""
    waits, teams, events = waits_of(trace), trace.teams, trace.thread_events
    waits = waits.take(~waits.of_kinds(NOT_FOLLOWED))
    teams = teams.take((teams.fork >= 0) & (pick(events.location, teams.fork) != teams.location))
    # Until a new thread's first event there is nothing to charge but the master's time.
    forked = np.maximum(events.time[teams.fork], trace.rows.time[trace.row_offsets[teams.location]])
    columns = [
        np.concatenate(both)
        for both in [
            (waits.location, teams.location),
            (waits.start, forked - 1),
            (waits.end, forked),
            (waits.cause, events.location[teams.fork]),
        ]
    ]
    order = np.lexsort((columns[1], columns[0]))
    return [column[order] for column in columns]


@kernel
def _walk_back(
    first: I64,
    stop: OutI64,
    start: I64,
    end: I64,
    cause: I32,
    earliest: I64,
    location: int,
    time: int,
    found: OutGridI64,
) -> int:
    """Each wait is passed once at most, so the walk ends even where the clocks contradict each other."""
    count = 0
    while True:
        wait = stop[location] - 1
        while wait >= first[location] and start[wait] >= time:
            wait -= 1
        is_last = wait < first[location]
        since = min(earliest[location] if is_last else end[wait], time)
        found[0, count], found[1, count], found[2, count] = location, since, time
        count += 1
        if is_last:
            return count
        stop[location] = wait
        location, time = cause[wait], since
