"""Who sends how much to whom: the communication matrix, and the histogram of message sizes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.spans import ticks_by_span
from tracetune.analyses.selection.rows import with_callees
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.waits.patterns import Pattern, patterns_in
from tracetune.analyses.waits.patterns.groups import POINT_TO_POINT
from tracetune.analyses.waits.quantities import Waiting
from tracetune.basics.arrays import Array, sums
from tracetune.basics.sheet import Sheet
from tracetune.traces.tables import Sends
from tracetune.traces.trace import Trace

_MESSAGE_WAITS = Waiting(patterns_in(POINT_TO_POINT))
_SENDER_WAITS = tuple(pattern for pattern in Pattern if pattern.definition.waiter_is_sender)
_LARGEST_SIZE = 2**61  # bytes; the bounds of its size class still fit into 64 bits
_SIZE_CLASSES = 64


@dataclass(frozen=True)
class Traffic:
    # One entry for each pair of processes with messages or waiting between them.
    sender: Array
    receiver: Array
    values: dict[str, Array]  # under the keys messages, bytes and waiting
    # One entry for each size class, which holds the sizes from its own up to the next power of two.
    sizes_from: Array
    messages_by_size: Array
    bytes_by_size: Array

    def matrix_sheet(self) -> Sheet:
        columns = {"sender": self.sender, "receiver": self.receiver, **self.values}
        return Sheet({key: values.tolist() for key, values in columns.items()})

    def sizes_sheet(self) -> Sheet:
        columns = {
            "from_bytes": self.sizes_from,
            "below_bytes": np.maximum(2 * self.sizes_from, 1),
            "messages": self.messages_by_size,
            "bytes": self.bytes_by_size,
        }
        return Sheet({key: values.tolist() for key, values in columns.items()})


class _MessageWaits(NamedTuple):
    """For each wait, the locations at the two ends of its message, and its length."""

    sender: Array
    receiver: Array
    seconds: Array


def traffic(trace: Trace, selection: Selection) -> Traffic:
    """Sums the selected messages, and the waiting for messages, by pair of processes and by size."""
    paths = np.ones(len(trace.paths), bool)
    if selection.calls:
        paths = with_callees(trace, selection.calls.paths(trace))
    sends = _selected_sends(trace, selection, paths)
    waits = _selected_waits(trace, selection, paths)

    # Number the pairs of processes that occur among the sends or the waits.
    process_count = len(trace.processes)
    sender = trace.locations.process[np.concatenate([sends.location, waits.sender])].astype(np.int64)
    receiver = trace.locations.process[np.concatenate([sends.peer, waits.receiver])].astype(np.int64)
    pair_keys, pair = np.unique(sender * process_count + receiver, return_inverse=True)
    pair_of_send = pair[: len(sends)]
    pair_of_wait = pair[len(sends) :]

    # A size's class is its number of binary digits, so class 0 holds only the empty messages.
    _, size_class = np.frexp(np.clip(sends.bytes, 0, _LARGEST_SIZE))
    first_class = int(size_class.min(initial=_SIZE_CLASSES))
    messages_by_size = np.bincount(size_class - first_class)
    classes = np.arange(first_class, first_class + len(messages_by_size))

    return Traffic(
        sender=pair_keys // process_count,
        receiver=pair_keys % process_count,
        values={
            "messages": np.bincount(pair_of_send, minlength=len(pair_keys)),
            "bytes": sums(pair_of_send, sends.bytes, len(pair_keys)).astype(np.int64),
            "waiting": sums(pair_of_wait, waits.seconds, len(pair_keys)),
        },
        sizes_from=(1 << classes) >> 1,
        messages_by_size=messages_by_size,
        bytes_by_size=sums(size_class - first_class, sends.bytes, 0).astype(np.int64),
    )


def _selected_sends(trace: Trace, selection: Selection, paths: Array) -> Sends:
    """The messages that are sent in the window, with one end on the chosen locations and one on these paths."""
    start, end = selection.scope.window_in(trace).bounds(trace)
    sends = trace.sends
    sends = sends.take((sends.time >= start) & (sends.time < end) & (sends.peer >= 0))

    is_on_paths = paths[trace.rows.path[sends.row]]
    if selection.calls and len(trace.receives) > 0:
        receiving_path = trace.rows.path[trace.receives.row[sends.receive]]
        is_on_paths |= (sends.receive >= 0) & paths[receiving_path]
    locations = selection.scope.location_mask(trace)
    return sends.take(is_on_paths & (locations[sends.location] | locations[sends.peer]))


def _selected_waits(trace: Trace, selection: Selection, paths: Array) -> _MessageWaits:
    locations = selection.scope.location_mask(trace)
    waits = _MESSAGE_WAITS.spans(trace)
    waits = waits.take((locations[waits.location] | locations[waits.cause]) & paths[waits.path])
    seconds = ticks_by_span(trace, waits, selection.scope.window_in(trace)) / trace.header.ticks_per_second
    is_in_window = seconds > 0
    waits = waits.take(is_in_window)
    waiter_sends = waits.of_patterns(_SENDER_WAITS)
    return _MessageWaits(
        sender=np.where(waiter_sends, waits.location, waits.cause),
        receiver=np.where(waiter_sends, waits.cause, waits.location),
        seconds=seconds[is_in_window],
    )
