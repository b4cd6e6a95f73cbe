"""The table of formats. Each is recognised by content, whatever its files are called."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tracetune.readers.chrome.files import locate_chrome
from tracetune.readers.common.source import Source, Unreadable, head_of
from tracetune.readers.hdf5.files import locate_hdf5
from tracetune.readers.otf2.archive import locate_archive
from tracetune.readers.paraver.files import locate_paraver
from tracetune.readers.recording.files import locate_recording


@dataclass(frozen=True)
class Format:
    name: str
    locate: Callable[[Path], Source | None]
    # Imported only by the converting process. Has read(source, scratch, progress) -> (definitions, groups).
    module: str


FORMATS = (
    Format("its own recordings", locate_recording, "tracetune.readers.recording.reader"),
    Format("OTF2", locate_archive, "tracetune.readers.otf2.reader"),
    Format("Paraver", locate_paraver, "tracetune.readers.paraver.reader"),
    Format("HDF5", locate_hdf5, "tracetune.readers.hdf5.reader"),
    Format("Chrome JSON", locate_chrome, "tracetune.readers.chrome.reader"),
)


def recognise(path: Path) -> tuple[Format, Source]:
    for candidate in FORMATS:
        if source := candidate.locate(path):
            return candidate, source
    if path.is_dir():
        return _only_trace_in(path)
    if path.is_file() and not head_of(path):
        raise Unreadable("the file is empty")
    *others, last = (candidate.name for candidate in FORMATS[1:])
    raise Unreadable(f"not a trace: tracetune reads {', '.join(others)} and {last}")


def _only_trace_in(folder: Path) -> tuple[Format, Source]:
    found = {}
    for file in sorted(filter(Path.is_file, folder.iterdir())):
        with contextlib.suppress(Unreadable, OSError):
            candidate, source = recognise(file)
            found[source.path.name] = (candidate, source)
    if len(found) != 1:
        several = f"several traces; name one of {', '.join(found)}"
        raise Unreadable(f"this folder holds {several if found else 'no trace'}")
    return next(iter(found.values()))
