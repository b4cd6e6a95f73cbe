"""Nests unsorted calls into call stacks.

A call comes either as a *span*, which has a start and an end, or as two *edges*: a begin and an end that have yet
to be paired.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import I64, Array, OutGridI64, OutI64, run_starts
from tracetune.basics.kernels import helper, kernel
from tracetune.readers.common.arguments import REGION_MASK
from tracetune.traces.codes import BuiltIn, Op

ANY_REGION = -1  # the region of an end edge that closes whichever call is open

_MOST_NESTED_STACKS = 8  # each takes a pass over the spans that are left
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


def or_any_region(region: int) -> int:
    """The region of an end edge that closes a call of this region's name, or perhaps whichever is open."""
    return ANY_REGION - 1 - region


def stacks_of(spans: Array, edges: Array, tolerance: int, name_of_region: Array) -> list[Calls]:
    """Returns the calls of one thread as one or more properly nested stacks.

    `spans` are rows of (start, end, region), and `edges` are rows of (time, is begin, region). The first stack takes
    every call that nests, and each further stack takes calls that overlap those of the stacks before it. An overlap
    of at most `tolerance` ticks comes from the rounding of times, so such a call is trimmed instead of being moved.
    """
    if len(edges) == 0:
        return _nest_spans(spans, tolerance, unclosed=0) or [Calls(edges[:, 0], np.zeros(0, np.uint8), edges[:, 0])]
    time, is_begin, region = _sorted_edges(edges).T.copy()
    partner, outer_end = _pairs(is_begin, region, name_of_region)
    is_end = is_begin == 0
    has_crossings = np.any((partner >= 0) & (outer_end >= 0))

    if len(spans) == 0 and not has_crossings:
        # Edges alone already form a stack, and their order also tells how calls without any length nest.
        left_region = np.where(partner >= 0, region[partner], BuiltIn.UNDEFINED)
        op = np.where(is_end, Op.LEAVE, Op.ENTER).astype(np.uint8)
        return [Calls(time, op, np.where(is_end, left_region, region))]

    # Each begin becomes a span. One that has no end lasts as long as its caller, or until the thread's last time.
    last_time = spans[:, _SPAN_END].max(initial=time.max())
    end = np.select([partner >= 0, outer_end >= 0], [time[partner], time[outer_end]], last_time)
    spans_of_edges = np.column_stack([time, end, region])[~is_end]
    unpaired_count = int(np.count_nonzero(partner < 0))
    return _nest_spans(np.concatenate([spans_of_edges, spans]), tolerance, unpaired_count)


def _pairs(is_begin: Array, region: Array, name_of_region: Array) -> tuple[Array, Array]:
    """Returns what `_pair_edges` finds. It disregards the name of an end only where that leaves fewer edges alone.

    Some writers name an end unlike its begin. Others, such as uftrace, write ends that have no begin.
    """
    named_region = np.where(region < ANY_REGION, ANY_REGION - 1 - region, region)
    name = name_of_region.take(named_region & REGION_MASK, mode="clip").astype(np.int64)
    name[region == ANY_REGION] = ANY_REGION

    def pairs_with(regions: Array) -> tuple[Array, Array]:
        partner, outer_end = np.full((2, len(region)), -1, np.int64)
        stack, namesake = np.empty((2, len(region)), np.int64)
        latest_of_name = np.full(len(name_of_region), -1, np.int64)
        _pair_edges(is_begin, regions, name, stack, namesake, latest_of_name, partner, outer_end)
        return partner, outer_end

    by_name = pairs_with(named_region)
    if by_name[0].min() >= 0:
        return by_name
    return min(by_name, pairs_with(region), key=lambda pairs: np.count_nonzero(pairs[0] < 0))


def _nest_spans(spans: Array, tolerance: int, unclosed: int) -> list[Calls]:
    # Of the spans that start together, the longest is the outermost.
    spans = spans[np.lexsort((-spans[:, _SPAN_END], spans[:, _SPAN_START]))]
    stacks: list[Calls] = []
    while len(spans) and len(stacks) < _MOST_NESTED_STACKS:
        start, end, region = spans.T.copy()
        open_calls = np.empty((len(spans), 2), np.int64)
        events = np.empty((3, 2 * len(spans)), np.int64)
        left_over = np.zeros(len(spans), np.int64)
        count = _nest(start, end, region, tolerance, open_calls, events, left_over)
        event_time, event_op, event_region = events[:, :count]
        stacks.append(Calls(event_time.copy(), event_op.astype(np.uint8), event_region.copy(), unclosed))
        unclosed = 0  # the repairs are reported once, with the first stack
        spans = spans[left_over != 0]
    return stacks + _side_by_side(spans)


def _side_by_side(spans: Array) -> list[Calls]:
    """Puts sorted spans on as few lanes as hold them without nesting. It takes one pass however many overlap."""
    lanes: list[list[int]] = []
    lanes_by_end: list[tuple[int, int]] = []
    for index, (start, end) in enumerate(zip(*spans[:, :2].T.tolist(), strict=True)):
        if lanes_by_end and lanes_by_end[0][0] <= start:
            _, lane = heapq.heappop(lanes_by_end)
        else:
            lane = len(lanes)
            lanes.append([])
        lanes[lane].append(index)
        heapq.heappush(lanes_by_end, (end, lane))
    enter_and_leave = np.array([Op.ENTER, Op.LEAVE], np.uint8)
    return [
        Calls(spans[lane, :2].ravel(), np.tile(enter_and_leave, len(lane)), spans[lane, 2].repeat(2)) for lane in lanes
    ]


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
def _pair_edges(
    is_begin: I64,
    region: I64,
    name: I64,
    stack: OutI64,
    namesake: OutI64,
    latest_of_name: OutI64,
    partner: OutI64,
    outer_end: OutI64,
) -> None:
    """Pairs each end with the latest open begin of its name. `namesake` leads from a begin to the one before.

    The begins inside that one get the end as their `outer_end`. They may still find a partner, and then cross it.
    """
    depth = 0
    for edge in range(len(region)):
        if is_begin[edge]:
            stack[depth] = edge
            depth += 1
            namesake[edge] = latest_of_name[name[edge]]
            latest_of_name[name[edge]] = edge
            continue

        begin = -1
        if name[edge] >= 0:
            begin = latest_of_name[name[edge]]
            while begin >= 0 and partner[begin] >= 0:
                begin = namesake[begin]
            latest_of_name[name[edge]] = begin
        if begin < 0 and region[edge] < 0 and depth > 0:
            begin = stack[depth - 1]
        if begin < 0:
            continue
        partner[edge] = begin
        partner[begin] = edge
        if outer_end[begin] < 0:  # it is still on the stack
            depth -= 1
            while stack[depth] != begin:
                outer_end[stack[depth]] = edge
                depth -= 1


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
