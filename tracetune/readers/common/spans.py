"""Calls that come as unsorted intervals, or as unsorted begins and ends, nested into stacks."""

from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import I64, Array, OutGridI64, OutI64, run_starts
from tracetune.basics.kernels import kernel
from tracetune.traces.codes import BuiltIn, Op

ANY_REGION = -1  # of an end that closes whatever is open


@dataclass(frozen=True)
class Calls:
    """One stack's events, ready for the builder."""

    time: Array
    op: Array
    region: Array
    unclosed: int = 0  # how many the reader has closed itself


def stacks_of(spans: Array, edges: Array, tolerance: int) -> list[Calls]:
    """`spans` are rows of (start, end, region), `edges` of (time, is begin, region).

    The first stack takes all that nests, and each further one what overlaps those before it. Two spans that
    overlap by no more than `tolerance`, the rounding of their times, are trimmed instead.
    """
    edges = _in_order(edges)
    time, is_begin, region = edges.T.copy()
    partner = np.full(len(edges), -1, np.int64)
    _pair(is_begin, region, np.empty(len(edges), np.int64), partner)
    is_end = is_begin == 0
    if len(spans) == 0:  # their own order settles even calls without length
        region = np.where(is_end, np.where(partner >= 0, region[partner], BuiltIn.UNDEFINED), region)
        return [Calls(time, np.where(is_end, Op.LEAVE, Op.ENTER).astype(np.uint8), region)]

    end = np.where(partner >= 0, time[partner], max(spans[:, 1].max(), time.max(initial=spans[0, 1])))
    waiting = np.concatenate([np.column_stack([time, end, region])[~is_end], spans])
    stacks: list[Calls] = []
    waiting = waiting[np.lexsort((-waiting[:, 1], waiting[:, 0]))]
    while len(waiting):
        events, left_over = np.empty((3, 2 * len(waiting)), np.int64), np.zeros(len(waiting), np.int64)
        starts, ends, regions = waiting.T.copy()
        count = _nest(starts, ends, regions, tolerance, np.empty((len(waiting), 2), np.int64), events, left_over)
        unclosed = 0 if stacks else int(np.count_nonzero(partner < 0))
        stacks.append(Calls(events[0, :count], events[1, :count].astype(np.uint8), events[2, :count], unclosed))
        waiting = waiting[left_over != 0]
    return stacks


def _in_order(edges: Array) -> Array:
    """At one time, ends come first, except those that the file writes straight after a begin at that time."""
    time, is_begin, index = edges[:, 0], edges[:, 1] != 0, np.arange(len(edges))
    last_begin = np.maximum.accumulate(np.where(is_begin, index, -1))
    run_start = np.maximum.accumulate(np.where(run_starts(time), index, 0))
    return edges.take(np.lexsort((last_begin >= run_start, time)), axis=0)


@kernel
def _pair(is_begin: I64, region: I64, stack: OutI64, partner: OutI64) -> None:
    depth = 0
    for edge in range(len(region)):
        if is_begin[edge]:
            stack[depth] = edge
            depth += 1
            continue
        match = depth - 1
        while match >= 0 and region[edge] != ANY_REGION and region[stack[match]] != region[edge]:
            match -= 1
        if match >= 0:
            partner[edge], partner[stack[match]], depth = stack[match], edge, match


@kernel
def _nest(
    start: I64, end: I64, region: I64, tolerance: int, stack: OutGridI64, events: OutGridI64, left_over: OutI64
) -> int:
    depth, count = 0, 0
    for span in range(len(start) + 1):
        while depth > 0 and (
            span == len(start)
            or stack[depth - 1, 0] <= start[span]
            or (stack[depth - 1, 0] <= start[span] + tolerance and end[span] > stack[depth - 1, 0] + tolerance)
        ):
            depth -= 1
            events[0, count], events[1, count], events[2, count] = stack[depth, 0], Op.LEAVE.value, stack[depth, 1]
            count += 1
        if span == len(start):
            break
        if depth > 0 and end[span] > stack[depth - 1, 0] + tolerance:
            left_over[span] = 1
            continue
        begins = max(start[span], events[0, count - 1]) if count else start[span]
        stack[depth, 0] = max(min(end[span], stack[depth - 1, 0]) if depth else end[span], begins)
        stack[depth, 1] = region[span]
        depth += 1
        events[0, count], events[1, count], events[2, count] = begins, Op.ENTER.value, region[span]
        count += 1
    return count
