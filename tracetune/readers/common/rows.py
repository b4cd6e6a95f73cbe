"""Finds the row in which an event falls, for events that a format keeps apart from the calls, such as messages.

A location's rows are known only once its enters and leaves have been fed to the builder, which may take many
batches. So the times of the other events are registered first, and their rows are filled in as the batches go by.
"""

import numpy as np

from tracetune.basics.arrays import Array

END_OF_TIME = int(np.iinfo(np.int64).max)


class PendingRows:
    """The times of some events. A RowFinder fills in `row`, which has the same order as `time`.

    An event at the very time at which one segment ends and the next begins belongs to the earlier segment if
    `ends_segment` is set, as a receive does, and otherwise to the later one, as a send does.
    """

    def __init__(self, time: Array, *, ends_segment: bool) -> None:
        self.time = time
        self.ends_segment = ends_segment
        self.row = np.zeros(len(time), np.int64)
        self.order = np.argsort(time, kind="stable")
        self.sorted_time = time[self.order]
        self.resolved_count = 0  # how many of the sorted times have their rows


class RowFinder:
    """Looks up rows by time, within the latest batch of events and the last row before that batch."""

    def __init__(self, *pending: PendingRows) -> None:
        self._pending = pending
        self.earliest = END_OF_TIME  # of all pending times
        self.latest = -END_OF_TIME
        for events in pending:
            self.earliest = int(events.time.min(initial=self.earliest))
            self.latest = int(events.time.max(initial=self.latest))
        self._time = np.zeros(0, np.int64)
        self._rows = np.zeros(1, np.int64)  # the last row before the batch, then the row of each of its events

    @property
    def last_row(self) -> int:
        return int(self._rows[-1])

    def note_batch(self, time: Array, rows: Array) -> None:
        """Moves on to the next batch, given the times of its events and the rows that the builder gave them."""
        self._time = time
        self._rows = np.concatenate([self._rows[-1:], rows])

    def rows_from(self, time: Array) -> Array:
        """Returns the row that begins or goes on at each time."""
        return self._rows[np.searchsorted(self._time, time, "right")]

    def rows_until(self, time: Array) -> Array:
        """Returns the row that ends or goes on at each time."""
        return self._rows[np.searchsorted(self._time, time)]

    def resolve(self, before: int = END_OF_TIME) -> None:
        """Fills in the rows of the pending events that are earlier than `before`, from the latest batch."""
        for events in self._pending:
            stop = int(np.searchsorted(events.sorted_time, before))
            due = slice(events.resolved_count, stop)
            find_rows = self.rows_until if events.ends_segment else self.rows_from
            events.row[events.order[due]] = find_rows(events.sorted_time[due])
            events.resolved_count = max(stop, events.resolved_count)
