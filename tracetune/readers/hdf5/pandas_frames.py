"""Reads the two formats of pandas' `to_hdf` without pandas, which would run the pickles that they contain."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import h5py
import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.hdf5.datasets import attributes_of, column_of, members_of
from tracetune.readers.hdf5.pickles import pickled_list, plain_data
from tracetune.readers.tables.columns import Column, Table, text_of

_PICKLED_NONE = "N."


def fixed_frame(group: h5py.Group, datasets: dict[str, Any], attributes: dict[str, str]) -> Table:
    """Returns a frame of the format "fixed".

    Its columns of one type share a dataset, `block0_values`, and `block0_items` has their names. Its index is `axis1`,
    or, if it is a MultiIndex, an `axis1_level0` and an `axis1_label0` for each level.
    """
    length = len(datasets.get("axis1_label0") or datasets["axis1"])
    columns: dict[str, Column] = {}
    block = 0
    while f"block{block}_values" in datasets:
        columns |= _block_columns(datasets[f"block{block}_values"], datasets[f"block{block}_items"])
        block += 1
    columns |= _index_columns(datasets)
    return Table(group.name, length, columns, attributes)


def _block_columns(values: h5py.Dataset, items: h5py.Dataset) -> dict[str, Column]:
    names = [text_of(name) for name in items[()]]
    # A block of strings is one pickled array. It is unpickled when first read, and once for all its columns.
    unpickled_block = cache(partial(_unpickle_block, values, len(names)))
    columns = {}
    for index, name in enumerate(names):
        if values.dtype.kind == "O":
            columns[name] = Column(partial(_read_from_block, unpickled_block, index), is_text=True)
        else:
            columns[name] = column_of(values, index=index, pandas_type=attributes_of(values).get("value_type", ""))
    return columns


def _unpickle_block(values: h5py.Dataset, width: int) -> Array:
    """Anything but a string or an integer, such as the NaN of a missing name, becomes an empty string."""
    cells = [cell if isinstance(cell, str | int) else "" for cell in pickled_list(values[0].tobytes())]
    return np.array(cells, object).reshape(-1, width)


def _read_from_block(block: Callable[[], Array], index: int, rows: slice) -> Array:
    return block()[rows, index]


def _index_columns(datasets: dict[str, Any]) -> dict[str, Column]:
    """Returns a column for the index, or for each of its levels, if it has a name."""
    columns = {}
    for dataset_name, dataset in datasets.items():
        attributes = attributes_of(dataset)
        index_name = attributes.get("name", _PICKLED_NONE)
        if not dataset_name.startswith("axis1") or index_name == _PICKLED_NONE:
            continue
        column = column_of(dataset, pandas_type=attributes.get("kind", ""))
        if dataset_name != "axis1":
            # A level of a MultiIndex holds only the distinct values, and its labels say which of them each row has.
            labels = datasets[dataset_name.replace("level", "label")]
            column = replace(column, read=partial(_read_level, column, labels))
        columns[index_name] = column
    return columns


def _read_level(level: Column, labels: h5py.Dataset, rows: slice) -> Array:
    distinct_values = level.read(slice(None))
    values: Array = distinct_values[labels[rows]]
    return values


def table_frame(group: h5py.Group, table: h5py.Dataset, group_attributes: dict[str, str]) -> Table:
    """Returns a frame of the format "table".

    It is one compound dataset whose first field is the index. Each other field holds one or more columns, whose
    names are a pickled list in an attribute.
    """
    attributes = attributes_of(table)
    columns = {}
    for field_name in table.dtype.names[1:]:
        pandas_type = attributes.get(f"{field_name.lower()}_dtype", "")
        has_categories = attributes.get(f"{field_name.lower()}_meta") == "category"
        column_names = pickled_list(bytes(table.attrs[f"{field_name}_kind"]))
        for index, name in enumerate(column_names):
            column = column_of(table, field_name, index=index, pandas_type=pandas_type)
            if has_categories:
                column.names.update(enumerate(_categories(group, field_name)))
            columns[str(name)] = column

    with contextlib.suppress(KeyError, TypeError, ValueError):  # the index has no name
        info = plain_data(bytes(group.attrs["info"]))
        if index_name := info["index"]["index_name"]:
            index_column = column_of(table, "index", pandas_type=attributes.get("index_kind", ""))
            columns.setdefault(str(index_name), index_column)
    return Table(group.name, len(table), columns, group_attributes)


def _categories(group: h5py.Group, field_name: str) -> list[str]:
    # The path is walked a step at a time, so that no link into another file is followed.
    node = group
    for step in ("meta", field_name, "meta", "table"):
        members, _ = members_of(node)
        node = members[step]
    return [text_of(value) for value in node.fields("values")[()]]
