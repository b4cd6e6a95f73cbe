"""The events and counter readings that the locations have spilled, on their way into the store."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.traces import tables
from tracetune.traces.building.builder import BuiltLocation
from tracetune.traces.spill import Spilled
from tracetune.traces.store.writing import StoreWriter

EventTable = TypeVar("EventTable", bound=tables.Events)
_EVENTS_AT_ONCE = 1 << 15


class SpilledEvents:
    """A location counts rows from its own first, and times on the recording's clock. The trace's start at zero."""

    def __init__(self, locations: Sequence[BuiltLocation], row_offsets: Array, origin: int) -> None:
        self._locations = locations
        self._row_offsets = row_offsets
        self._origin = origin

    def whole_table(self, kind: type[EventTable]) -> EventTable:
        return kind.joined(self._pieces(kind))

    def raw_column(self, kind: type[tables.Events], name: str) -> Array:
        """Returns one column of all locations, with the values that the reader gave."""
        index = [column.name for column in kind.columns()].index(name)
        pieces = [columns[index].load() for columns in self._batches(kind)]
        return np.concatenate([np.zeros(0, np.int64), *pieces])

    def write_table(self, writer: StoreWriter, kind: type[tables.Events], **replacements: Array) -> None:
        """Writes a table piece by piece. `replacements` are whole columns that take the place of the spilled ones."""
        writer.reserve(kind, sum(columns[0].count for columns in self._batches(kind)))
        first = 0
        for piece in self._pieces(kind):
            stop = first + len(piece)
            writer.fill(first, replace(piece, **{name: column[first:stop] for name, column in replacements.items()}))
            first = stop

    def write_readings(self, writer: StoreWriter) -> tuple[tables.Series, set[int]]:
        """Writes the counters' tables. Returns the series, and the counters whose values fall somewhere."""
        # Counters that were read together on a location form a group, and share their moments.
        groups = [(location, counters) for location in self._locations for counters in location.readings]
        moment_counts = [
            sum(batch.time.count for batch in location.readings[counters]) for location, counters in groups
        ]
        group_sizes = np.array([len(counters) for _, counters in groups], np.int64)
        reading_counts = np.repeat(np.array(moment_counts, np.int64), group_sizes)
        series = tables.Series.of(
            location=np.repeat([location.index for location, _ in groups], group_sizes),
            counter=[counter for _, counters in groups for counter in counters],
            count=reading_counts,
            first_moment=np.repeat(offsets_of(moment_counts)[:-1], group_sizes),
            first_reading=offsets_of(reading_counts)[:-1],
        )
        writer.write(series)
        writer.reserve(tables.ReadingMoments, sum(moment_counts))
        writer.reserve(tables.Readings, int(reading_counts.sum()))

        falling_counters = set()
        first = 0
        for location, counters in groups:
            stop = first + len(counters)
            falling_counters |= self._write_group(writer, location, counters, series.take(slice(first, stop)))
            first = stop
        return series, falling_counters

    def _write_group(
        self, writer: StoreWriter, location: BuiltLocation, counters: tuple[int, ...], series: tables.Series
    ) -> set[int]:
        falling_counters = set()
        written = 0
        for batch in location.readings[counters]:
            moments = tables.ReadingMoments(
                time=batch.time.load() - self._origin, row=batch.row.load() + self._row_offsets[location.index]
            )
            writer.fill(series.first_moment[0] + written, moments)
            for counter, first_reading, spilled in zip(counters, series.first_reading, batch.values, strict=True):
                values = spilled.load()
                writer.fill(first_reading + written, tables.Readings(values))
                if np.any(values[1:] < values[:-1]):
                    falling_counters.add(counter)
            written += len(moments)
        return falling_counters

    def _batches(self, kind: type[tables.Events]) -> list[list[Spilled]]:
        """Each batch is a list of its columns."""
        return [columns for location in self._locations for columns in location.tables[kind]]

    def _pieces(self, kind: type[EventTable]) -> Iterator[EventTable]:
        """Yields the events of one kind, with the trace's rows and times. Small batches are joined into one piece."""
        batches = self._batches(kind)
        piece_of_batch = np.cumsum([columns[0].count for columns in batches], dtype=np.int64) // _EVENTS_AT_ONCE
        for _, numbered_batches in groupby(zip(piece_of_batch, batches, strict=True), itemgetter(0)):
            parts_by_column = zip(*(columns for _, columns in numbered_batches), strict=True)
            piece = kind(*(np.concatenate([part.load() for part in parts]) for parts in parts_by_column))
            self._renumber(piece)
            yield piece

    def _renumber(self, piece: tables.Events) -> None:
        for column in piece.columns():
            values = getattr(piece, column.name)
            if column.is_moment:
                values -= self._origin
            elif column.points_at_rows:
                values += np.where(values >= 0, self._row_offsets[piece.location], 0)
