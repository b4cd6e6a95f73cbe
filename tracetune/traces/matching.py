"""Which receive belongs to which send, and which collective calls belong together."""

import numpy as np

from tracetune.basics.arrays import Array, occurrence, pick, ranges, run_starts
from tracetune.traces.tables import Collectives, Communicators, Members, Receives, Sends

_OPERATION_CODES = 256  # an operation is stored in one byte


def match_numbered(send_numbers: Array, receive_numbers: Array) -> Array:
    """Returns each send's receive, or -1, where the reader has given both ends of a message the same number."""
    largest_number = max(send_numbers.max(initial=0), receive_numbers.max(initial=0))
    receive_by_number = np.full(largest_number + 1, -1, np.int64)
    receive_by_number[receive_numbers] = np.arange(len(receive_numbers))
    return pick(receive_by_number, send_numbers)


def match_in_order(sends: Sends, receives: Receives, process_of_location: Array) -> Array:
    """Returns each send's receive, or -1, as MPI matches them.

    A channel is a sender, a receiver, a communicator and a tag. Its k-th send goes to the k-th receive that was posted.
    """
    receive_of_send = np.full(len(sends), -1, np.int64)
    if len(sends) == 0 or len(receives) == 0:
        return receive_of_send
    send_order = _program_order(sends.location, sends.row, sends.time, process_of_location)
    post_order = _program_order(receives.location, receives.post_row, receives.time, process_of_location)
    channel_keys = _channel_keys(sends.take(send_order), receives.take(post_order), process_of_location)

    # The keys list the sends and then the receives. The sort is stable, so each channel keeps that order.
    by_channel = np.lexsort(channel_keys)
    first_send = np.flatnonzero(run_starts(*(key[by_channel] for key in channel_keys)))
    send_counts = np.add.reduceat(by_channel < len(sends), first_send, dtype=np.int64)
    receive_counts = np.diff(first_send, append=len(by_channel)) - send_counts
    first_receive = first_send + send_counts

    pair_counts = np.minimum(send_counts, receive_counts)
    paired_sends = by_channel[ranges(first_send, first_send + pair_counts)]
    paired_receives = by_channel[ranges(first_receive, first_receive + pair_counts)] - len(sends)
    receive_of_send[send_order[paired_sends]] = post_order[paired_receives]
    return receive_of_send


def _channel_keys(sends: Sends, receives: Receives, process_of_location: Array) -> list[Array]:
    """The sort keys that tell channels apart, for the sends followed by the receives."""
    sender = pick(process_of_location, np.concatenate([sends.location, receives.peer]))
    receiver = pick(process_of_location, np.concatenate([sends.peer, receives.location]))
    return [
        sender.astype(np.int64) << 32 | receiver.astype(np.uint32),
        np.concatenate([sends.communicator, receives.communicator]),
        np.concatenate([sends.tag, receives.tag]),
    ]


def match_collectives(
    calls: Collectives, communicators: Communicators, members: Members, process_of_location: Array
) -> tuple[Array, Array, Array]:
    """Returns for each call a number that the calls of one operation share, its rank, and its communicator's size.

    A process's k-th call on a communicator belongs with the other members' k-th. The number is -1 where a member's
    call is missing or is of another kind. The members of an inter-communicator are those of both its groups.
    """
    if len(calls) == 0 or len(communicators) == 0:
        return np.full(len(calls), -1), np.zeros(len(calls), np.int64), np.zeros(len(calls), np.int64)

    # One integer stands for a communicator and a process, both for the calls and for the listed members.
    process_count = int(process_of_location.max()) + 1
    call_keys = calls.communicator.astype(np.int64) * process_count + process_of_location[calls.location]
    communicator_of_member = np.searchsorted(communicators.first_member, np.arange(len(members)), "right") - 1
    member_keys = communicator_of_member * process_count + process_of_location[members.location]
    member_keys[members.location < 0] = -1

    by_key = np.argsort(member_keys, kind="stable")
    member = pick(np.append(by_key, -1), np.searchsorted(member_keys[by_key], call_keys))
    is_member = pick(member_keys, member) == call_keys
    rank = member - communicators.first_member[calls.communicator]
    member_counts = np.diff(communicators.first_member, append=len(members))
    size = pick(np.maximum(member_counts, 1), calls.communicator, 0)  # MPI_COMM_SELF lists nobody

    in_order = _program_order(calls.location, calls.row, calls.time, process_of_location)
    earlier_calls = np.empty(len(calls), np.int64)
    earlier_calls[in_order] = occurrence(call_keys[in_order])
    number = np.where(is_member, earlier_calls * len(communicators) + calls.communicator, -1)

    number_and_kind = number * _OPERATION_CODES + calls.operation
    _, group_of_call, group_sizes = np.unique(number_and_kind, return_inverse=True, return_counts=True)
    is_complete = group_sizes[group_of_call] == size
    return np.where(is_complete, number, -1), rank, size


def _program_order(location: Array, row: Array, time: Array, process_of_location: Array) -> Array:
    """Returns the order in which each process issued these events.

    Within a thread the rows give it exactly. Where several threads of a process communicate, the times must decide.
    """
    by_row = np.argsort(row, kind="stable")
    active_locations = location[run_starts(location)]
    has_one_thread_each = len(np.unique(process_of_location[active_locations])) == len(active_locations)
    if has_one_thread_each:
        return by_row
    # A receive is timed at its completion. To keep its thread's order, it takes the earliest time of any later one.
    thread_starts = np.flatnonzero(run_starts(location[by_row]))[1:]
    times_by_thread = np.split(time[by_row], thread_starts)
    ordered_times = np.concatenate([np.minimum.accumulate(times[::-1])[::-1] for times in times_by_thread])
    return by_row[np.argsort(ordered_times, kind="stable")]
