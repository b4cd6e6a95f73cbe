"""Recognises HDF5 files."""

from pathlib import Path

from tracetune.readers.common.source import Source, head_of

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_OFFSETS = (0, 512, 1024, 2048)  # a user block, such as MATLAB's, may come first


def is_hdf5(path: Path) -> bool:
    head = head_of(path)
    return any(head.startswith(_SIGNATURE, offset) for offset in _OFFSETS)


def locate_hdf5(path: Path) -> Source | None:
    return Source(path, path.stem) if is_hdf5(path) else None
