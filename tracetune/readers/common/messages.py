"""The sends and receives of one location, for formats that give both ends of a message together."""

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.common.rows import PendingRows, RowFinder
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.tables import Receives, Sends

# The columns of a send and of a receive. The two ends of a message have the same number. Only a receive has the last
# column, which is the time at which it was posted.
_TIME, _NUMBER, _PEER, _BYTES, _TAG, _POSTED = range(6)
SEND_COLUMNS = 5
RECEIVE_COLUMNS = 6


class MessageEnds:
    """Holds a location's sends and receives until their rows are known.

    Show each batch of the location's events to the `row_finder()`, and then call `add_to`.
    """

    def __init__(self, sends: Array, receives: Array) -> None:
        self._sends = _columns_by_time(sends)
        self._receives = _columns_by_time(receives)
        self.sent = PendingRows(self._sends[_TIME], ends_segment=False)
        self.received = PendingRows(self._receives[_TIME], ends_segment=True)
        self.posted = PendingRows(self._receives[_POSTED], ends_segment=False)

    def row_finder(self) -> RowFinder:
        return RowFinder(self.sent, self.posted, self.received)

    def add_to(self, builder: LocationBuilder) -> None:
        sends = Sends.of(
            **_message_columns(self._sends, builder.index),
            row=self.sent.row,
            completion_row=self.sent.row,
            receive=self._sends[_NUMBER],
        )
        builder.add(sends)

        # A receive that completes at the time at which it is posted belongs to the call that begins then.
        is_immediate = self.posted.time == self.received.time
        receive_row = np.where(is_immediate, self.posted.row, self.received.row)
        receives = Receives.of(
            **_message_columns(self._receives, builder.index),
            row=receive_row,
            post_row=np.minimum(self.posted.row, receive_row),
            send=self._receives[_NUMBER],
        )
        builder.add(receives)


def _columns_by_time(ends: Array) -> Array:
    order = np.argsort(ends[:, _TIME], kind="stable")
    return ends[order].T


def _message_columns(ends: Array, location: int) -> dict[str, object]:
    """Returns the columns that the tables of sends and of receives fill in the same way."""
    return {
        "location": location,
        "time": ends[_TIME],
        "peer": ends[_PEER],
        "communicator": -1,
        "tag": ends[_TAG],
        "bytes": ends[_BYTES],
    }
