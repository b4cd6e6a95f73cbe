"""Recognises a recording: a folder with a manifest, and files for each process and thread."""

from pathlib import Path

from tracetune.readers.source import Source

MANIFEST = "tracetune-recording.json"


def locate_recording(path: Path) -> Source | None:
    folder = path.parent if path.name == MANIFEST else path
    if not (folder / MANIFEST).is_file():
        return None
    files = tuple(sorted(file for file in folder.iterdir() if file.suffix in (".process", ".thread", ".maps")))
    return Source(folder / MANIFEST, folder.stem, files)
