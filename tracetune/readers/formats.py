"""The table of formats. Each is recognised by content, whatever its files are called."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tracetune.readers.otf2.archive import locate_archive
from tracetune.readers.source import Source, Unreadable, head_of


@dataclass(frozen=True)
class Format:
    name: str
    locate: Callable[[Path], Source | None]
    # Imported only by the converting process. Has read(path, scratch, progress) -> (definitions, groups).
    module: str


FORMATS = (Format("OTF2", locate_archive, "tracetune.readers.otf2.reader"),)


def recognise(path: Path) -> tuple[Format, Source]:
    for candidate in FORMATS:
        if source := candidate.locate(path):
            return candidate, source
    known = ", ".join(candidate.name for candidate in FORMATS)
    if path.is_dir():
        raise Unreadable("this folder holds no trace")
    if path.is_file() and not head_of(path):
        raise Unreadable("the file is empty")
    raise Unreadable(f"not a trace: tracetune reads {known} and its own HDF5 stores")
