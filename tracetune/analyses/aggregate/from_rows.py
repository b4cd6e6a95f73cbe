"""The base of quantities that no stored summary holds."""

import numpy as np

from tracetune.analyses.aggregate.quantities import Quantity, Stretch
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.selection.rows import block_index
from tracetune.basics.arrays import Array, sums
from tracetune.traces.blocks import RowRanges
from tracetune.traces.codes import ACTIVITIES

_ROWS_AT_ONCE = 1 << 18


class FromRows(Quantity):
    """A subclass gives only `by_row`. A table then reads all rows in its scope."""

    def by_slot(self, totals: SlotSums) -> Array:
        trace = totals.trace
        index = block_index(trace)
        blocks = index.ranges(np.flatnonzero(index.touching(totals.window, totals.locations)))
        amounts = np.zeros(len(trace.slots))
        # By (path, activity): the position among the slots of the location at hand.
        position_of_key = np.zeros(len(trace.paths) * ACTIVITIES, np.int64)

        for location in np.unique(blocks.location).tolist():
            first_slot, stop_slot = np.searchsorted(trace.slots.location, [location, location + 1])
            slots = slice(first_slot, stop_slot)
            slot_count = stop_slot - first_slot
            position_of_key[trace.slot_keys[slots] % len(position_of_key)] = np.arange(slot_count)

            first_row, stop_row = _rows_on(blocks, location)
            for first in range(first_row, stop_row, _ROWS_AT_ONCE):
                rows = Stretch(trace, location, first, min(first + _ROWS_AT_ONCE, stop_row), totals.window)
                positions = position_of_key.take(rows.paths * ACTIVITIES + rows.activities)
                amounts[slots] += sums(positions, self.by_row(rows), slot_count)[:slot_count]
        return amounts


def _rows_on(blocks: RowRanges, location: int) -> tuple[int, int]:
    """The range of rows that these blocks span on one location, without its last row."""
    first_block, stop_block = np.searchsorted(blocks.location, [location, location + 1])
    stop_row = min(blocks.stop[stop_block - 1], blocks.last_of_location[first_block])
    return int(blocks.first[first_block]), int(stop_row)
