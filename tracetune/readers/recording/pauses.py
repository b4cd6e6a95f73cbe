"""Leaves out the messages and collectives whose partners fell into a pause.

The trace pairs the k-th send of a channel with its k-th receive. One without a partner would shift all later pairs, and
so make up waits. Each rank has counted what it left out, which gives every recorded one its true number.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array, pick, run_starts
from tracetune.readers.recording.communicators import Peers
from tracetune.readers.recording.layout import Record, RequestKind
from tracetune.readers.recording.side_tables import SideRecords
from tracetune.traces.tables import Collectives, Receives, Sends


@dataclass(frozen=True)
class _Series:
    """Recorded or skipped events. Each array has an entry for each."""

    process: Array
    communicator: Array
    peer: Array  # Its process. This and the tag are 0 for a collective.
    tag: Array
    time: Array
    count: Array


class Skipped:
    """What all processes have left out."""

    def __init__(self, process_of_location: Array) -> None:
        self._process = process_of_location
        self._pieces: dict[RequestKind, list[_Series]] = {kind: [] for kind in RequestKind}

    def add_process(self, records: SideRecords, peers: Peers) -> None:
        skipped = records.of_kind(Record.SKIPPED)
        for kind, pieces in self._pieces.items():
            part = skipped.take(skipped.request_kind == kind)
            peer = (
                part.peer
                if kind == RequestKind.COLLECTIVE
                else pick(self._process, peers.location(part.value, part.peer))
            )
            communicator = peers.communicator(part.value)
            pieces.append(_Series(self._process[part.location], communicator, peer, part.tag, part.time, part.count))

    def paired_messages(self, sends: Sends, receives: Receives) -> tuple[Sends, Receives]:
        sent = self._of_messages(sends)
        received = self._of_messages(receives)
        send_numbers = _numbers(sent, self._pieces[RequestKind.SEND])
        receive_numbers = _numbers(received, self._pieces[RequestKind.RECEIVE])
        send_keys = np.column_stack([sent.process, sent.peer, sent.communicator, sent.tag, send_numbers])
        receive_keys = np.column_stack(
            [received.peer, received.process, received.communicator, received.tag, receive_numbers]
        )
        is_paired = _times_that_each_occurs(np.concatenate([send_keys, receive_keys])) == 2
        # A rank that was not recorded at all has no order to upset.
        is_paired |= np.concatenate([sends.peer, receives.peer]) < 0
        return sends.take(is_paired[: len(sends)]), receives.take(is_paired[len(sends) :])

    def whole_collectives(self, calls: Collectives) -> Collectives:
        zeros = np.zeros(len(calls), np.int64)
        time = np.where(calls.blocking, calls.end_time, calls.time)  # when its record was written
        series = _Series(self._process[calls.location], calls.communicator, zeros, zeros, time, zeros + 1)
        numbers = _numbers(series, self._pieces[RequestKind.COLLECTIVE])
        members_present = _times_that_each_occurs(np.column_stack([calls.communicator, numbers]))
        communicators = np.unique(np.column_stack([calls.communicator, series.process]), axis=0)[:, 0]
        members = np.bincount(communicators + 1, minlength=1)[calls.communicator + 1]
        return calls.take(members_present == members)

    def _of_messages(self, messages: Sends | Receives) -> _Series:
        process = self._process[messages.location]
        peer = pick(self._process, messages.peer)
        return _Series(process, messages.communicator, peer, messages.tag, messages.time, np.ones(len(peer), np.int64))


def _numbers(recorded: _Series, skipped: Sequence[_Series]) -> Array:
    """Returns how many events of its channel came before each recorded one."""
    columns = {name: np.concatenate([vars(series)[name] for series in (*skipped, recorded)]) for name in vars(recorded)}
    everything = _Series(**columns)
    channel = (everything.process, everything.communicator, everything.peer, everything.tag)
    order = np.lexsort((everything.time, *channel))  # It is stable, so at the same moment the skipped come first.
    counts = everything.count[order]
    before = np.cumsum(counts) - counts
    first_of_channel = np.where(run_starts(*(key[order] for key in channel)), np.arange(len(order)), 0)
    numbers = np.empty(len(order), np.int64)
    numbers[order] = before - before[np.maximum.accumulate(first_of_channel)]
    return numbers[len(order) - len(recorded.time) :]


def _times_that_each_occurs(rows: Array) -> Array:
    _, which, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    times: Array = counts[which.ravel()]
    return times
