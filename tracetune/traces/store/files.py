"""The HDF5 store: a group for each table, a contiguous dataset for each column. See docs/store.md."""

import dataclasses
import enum
import io
import json
import mmap
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

import h5py
import numpy as np
from isal.isal_zlib import crc32

from tracetune.basics.arrays import Array
from tracetune.basics.errors import FileError
from tracetune.basics.progress import Progress
from tracetune.traces.schema import Column, Table, Text
from tracetune.traces.store.checks import Inconsistent, check
from tracetune.traces.store.seal import Seal
from tracetune.traces.trace import TABLE_NAMES, TABLES, Header, Trace

FORMAT_NAME = "tracetune"
FORMAT_VERSION = 1
_ALIGNMENT = 64
_CHUNK_ITEMS = 1 << 20
_SMALLEST_PACKED = 4096
_MOST_UNWRITTEN = 1 << 15
_MOST_EXPANSION = 10_000  # of a dataset that another tool compressed, relative to the file
_HDF5_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError)

AnyTable = TypeVar("AnyTable", bound=Table)


class StoreWriter:
    """HDF5 lays the datasets out; their bytes go straight to the file, where a full disk is a plain OSError."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Locks fail on many cluster file systems, and nobody else knows this file yet.
        self._file = h5py.File(path, "w", locking=False, alignment_threshold=1, alignment_interval=_ALIGNMENT)
        self._raw = path.open("r+b", 0)
        self._unwritten: dict[tuple[type[Table], str], tuple[int, bytearray]] = {}  # by column: where, and what
        self._maps: list[mmap.mmap] = []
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
        self._flush(kind)
        memory = mmap.mmap(self._raw.fileno(), 0, access=mmap.ACCESS_READ)
        self._maps.append(memory)
        columns = {}
        for column in kind.columns():
            offset, length = self._places[kind, column.name]
            columns[column.name] = np.frombuffer(memory, _stored_dtype(column), length, offset)
        return kind(**columns)

    def release_pages(self) -> None:
        """What was read through the maps stays in the system's cache, but no longer counts as ours."""
        for memory in self._maps:
            memory.madvise(mmap.MADV_DONTNEED)

    def finish(self, header: Header) -> None:
        self._flush(*TABLE_NAMES)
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
        """Small pieces that follow each other are written together. Threads may fill different tables."""
        values, key = np.ascontiguousarray(values, _stored_dtype(column)), (kind, column.name)
        offset = self._places[key][0] + int(first) * values.itemsize
        start, held = self._unwritten.pop(key, (offset, bytearray()))
        if start + len(held) != offset or len(held) + values.nbytes > _MOST_UNWRITTEN:
            self._write(start, held)
            start, held = offset, bytearray()
        if values.nbytes > _MOST_UNWRITTEN:
            self._write(offset, values.data)
        else:
            held += values.data
            self._unwritten[key] = start, held

    def _flush(self, *kinds: type[Table]) -> None:
        for key in [key for key in list(self._unwritten) if key[0] in kinds]:
            self._write(*self._unwritten.pop(key))

    def _write(self, offset: int, data: bytearray | memoryview) -> None:
        rest = memoryview(data).cast("B")
        while rest:
            count = os.pwrite(self._raw.fileno(), rest, offset)
            offset, rest = offset + count, rest[count:]


class _Patient(io.FileIO):
    """HDF5 crashes after a write has failed, so it is never told. The error is raised where it cannot see it."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        try:
            while rest and not self._error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = error
        return memoryview(data).nbytes

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._error = self._error or error
            return 0

    def check(self) -> None:
        if self._error:
            raise self._error

    def __exit__(self, *_: object) -> None:
        self.close()
        self.check()


def copy_store(store: Path, target: Path, compress: bool, progress: Progress) -> None:
    """A store that travels gets a checksum on each column."""
    layout = {"alignment_threshold": 1, "alignment_interval": _ALIGNMENT}
    with (
        h5py.File(store, "r", locking=False) as source,
        _Patient(target, "w+") as raw,
        h5py.File(raw, "w", **layout) as copy,
    ):
        copy.attrs.update({key: value for key, value in source.attrs.items() if key != "compressed"})
        if compress:
            copy.attrs["compressed"] = 1
        names = ["header", *(f"{name}/{column.name}" for name, kind in TABLES.items() for column in kind.columns())]
        for name in names:
            column, checksum = source[name], 0
            is_packed = compress and column.nbytes > _SMALLEST_PACKED
            packing = (
                {"chunks": (min(len(column), _CHUNK_ITEMS),), "compression": "gzip", "shuffle": True}
                if is_packed
                else {}
            )
            written = copy.create_dataset(name, column.shape, column.dtype, **packing)
            for first in range(0, len(column), _CHUNK_ITEMS):
                raw.check()
                progress("Writing", names.index(name) / len(names))
                written[first : first + _CHUNK_ITEMS] = values = column[first : first + _CHUNK_ITEMS]
                checksum = crc32(values.data, checksum)
            written.attrs["crc32"] = checksum


class StoreKind(enum.Enum):
    MAPPABLE = enum.auto()
    COMPRESSED = enum.auto()
    FOREIGN = enum.auto()


def kind_of_store(path: Path) -> StoreKind:
    """A file that HDF5 cannot open at all is left to open_store, which says why."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            if not _is_store(file):
                return StoreKind.FOREIGN
            return StoreKind.COMPRESSED if "compressed" in file.attrs else StoreKind.MAPPABLE
    except _HDF5_ERRORS:
        return StoreKind.MAPPABLE


def open_store(path: Path, source: Path | None = None, name: str | None = None) -> Trace:
    """Map a store into memory. `source` and `name` are those of the trace that it was converted from."""
    try:
        with h5py.File(path, "r", locking=False) as file, path.open("rb") as raw:
            _check_version(file, path)
            memory, seal = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ), Seal(os.fstat(raw.fileno()))
            read = partial(_read, file, memory, not seal.is_intact)
            fields = json.loads(read("header", np.dtype(np.uint8)).tobytes())
            header = Header(**fields | {"warnings": tuple(fields["warnings"])})
            tables: dict[str, Any] = {key: _read_table(key, read) for key in TABLES}
        trace = Trace(source or path, path, name or path.stem, header, **tables)
        if not seal.is_intact:
            check(trace, lambda: memory.madvise(mmap.MADV_DONTNEED))
            seal.apply()
    except Inconsistent as error:
        raise FileError(path, f"the store is damaged: {error}") from error
    except _HDF5_ERRORS as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise FileError(path, f"the HDF5 file is damaged or incomplete: {reason}") from error
    return trace


def _is_store(file: h5py.File) -> bool:
    name = file.attrs.get("format")
    return isinstance(name, bytes) and name == FORMAT_NAME.encode()


def _check_version(file: h5py.File, path: Path) -> None:
    if not _is_store(file):
        raise FileError(path, "this HDF5 file is not a tracetune store")
    version = int(file.attrs["format_version"])
    if version > FORMAT_VERSION:
        raise FileError(
            path, f"written by a newer tracetune (store version {version}; this one reads up to {FORMAT_VERSION})"
        )


def _read_table(name: str, read: Callable[[str, np.dtype[Any]], Array]) -> Table:
    columns: dict[str, Array | Text] = {}
    for column in TABLES[name].columns():
        values = read(f"{name}/{column.name}", _stored_dtype(column))
        if column.dtype is None:
            columns[column.name] = values.tobytes().decode(errors="replace").split("\0")[:-1]
        else:
            columns[column.name] = values != 0 if column.dtype == "bool" else values
    return TABLES[name](**columns)


def _read(file: h5py.File, memory: mmap.mmap, verify: bool, name: str, dtype: np.dtype[Any]) -> Array:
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
        values = np.frombuffer(memory, dtype, len(dataset), offset)
    elif dataset.nbytes > len(memory) * _MOST_EXPANSION:
        raise Inconsistent(f"/{name} claims more data than the file can hold")
    else:
        values = dataset[()]
    if verify and "crc32" in dataset.attrs and crc32(values.data) != dataset.attrs["crc32"]:
        raise Inconsistent(f"/{name} does not match its checksum")
    return values


def _stored_dtype(column: Column) -> np.dtype[Any]:
    return np.dtype("uint8" if column.dtype in (None, "bool") else column.dtype)


def _encoded(texts: Text) -> Array:
    joined = "".join(text.replace("\0", "\ufffd") + "\0" for text in texts)
    return np.frombuffer(joined.encode(errors="replace"), np.uint8)
