"""The events and counter readings that the locations have spilled, on their way into the store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.traces import tables
from tracetune.traces.building.builder import BuiltLocation, ReadingBatch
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
        self._batches: dict[type[tables.Events], list[list[Spilled]]] = defaultdict(list)  # each a list of its columns
        for location in locations:
            for kind, batches in location.tables.items():
                self._batches[kind] += batches

    def whole_table(self, kind: type[EventTable]) -> EventTable:
        return kind.joined(self._pieces(kind))

    def raw_column(self, kind: type[tables.Events], name: str) -> Array:
        """Returns one column of all locations, with the values that the reader gave."""
        index = [column.name for column in kind.columns()].index(name)
        pieces = [columns[index].load() for columns in self._batches[kind]]
        return np.concatenate([np.zeros(0, np.int64), *pieces])

    def write_table(self, writer: StoreWriter, kind: type[tables.Events], **replacements: Array) -> None:
        """Writes a table piece by piece. `replacements` are whole columns that take the place of the spilled ones."""
        writer.reserve(kind, sum(columns[0].count for columns in self._batches[kind]))
        first = 0
        for piece in self._pieces(kind):
            stop = first + len(piece)
            writer.fill(first, replace(piece, **{name: column[first:stop] for name, column in replacements.items()}))
            first = stop

    def write_readings(self, writer: StoreWriter) -> tuple[tables.Series, set[int]]:
        """Writes the counters' tables. Returns the series, and the counters whose values fall somewhere."""
        # Counters that were read together form a group, and share their moments.
        groups = [(location.index, *group) for location in self._locations for group in location.readings.items()]
        moment_counts = [sum(batch.time.count for batch in batches) for _, _, batches in groups]
        reading_counts = [count * len(counters) for count, (_, counters, _) in zip(moment_counts, groups, strict=True)]
        writer.reserve(tables.ReadingMoments, sum(moment_counts))
        writer.reserve(tables.Readings, sum(reading_counts))

        pieces = []
        falling_counters = set()
        first_moment = first_reading = 0
        for (location, counters, batches), count in zip(groups, moment_counts, strict=True):
            first_readings = first_reading + count * np.arange(len(counters))
            falling = self._write_group(writer, location, batches, first_moment, first_readings)
            falling_counters |= {counters[member] for member in falling}
            owners, counts = batches[0].owners or (np.array([location]), np.array([count]))
            starts = offsets_of(counts)[:-1]
            pieces.append(
                tables.Series.of(
                    location=np.repeat(owners, len(counters)),
                    counter=np.tile(counters, len(owners)),
                    count=np.repeat(counts, len(counters)),
                    first_moment=np.repeat(first_moment + starts, len(counters)),
                    first_reading=np.add.outer(starts, first_readings).ravel(),
                )
            )
            first_moment += count
            first_reading += count * len(counters)
        series = tables.Series.joined(pieces)
        series = series.take(np.argsort(series.location, kind="stable"))
        writer.write(series)
        return series, falling_counters

    def _write_group(
        self, writer: StoreWriter, location: int, batches: list[ReadingBatch], first_moment: int, first_readings: Array
    ) -> set[int]:
        """Returns the places in the group of the counters that fall."""
        falling = set()
        written = 0
        for batch in batches:
            owner = np.repeat(*batch.owners) if batch.owners else np.full(batch.time.count, location)
            time = batch.time.load() - self._origin
            writer.fill(
                first_moment + written, tables.ReadingMoments(time, batch.row.load() + self._row_offsets[owner])
            )
            for member, (first_reading, spilled) in enumerate(zip(first_readings, batch.values, strict=True)):
                values = spilled.load()
                writer.fill(first_reading + written, tables.Readings(values))
                if np.any((values[1:] < values[:-1]) & (owner[1:] == owner[:-1])):
                    falling.add(member)
            written += len(time)
        return falling

    def _pieces(self, kind: type[EventTable]) -> Iterator[EventTable]:
        """Yields the events of one kind, with the trace's rows and times. Small batches are joined into one piece."""
        batches = self._batches[kind]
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
