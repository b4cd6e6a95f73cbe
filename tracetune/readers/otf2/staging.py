"""A stand-in archive of links, laid out as libotf2 expects, in which truncated files are mended.

libotf2 does not notice that a file ends early: it goes on through whatever its buffer held before.
"""

import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import U8
from tracetune.basics.kernels import kernel
from tracetune.readers.otf2.archive import members_of

_CHUNK_HEADER_BYTES = 18  # a tag, the byte order, and the numbers of the first and last event
_CHUNK_TAG = 0x03
_BIG_ENDIAN = 0x23
_END_OF_FILE = b"\x02\x01"
_TIMESTAMP, _LONG_OR_UNDEFINED = 0x05, 0xFF


@dataclass(frozen=True)
class Member:
    name: str  # as the user knows it
    size: int = 0
    problem: str = ""  # why it cannot be read at all
    truncated: bool = False
    events: int = 0  # by the header of its last chunk


class StagedArchive:
    def __init__(self, anchor: Path, scratch: Path) -> None:
        self._definitions, self._folder = members_of(anchor)
        self._staged = scratch / "archive"
        self._staged.mkdir()
        self.anchor = scratch / "archive.otf2"
        self.anchor.symlink_to(anchor)

    def global_definitions(self, chunk_bytes: int) -> Member:
        return _stage(self._definitions, self._definitions.name, self.anchor.with_suffix(".def"), chunk_bytes)

    def local_file(self, location: int, suffix: str, chunk_bytes: int) -> Member:
        name = f"{location}{suffix}"
        return _stage(self._folder / name, f"{self._folder.name}/{name}", self._staged / name, chunk_bytes)


def _stage(original: Path, name: str, staged: Path, chunk_bytes: int) -> Member:
    if not original.is_file():
        return Member(name, problem="is missing")
    try:
        with original.open("rb") as file:
            size = file.seek(0, 2)
            if size < _CHUNK_HEADER_BYTES:
                return Member(name, problem="is empty" if size == 0 else "is cut off")
            last_chunk = (size - _CHUNK_HEADER_BYTES) // chunk_bytes * chunk_bytes
            file.seek(last_chunk)
            header = file.read(_CHUNK_HEADER_BYTES)
            file.seek(-_CHUNK_HEADER_BYTES, 2)
            # Editors and commit hooks add a line break to the end of any file.
            truncated = not file.read().rstrip(b"\r\n").endswith(_END_OF_FILE)
            if not truncated and original.suffix == ".evt":
                file.seek(last_chunk)
                truncated = bool(_ends_inside_a_record(np.frombuffer(file.read().rstrip(b"\r\n"), np.uint8)))
    except OSError as error:
        return Member(name, problem=f"cannot be read ({error.strerror})")
    order = ">" if header[1] == _BIG_ENDIAN else "<"
    events = struct.unpack(f"{order}Q", header[10:])[0] if header[0] == _CHUNK_TAG else 0
    if truncated:
        _mend(original, staged, last_chunk + chunk_bytes, header)
    else:
        staged.symlink_to(original)
    return Member(name, size, truncated=truncated, events=events)


@kernel
def _ends_inside_a_record(chunk: U8) -> int:
    """A record's data can look like the end of the file. Each is a tag, then a time or a length and that many bytes."""
    position, end = _CHUNK_HEADER_BYTES, len(chunk) - 2
    while position < end:
        if chunk[position] < _TIMESTAMP or (chunk[position] > _TIMESTAMP and chunk[position + 1] == _LONG_OR_UNDEFINED):
            return 0  # telling the rest would take a whole decoder
        position += 9 if chunk[position] == _TIMESTAMP else 2 + int(chunk[position + 1])
    return int(position > end)


def _mend(original: Path, staged: Path, end_of_chunk: int, header: bytes) -> None:
    """Zeros end the cut chunk, and an empty chunk ends the file. The last record may then be half zeros."""
    shutil.copyfile(original, staged)
    with staged.open("r+b") as file:
        file.truncate(end_of_chunk)
        file.seek(end_of_chunk)
        file.write(header + _END_OF_FILE)
