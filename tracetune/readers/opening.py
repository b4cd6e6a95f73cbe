"""Opens a trace of any format: a store directly, and anything else through the cache of converted traces.

The store's module is imported inside functions, so that the converting process is already starting while this
process loads numpy and HDF5.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.basics.columns import parse_columns
from tracetune.basics.errors import ColumnsNeeded, FileError
from tracetune.basics.progress import Preview, Progress, silent
from tracetune.readers import cache
from tracetune.readers.common.source import Source, Unreadable, stem_of
from tracetune.readers.conversion import convert
from tracetune.readers.formats import recognise

if TYPE_CHECKING:
    from tracetune.traces.trace import Trace

_UNPACKING_MODULE = "tracetune.readers.unpacking"


def open_trace(
    path: str | PathLike[str],
    progress: Progress = silent,
    meanwhile: Callable[[], None] = lambda: None,
    columns: str | Mapping[str, str] | None = None,
    scheduler: str = "",
    on_preview: Callable[[Preview], None] | None = None,
) -> "Trace":
    """Opens the trace at this path, and converts it first if the cache does not have it yet.

    If it must be converted, `meanwhile` is called while the converting process starts up. `columns` describes a table
    whose layout is not recognised. The workers of a dask `scheduler` share the reading.
    `on_preview` is told now and then what is known of the trace so far.
    """
    trace_path = Path(path).expanduser()
    if trace_path.name and not trace_path.suffix and not os.path.lexists(trace_path):
        recorded = trace_path.with_suffix(".h5")  # as `record -o run` names it
        trace_path = recorded if os.path.lexists(recorded) else trace_path
    column_mapping = parse_columns(columns)
    try:
        trace_path.stat()  # a missing file gets the system's own message
        trace_format, source = recognise(_real_place(trace_path))
        module = trace_format.module
        if trace_format.may_be_store:
            from tracetune.traces.store.reading import StoreKind, kind_of_store

            kind = kind_of_store(source.path)
            if kind is StoreKind.MAPPABLE:
                store = trace_path if trace_path.is_file() else source.path
                return _open_store(store, trace_path, source.name)
            if kind is StoreKind.COMPRESSED:
                module = _UNPACKING_MODULE
        source = replace(source, columns=column_mapping)

        store = cache.store_path(source)
        cached_trace = _open_cached(store, trace_path, source.name)
        if cached_trace is not None:
            return cached_trace
        convert(module, replace(source, scheduler=scheduler), store, progress, meanwhile, on_preview)
        _require_unchanged(trace_path, source, store)
    except Unreadable as error:
        if error.choices:
            raise ColumnsNeeded(trace_path, str(error), error.choices) from None
        raise FileError(trace_path, str(error)) from None
    except OSError as error:
        raise _file_error(trace_path, error) from error
    trace = _open_store(store, trace_path, source.name)
    cache.trim(keep=store)
    return trace


def source_at(path: Path) -> Source:
    """The files of the trace at this path. It may raise Unreadable or OSError."""
    _, source = recognise(_real_place(path))
    return source


def files_of(*traces: "Trace | Path") -> Iterator[Path]:
    """The files that these traces are read from."""
    for trace in traces:
        path = trace if isinstance(trace, Path) else trace.source
        yield path
        with suppress(Unreadable, OSError):  # it has gone since, or was never a trace
            source = source_at(path)
            yield from (source.path, *source.files)


def _real_place(path: Path) -> Path:
    """A link leads to its trace, unless the trace's other files lie beside the link, as git-annex and DVC keep them."""
    beside = (path.with_name(stem_of(path) + ending) for ending in (".def", ".pcf", ".row", ".prv"))
    if path.is_symlink() and path.is_file() and any(file != path and file.exists() for file in beside):
        return path.parent.resolve() / path.name
    return path.resolve()


def _open_store(store: Path, trace_path: Path, name: str) -> "Trace":
    from tracetune.traces.store.reading import open_store

    return open_store(store, trace_path, name)


def _open_cached(store: Path, trace_path: Path, name: str) -> "Trace | None":
    """Returns None if the trace has to be converted."""
    if not store.exists():
        return None
    try:
        trace = _open_store(store, trace_path, name)
    except FileError:
        # The store is damaged, or another process has just trimmed the cache. The original is still there.
        return None
    cache.mark_used(store)
    return trace


def _require_unchanged(trace_path: Path, source: Source, store: Path) -> None:
    """Discards the new store if the trace's files changed during the conversion, as those of a running job do."""
    source_now = source_at(trace_path)
    if cache.store_path(replace(source_now, columns=source.columns)) != store:
        store.unlink(missing_ok=True)
        raise Unreadable("it changed while it was read; open it again once it is complete")


def _file_error(trace_path: Path, error: OSError) -> FileError:
    """The message also names the file that failed, if that is not the one which the user gave."""
    if error.filename and Path(error.filename).resolve() != trace_path.resolve():
        return FileError(trace_path, f"{error.strerror} ({error.filename})")
    return FileError(trace_path, error)


def event_types_of(trace: "Trace") -> dict[int, str]:
    """The event types that `columns` can name as `calls`, with their labels. Only Paraver has any."""
    from tracetune.readers.paraver.labels import Labels

    label_files = [file for file in files_of(trace) if file.suffix.lower() == ".pcf"]
    return Labels(label_files[0]).own_types() if label_files else {}
