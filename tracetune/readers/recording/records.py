"""A batch of a thread's records, whose fields are read by name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.recording.layout import CALLER_FIELDS, RECORD_FIELDS, Record, fields_in

# A record's first word is its kind (6 bits), its value (26 bits) and the ticks since the record before (32 bits).
# DATA and SKIP words have one number of 58 bits instead of the last two.
_KIND_BITS = 6
_KIND_SHIFT = 58
_VALUE_SHIFT = 32
_VALUE_MASK = 2**26 - 1
_TICKS_MASK = 2**32 - 1
_PAYLOAD_MASK = 2**58 - 1
KINDS = 2**_KIND_BITS


@dataclass(frozen=True)
class Records:
    version: int  # Of the file, which decides where each field lies.
    words: Array
    # The rest have an element for each record.
    kind: Array
    value: Array
    ticks: Array
    data_start: Array  # The record's DATA words are words[data_start:data_stop].
    data_stop: Array

    @classmethod
    def decode(cls, version: int, words: Array, ticks_before: int) -> Self:
        kinds = (words.view(np.uint64) >> np.uint64(_KIND_SHIFT)).astype(np.uint8)
        starts = np.flatnonzero(kinds)
        kind = kinds[starts]
        first_words = words[starts]
        elapsed = np.where(kind == Record.SKIP, first_words & _PAYLOAD_MASK, first_words & _TICKS_MASK)
        return cls(
            version,
            words,
            kind,
            value=(first_words >> _VALUE_SHIFT) & _VALUE_MASK,
            ticks=ticks_before + np.cumsum(elapsed),
            data_start=starts + 1,
            data_stop=np.append(starts, len(words))[1:],
        )

    def __len__(self) -> int:
        return len(self.kind)

    def take(self, index: Array | slice) -> Self:
        return replace(
            self,
            kind=self.kind[index],
            value=self.value[index],
            ticks=self.ticks[index],
            data_start=self.data_start[index],
            data_stop=self.data_stop[index],
        )

    def indices_of(self, *kinds: Record) -> Array:
        if len(kinds) == 1:
            return np.flatnonzero(self.kind == kinds[0].value)  # numpy would widen all kinds to compare with an enum.
        is_wanted = np.isin(np.arange(KINDS), kinds)  # A look-up in this is much faster than isin on the records.
        return np.flatnonzero(is_wanted[self.kind])

    def of(self, *kinds: Record) -> Self:
        return self.take(self.indices_of(*kinds))

    def fields(self, kind: Record) -> dict[str, Array]:
        """Returns a column for each field of this kind, which all these records must have.

        A field that the file's version or a single record lacks has its default.
        """
        stored = fields_in(RECORD_FIELDS[kind], self.version)
        columns = {}
        for field in RECORD_FIELDS[kind]:
            if field in stored:
                columns[field.name] = self._data_at(stored.index(field), field.default)
            else:
                columns[field.name] = np.full(len(self), field.default, np.int64)
        return columns

    def callers(self, kind: Record) -> Array:
        """Returns the callers' addresses, with a row for each record."""
        fields = self.fields(kind)
        return np.column_stack([fields[field.name] for field in CALLER_FIELDS])

    def tail_columns(self, kind: Record, length: int) -> list[Array]:
        """Returns a column for each of the first `length` words after the fields, with 0 where a record has fewer."""
        start = self._field_count(kind)
        return [self._data_at(start + position, 0) for position in range(length)]

    def tail_grid(self, kind: Record, longest: int) -> Array:
        """Returns the tails as the rows of one array, which is as wide as the first of them. There must be one."""
        length = int(self.data_stop[0] - self.data_start[0]) - self._field_count(kind)
        columns = self.tail_columns(kind, min(length, longest))
        return np.array(columns, np.int64).reshape(len(columns), len(self)).T

    def tails(self, kind: Record) -> Iterator[list[int]]:
        """Yields, for each record, all its words after the fields."""
        for start, stop in zip(self.data_start + self._field_count(kind), self.data_stop, strict=True):
            yield _payload(self.words[start:stop]).tolist()

    def whole(self, kind: Record) -> Self:
        """Returns the records of this kind, without those that damage has cut short."""
        records = self.of(kind)
        return records.take(records.data_stop - records.data_start >= self._field_count(kind))

    def _field_count(self, kind: Record) -> int:
        return len(fields_in(RECORD_FIELDS[kind], self.version))

    def _data_at(self, position: int, default: int) -> Array:
        places = self.data_start + position
        return np.where(places < self.data_stop, _payload(self.words.take(places, mode="clip")), default)


def _payload(words: Array) -> Array:
    """Returns the signed numbers in DATA words. The shift back fills the kind's bits with the sign."""
    numbers: Array = (words << _KIND_BITS) >> _KIND_BITS
    return numbers
