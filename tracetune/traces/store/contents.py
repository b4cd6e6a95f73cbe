"""The header and the columns of a store's file, before they are upgraded and checked."""

import json
import mmap
from typing import Any

import h5py
import numpy as np
from isal.isal_zlib import crc32

from tracetune.basics.arrays import Array
from tracetune.traces.store.checks import Inconsistent
from tracetune.traces.store.layout import has_link, member

# A dataset that another tool has compressed may be at most this many times larger than the whole file.
_MOST_EXPANSION = 10_000


class Contents:
    """What a file holds, with columns named as "rows/time". Changes stay in memory; the file is never written."""

    def __init__(self, file: h5py.File, memory: mmap.mmap, verify_checksums: bool) -> None:
        self._file = file
        self._memory = memory
        self._verify_checksums = verify_checksums
        self._groups: dict[str, Any] = {"": file}
        self._replaced: dict[str, Array] = {}
        self.header: dict[str, Any] = json.loads(self.column("header", np.dtype(np.uint8)).tobytes())

    def has(self, name: str) -> bool:
        """Whether there is such a table or column. A link to elsewhere counts, so that reading it is refused."""
        if any(replaced == name or replaced.startswith(f"{name}/") for replaced in self._replaced):
            return True
        table, _, column = name.rpartition("/")
        group = self._group(table)
        return isinstance(group, h5py.Group) and has_link(group, column.encode())

    def column(self, name: str, dtype: np.dtype[Any]) -> Array:
        """Returns a column as it is stored: mapped into memory where its layout allows, and otherwise read."""
        if name in self._replaced:
            return np.ascontiguousarray(self._replaced[name], dtype)
        dataset = self._dataset(name, dtype)
        offset = dataset.id.get_offset()
        if offset is not None and offset % dtype.itemsize == 0:
            values = np.frombuffer(self._memory, dtype, len(dataset), offset)
        elif dataset.nbytes > len(self._memory) * _MOST_EXPANSION:
            raise Inconsistent(f"/{name} claims more data than the file can hold")
        else:
            values = dataset[()]
        if self._verify_checksums and "crc32" in dataset.attrs and crc32(values.data) != dataset.attrs["crc32"]:
            raise Inconsistent(f"/{name} does not match its checksum")
        return values

    def replace(self, name: str, values: Array) -> None:
        """For an upgrade: from now on these are the column's values, whether or not the file has the column."""
        self._replaced[name] = values

    def _group(self, table: str) -> Any:
        if table not in self._groups:
            self._groups[table] = member(self._file, table)
        return self._groups[table]

    def _dataset(self, name: str, dtype: np.dtype[Any]) -> h5py.Dataset:
        table, _, column = name.rpartition("/")
        dataset = member(self._group(table), column)
        if dataset is None:
            raise Inconsistent(f"/{name} is missing")
        if not isinstance(dataset, h5py.Dataset) or dataset.ndim != 1 or dataset.dtype != dtype:
            raise Inconsistent(f"/{name} is not a column of {dtype}")
        if dataset.external or dataset.is_virtual:
            raise Inconsistent(f"/{name} refers to another file")
        return dataset
