"""Waiting in collective operations and in MPI_Finalize."""

import dataclasses

import numpy as np

from tracetune.analyses.waits.meetings import CollectiveMeetings, Meetings
from tracetune.analyses.waits.patterns import Pattern, Waits, waiting
from tracetune.analyses.waits.sites import Sites
from tracetune.basics.arrays import Array
from tracetune.traces.codes import COLLECTIVE_OPERATIONS
from tracetune.traces.tables import Collectives

OPERATIONS = {
    Pattern.WAIT_AT_BARRIER: ("Barrier",),
    Pattern.WAIT_AT_NXN: ("Allreduce", "Allgather", "Allgatherv", "Alltoall", "Reduce_scatter", "Reduce_scatter_block"),
    Pattern.LATE_BROADCAST: ("Bcast", "Scatter", "Scatterv"),
    Pattern.EARLY_REDUCE: ("Reduce", "Gather", "Gatherv"),
    Pattern.EARLY_SCAN: ("Scan", "Exscan"),
}
NO_PATTERN = 255
_COMPLETION = {Pattern.WAIT_AT_BARRIER: Pattern.BARRIER_COMPLETION, Pattern.WAIT_AT_NXN: Pattern.NXN_COMPLETION}


def pattern_of(records: Collectives) -> Array:
    """What each call would be charged with."""
    table = np.full(256, NO_PATTERN, np.uint8)
    for pattern, names in OPERATIONS.items():
        table[[COLLECTIVE_OPERATIONS.index(name) for name in names]] = pattern
    patterns: Array = table[records.operation]
    return patterns


def roles(meetings: CollectiveMeetings) -> tuple[Array, Array]:
    """Masks of the calls that others wait for, and of those that wait. A scan's calls are both."""
    records, pattern = meetings.records, pattern_of(meetings.records)
    sends, receives = records.bytes_sent > 0, records.bytes_received > 0
    is_root = records.root == records.location
    carries = (meetings.largest(sends | receives) > 0) | (pattern == Pattern.WAIT_AT_BARRIER) | (pattern == NO_PATTERN)
    left_early = -meetings.largest(-records.end_time) < meetings.largest(records.time)
    cases = [pattern == Pattern.LATE_BROADCAST, pattern == Pattern.EARLY_REDUCE]
    cases.append((pattern == Pattern.WAIT_AT_NXN) & left_early)
    awaited = np.select(cases, [is_root, ~is_root & sends, sends], True)
    waits = np.select(cases, [~is_root & receives, is_root, receives], True)
    return awaited & carries, waits & carries


def latest_below(meetings: CollectiveMeetings) -> Array:
    """For each call, the one that began last among the ranks up to its own."""
    time = meetings.records.time
    # Ranking the times keeps the keys small enough to let each meeting outrank the one before.
    order = np.argsort(time, kind="stable")
    place = np.empty(len(time), np.int64)
    place[order] = np.arange(len(time))
    latest: Array = order[np.maximum.accumulate(meetings.number * len(time) + place) % max(len(time), 1)]
    return latest


def collective_waits(meetings: CollectiveMeetings) -> tuple[list[Waits], list[Sites]]:
    """The waits, and the calls that were examined for them."""
    records, calls, pattern = meetings.records, meetings.calls, pattern_of(meetings.records)
    examined = (pattern != NO_PATTERN) & records.blocking
    awaited, waits = roles(meetings)
    late = meetings.latest(records.time, awaited)
    if (is_scan := pattern == Pattern.EARLY_SCAN).any():
        late = np.where(is_scan, latest_below(meetings), late)
    # The amounts come from the begin and end records, which lie a little inside the call.
    ticks = np.clip(records.time[late], records.time, records.end_time) - records.time
    ticks *= examined & waits & (late >= 0)
    found = np.flatnonzero(ticks)
    result = [waiting(pattern[found], calls.take(found), calls.take(late[found]), (calls.start + ticks)[found])]

    first_out, last_in = -meetings.largest(-records.end_time), meetings.largest(records.time)
    rest = records.end_time - np.maximum(first_out, np.minimum(last_in, records.end_time))
    for kind, completion in _COMPLETION.items():
        found = np.flatnonzero(examined & (awaited | waits) & (pattern == kind) & (rest > 0))
        own = calls.take(found)
        ending = dataclasses.replace(own, start=np.maximum(own.end - rest[found], own.start + ticks[found]))
        result.append(dataclasses.replace(waiting(completion, ending, own, own.end), cause=np.full(len(own), -1, "i4")))
    return result, [calls.take(examined), meetings.alone]


def waits_for_the_last(pattern: Pattern | Array, meetings: Meetings) -> Waits:
    return waiting(pattern, meetings.calls, meetings.calls.take(meetings.latest(meetings.calls.start)))
