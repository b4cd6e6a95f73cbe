"""Adds the frames that a sampled function's address implies: inlined functions, and a loop that only spins."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.readers.recording.layout import Record
from tracetune.readers.recording.records import Records
from tracetune.traces.codes import Op

Chain = tuple[int, ...]  # Regions, the outermost first.


@dataclass(frozen=True)
class Expanded:
    """The events of a batch, with the further ones among them."""

    record: Array  # For each event, the record that it comes from.
    op: Array
    subject: Array
    last_of_record: Array  # For each record, the last of its events.


class ImpliedFrames:
    """Each record that changes a sampled frame says which address the frame leaves, and which it comes to.

    So the difference between the two addresses' chains can be worked out for each record alone.
    """

    def __init__(self, chain_at: Mapping[int, Chain]) -> None:
        ids: dict[Chain, int] = {(): 0}
        addresses = sorted(address for address, chain in chain_at.items() if chain)
        self._addresses = np.array(addresses, np.int64)
        self._chain_ids = np.array([ids.setdefault(chain_at[address], len(ids)) for address in addresses], np.int64)
        self._chains = list(ids)

    def expand(self, batch: Records, op: Array, subject: Array) -> Expanded | None:
        """`op` and `subject` have each record's own event. Returns None if there is nothing to add."""
        if len(self._addresses) == 0:
            return None
        before = self._chains_in(batch, {Record.MOVE: "previous", Record.POP: "address"})
        after = self._chains_in(batch, {Record.MOVE: "address", Record.PUSH: "address"})
        changing = np.flatnonzero(before != after)
        if len(changing) == 0:
            return None

        changes, which = np.unique(before[changing] * len(self._chains) + after[changing], return_inverse=True)
        step_lists = [self._steps(*divmod(change, len(self._chains))) for change in changes.tolist()]
        steps = np.array([step for step_list in step_lists for step in step_list])
        first_steps = offsets_of([len(step_list) for step_list in step_lists])
        step_counts = np.diff(first_steps)[which]

        event_counts = np.ones(len(batch), np.int64)
        event_counts[changing] += step_counts
        first_events = offsets_of(event_counts)
        record = np.repeat(np.arange(len(batch)), event_counts)
        expanded = Expanded(record, op[record], subject[record], first_events[1:] - 1)

        # A function is left after what was inlined into it, and is pushed before that.
        start = np.where(batch.kind[changing] == Record.POP, first_events[changing], first_events[changing] + 1)
        within = np.arange(step_counts.sum()) - np.repeat(offsets_of(step_counts)[:-1], step_counts)
        events = np.repeat(start, step_counts) + within
        expanded.op[events], expanded.subject[events] = steps[np.repeat(first_steps[which], step_counts) + within].T
        return expanded

    def _chains_in(self, batch: Records, field_of_kind: Mapping[Record, str]) -> Array:
        """Returns for each record the id of the chain at the address in its kind's field, or 0."""
        chains = np.zeros(len(batch), np.int64)
        for kind, field in field_of_kind.items():
            index = batch.indices_of(kind)
            addresses = batch.take(index).fields(kind)[field]
            nearest = np.minimum(np.searchsorted(self._addresses, addresses), len(self._addresses) - 1)
            chains[index] = np.where(self._addresses[nearest] == addresses, self._chain_ids[nearest], 0)
        return chains

    def _steps(self, before_id: int, after_id: int) -> list[tuple[Op, int]]:
        before = self._chains[before_id]
        after = self._chains[after_id]
        shared = 0
        while shared < min(len(before), len(after)) and before[shared] == after[shared]:
            shared += 1
        leaves = [(Op.LEAVE, region) for region in reversed(before[shared:])]
        return leaves + [(Op.PUSH, region) for region in after[shared:]]
