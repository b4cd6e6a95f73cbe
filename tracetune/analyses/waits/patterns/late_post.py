"""Waits between an origin and a target that pair up by MPI_Win_post, start, complete and wait."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate.sites import Sites
from tracetune.analyses.contents.call_kinds import mpi_calls
from tracetune.analyses.waits.matching.dependencies import Dependencies, one_to_one
from tracetune.analyses.waits.matching.missing import unless_recorded
from tracetune.analyses.waits.matching.one_sided import active_epochs, calls_under_way, one_sided_calls
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import (
    Detection,
    Detector,
    Part,
    Waits,
    longest_of_each_call,
    waiting_for,
)
from tracetune.analyses.waits.patterns.groups import ONE_SIDED
from tracetune.basics.arrays import Array, find_equal, largest_of_each, pick
from tracetune.traces.codes import PartnerRole
from tracetune.traces.trace import Trace


def _find(trace: Trace) -> Detection:
    epochs = active_epochs(trace)
    waiting, posts = _calls_that_met_a_late_post(trace)
    can_wait = ~mpi_calls(trace, "win_test")[epochs.wait.path]
    early_waits = waiting_for(epochs.wait.take(can_wait), epochs.complete.take(can_wait))
    calls = one_sided_calls(trace)
    # An access waits, if at all, for a post or for a lock, and both are looked for.
    accesses = calls.take(calls.having(PartnerRole.PUT, PartnerRole.GET, PartnerRole.ACCUMULATE))
    return Detection(
        waits={LATE_POST.key: waiting_for(waiting, posts), EARLY_WAIT.key: longest_of_each_call(early_waits)},
        examined=[epochs.start, epochs.complete, epochs.wait, accesses],
    )


def _calls_that_met_a_late_post(trace: Trace) -> tuple[Sites, Sites]:
    """The library chooses whether the start, an access or the completion waits. It is the one under way at the post."""
    epochs = active_epochs(trace)
    last = largest_of_each(epochs.start.row, epochs.post.start)
    starts = epochs.start.take(last)
    posts = epochs.post.take(last)
    call = calls_under_way(trace, starts.location, starts.window, posts.start)
    is_in_epoch = (call >= 0) & (posts.start > starts.start) & (posts.start <= epochs.complete.end[last])
    return one_sided_calls(trace).take(call[is_in_epoch]), posts.take(is_in_epoch)


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    epochs = active_epochs(trace)
    waiting, posts = _calls_that_met_a_late_post(trace)
    yield one_to_one(awaited=posts, waiting=waiting)
    is_in_time = epochs.post.start <= epochs.complete.end
    yield one_to_one(awaited=epochs.post.take(is_in_time), waiting=epochs.complete.take(is_in_time))
    yield one_to_one(awaited=epochs.complete, waiting=epochs.wait)


def _after_last_access(trace: Trace, waits: Waits) -> tuple[Array, Array]:
    epochs = active_epochs(trace)
    last = largest_of_each(epochs.wait.row, epochs.last_access)
    return pick(epochs.last_access[last], find_equal([epochs.wait.row[last]], [waits.row])), waits.end


def _has_epochs(trace: Trace) -> bool:
    return bool(np.any(trace.partners.role == PartnerRole.EXPOSE))


_DETECTOR = Detector(find=_find, dependencies=_dependencies)
_MISSING_DATA = unless_recorded("win_post", "to which ranks a window is opened", _has_epochs)

LATE_POST = Definition(
    key="late_post",
    label="Late post",
    about="An origin waits for its target to open the window with MPI_Win_post.",
    advice="Call MPI_Win_post as soon as the window's memory is free, and compute afterwards.",
    colour=0xE54666,
    group=ONE_SIDED,
    blame=Blame.PARTNER,
    found_by=_DETECTOR,
    occurs_in=_has_epochs,
    missing_data=_MISSING_DATA,
)

EARLY_WAIT = Definition(
    key="early_wait",
    label="Early wait",
    about="A target waits in MPI_Win_wait for its last origin to call MPI_Win_complete.",
    advice="Let the origins make their accesses earlier, or compute before MPI_Win_wait.",
    colour=0xF76B15,
    group=ONE_SIDED,
    blame=Blame.PARTNER,
    found_by=_DETECTOR,
    occurs_in=_has_epochs,
    missing_data=_MISSING_DATA,
)

LATE_COMPLETE = Definition(
    key="late_complete",
    label="Late complete",
    about="The part of an early wait after the last access, in which an origin only keeps its epoch open.",
    colour=0xFFA057,
    group=ONE_SIDED,
    subtotal=EARLY_WAIT,
    blame=Blame.PARTNER,
    found_by=Part(within=_after_last_access),
    occurs_in=_has_epochs,
    missing_data=_MISSING_DATA,
)
