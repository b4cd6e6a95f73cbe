"""Late receiver: a send blocks until its receive is posted."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import mpi_calls
from tracetune.analyses.waits.matching.dependencies import Dependencies, one_to_one
from tracetune.analyses.waits.matching.messages import matched_messages
from tracetune.analyses.waits.matching.missing import missing_messages
from tracetune.analyses.waits.patterns.definition import Blame, Definition
from tracetune.analyses.waits.patterns.detection import Detection, Detector, waiting_for
from tracetune.analyses.waits.patterns.groups import POINT_TO_POINT
from tracetune.analyses.waits.patterns.late_sender import has_messages, sent_late
from tracetune.basics.arrays import largest_of_each
from tracetune.traces.trace import Trace

_SMALLEST_RENDEZVOUS_BYTES = 32 * 1024  # MPI libraries usually buffer shorter messages, so their sends do not block


def _find(trace: Trace) -> Detection:
    messages = matched_messages(trace)
    completion, posting = messages.send_completion, messages.posting
    can_block = mpi_calls(trace, call_kinds.WAITS_FOR_RECEIVER)[completion.path]
    is_posted_during_call = (posting.start > completion.start) & (posting.start < completion.end)
    # An MPI_Waitall that also waits for a late sender is charged with that alone.
    has_late_sender = np.isin(completion.row, messages.receiving.row[sent_late(trace, messages)])
    late = np.flatnonzero(can_block & is_posted_during_call & ~has_late_sender)
    # A call that completes several sends waits once: for the last of their receives.
    awaited = late[largest_of_each(completion.row[late], posting.start[late])]
    waits = waiting_for(completion.take(awaited), posting.take(awaited))
    return Detection(waits={LATE_RECEIVER.key: waits}, examined=[completion.take(can_block)])


def _dependencies(trace: Trace) -> Iterator[Dependencies]:
    """A send depends on its receive if the library did not buffer the message. The trace does not say, so we infer."""
    messages = matched_messages(trace)
    completion, posting = messages.send_completion, messages.posting
    is_synchronous = mpi_calls(trace, call_kinds.SYNCHRONOUS_SENDS)[messages.sending.path]
    is_large = trace.sends.bytes[messages.send] >= _SMALLEST_RENDEZVOUS_BYTES
    mostly_waited = 2 * (posting.start - completion.start) > completion.end - completion.start
    can_block = (mpi_calls(trace) & ~mpi_calls(trace, call_kinds.LOCAL))[completion.path]
    is_posted_in_time = posting.start <= completion.end
    is_rendezvous = (is_synchronous | is_large | mostly_waited) & can_block & is_posted_in_time
    yield one_to_one(awaited=posting.take(is_rendezvous), waiting=completion.take(is_rendezvous))


LATE_RECEIVER = Definition(
    key="late_receiver",
    label="Late receiver",
    about="A send waits for its receive to be posted.",
    advice="Post the receive earlier with MPI_Irecv, or send with MPI_Isend.",
    colour=0xD6409F,
    group=POINT_TO_POINT,
    blame=Blame.PARTNER,
    found_by=Detector(find=_find, dependencies=_dependencies),
    occurs_in=has_messages,
    missing_data=missing_messages,
    waiter_is_sender=True,
)
