"""Nests unsorted calls into call stacks.

A call comes either as a *span*, which has a start and an end, or as two *edges*: a begin and an end that have yet
to be paired.
"""

from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import I64, Array, OutGridI64, OutI64, run_starts
from tracetune.basics.kernels import helper, kernel
from tracetune.traces.codes import BuiltIn, Op

ANY_REGION = -1  # the region of an end edge that closes whichever call is open

_SPAN_START, _SPAN_END = 0, 1  # the first two columns of a span
_EVENT_TIME, _EVENT_OP, _EVENT_REGION = range(3)  # the rows of the events that _nest writes
_OPEN_END, _OPEN_REGION = range(2)  # the columns of its stack of open calls


@dataclass(frozen=True)
class Calls:
    """The enters and leaves of one call stack, in the order in which the builder takes them."""

    time: Array
    op: Array
    region: Array
    unclosed: int = 0  # how many edges had no partner, and were repaired here


def stacks_of(spans: Array, edges: Array, tolerance: int) -> list[Calls]:
    """Returns the calls of one thread as one or more properly nested stacks.

    `spans` are rows of (start, end, region), and `edges` are rows of (time, is begin, region). The first stack takes
    every call that nests, and each further stack takes calls that overlap those of the stacks before it. An overlap
    of at most `tolerance` ticks comes from the rounding of times, so such a call is trimmed instead of being moved.
    """
    edges = _sorted_edges(edges)
    time, is_begin, region = edges.T.copy()
    partner = np.full(len(edges), -1, np.int64)
    _pair_edges(is_begin, region, np.empty(len(edges), np.int64), partner)
    is_end = is_begin == 0

    if len(spans) == 0:
        # Edges alone already form a stack, and their order also tells how calls without any length nest.
        left_region = np.where(partner >= 0, region[partner], BuiltIn.UNDEFINED)
        op = np.where(is_end, Op.LEAVE, Op.ENTER).astype(np.uint8)
        return [Calls(time, op, np.where(is_end, left_region, region))]

    # Each begin becomes a span. One that never ends lasts until the thread's last time.
    last_time = time.max(initial=spans[:, _SPAN_END].max())
    end = np.where(partner >= 0, time[partner], last_time)
    spans_of_edges = np.column_stack([time, end, region])[~is_end]
    unpaired_count = int(np.count_nonzero(partner < 0))
    return _nest_spans(np.concatenate([spans_of_edges, spans]), tolerance, unpaired_count)


def _nest_spans(spans: Array, tolerance: int, unclosed: int) -> list[Calls]:
    # Of the spans that start together, the longest is the outermost.
    spans = spans[np.lexsort((-spans[:, _SPAN_END], spans[:, _SPAN_START]))]
    stacks: list[Calls] = []
    while len(spans):
        start, end, region = spans.T.copy()
        open_calls = np.empty((len(spans), 2), np.int64)
        events = np.empty((3, 2 * len(spans)), np.int64)
        left_over = np.zeros(len(spans), np.int64)
        count = _nest(start, end, region, tolerance, open_calls, events, left_over)
        event_time, event_op, event_region = events[:, :count]
        stacks.append(Calls(event_time, event_op.astype(np.uint8), event_region, unclosed))
        unclosed = 0  # the repairs are reported once, with the first stack
        spans = spans[left_over != 0]
    return stacks


def _sorted_edges(edges: Array) -> Array:
    """Sorts edges by time, and at one time puts the ends before the begins.

    An end stays behind a begin if the file wrote it straight after that begin and with the same time, because the two
    are then a call without any length.
    """
    time = edges[:, 0]
    is_begin = edges[:, 1] != 0
    index = np.arange(len(edges))
    latest_begin = np.maximum.accumulate(np.where(is_begin, index, -1))
    first_of_same_time = np.maximum.accumulate(np.where(run_starts(time), index, 0))
    is_or_follows_begin = latest_begin >= first_of_same_time
    return edges.take(np.lexsort((is_or_follows_begin, time)), axis=0)


@kernel
def _pair_edges(is_begin: I64, region: I64, stack: OutI64, partner: OutI64) -> None:
    """Pairs each end with the innermost open begin of its region. Begins inside that one stay without a partner."""
    depth = 0
    for edge in range(len(region)):
        if is_begin[edge]:
            stack[depth] = edge
            depth += 1
            continue
        level = depth - 1
        while level >= 0 and region[edge] != ANY_REGION and region[stack[level]] != region[edge]:
            level -= 1
        if level >= 0:
            begin = stack[level]
            partner[edge] = begin
            partner[begin] = edge
            depth = level


@helper
def _write_event(events: Array, index: int, time: int, op: int, region: int) -> None:
    events[_EVENT_TIME, index] = time
    events[_EVENT_OP, index] = op
    events[_EVENT_REGION, index] = region


@helper
def _is_over_before(open_end: int, start: int, end: int, tolerance: int) -> bool:
    """Tells whether an open call is over when a span starts, apart from an overlap that comes from rounding."""
    if open_end <= start:
        return True
    return open_end <= start + tolerance and end > open_end + tolerance


@kernel
def _nest(
    start: I64, end: I64, region: I64, tolerance: int, stack: OutGridI64, events: OutGridI64, left_over: OutI64
) -> int:
    """Writes the enters and leaves of the sorted spans, and returns how many it wrote.

    A span that outlasts the call in which it starts cannot nest. It is skipped, and flagged in `left_over`.
    """
    depth = 0
    count = 0
    for span in range(len(start)):
        while depth > 0 and _is_over_before(stack[depth - 1, _OPEN_END], start[span], end[span], tolerance):
            depth -= 1
            _write_event(events, count, stack[depth, _OPEN_END], Op.LEAVE.value, stack[depth, _OPEN_REGION])
            count += 1

        enter_time = start[span]
        leave_time = end[span]
        if depth > 0:
            caller_end = stack[depth - 1, _OPEN_END]
            if leave_time > caller_end + tolerance:
                left_over[span] = 1
                continue
            leave_time = min(leave_time, caller_end)
        if count > 0:
            enter_time = max(enter_time, events[_EVENT_TIME, count - 1])

        stack[depth, _OPEN_END] = max(leave_time, enter_time)
        stack[depth, _OPEN_REGION] = region[span]
        depth += 1
        _write_event(events, count, enter_time, Op.ENTER.value, region[span])
        count += 1

    while depth > 0:
        depth -= 1
        _write_event(events, count, stack[depth, _OPEN_END], Op.LEAVE.value, stack[depth, _OPEN_REGION])
        count += 1
    return count
