"""Opens anything that holds a trace."""

import shutil
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.folders import replacing
from tracetune.basics.progress import Progress, silent
from tracetune.readers import cache
from tracetune.readers.conversion import convert
from tracetune.readers.formats import recognise
from tracetune.readers.source import Unreadable, head_of

if TYPE_CHECKING:
    from tracetune.traces.trace import Trace

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def open_trace(
    path: str | PathLike[str], progress: Progress = silent, meanwhile: Callable[[], None] = lambda: None
) -> "Trace":
    """Open a store directly, and any other trace through the cache.

    If the trace must be converted first, `meanwhile` is called while the converting process starts up.
    """
    given = Path(path).expanduser()
    try:
        given.stat()
        if head_of(given).startswith(_HDF5_SIGNATURE):
            return _open_store(given, given, given.stem)
        source_format, source = recognise(given.resolve())
        store = cache.store_path(source)
        if store.exists():
            try:
                trace = _open_store(store, given, source.name)
            except FileError:
                pass  # damaged or just trimmed: the original is still there
            else:
                cache.mark_used(store)
                return trace
        convert(source_format.module, source.path, store, progress, meanwhile)
    except Unreadable as error:
        raise FileError(given, str(error)) from None
    except OSError as error:
        elsewhere = error.filename and Path(error.filename).resolve() != given.resolve()
        raise FileError(given, f"{error.strerror} ({error.filename})" if elsewhere else error) from error
    trace = _open_store(store, given, source.name)
    cache.trim(keep=store)
    return trace


def check_store_name(target: Path) -> None:
    """This also keeps a slip of the arguments from overwriting a trace."""
    if target.suffix.lower() not in (".h5", ".hdf5"):
        raise UsageError(f"{target}: the name of a store must end in .h5 or .hdf5")


def save_store(trace: "Trace", target: str | PathLike[str]) -> None:
    """Write the trace as one HDF5 file, which opens anywhere without conversion."""
    target = Path(target).expanduser()
    check_store_name(target)
    with replacing(target) as partial:
        shutil.copyfile(trace.store, partial)


def _open_store(store: Path, source: Path, name: str) -> "Trace":
    # Imported late, so that the converting process is under way before we load numpy and HDF5.
    from tracetune.traces.store import open_store

    return open_store(store, source, name)
