"""Lays out a stand-in for the archive in the scratch folder, which libotf2 reads in place of the original.

A whole file is a link to the original, and a truncated file is a repaired copy. That is needed because libotf2 does
not notice that a file ends early: it goes on reading whatever its buffer held before.
"""

import os
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tracetune.basics.arrays import U8
from tracetune.basics.kernels import kernel
from tracetune.readers.otf2.archive import parts_of

MISSING = "is missing"

# A file is a row of chunks of one size. A chunk's header has a tag, the byte order, and the numbers of its first and
# last event.
_CHUNK_HEADER_BYTES = 18
_CHUNK_TAG = 0x03
_BIG_ENDIAN = 0x23
_END_OF_FILE = b"\x02\x01"
_END_OF_FILE_BYTES = len(_END_OF_FILE)
_LINE_BREAKS = b"\r\n"  # editors and commit hooks add one to the end of any file

# In a chunk, a timestamp is its tag and 8 bytes. Most other records are a higher tag, a length and that many bytes.
_TIMESTAMP_TAG = 0x05
_TIMESTAMP_BYTES = 9
_LONG_OR_UNDEFINED = 0xFF  # in the place of the length


@dataclass(frozen=True)
class StagedFile:
    name: str  # as the user knows it
    size: int = 0
    problem: str = ""  # why it cannot be read at all, such as "is empty"
    is_truncated: bool = False
    event_count: int = 0  # according to the header of its last chunk

    @property
    def is_whole(self) -> bool:
        return not self.problem and not self.is_truncated


class StagedArchive:
    def __init__(self, anchor: Path, scratch: Path) -> None:
        self._definitions, self._event_folder = parts_of(anchor)
        self._staged_folder = scratch / "archive"
        self._staged_folder.mkdir()
        self.anchor = scratch / "archive.otf2"
        self.anchor.symlink_to(anchor)

    def stage_global_definitions(self, chunk_bytes: int) -> StagedFile:
        return _stage(self._definitions, self._definitions.name, self.anchor.with_suffix(".def"), chunk_bytes)

    def stage_local_file(self, file_name: str, chunk_bytes: int) -> StagedFile:
        shown_name = f"{self._event_folder.name}/{file_name}"
        return _stage(self._event_folder / file_name, shown_name, self._staged_folder / file_name, chunk_bytes)


def _stage(original: Path, name: str, staged: Path, chunk_bytes: int) -> StagedFile:
    if not original.is_file():
        return StagedFile(name, problem=MISSING)
    try:
        with original.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            if size < _CHUNK_HEADER_BYTES:
                return StagedFile(name, problem="is empty" if size == 0 else "is cut off")
            last_chunk = (size - _CHUNK_HEADER_BYTES) // chunk_bytes * chunk_bytes
            file.seek(last_chunk)
            header = file.read(_CHUNK_HEADER_BYTES)
            is_truncated = _is_truncated(file, last_chunk, holds_events=original.suffix == ".evt")
    except OSError as error:
        return StagedFile(name, problem=f"cannot be read ({error.strerror})")

    if is_truncated:
        _write_repaired_copy(original, staged, last_chunk + chunk_bytes, header)
    else:
        staged.symlink_to(original)
    return StagedFile(name, size, is_truncated=is_truncated, event_count=_last_event_number(header))


def _last_event_number(header: bytes) -> int:
    byte_order = ">" if header[1] == _BIG_ENDIAN else "<"
    tag, _, _first_event, last_event = struct.unpack(f"{byte_order}BBQQ", header)
    return int(last_event) if tag == _CHUNK_TAG else 0


def _is_truncated(file: BinaryIO, last_chunk: int, holds_events: bool) -> bool:
    file.seek(-_CHUNK_HEADER_BYTES, os.SEEK_END)
    if not file.read().rstrip(_LINE_BREAKS).endswith(_END_OF_FILE):
        return True
    if not holds_events:
        return False
    # The file may have been cut where a record's data happens to look like the end of a file.
    file.seek(last_chunk)
    chunk = file.read().rstrip(_LINE_BREAKS)
    return bool(_ends_inside_a_record(np.frombuffer(chunk, np.uint8)))


@kernel
def _ends_inside_a_record(chunk: U8) -> int:
    """Steps from record to record. It answers no at a record whose length only a whole decoder could tell."""
    position = _CHUNK_HEADER_BYTES
    end = len(chunk) - _END_OF_FILE_BYTES
    while position < end:
        tag = chunk[position]
        length = chunk[position + 1]
        if tag == _TIMESTAMP_TAG:
            position += _TIMESTAMP_BYTES
        elif tag > _TIMESTAMP_TAG and length != _LONG_OR_UNDEFINED:
            position += 2 + int(length)
        else:
            return 0
    return int(position > end)


def _write_repaired_copy(original: Path, staged: Path, end_of_chunk: int, header: bytes) -> None:
    """Fills the cut chunk with zeros, and ends the file with an empty chunk. The last record may be half zeros."""
    shutil.copyfile(original, staged)
    with staged.open("r+b") as file:
        file.truncate(end_of_chunk)
        file.seek(end_of_chunk)
        file.write(header + _END_OF_FILE)
