"""Which receive belongs to which send."""

from dataclasses import replace

import numpy as np

from tracetune.basics.arrays import Array, pick, ranges, run_starts
from tracetune.traces.tables import Receives, Sends


def match_messages(sends: Sends, receives: Receives, process_of_location: Array) -> tuple[Sends, Receives]:
    """Makes the two point at each other.

    A reader that knows the pairs gives both sides of each the same number; any other leaves them at -1.
    """
    if len(sends) == 0 or len(receives) == 0:
        receive = np.full(len(sends), -1, np.int64)
    elif sends.receive.max() >= 0:
        by_number = np.full(max(sends.receive.max(), receives.send.max()) + 1, -1, np.int64)
        by_number[receives.send[receives.send >= 0]] = np.flatnonzero(receives.send >= 0)
        receive = pick(by_number, sends.receive)
    else:
        receive = _first_in_first_out(sends, receives, process_of_location)
    send = np.full(len(receives), -1, np.int64)
    send[receive[receive >= 0]] = np.flatnonzero(receive >= 0)
    return replace(sends, receive=receive), replace(receives, send=send)


def _first_in_first_out(sends: Sends, receives: Receives, process_of_location: Array) -> Array:
    """For each send its receive, or -1: in order on each channel, receives in the order posted."""
    posted = _process_order(receives.location, receives.post_row, receives.time, process_of_location)
    sent = _process_order(sends.location, sends.row, sends.time, process_of_location)
    ordered_sends, ordered_receives = sends.take(sent), receives.take(posted)
    sender = pick(process_of_location, np.concatenate([ordered_sends.location, ordered_receives.peer]))
    receiver = pick(process_of_location, np.concatenate([ordered_sends.peer, ordered_receives.location]))
    channel = [
        sender.astype(np.int64) << 32 | receiver.astype(np.uint32),
        np.concatenate([ordered_sends.communicator, ordered_receives.communicator]),
        np.concatenate([ordered_sends.tag, ordered_receives.tag]),
    ]
    # The sort is stable, so each channel has its sends in order and then its receives.
    order = np.lexsort(channel)
    starts = np.flatnonzero(run_starts(*(key[order] for key in channel)))
    send_counts = np.add.reduceat(order < len(sends), starts, dtype=np.int64)
    pairs = np.minimum(send_counts, np.diff(starts, append=len(order)) - send_counts)
    matched = np.full(len(sends), -1, np.int64)
    first_receives = starts + send_counts
    matched[sent[order[ranges(starts, starts + pairs)]]] = posted[
        order[ranges(first_receives, first_receives + pairs)] - len(sends)
    ]
    return matched


def _process_order(location: Array, row: Array, time: Array, process_of_location: Array) -> Array:
    """By row, which is exact within a thread; by time where several threads of a process communicate."""
    active = location[run_starts(location)]
    if len(np.unique(process_of_location[active])) == len(active):
        return np.argsort(row, kind="stable")
    return np.lexsort((row, time))
