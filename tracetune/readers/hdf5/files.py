"""Recognises HDF5 files, whether they are tracetune's own stores or hold another program's event table."""

from pathlib import Path

from tracetune.readers.common.source import Source, head_of

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_SIGNATURE_OFFSETS = (0, 512, 1024, 2048)  # a user block, such as MATLAB's, may come before the signature


def locate_hdf5(path: Path) -> Source | None:
    head = head_of(path)
    if any(head.startswith(_SIGNATURE, offset) for offset in _SIGNATURE_OFFSETS):
        return Source(path, path.stem)
    return None
