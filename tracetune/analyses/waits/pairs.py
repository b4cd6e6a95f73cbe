"""Matched messages, with the four calls of each."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.waits.sites import Sites, mpi_sites
from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Pairs:
    """In the order in which the receives complete on each location."""

    send: Array
    receive: Array
    sending: Sites
    send_completion: Sites  # the sending call again, where no completion is recorded
    posting: Sites
    receiving: Sites


def message_pairs(trace: Trace) -> Pairs:
    sends, receives = trace.sends, trace.receives
    receive = np.flatnonzero(receives.send >= 0)
    send = receives.send[receive]
    sender, receiver, sent, received = (
        sends.location[send],
        receives.location[receive],
        sends.time[send],
        receives.time[receive],
    )
    completion = np.maximum(sends.completion_row[send], sends.row[send])
    return Pairs(
        send,
        receive,
        mpi_sites(trace, sender, sends.row[send], sent),
        mpi_sites(trace, sender, completion, sent),
        mpi_sites(trace, receiver, receives.post_row[receive]),
        mpi_sites(trace, receiver, receives.row[receive], received),
    )
