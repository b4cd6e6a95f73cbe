"""Recognises a recording: a folder with a manifest, and files for each process and thread."""

from collections.abc import Iterable
from pathlib import Path

from tracetune.readers.common.source import Source

MANIFEST = "tracetune-recording.json"
_SUFFIXES = (".process", ".thread", ".maps", ".heads", ".markers", ".probes")
_MOST_DIGITS = 18  # A longer number might not fit into 64 bits.


def locate_recording(path: Path) -> Source | None:
    folder = path.parent if path.name == MANIFEST else path
    if not (folder / MANIFEST).is_file():
        return None
    files = sorted(file for file in folder.iterdir() if file.suffix in _SUFFIXES)
    return Source(folder / MANIFEST, folder.stem, tuple(files))


def read_markers(files: Iterable[Path]) -> list[tuple[int, str]]:
    """Returns the markers in the order of time. Each is a line of the monotonic clock's nanoseconds and a text."""
    markers = []
    for file in files:
        if not file.exists():
            continue
        for line in file.read_text(errors="replace").splitlines():
            moment, _, text = line.partition(" ")
            if moment.isdecimal() and len(moment) <= _MOST_DIGITS:
                markers.append((int(moment), text))
    return sorted(markers)
