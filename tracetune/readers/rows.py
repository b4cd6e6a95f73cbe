"""Places events that a format keeps apart from the calls, such as messages, in a location's rows."""

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.builder import LocationBuilder
from tracetune.traces.tables import Receives, Sends

_END = int(np.iinfo(np.int64).max)


class Wanted:
    """Moments whose rows are filled in as the location's events go by."""

    def __init__(self, time: Array, ends_segment: bool) -> None:
        self.time = time
        self.ends_segment = ends_segment
        self.row = np.zeros(len(time), np.int64)
        self.order = np.argsort(time, kind="stable")
        self.sorted_time = time[self.order]
        self.done = 0


class RowFinder:
    """Knows the rows of the latest batch of events, and the last one before it."""

    def __init__(self, *wanted: Wanted) -> None:
        self._wanted = wanted
        self.earliest = min((int(each.time.min(initial=_END)) for each in wanted), default=_END)
        self.latest = max((int(each.time.max(initial=-_END)) for each in wanted), default=-_END)
        self._time, self._rows = np.zeros(0, np.int64), np.zeros(1, np.int64)

    @property
    def last_row(self) -> int:
        return int(self._rows[-1])

    def note(self, time: Array, rows: Array) -> None:
        self._time, self._rows = time, np.concatenate([self._rows[-1:], rows])

    def rows_from(self, time: Array) -> Array:
        """The row that begins or goes on at each moment."""
        return self._rows[np.searchsorted(self._time, time, "right")]

    def rows_until(self, time: Array) -> Array:
        """The row that ends or goes on at each moment."""
        return self._rows[np.searchsorted(self._time, time)]

    def resolve(self, before: int = _END) -> None:
        for each in self._wanted:
            span = slice(each.done, int(np.searchsorted(each.sorted_time, before)))
            each.row[each.order[span]] = (self.rows_until if each.ends_segment else self.rows_from)(
                each.sorted_time[span]
            )
            each.done = max(span.stop, each.done)


class PairedMessages:
    """Messages of which the input gives both ends."""

    def __init__(
        self, sender: Array, sent: Array, receiver: Array, posted: Array, received: Array, size: Array, tag: Array
    ) -> None:
        self._sender, self._sent, self._receiver = sender, sent, receiver
        self._posted, self._received, self._size, self._tag = posted, received, size, tag
        self._by_sender, self._by_receiver = np.lexsort((sent, sender)), np.lexsort((received, receiver))
        self._senders, self._receivers = sender[self._by_sender], receiver[self._by_receiver]

    def wanted_on(self, location: int) -> tuple[Wanted, Wanted, Wanted]:
        sends, receives = self._of(location)
        return (
            Wanted(self._sent[sends], False),
            Wanted(self._posted[receives], False),
            Wanted(self._received[receives], True),
        )

    def add_to(self, builder: LocationBuilder, sent: Wanted, posted: Wanted, received: Wanted) -> None:
        sends, receives = self._of(builder.index)

        def shared(own: Array, ends: Wanted, peers: Array) -> dict[str, object]:
            place = {"location": builder.index, "row": ends.row, "time": ends.time}
            return place | {"peer": peers[own], "communicator": -1, "tag": self._tag[own], "bytes": self._size[own]}

        # A receive that is complete as it is posted belongs to the call that begins then.
        received.row[:] = np.where(posted.time == received.time, posted.row, received.row)
        builder.add(Sends.of(**shared(sends, sent, self._receiver), completion_row=sent.row, receive=sends))
        builder.add(
            Receives.of(
                **shared(receives, received, self._sender), post_row=np.minimum(posted.row, received.row), send=receives
            )
        )

    def _of(self, location: int) -> tuple[Array, Array]:
        sends = self._by_sender[slice(*np.searchsorted(self._senders, [location, location + 1]))]
        return sends, self._by_receiver[slice(*np.searchsorted(self._receivers, [location, location + 1]))]
