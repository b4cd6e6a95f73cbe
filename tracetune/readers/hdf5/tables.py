"""Finds whatever in an HDF5 file could be a table: compound datasets, groups of columns and pandas frames."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import h5py
import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.common.limits import check_expansion
from tracetune.readers.common.source import decoded
from tracetune.readers.hdf5.pickles import listed, plain_data


@dataclass(frozen=True)
class Column:
    read: Callable[[slice], Array]
    is_text: bool
    attributes: dict[str, str] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)  # of its values, where the file says so directly


@dataclass(frozen=True)
class Table:
    path: str
    length: int
    columns: dict[str, Column]
    attributes: dict[str, str]  # its own, and those of the groups around it


@dataclass
class Contents:
    tables: list[Table] = field(default_factory=list)
    datasets: list[str] = field(default_factory=list)
    elsewhere: list[str] = field(default_factory=list)  # links and datasets whose data is in other files


def text_of(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    return (decoded(value) if isinstance(value, bytes) else str(value)).strip()


def survey(file: h5py.File) -> Contents:
    contents, waiting, seen = Contents(), [(file["/"], {})], set()  # type: ignore[var-annotated]
    while waiting:
        group, around = waiting.pop(0)
        if group.id in seen:  # hard links can form a cycle
            continue
        seen.add(group.id)
        attributes, members = around | _attributes(group), dict(_members(group, contents.elsewhere))
        datasets = {name: member for name, member in members.items() if isinstance(member, h5py.Dataset)}
        contents.datasets += [dataset.name for dataset in datasets.values()]
        waiting += [(member, attributes) for member in members.values() if isinstance(member, h5py.Group)]
        with contextlib.suppress(KeyError, ValueError, TypeError, IndexError):  # not what it claims to be
            contents.tables += _tables_in(group, datasets, attributes)
    return contents


def _members(group: h5py.Group, elsewhere: list[str]) -> Iterator[tuple[str, Any]]:
    """Soft links are passed over too: they may lead through an external one, and their targets are found anyway."""
    for name in group:
        link = group.get(name, getlink=True)
        member = group[name] if isinstance(link, h5py.HardLink) else None
        if isinstance(link, h5py.ExternalLink) or (
            isinstance(member, h5py.Dataset) and (member.external or member.is_virtual)
        ):
            elsewhere.append(f"{group.name.rstrip('/')}/{text_of(name)}")
        elif member is not None:
            yield text_of(name), member


def _attributes(node: Any) -> dict[str, str]:
    attributes = {}
    for name in node.attrs:
        with contextlib.suppress(OSError, TypeError):
            attributes[text_of(name).lower()] = text_of(node.attrs[name])
    return attributes


def _tables_in(group: h5py.Group, datasets: dict[str, Any], attributes: dict[str, str]) -> list[Table]:
    pandas_type = _attributes(group).get("pandas_type")
    if pandas_type == "frame":
        return [
            Table(
                group.name, len(datasets.get("axis1_label0") or datasets["axis1"]), _fixed_frame(datasets), attributes
            )
        ]
    if pandas_type == "frame_table":
        return [Table(group.name, len(datasets["table"]), _table_frame(group, datasets["table"]), attributes)]
    tables, by_length = [], defaultdict(dict)  # type: ignore[var-annotated]
    for name, dataset in datasets.items():
        if dataset.shape is None or dataset.ndim == 0 or dataset.shape[1:] not in ((), (1,)):
            continue
        if dataset.dtype.names:
            columns = {name: _column(dataset, name) for name in dataset.dtype.names if not dataset.dtype[name].shape}
            tables.append(Table(dataset.name, len(dataset), columns, attributes | _attributes(dataset)))
        else:
            by_length[len(dataset)][name] = _column(dataset)
    return tables + [Table(group.name, length, columns, attributes) for length, columns in by_length.items()]


def _column(dataset: h5py.Dataset, name: str | None = None, index: int = 0, kind: str = "") -> Column:
    """A dataset, or a field of one; of a 2-D one, the column `index`. `kind` is pandas' name for its type."""
    dtype = (dataset.dtype[name] if name else dataset.dtype).base

    def read(rows: slice) -> Array:
        check_expansion(dataset.nbytes, dataset.file.id.get_filesize(), dataset.name)
        values: Array = (dataset.fields(name) if name else dataset)[rows]
        return values[:, index] if values.ndim > 1 else values

    attributes = {} if name else _attributes(dataset)
    if kind.startswith(("datetime64", "timedelta64")):
        attributes["unit"] = kind.partition("[")[2].split(",")[0].rstrip("]") or "ns"
    names = {value: text_of(label) for label, value in (h5py.check_enum_dtype(dtype) or {}).items()}
    return Column(read, dtype.kind in "SOU", attributes, names)


def _fixed_frame(datasets: dict[str, Any]) -> dict[str, Column]:
    """Columns of one type share a block. A block of strings is one pickled array."""
    columns, block = {}, 0
    while (values := datasets.get(f"block{block}_values")) is not None:
        names = [text_of(name) for name in datasets[f"block{block}_items"][()]]
        unpickled = cache(partial(_object_block, values, len(names)))
        for index, name in enumerate(names):
            if values.dtype.kind == "O":
                columns[name] = Column(partial(_slice_of, unpickled, index), is_text=True)
            else:
                columns[name] = _column(values, index=index, kind=_attributes(values).get("value_type", ""))
        block += 1
    for key, index in datasets.items():
        name = _attributes(index).get("name", "N.")
        if key.startswith("axis1") and name != "N.":  # which is None, pickled
            column = _column(index, kind=_attributes(index).get("kind", ""))
            if key != "axis1":  # a level of a MultiIndex
                column = replace(column, read=partial(_looked_up, column, datasets[key.replace("level", "label")]))
            columns[name] = column
    return columns


def _looked_up(level: Column, codes: h5py.Dataset, rows: slice) -> Array:
    values: Array = level.read(slice(None))[codes[rows]]
    return values


def _object_block(values: h5py.Dataset, width: int) -> Array:
    items = [item if isinstance(item, str | int) else "" for item in listed(values[0].tobytes())]
    return np.array(items, object).reshape(-1, width)


def _slice_of(block: Callable[[], Array], index: int, rows: slice) -> Array:
    return block()[rows, index]


def _table_frame(group: h5py.Group, table: h5py.Dataset) -> dict[str, Column]:
    """The names of each field's columns are a pickled list in an attribute."""
    columns, attributes = {}, _attributes(table)
    for field_name in table.dtype.names[1:]:
        for index, name in enumerate(listed(bytes(table.attrs[f"{field_name}_kind"]))):
            column = _column(table, field_name, index, attributes.get(f"{field_name.lower()}_dtype", ""))
            if attributes.get(f"{field_name.lower()}_meta") == "category":
                categories = group
                for step in ("meta", field_name, "meta", "table"):
                    categories = dict(_members(categories, []))[step]
                column.names.update(enumerate(map(text_of, categories.fields("values")[()])))
            columns[str(name)] = column
    with contextlib.suppress(KeyError, TypeError, ValueError):  # the index has no name
        if name := plain_data(bytes(group.attrs["info"]))["index"]["index_name"]:
            columns.setdefault(str(name), _column(table, "index", kind=attributes.get("index_kind", "")))
    return columns
