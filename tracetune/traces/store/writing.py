"""Writes a store, table by table or in pieces."""

import dataclasses
import json
import mmap
import os
import threading
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import h5py
import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.schema import Column, Table
from tracetune.traces.store.layout import ALIGNED, FORMAT_NAME, stored_dtype, to_stored
from tracetune.traces.store.upgrades import current_version
from tracetune.traces.trace import TABLE_NAMES, Header

AnyTable = TypeVar("AnyTable", bound=Table)
_ColumnKey = tuple[type[Table], str]


class _Place(NamedTuple):
    """Where a column's dataset lies in the file."""

    offset: int
    length: int


class StoreWriter:
    """HDF5 only lays the datasets out. Their bytes go straight to the file, where a full disk is a plain OSError.

    `write` takes whole tables. A table that is too large for memory is first given room by `reserve`, and then
    written in pieces by `fill`. Threads may fill different pieces at once.
    """

    def __init__(self, path: Path) -> None:
        # Locks fail on many cluster file systems, and nobody else knows this file yet.
        self._file = h5py.File(path, "w", locking=False, **ALIGNED)
        self._raw = path.open("r+b", buffering=0)
        self._places: dict[_ColumnKey, _Place] = {}
        self._writing = threading.Lock()  # the system lets one thread write at a time, and has the others spin
        self._maps: list[mmap.mmap] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._raw.close()
        self._file.close()

    def write(self, *tables: Table) -> None:
        for table in tables:
            for column in table.columns():
                values = to_stored(column, getattr(table, column.name))
                self._create(type(table), column, len(values))
                self._put(type(table), column, 0, values)

    def reserve(self, kind: type[Table], length: int) -> None:
        for column in kind.columns():
            self._create(kind, column, length)

    def fill(self, first: int, piece: Table) -> None:
        """Writes a piece of a reserved table, from its entry `first` on."""
        for column in piece.columns():
            self._put(type(piece), column, first, getattr(piece, column.name))

    def mapped(self, kind: type[AnyTable]) -> AnyTable:
        """Returns a table that has been written, mapped back into memory."""
        memory = mmap.mmap(self._raw.fileno(), 0, access=mmap.ACCESS_READ)
        self._maps.append(memory)
        columns = {}
        for column in kind.columns():
            place = self._places[kind, column.name]
            columns[column.name] = np.frombuffer(memory, stored_dtype(column), place.length, place.offset)
        return kind(**columns)

    def release_pages(self) -> None:
        """What was read through the maps stays in the system's cache, but no longer counts as this process's memory."""
        for memory in self._maps:
            memory.madvise(mmap.MADV_DONTNEED)

    def finish(self, header: Header) -> None:
        """Writes the header, and the attributes that make the file a store."""
        text = json.dumps(dataclasses.asdict(header)).encode()
        self._file["header"] = np.frombuffer(text, np.uint8)
        self._file.attrs["format"] = np.bytes_(FORMAT_NAME)
        self._file.attrs["format_version"] = current_version()

    def _create(self, kind: type[Table], column: Column, length: int) -> None:
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)  # so that the offset is known now
        properties.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        properties.set_obj_track_times(False)
        group = self._file.require_group(TABLE_NAMES[kind])
        element_type = h5py.h5t.py_create(stored_dtype(column))
        shape = h5py.h5s.create_simple((length,))
        dataset = h5py.h5d.create(group.id, column.name.encode(), element_type, shape, properties)
        offset = dataset.get_offset() if length else 0
        self._places[kind, column.name] = _Place(offset, length)

    def _put(self, kind: type[Table], column: Column, first: int, values: Array) -> None:
        values = np.ascontiguousarray(values, stored_dtype(column))
        offset = self._places[kind, column.name].offset + int(first) * values.itemsize
        rest = values.data.cast("B") if len(values) else b""
        while rest:
            with self._writing:
                written = os.pwrite(self._raw.fileno(), rest, offset)
            offset += written
            rest = rest[written:]
