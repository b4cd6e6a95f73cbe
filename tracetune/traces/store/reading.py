"""Opens a store: maps its columns into memory, upgrades an older one, and checks it."""

import dataclasses
import enum
import mmap
import os
from pathlib import Path
from typing import Any

import h5py

from tracetune.basics.errors import FileError, UsageError
from tracetune.traces.schema import Table
from tracetune.traces.store.checks import Inconsistent, check
from tracetune.traces.store.contents import Contents
from tracetune.traces.store.layout import from_stored, is_store, stored_dtype
from tracetune.traces.store.seal import Seal
from tracetune.traces.store.upgrades import TABLES_OF_VERSION_1, current_version, upgrade
from tracetune.traces.trace import TABLES, Header, Trace

# h5py reports a damaged file with any of these.
_HDF5_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError)


class StoreKind(enum.Enum):
    MAPPABLE = enum.auto()
    COMPRESSED = enum.auto()  # it must be unpacked before it can be mapped
    FOREIGN = enum.auto()  # another program's HDF5 file


def kind_of_store(path: Path) -> StoreKind:
    """A file that HDF5 cannot open at all counts as mappable, so that `open_store` says what is wrong with it."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            if not is_store(file):
                return StoreKind.FOREIGN
            return StoreKind.COMPRESSED if "compressed" in file.attrs else StoreKind.MAPPABLE
    except _HDF5_ERRORS:
        return StoreKind.MAPPABLE


def open_store(path: Path, source: Path | None = None, name: str | None = None) -> Trace:
    """Maps a store into memory. `source` and `name` are those of the trace that it was converted from."""
    try:
        with h5py.File(path, "r", locking=False) as file, path.open("rb") as raw:
            version = _version_of(file, path)
            memory = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ)
            seal = Seal(os.fstat(raw.fileno()))
            contents = Contents(file, memory, verify_checksums=not seal.is_intact)
            upgrade(contents, version)
            header = _read_header(contents.header)
            tables: dict[str, Any] = {table: _read_table(contents, table) for table in TABLES}
        fingerprint = seal.name if seal.is_worthwhile else ""
        trace = Trace(source or path, path, name or path.stem, header, **tables, fingerprint=fingerprint)
        if not seal.is_intact:
            check(trace, release_pages=lambda: memory.madvise(mmap.MADV_DONTNEED))
            seal.apply()
    except Inconsistent as error:
        raise FileError(path, f"the store is damaged: {error}") from error
    except UsageError:
        raise
    except _HDF5_ERRORS as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise FileError(path, f"the HDF5 file is damaged or incomplete: {reason}") from error
    return trace


def _version_of(file: h5py.File, path: Path) -> int:
    if not is_store(file):
        raise FileError(path, "this HDF5 file is not a tracetune store")
    version = int(file.attrs["format_version"])
    if version < 1:
        raise Inconsistent(f"there is no store version {version}")
    if version > current_version():
        raise FileError(
            path, f"written by a newer tracetune (store version {version}; this one reads up to {current_version()})"
        )
    return version


def _read_header(stored: dict[str, Any]) -> Header:
    """Fields that a later release has added are left aside, as its tables and columns are."""
    names = [field.name for field in dataclasses.fields(Header)]
    values = {name: stored[name] for name in names if name in stored}
    values["warnings"] = tuple(stored["warnings"])
    return Header(**values)


def _read_table(contents: Contents, table: str) -> Table:
    kind = TABLES[table]
    if table not in TABLES_OF_VERSION_1 and not contents.has(table):
        return kind.empty()
    columns = {}
    for column in kind.columns():
        name = f"{table}/{column.name}"
        if column.default and not contents.has(name):
            continue  # `Table.of` fills it
        columns[column.name] = from_stored(column, contents.column(name, stored_dtype(column)))
    return kind.of(**columns)
