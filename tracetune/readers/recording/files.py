"""Recognises a recording: a folder with a manifest, and files for each process and thread."""

from collections.abc import Iterable
from pathlib import Path

from tracetune.readers.common.source import Source

MANIFEST = "tracetune-recording.json"


def locate_recording(path: Path) -> Source | None:
    folder = path.parent if path.name == MANIFEST else path
    if not (folder / MANIFEST).is_file():
        return None
    files = tuple(
        sorted(file for file in folder.iterdir() if file.suffix in (".process", ".thread", ".maps", ".markers"))
    )
    return Source(folder / MANIFEST, folder.stem, files)


def read_markers(files: Iterable[Path]) -> list[tuple[int, str]]:
    """From lines of the monotonic clock's nanoseconds and a text, in their order."""
    lines = (line for file in files if file.exists() for line in file.read_text(errors="replace").splitlines())
    return sorted(
        (int(moment), text)
        for moment, _, text in (line.partition(" ") for line in lines)
        if moment.isdecimal() and len(moment) < 19
    )
