"""The HDF5 store: a group for each table, a contiguous dataset for each column. See docs/store.md."""

import dataclasses
import json
import mmap
import os
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

import h5py
import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.errors import FileError
from tracetune.traces.checks import Inconsistent, check
from tracetune.traces.table import Column, Table, Text
from tracetune.traces.trace import TABLE_NAMES, TABLES, Header, Trace

FORMAT_NAME = "tracetune"
FORMAT_VERSION = 1
_ALIGNMENT = 64
_MOST_EXPANSION = 10_000  # of a dataset that another tool compressed, relative to the file

AnyTable = TypeVar("AnyTable", bound=Table)


class StoreWriter:
    """HDF5 lays the datasets out; their bytes go straight to the file, where a full disk is a plain OSError."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Locks fail on many cluster file systems, and nobody else knows this file yet.
        self._file = h5py.File(path, "w", locking=False, alignment_threshold=1, alignment_interval=_ALIGNMENT)
        self._raw = path.open("r+b")
        self._places: dict[tuple[type[Table], str], tuple[int, int]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._raw.close()
        self._file.close()

    def write(self, *tables: Table) -> None:
        for table in tables:
            for column in table.columns():
                values = getattr(table, column.name)
                values = _encoded(values) if column.dtype is None else values
                self._create(type(table), column, len(values))
                self._put(type(table), column, 0, values)

    def reserve(self, kind: type[Table], length: int) -> None:
        for column in kind.columns():
            self._create(kind, column, length)

    def fill(self, first: int, table: Table) -> None:
        for column in table.columns():
            self._put(type(table), column, first, getattr(table, column.name))

    def mapped(self, kind: type[AnyTable]) -> AnyTable:
        self._raw.flush()
        memory = mmap.mmap(self._raw.fileno(), 0, access=mmap.ACCESS_READ)
        columns = {}
        for column in kind.columns():
            offset, length = self._places[kind, column.name]
            columns[column.name] = np.frombuffer(memory, _stored_dtype(column), length, offset)
        return kind(**columns)

    def finish(self, header: Header) -> None:
        text = json.dumps(dataclasses.asdict(header)).encode()
        self._file["header"] = np.frombuffer(text, np.uint8)
        self._file.attrs["format"] = np.bytes_(FORMAT_NAME)
        self._file.attrs["format_version"] = FORMAT_VERSION

    def _create(self, kind: type[Table], column: Column, length: int) -> None:
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        properties.set_obj_track_times(False)
        group = self._file.require_group(TABLE_NAMES[kind])
        element, space = h5py.h5t.py_create(_stored_dtype(column)), h5py.h5s.create_simple((length,))
        dataset = h5py.h5d.create(group.id, column.name.encode(), element, space, properties)
        self._places[kind, column.name] = (dataset.get_offset() if length else 0, length)

    def _put(self, kind: type[Table], column: Column, first: int, values: Array) -> None:
        values = np.ascontiguousarray(values, _stored_dtype(column))
        self._raw.seek(self._places[kind, column.name][0] + int(first) * values.itemsize)
        self._raw.write(values.data)


def open_store(path: Path, source: Path | None = None, name: str | None = None) -> Trace:
    """Map a store into memory. `source` and `name` are those of the trace that it was converted from."""
    try:
        with h5py.File(path, "r", locking=False) as file, path.open("rb") as raw:
            _check_version(file, path)
            memory = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ)
            fields = json.loads(_read(file, "header", np.dtype(np.uint8), memory).tobytes())
            header = Header(**fields | {"warnings": tuple(fields["warnings"])})
            tables: dict[str, Any] = {key: _read_table(file, key, memory) for key in TABLES}
        trace = Trace(source or path, path, name or path.stem, header, **tables)
        check(trace)
    except Inconsistent as error:
        raise FileError(path, f"the store is damaged: {error}") from error
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise FileError(path, f"the HDF5 file is damaged or incomplete: {reason}") from error
    return trace


def _check_version(file: h5py.File, path: Path) -> None:
    name = file.attrs.get("format")
    if not isinstance(name, bytes) or name != FORMAT_NAME.encode():
        raise FileError(path, "this HDF5 file is not a tracetune store")
    version = int(file.attrs["format_version"])
    if version > FORMAT_VERSION:
        raise FileError(
            path, f"written by a newer tracetune (store version {version}; this one reads up to {FORMAT_VERSION})"
        )


def _read_table(file: h5py.File, name: str, memory: mmap.mmap) -> Table:
    columns: dict[str, Array | Text] = {}
    for column in TABLES[name].columns():
        values = _read(file, f"{name}/{column.name}", _stored_dtype(column), memory)
        if column.dtype is None:
            columns[column.name] = values.tobytes().decode(errors="replace").split("\0")[:-1]
        else:
            columns[column.name] = values != 0 if column.dtype == "bool" else values
    return TABLES[name](**columns)


def _read(file: h5py.File, name: str, dtype: np.dtype[Any], memory: mmap.mmap) -> Array:
    dataset = file
    for step in name.split("/"):
        if not isinstance(dataset, h5py.Group) or not isinstance(dataset.get(step, getlink=True), h5py.HardLink):
            raise Inconsistent(f"/{name} is missing")
        dataset = dataset[step]
    if not isinstance(dataset, h5py.Dataset) or dataset.ndim != 1 or dataset.dtype != dtype:
        raise Inconsistent(f"/{name} is not a column of {dtype}")
    if dataset.external or dataset.is_virtual:
        raise Inconsistent(f"/{name} refers to another file")
    offset = dataset.id.get_offset()
    if offset is not None and offset % dtype.itemsize == 0:
        return np.frombuffer(memory, dtype, len(dataset), offset)
    if dataset.nbytes > len(memory) * _MOST_EXPANSION:
        raise Inconsistent(f"/{name} claims more data than the file can hold")
    unpacked: Array = dataset[()]
    return unpacked


def _stored_dtype(column: Column) -> np.dtype[Any]:
    return np.dtype("uint8" if column.dtype in (None, "bool") else column.dtype)


def _encoded(texts: Text) -> Array:
    joined = "".join(text.replace("\0", "\ufffd") + "\0" for text in texts)
    return np.frombuffer(joined.encode(errors="replace"), np.uint8)
