"""A table is a dataclass of equally long columns; its annotations say how each is stored and checked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Self, get_type_hints

import numpy as np

from tracetune.basics.arrays import Array

Text = list[str]


@dataclass(frozen=True)
class Into:
    """The column holds indices into another table."""

    table: str
    optional: bool = False  # -1 stands for none
    offset: bool = False  # ascending, and may equal the table's length


class Moment:
    """The column holds points in time, in ticks since the trace's first event."""


@dataclass(frozen=True)
class Column:
    name: str
    dtype: str | None  # None for text
    into: Into | None
    is_moment: bool


@dataclass(frozen=True, eq=False)
class Table:
    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    @property
    def nbytes(self) -> int:
        return sum(getattr(column, "nbytes", 0) for column in vars(self).values())

    @classmethod
    @cache
    def columns(cls) -> tuple[Column, ...]:
        return tuple(_column(name, hint) for name, hint in get_type_hints(cls, include_extras=True).items())

    @classmethod
    def of(cls, **values: Any) -> Self:
        """A table from anything array-like; a scalar fills its column."""
        length = max((len(value) for value in values.values() if hasattr(value, "__len__")), default=1)
        return cls(**{column.name: _filled(column, values[column.name], length) for column in cls.columns()})

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, Any]]) -> Self:
        return cls.of(**{column.name: [each[column.name] for each in records] for column in cls.columns()})

    @classmethod
    def joined(cls, tables: Iterable[Self]) -> Self:
        pieces = [cls.of_records([]), *tables]
        names = [column.name for column in cls.columns()]
        return cls(**{name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in names})

    def take(self, index: Array | slice) -> Self:
        return type(self)(**{column.name: getattr(self, column.name)[index] for column in self.columns()})


def _column(name: str, hint: Any) -> Column:
    layout, *notes = getattr(hint, "__metadata__", [None])
    into = next((note for note in notes if isinstance(note, Into)), None)
    return Column(name, layout.dtype if layout else None, into, Moment in notes)


def _filled(column: Column, value: Any, length: int) -> Array | Text:
    if column.dtype is None:
        return list(value)
    if hasattr(value, "__len__"):
        return np.ascontiguousarray(value, column.dtype)
    return np.full(length, value, column.dtype)
