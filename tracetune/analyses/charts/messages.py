"""Who sends how much to whom."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.spans import ticks_by_span
from tracetune.analyses.selection.rows import with_callees
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.waits.patterns import LATE_SENDERS, Pattern
from tracetune.analyses.waits.quantities import Waiting
from tracetune.basics.arrays import Array, sums
from tracetune.basics.sheet import Sheet
from tracetune.traces.trace import Trace

_MESSAGE_WAITS = Waiting((*LATE_SENDERS, Pattern.LATE_SENDER_PROBE, Pattern.LATE_RECEIVER))


@dataclass(frozen=True)
class Traffic:
    """For each pair of processes that has any, and for each size class."""

    sender: Array
    receiver: Array
    values: dict[str, Array]  # messages, bytes and waiting
    sizes_from: Array  # a class holds the sizes up to the next power of two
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


def traffic(trace: Trace, selection: Selection) -> Traffic:
    """A message counts when it is sent, if either end is among the locations and under the selected calls."""
    scope, sends, process = selection.scope, trace.sends, trace.locations.process
    window, locations, count = scope.window_in(trace), scope.location_mask(trace), len(trace.processes)
    paths = with_callees(trace, selection.calls.paths(trace)) if selection.calls else np.ones(len(trace.paths), bool)
    start, end = window.bounds(trace)
    sends = sends.take((sends.time >= start) & (sends.time < end) & (sends.peer >= 0))
    is_chosen = paths[trace.rows.path[sends.row]]
    if selection.calls and len(trace.receives):
        is_chosen |= (sends.receive >= 0) & paths[trace.rows.path[trace.receives.row[sends.receive]]]
    sends = sends.take(is_chosen & (locations[sends.location] | locations[sends.peer]))

    waits = _MESSAGE_WAITS.spans(trace)
    waits = waits.take((locations[waits.location] | locations[waits.cause]) & paths[waits.path])
    seconds = ticks_by_span(trace, waits, window) / trace.header.ticks_per_second
    waits, seconds = waits.take(seconds > 0), seconds[seconds > 0]
    ends = np.where(
        waits.pattern == Pattern.LATE_RECEIVER, [waits.location, waits.cause], [waits.cause, waits.location]
    )
    sender, receiver = process[np.concatenate([[sends.location, sends.peer], ends], axis=1)].astype(np.int64)
    pairs, pair = np.unique(sender * count + receiver, return_inverse=True)
    of_send, of_wait = pair[: len(sends)], pair[len(sends) :]
    values = {
        "messages": np.bincount(of_send, minlength=len(pairs)),
        "bytes": sums(of_send, sends.bytes, len(pairs)).astype(np.int64),
        "waiting": sums(of_wait, seconds, len(pairs)),
    }

    size_class = np.frexp(np.clip(sends.bytes, 0, 2**61))[1]
    first = int(size_class.min(initial=64))
    messages = np.bincount(size_class - first)
    sizes_from = (1 << np.arange(first, first + len(messages))) >> 1
    volume = sums(size_class - first, sends.bytes, 0).astype(np.int64)
    return Traffic(pairs // count, pairs % count, values, sizes_from, messages, volume)
