"""How tables are declared.

A table is a dataclass of equally long columns. Each column's annotation says how it is stored and checked:

    class Processes(Table):
        name: Text
        machine: Annotated[I32, Into("machines", optional=True)]
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Self, TypeVar, get_type_hints

import numpy as np

from tracetune.basics.arrays import Array, Layout

Text = list[str]
Note = TypeVar("Note")


@dataclass(frozen=True)
class Into:
    """The column holds indices into another table."""

    table: str
    optional: bool = False  # -1 stands for none
    offset: bool = False  # the indices ascend, and may equal the other table's length


class Moment:
    """The column holds points in time, in ticks since the trace's first event."""


@dataclass(frozen=True)
class Default:
    """The column may be left out, by a reader or by an older store, and is then filled with this value.

    Every column that is added to a released table needs one.
    """

    value: int | float | str


@dataclass(frozen=True)
class Column:
    name: str
    dtype: str | None  # None for text
    into: Into | None
    is_moment: bool
    default: Default | None

    @property
    def points_at_rows(self) -> bool:
        return self.into is not None and self.into.table == "rows"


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
        annotations = get_type_hints(cls, include_extras=True)
        return tuple(_declared_column(name, annotation) for name, annotation in annotations.items())

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Makes a table from anything array-like. A single value fills its column, and so does a default."""
        length = max((len(value) for value in values.values() if _is_sequence(value)), default=1)
        columns = {}
        for column in cls.columns():
            if column.name not in values and column.default:
                value = column.default.value
            else:
                value = values[column.name]
            columns[column.name] = _as_column(column, value, length)
        return cls(**columns)

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, Any]]) -> Self:
        """Makes a table with an entry for each record. A record may leave out the columns that have a default."""
        columns = {}
        for column in cls.columns():
            if column.default:
                columns[column.name] = [record.get(column.name, column.default.value) for record in records]
            else:
                columns[column.name] = [record[column.name] for record in records]
        return cls.of(**columns)

    @classmethod
    def empty(cls) -> Self:
        return cls.of_records([])

    @classmethod
    def joined(cls, tables: Iterable[Self]) -> Self:
        """Concatenates tables that have no text."""
        pieces = [cls.empty(), *tables]
        names = [column.name for column in cls.columns()]
        return cls(**{name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in names})

    def take(self, index: Array | slice) -> Self:
        return type(self)(**{column.name: getattr(self, column.name)[index] for column in self.columns()})


def _declared_column(name: str, annotation: Any) -> Column:
    notes = getattr(annotation, "__metadata__", ())
    layout = _note_of(Layout, notes)
    return Column(
        name=name,
        dtype=layout.dtype if layout else None,
        into=_note_of(Into, notes),
        is_moment=Moment in notes,
        default=_note_of(Default, notes),
    )


def _note_of(kind: type[Note], notes: Iterable[object]) -> Note | None:
    return next((note for note in notes if isinstance(note, kind)), None)


def _is_sequence(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def _as_column(column: Column, value: Any, length: int) -> Array | Text:
    if column.dtype is None:
        return list(value) if _is_sequence(value) else [value] * length
    if _is_sequence(value):
        return np.ascontiguousarray(value, column.dtype)
    return np.full(length, value, column.dtype)
