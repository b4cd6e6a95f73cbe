"""Which receive belongs to which send, and which collective calls belong together."""

import numpy as np

from tracetune.basics.arrays import Array, occurrence, pick, ranges, run_starts
from tracetune.traces.tables import Collectives, Communicators, Members, Receives, Sends


def match_numbered(send_numbers: Array, receive_numbers: Array) -> Array:
    """For each send its receive, or -1, where the reader has given both ends of each message one number."""
    by_number = np.full(max(send_numbers.max(initial=0), receive_numbers.max(initial=0)) + 1, -1, np.int64)
    by_number[receive_numbers] = np.arange(len(receive_numbers))
    return pick(by_number, send_numbers)


def match_in_order(sends: Sends, receives: Receives, process_of_location: Array) -> Array:
    """For each send its receive, or -1: first in, first out on each channel, receives in the order posted."""
    if len(sends) == 0 or len(receives) == 0:
        return np.full(len(sends), -1, np.int64)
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


def match_collectives(
    calls: Collectives, communicators: Communicators, members: Members, process_of_location: Array
) -> tuple[Array, Array, Array]:
    """For each call the number of its operation, its rank, and its communicator's size.

    A process's k-th call on a communicator belongs with the others' k-th. The number is -1 where a member's call
    is missing or is of another kind, and on inter-communicators.
    """
    if len(calls) == 0 or len(communicators) == 0:
        return np.full(len(calls), -1), np.zeros(len(calls), np.int64), np.zeros(len(calls), np.int64)
    sizes = np.diff(communicators.first_member, append=len(members))
    processes, process = int(process_of_location.max()) + 1, process_of_location[calls.location]
    owner = np.searchsorted(communicators.first_member, np.arange(len(members)), "right") - 1
    listed = np.where(members.location >= 0, owner * processes + process_of_location[members.location], -1)
    by_key, key = np.argsort(listed, kind="stable"), calls.communicator.astype(np.int64) * processes + process
    member = pick(np.append(by_key, -1), np.searchsorted(listed[by_key], key))
    is_member = (pick(listed, member) == key) & (pick(communicators.first_group_size, calls.communicator) == 0)
    size = pick(np.maximum(sizes, 1), calls.communicator, 0)  # MPI_COMM_SELF lists nobody

    in_order = _process_order(calls.location, calls.row, calls.time, process_of_location)
    count = np.empty(len(calls), np.int64)
    count[in_order] = occurrence(key[in_order])
    number = np.where(is_member, count * len(communicators) + calls.communicator, -1)
    _, of_kind, present = np.unique(number * 256 + calls.operation, return_inverse=True, return_counts=True)
    rank = member - communicators.first_member[calls.communicator]
    return np.where(present[of_kind] == size, number, -1), rank, size


def _process_order(location: Array, row: Array, time: Array, process_of_location: Array) -> Array:
    """By row, which is exact within a thread; by time where several threads of a process communicate.

    A receive's time is that of its completion, so it takes that of any later one that completes sooner.
    """
    active = location[run_starts(location)]
    if len(np.unique(process_of_location[active])) == len(active):
        return np.argsort(row, kind="stable")
    by_row = np.argsort(row, kind="stable")
    threads = np.split(time[by_row], np.flatnonzero(run_starts(location[by_row]))[1:])
    in_turn = np.concatenate([np.minimum.accumulate(each[::-1])[::-1] for each in threads])
    return by_row[np.argsort(in_turn, kind="stable")]
