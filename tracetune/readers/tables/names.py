"""Finds the names behind a column of region ids: a list of strings, or a table of ids and names."""

import os
import re
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from tracetune.readers.tables.columns import Table, text_of
from tracetune.readers.tables.words import all_usual_names, plain_name, words_of

# What a dataset of names is usually called, and failing that, how a word of its path may begin.
_USUAL_DATASETS = {
    "name", "region", "regionname", "function", "functionname", "eventname", "strings", "stringtable", "label",
    "symbol",
}  # fmt: skip
_HINTS = ("name", "region", "func", "str", "label", "symbol", "kernel", "routine", "lookup", "dict")
_ID_SUFFIX = re.compile("(id|idx|index|ref)$")


class TextColumn(NamedTuple):
    path: str
    table: Table
    name: str


def candidates_for_names(tables: list[Table], events: Table, id_column: str, dataset: str | None) -> list[TextColumn]:
    """Returns the columns of text that may name the ids in `id_column`. `dataset` is the user's choice, if any."""
    columns = _text_columns(tables)
    if dataset is not None:
        return _nearest([column for column in columns if _is_at(column, dataset)], events)

    with_usual_path = [column for column in columns if _has_usual_path(column)]
    if with_usual_path:
        called_name = [column for column in with_usual_path if plain_name(column.name) == "name"]
        return _nearest(called_name or with_usual_path, events)

    id_words = words_of(id_column)
    hints = (*_HINTS, id_words[0] if id_words else id_column)
    return _nearest([column for column in columns if column.table is not events and _has_hint(column, hints)], events)


def _nearest(columns: list[TextColumn], events: Table) -> list[TextColumn]:
    """Each rank may have names of its own, in its own group."""
    if not events.family:
        return columns
    nearness = [len(os.path.commonpath([column.path, events.path])) for column in columns]
    return [column for column, near in zip(columns, nearness, strict=True) if near == max(nearness)]


def names_by_id(names: TextColumn, events: Table, id_column: str) -> dict[int, str]:
    """Reads the names. If their table has no column of ids, a name's id is its position."""
    table = names.table
    key_column = None if table is events else _key_column(table, id_column)
    ids = table.columns[key_column].read(slice(None)) if key_column else np.arange(table.length)
    texts = table.columns[names.name].read(slice(None))
    return dict(zip(ids.tolist(), map(text_of, texts), strict=True))


def _text_columns(tables: list[Table]) -> list[TextColumn]:
    by_path = {}
    for table in tables:
        for name, column in table.columns.items():
            if column.is_text:
                path = f"{table.path.rstrip('/')}/{name}"
                by_path[path] = TextColumn(path, table, name)
    return list(by_path.values())


def _is_at(column: TextColumn, path: str) -> bool:
    """The path may be that of the column or that of its table."""
    candidates = (column.path.strip("/"), column.table.path.strip("/"))
    return any(each == path.strip("/") or fnmatchcase(each, path.strip("/")) for each in candidates)


def _has_usual_path(column: TextColumn) -> bool:
    table_and_column = column.path.split("/")[-2:]
    return any(plain_name(part) in _USUAL_DATASETS for part in table_and_column)


def _has_hint(column: TextColumn, hints: tuple[str, ...]) -> bool:
    return any(word.startswith(hints) for word in words_of(column.path))


def _key_column(table: Table, id_column: str) -> str | None:
    """Returns the column of `table` that the events' `id_column` refers to.

    For `region_id` that may be `region` or `id`, but not `file_id`, which refers to yet another table.
    """
    by_stem = {_stem(name): name for name, column in table.columns.items() if not column.is_text}
    for stem in (_stem(id_column), "", "key", "code", "string", *all_usual_names("name")):
        if stem in by_stem:
            return by_stem[stem]
    return None


def _stem(column_name: str) -> str:
    """`Region_ID` gives "region", and a plain `id` gives an empty string."""
    return _ID_SUFFIX.sub("", plain_name(column_name))
