"""Unpacks a compressed store into the cache, because only an uncompressed store can be mapped into memory."""

from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.basics.progress import Progress
from tracetune.readers.common.source import Source, Unreadable
from tracetune.traces.store.reading import open_store
from tracetune.traces.store.writing import StoreWriter
from tracetune.traces.trace import TABLES


def write_store(source: Source, store: Path, progress: Progress) -> None:
    """Writes an uncompressed copy of the source. The converting process calls this in place of a reader's `read`."""
    progress("Unpacking", 0.0)
    try:
        trace = open_store(source.path)
    except FileError as error:
        raise Unreadable(error.cause) from error
    with StoreWriter(store) as writer:
        writer.write(*(getattr(trace, name) for name in TABLES))
        writer.finish(trace.header)
