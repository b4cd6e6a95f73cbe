"""Lays out a stand-in for the archive in the scratch folder, which libotf2 reads in place of the original.

What is whole is a link to the original, and a truncated file is a repaired copy. That is needed because libotf2 does
not notice that a file ends early: it goes on reading whatever its buffer held before.
"""

import os
import shutil
import struct
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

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

    @property
    def has_records(self) -> bool:
        return self.size > _CHUNK_HEADER_BYTES + _END_OF_FILE_BYTES


class StagedArchive:
    def __init__(self, anchor: Path, scratch: Path) -> None:
        self._definitions, self._event_folder = parts_of(anchor)
        self._staged_folder = scratch / "archive"
        self.anchor = scratch / "archive.otf2"
        self.anchor.symlink_to(anchor)

    def stage_global_definitions(self, chunk_bytes: int) -> StagedFile:
        file = _examine(str(self._definitions), self._definitions.name, chunk_bytes)
        _stage(file, self._definitions, self.anchor.with_suffix(".def"), chunk_bytes)
        return file

    def stage_local_files(self, chunk_bytes_of_name: dict[str, int]) -> dict[str, StagedFile]:
        folder = self._event_folder
        place, shown_place = str(folder), folder.name
        files = {
            name: _examine(f"{place}/{name}", f"{shown_place}/{name}", chunk_bytes)
            for name, chunk_bytes in chunk_bytes_of_name.items()
        }
        if folder.is_dir() and not any(file.is_truncated for file in files.values()):
            self._staged_folder.symlink_to(folder)
            return files
        self._staged_folder.mkdir()
        for name, file in files.items():
            _stage(file, folder / name, self._staged_folder / name, chunk_bytes_of_name[name])
        return files


def _examine(path: str, name: str, chunk_bytes: int) -> StagedFile:
    """It does without pathlib, which would take most of the time for an archive of many thousand files."""
    if not os.path.isfile(path):  # noqa: PTH113
        return StagedFile(name, problem=MISSING)
    try:
        with FileIO(path) as file:
            size = file.seek(0, os.SEEK_END)
            if size < _CHUNK_HEADER_BYTES:
                return StagedFile(name, problem="is empty" if size == 0 else "is cut off")
            start = _start_of_last_chunk(size, chunk_bytes)
            chunk = os.pread(file.fileno(), size - start, start)
    except OSError as error:
        return StagedFile(name, problem=f"cannot be read ({error.strerror})")
    is_truncated = _is_truncated(chunk, holds_events=path.endswith(".evt"))
    return StagedFile(
        name, size, is_truncated=is_truncated, event_count=_last_event_number(chunk[:_CHUNK_HEADER_BYTES])
    )


def _stage(file: StagedFile, original: Path, staged: Path, chunk_bytes: int) -> None:
    if file.is_truncated:
        _write_repaired_copy(original, staged, _start_of_last_chunk(file.size, chunk_bytes), chunk_bytes)
    elif not file.problem:
        staged.symlink_to(original)


def _start_of_last_chunk(size: int, chunk_bytes: int) -> int:
    return (size - _CHUNK_HEADER_BYTES) // chunk_bytes * chunk_bytes


def _last_event_number(header: bytes) -> int:
    byte_order = ">" if header[1] == _BIG_ENDIAN else "<"
    tag, _, _first_event, last_event = struct.unpack(f"{byte_order}BBQQ", header)
    return int(last_event) if tag == _CHUNK_TAG else 0


def _is_truncated(last_chunk: bytes, holds_events: bool) -> bool:
    if not last_chunk[-_CHUNK_HEADER_BYTES:].rstrip(_LINE_BREAKS).endswith(_END_OF_FILE):
        return True
    # The file may have been cut where a record's data happens to look like the end of a file.
    return holds_events and bool(_ends_inside_a_record(np.frombuffer(last_chunk.rstrip(_LINE_BREAKS), np.uint8)))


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


def _write_repaired_copy(original: Path, staged: Path, last_chunk: int, chunk_bytes: int) -> None:
    """Fills the cut chunk with zeros, and ends the file with an empty chunk. The last record may be half zeros."""
    shutil.copyfile(original, staged)
    with staged.open("r+b") as file:
        file.seek(last_chunk)
        header = file.read(_CHUNK_HEADER_BYTES)
        file.truncate(last_chunk + chunk_bytes)
        file.seek(last_chunk + chunk_bytes)
        file.write(header + _END_OF_FILE)
