"""Opens anything that holds a trace."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.basics.columns import parse_columns
from tracetune.basics.errors import ColumnsNeeded, FileError
from tracetune.basics.progress import Progress, silent
from tracetune.readers import cache
from tracetune.readers.common.source import Unreadable
from tracetune.readers.conversion import convert
from tracetune.readers.formats import recognise
from tracetune.readers.hdf5.files import is_hdf5

if TYPE_CHECKING:
    from tracetune.traces.trace import Trace


def open_trace(
    path: str | PathLike[str],
    progress: Progress = silent,
    meanwhile: Callable[[], None] = lambda: None,
    columns: str | Mapping[str, str] | None = None,
    scheduler: str = "",
) -> "Trace":
    """Open a store directly, and any other trace through the cache.

    If the trace must be converted first, `meanwhile` is called while the converting process starts up.
    The workers of a dask `scheduler` share the reading of an OTF2 archive.
    """
    given, mapping = Path(path).expanduser(), parse_columns(columns)
    try:
        given.stat()
        source_format, source = recognise(given.resolve())
        module = source_format.module
        if is_hdf5(source.path):
            from tracetune.traces.store.files import StoreKind, kind_of_store

            kind = kind_of_store(source.path)
            if kind is StoreKind.MAPPABLE:
                return _open_store(given if given.is_file() else source.path, given, source.name)
            if kind is StoreKind.COMPRESSED:
                module = "tracetune.readers.unpacking"
            source = replace(source, columns=mapping)
        store = cache.store_path(source)
        if store.exists():
            try:
                trace = _open_store(store, given, source.name)
            except FileError:
                pass  # damaged or just trimmed: the original is still there
            else:
                cache.mark_used(store)
                return trace
        convert(module, replace(source, scheduler=scheduler), store, progress, meanwhile)
        if cache.store_path(replace(recognise(given.resolve())[1], columns=source.columns)) != store:
            store.unlink(missing_ok=True)
            raise Unreadable("it changed while it was read; open it again once it is complete")
    except Unreadable as error:
        raise (
            ColumnsNeeded(given, str(error), error.choices) if error.choices else FileError(given, str(error))
        ) from None
    except OSError as error:
        elsewhere = error.filename and Path(error.filename).resolve() != given.resolve()
        raise FileError(given, f"{error.strerror} ({error.filename})" if elsewhere else error) from error
    trace = _open_store(store, given, source.name)
    cache.trim(keep=store)
    return trace


def _open_store(store: Path, source: Path, name: str) -> "Trace":
    # Imported late, so that the converting process is under way before we load numpy and HDF5.
    from tracetune.traces.store.files import open_store

    return open_store(store, source, name)
