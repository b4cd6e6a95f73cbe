"""Recognises a *bundle*: a zip or tar archive, or a compressed file, which must be unpacked before it is read."""

import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path

from tracetune.readers.common.source import Source, head_of, stem_of, unpacked, unpacking_errors


def locate_bundle(path: Path) -> Source | None:
    head = head_of(path, tarfile.BLOCKSIZE)
    if not head:
        return None
    is_bundle = head.startswith(b"PK\x03\x04") or zipfile.is_zipfile(path) or is_tar(path)
    with suppress(*unpacking_errors()), path.open("rb") as file:
        is_bundle = is_bundle or unpacked(file).read(len(head)) != head
    name = stem_of(path.with_suffix("") if path.suffix == ".zip" else path)
    return Source(path, name, is_doubtful=True) if is_bundle else None


def is_tar(path: Path) -> bool:
    with suppress(tarfile.TarError, *unpacking_errors()), path.open("rb") as file:
        return bool(tarfile.TarInfo.frombuf(unpacked(file).read(tarfile.BLOCKSIZE), "utf-8", "replace").name)
    return False
