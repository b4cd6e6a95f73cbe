"""The messages that have both ends in the trace, and the calls that handle each."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, mpi_sites
from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class MatchedMessages:
    """One entry for each message, in the order in which the receives complete on each location.

    A non-blocking message involves four calls, such as MPI_Isend and its MPI_Wait, and MPI_Irecv and its MPI_Wait.
    A blocking call counts as both calls of its side.
    """

    send: Array  # index into the trace's sends
    receive: Array  # index into the trace's receives
    sending: Sites  # the call that starts the send
    send_completion: Sites  # the call that completes it; the sending call again if no completion is recorded
    posting: Sites  # the call that posts the receive
    receiving: Sites  # the call that completes it

    def __len__(self) -> int:
        return len(self.send)


@per_trace
def matched_messages(trace: Trace) -> MatchedMessages:
    sends, receives = trace.sends, trace.receives
    receive = np.flatnonzero(receives.send >= 0)
    send = receives.send[receive]
    sender = sends.location[send]
    receiver = receives.location[receive]
    send_time = sends.time[send]
    completion_row = np.maximum(sends.completion_row[send], sends.row[send])
    return MatchedMessages(
        send=send,
        receive=receive,
        sending=mpi_sites(trace, sender, sends.row[send], send_time),
        send_completion=mpi_sites(trace, sender, completion_row, send_time),
        posting=mpi_sites(trace, receiver, receives.post_row[receive]),
        receiving=mpi_sites(trace, receiver, receives.row[receive], receives.time[receive]),
    )
