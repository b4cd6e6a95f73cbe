"""Polling: a loop of MPI_Test or MPI_Iprobe that does next to nothing else until the other side arrives."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, sites_of_paths
from tracetune.analyses.aggregate.spans import ANY_PATH, Spans, rows_wanted, ticks_by_span
from tracetune.analyses.contents import call_kinds, clocks
from tracetune.analyses.contents.call_kinds import MPI_ACTIVITIES, mpi_calls
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.selection import whole
from tracetune.analyses.waits.matching.dependencies import Dependencies, one_to_one
from tracetune.analyses.waits.matching.messages import matched_messages
from tracetune.analyses.waits.matching.missing import missing_communication
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, waiting_for
from tracetune.analyses.waits.patterns.groups import POINT_TO_POINT
from tracetune.basics.arrays import Array, find_equal, largest_of_each, pick, sums
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

_LOOP_OVERHEAD_S = 20e-6  # no more work than this between two polls is the loop itself, and the tool's


class _Runs(NamedTuple):
    calls: Sites  # each stands for a run of polls, from the first one's enter to the last one's leave
    late_calls: Sites  # what its last poll found
    examined: Sites  # the single polls of which it is known whether they waited


@per_trace
def _runs(trace: Trace) -> _Runs:
    polls = sites_of_paths(trace, mpi_calls(trace, call_kinds.POLLS))
    if len(polls) == 0:
        return _Runs(polls, polls, polls)
    gaps = _gaps_after(polls)
    found, late_calls = _what_polls_found(trace, polls)
    other_calls = rows_wanted(trace, ~mpi_calls(trace, call_kinds.CLOCKS), MPI_ACTIVITIES)
    is_last = (found >= 0) | (ticks_by_span(trace, gaps, whole(trace), other_calls) > 0)
    is_last |= np.append(np.diff(polls.location) != 0, True)
    last = np.flatnonzero(is_last)
    first = np.append(0, last[:-1] + 1)
    run: Array = np.cumsum(is_last) - is_last

    # A program that computes between its polls overlaps work with the transfer, and does not wait.
    work = sums(run, _work_in(trace, gaps, polls) * ~is_last, len(last))
    is_only_loop = work <= (last - first) * _LOOP_OVERHEAD_S * trace.header.ticks_per_second
    is_idle = is_only_loop | (2 * work < polls.end[last] - polls.start[first])
    is_polling = is_idle & (last > first) & (found[last] >= 0)
    is_examined = (found[last] >= 0) | ~is_idle | (last == first)

    calls = replace(polls.take(first), end=polls.end[last]).take(is_polling)
    return _Runs(calls, late_calls.take(found[last][is_polling]), polls.take(is_examined[run]))


def _gaps_after(polls: Sites) -> Spans:
    """From each poll to the location's next. Its last has an empty one."""
    has_next = np.append(np.diff(polls.location) == 0, False)
    end = np.where(has_next, np.roll(polls.start, -1), polls.end)
    return Spans.of(location=polls.location, row=polls.last_row, start=polls.end, end=end, path=ANY_PATH)


def _work_in(trace: Trace, gaps: Spans, polls: Sites) -> Array:
    """Where a trace cannot show a sleep, the time in the polling functions themselves may be one, and is no work."""
    may_work = np.ones(len(trace.paths), bool)
    if clocks.why_no_blocked_time(trace):
        path = np.arange(len(trace.paths))
        poll_paths = np.unique(polls.path)
        may_work = np.searchsorted(poll_paths, path) == np.searchsorted(poll_paths, trace.paths.subtree_end)
    return ticks_by_span(trace, gaps, whole(trace), rows_wanted(trace, may_work, (Activity.USEFUL,)))


def _what_polls_found(trace: Trace, polls: Sites) -> tuple[Array, Sites]:
    """Calls of other locations, and for each poll the index of the last of those that it needed, or -1."""
    # That module looks up the rules of the collectives in the table of patterns.
    from tracetune.analyses.waits.collectives import non_blocking_completions

    messages = matched_messages(trace)
    collectives = non_blocking_completions(trace)
    probe_rows, probed = _successful_probes(trace, polls)
    # A send that was done before its receive was posted needed nobody.
    is_buffered = messages.posting.start > messages.send_completion.end
    rows = [messages.receiving.row, messages.send_completion.row[~is_buffered], collectives.calls.row, probe_rows]
    rows.append(messages.send_completion.row[is_buffered])
    needed = [messages.sending, messages.posting.take(~is_buffered), collectives.late_calls]
    late_calls = Sites.joined([*needed, messages.sending.take(probed), messages.sending.take(is_buffered)])
    row = np.concatenate(rows)
    latest = largest_of_each(row, late_calls.start)
    return pick(latest, find_equal([row[latest]], [polls.row])), late_calls


def _successful_probes(trace: Trace, polls: Sites) -> tuple[Array, Array]:
    """The rows of the probes after which a receive is posted before any other poll, and the messages of those."""
    messages = matched_messages(trace)
    poll = np.searchsorted(polls.row, messages.posting.row, "right") - 1
    is_probe = mpi_calls(trace, "im?probe")[polls.path[poll]]
    is_before = (poll >= 0) & (polls.location[poll] == messages.posting.location)
    probed = np.flatnonzero(is_probe & is_before & (messages.sending.start <= polls.end[poll]))
    probed = probed[largest_of_each(poll[probed], -messages.posting.row[probed])]
    return polls.row[poll[probed]], probed


def _find(trace: Trace) -> Detection:
    runs = _runs(trace)
    return Detection(waits={POLLING.key: waiting_for(runs.calls, runs.late_calls)}, examined=[runs.examined])


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    runs = _runs(trace)
    yield one_to_one(awaited=runs.late_calls, waiting=runs.calls)


def _has_polls(trace: Trace) -> bool:
    return bool(mpi_calls(trace, call_kinds.POLLS).any())


POLLING = Definition(
    key="polling",
    label="Polling",
    about="A rank asks again and again, with MPI_Test or MPI_Iprobe, for something that the other side has not begun.",
    advice="Do useful work between the polls, or let the other side send earlier.",
    colour=0xFF8FA3,
    group=POINT_TO_POINT,
    blame=Blame.PARTNER,
    found_by=Detector(find=_find, dependencies=_dependencies),
    occurs_in=_has_polls,
    missing_data=missing_communication,
    spans_calls=True,
)
