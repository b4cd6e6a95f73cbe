"""Recognises a file of Nsight Systems."""

from pathlib import Path

from tracetune.readers.common.source import Source, Unreadable, head_of, stem_of

_SQLITE_SIGNATURE = b"SQLite format 3\0"


def locate_nsight(path: Path) -> Source | None:
    if path.suffix in (".nsys-rep", ".qdrep") and path.is_file():
        raise Unreadable("only Nsight reads its own reports; open what `nsys export --type sqlite` makes of it")
    return Source(path, stem_of(path)) if head_of(path).startswith(_SQLITE_SIGNATURE) else None
