"""Recognises a Cube profile, and finds the files in it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tracetune.readers.common.source import Source, head_of, stem_of

ANCHOR = "anchor.xml"
_MEMBER_NAME = re.compile(rb"(\./)?([0-9]+\.(data|index)|anchor\.xml|remapping\.spec)\0")
_BLOCK_BYTES = 512
_NAME, _SIZE, _MAGIC = slice(0, 100), slice(124, 136), slice(257, 262)
_USUAL_NAMES = ("profile", "scout", "summary", "trace")


class Member(NamedTuple):
    offset: int
    size: int


def locate_cube(path: Path) -> Source | None:
    head = head_of(path)
    if head[_MAGIC] == b"ustar" and (_MEMBER_NAME.match(head) or path.suffix == ".cubex"):
        name = stem_of(path)
        return Source(path, f"{path.parent.name}-{name}" if name in _USUAL_NAMES else name)
    return None


def members_of(file: BinaryIO) -> Iterator[tuple[str, Member]]:
    """Python's tarfile refuses what Cube 4.8 writes, whose checksums are wrong."""
    offset = 0
    while (header := file.read(_BLOCK_BYTES))[_MAGIC] == b"ustar":
        size = int(header[_SIZE].strip(b"\0 ") or b"0", 8)
        offset += _BLOCK_BYTES
        yield header[_NAME].rstrip(b"\0").decode(errors="replace").removeprefix("./"), Member(offset, size)
        offset += size + -size % _BLOCK_BYTES
        file.seek(offset)
