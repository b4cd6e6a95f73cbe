"""An index of offsets divides a table's rows into groups. What it says of a group holds for each of its rows."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.tables.columns import Column, Table, column_in_memory
from tracetune.readers.tables.words import words_of

_OFFSET_WORDS = {"offset", "offsets", "indptr", "ptr"}
_COUNT_WORDS = {"count", "counts", "length", "lengths", "size", "sizes"}


def with_indexes(tables: list[Table], chosen: str | None) -> list[Table]:
    """Gives each table that has one index the columns of that. `chosen` is the user's dataset of offsets, or ""."""
    indexes = [
        (table, name)
        for table in tables
        for name, column in table.columns.items()
        if not column.is_text and _is_meant(table, name, chosen)
    ]
    offsets = [index.columns[name].read(slice(None)) for index, name in indexes]
    result = []
    for table in tables:
        fitting = [
            (index, name, starts)
            for (index, name), starts in zip(indexes, offsets, strict=True)
            if index is not table and len(table.columns) > 1 and _divides(starts, index, table, is_chosen=bool(chosen))
        ]
        result.append(_divided(table, *fitting[0], tables) if len(fitting) == 1 else table)
    return result


def _is_meant(table: Table, name: str, chosen: str | None) -> bool:
    if chosen is None:
        return not _OFFSET_WORDS.isdisjoint(words_of(name))
    return f"{table.path.rstrip('/')}/{name}".strip("/") == chosen.strip("/")


def _divides(starts: Array, index: Table, table: Table, is_chosen: bool) -> bool:
    """The offsets must account for every row: by a last one that is the length, or by counts beside them."""
    if starts.dtype.kind not in "iu" or not 0 < len(starts) <= 2 * table.length + 1:
        return False
    starts = starts.astype(np.int64)
    if starts.min() != 0 or starts.max() > table.length:
        return False
    for name, column in index.columns.items():
        if not column.is_text and not _COUNT_WORDS.isdisjoint(words_of(name)):
            counts = column.read(slice(None)).astype(np.int64)
            filled = np.flatnonzero(counts)[np.argsort(starts[counts != 0])]
            if np.array_equal(np.diff(starts[filled], append=table.length), counts[filled]):
                return True
    return bool(np.all(np.diff(starts) >= 0)) and (is_chosen or starts[-1] == table.length)


def _divided(table: Table, index: Table, offsets_name: str, offsets: Array, tables: list[Table]) -> Table:
    offsets = offsets.astype(np.int64)
    counts_names = [name for name in index.columns if not _COUNT_WORDS.isdisjoint(words_of(name))]
    is_filled = offsets < table.length
    for name in counts_names[:1]:
        is_filled &= index.columns[name].read(slice(None)) != 0
    groups = np.flatnonzero(is_filled)[np.argsort(offsets[is_filled], kind="stable")]
    starts = offsets[groups]

    facts = {name: column for name, column in index.columns.items() if name not in (offsets_name, *counts_names)}
    for other in tables:  # where the offsets end with the length, the facts are one shorter
        if other.path == index.path and other.length == index.length - 1 and other is not table:
            facts |= other.columns
    # `rank_offsets` alone says that the groups are ranks 0, 1 and so on.
    subject = re.sub("(?i)[_ ]?(offsets?|indptr|ptr)", "", offsets_name)
    if subject in ("rank", "process", "thread", "region") and not any(name.startswith(subject) for name in facts):
        facts[subject] = column_in_memory(np.arange(len(offsets)))
    repeated = {
        name: replace(column, read=partial(_read_repeated, column, groups, starts, table.length))
        for name, column in facts.items()
    }
    return replace(table, columns=repeated | table.columns, group_starts=starts)


def _read_repeated(column: Column, groups: Array, starts: Array, length: int, rows: slice) -> Array:
    group_of_row = groups[np.searchsorted(starts, np.arange(*rows.indices(length)), "right") - 1]
    values: Array = column.read(slice(None))[group_of_row]
    return values
