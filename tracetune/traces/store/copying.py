"""Copies a store for export, with a checksum on each column and, if wanted, compressed."""

import io
from pathlib import Path
from typing import Any

import h5py
from isal.isal_zlib import crc32

from tracetune.basics.progress import Progress
from tracetune.traces.store.layout import ALIGNED, member

_CHUNK_ITEMS = 1 << 20
_SMALLEST_COMPRESSED_BYTES = 4096


def copy_store(store: Path, target: Path, compress: bool, progress: Progress) -> None:
    """The copy has the version and the columns of the original, which may be older or newer than this program's."""
    with (
        h5py.File(store, "r", locking=False) as source,
        _FileWithDeferredErrors(target, "w+") as raw,
        h5py.File(raw, "w", **ALIGNED) as copy,
    ):
        copy.attrs.update({key: value for key, value in source.attrs.items() if key != "compressed"})
        if compress:
            copy.attrs["compressed"] = 1
        names = _column_names(source)
        for done, name in enumerate(names):
            column = source[name]
            options = _compression_for(column) if compress else {}
            copied = copy.create_dataset(name, column.shape, column.dtype, **options)
            checksum = 0
            for first in range(0, len(column), _CHUNK_ITEMS):
                raw.raise_deferred_error()
                progress("Writing", done / len(names))
                values = column[first : first + _CHUNK_ITEMS]
                copied[first : first + _CHUNK_ITEMS] = values
                checksum = crc32(values.data, checksum)
            copied.attrs["crc32"] = checksum


def _column_names(store: h5py.File) -> list[str]:
    names = ["header"]
    for table in store:
        group = member(store, table)
        if isinstance(group, h5py.Group):
            names += [f"{table}/{name}" for name in group if _is_column(member(group, name))]
    return names


def _is_column(item: Any) -> bool:
    """Only numbers that lie in this very file are copied: a dataset may refer to any file of the machine."""
    if not isinstance(item, h5py.Dataset) or item.ndim != 1 or item.dtype.kind not in "iuf":
        return False
    is_written = item.id.get_storage_size() > 0 or len(item) == 0
    return is_written and not item.external and not item.is_virtual


def _compression_for(column: h5py.Dataset) -> dict[str, Any]:
    if column.nbytes <= _SMALLEST_COMPRESSED_BYTES:
        return {}
    return {"chunks": (min(len(column), _CHUNK_ITEMS),), "compression": "gzip", "shuffle": True}


class _FileWithDeferredErrors(io.FileIO):
    """HDF5 crashes after a write has failed, so this file pretends to succeed, and raises the error later."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        try:
            while rest and not self._error:
                written = super().write(rest)
                rest = rest[written:]
        except OSError as error:
            self._error = error
        return memoryview(data).nbytes

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._error = self._error or error
            return 0

    def raise_deferred_error(self) -> None:
        if self._error:
            raise self._error

    def __exit__(self, *_: object) -> None:
        self.close()
        self.raise_deferred_error()
