"""Places events that a format keeps apart from the calls, such as messages, in a location's rows."""

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.building.builder import LocationBuilder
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


class MessageEnds:
    """One location's ends of messages whose other ends the input gives too.

    A send is a row of (time, number, peer, bytes, tag); a receive also has the time at which it was posted.
    """

    def __init__(self, sends: Array, receives: Array) -> None:
        self._sends, self._receives = (rows[np.argsort(rows[:, 0], kind="stable")].T for rows in (sends, receives))
        self.sent, self.received = Wanted(self._sends[0], False), Wanted(self._receives[0], True)
        self.posted = Wanted(self._receives[5], False)

    def finder(self) -> RowFinder:
        return RowFinder(self.sent, self.posted, self.received)

    def add_to(self, builder: LocationBuilder) -> None:
        def shared(columns: Array, row: Array) -> dict[str, object]:
            time, _, peer, size, tag = columns[:5]
            return {
                "location": builder.index,
                "row": row,
                "time": time,
                "peer": peer,
                "communicator": -1,
                "tag": tag,
                "bytes": size,
            }

        # A receive that is complete as it is posted belongs to the call that begins then.
        row = np.where(self.posted.time == self.received.time, self.posted.row, self.received.row)
        builder.add(
            Sends.of(**shared(self._sends, self.sent.row), completion_row=self.sent.row, receive=self._sends[1])
        )
        builder.add(
            Receives.of(
                **shared(self._receives, row), post_row=np.minimum(self.posted.row, row), send=self._receives[1]
            )
        )
