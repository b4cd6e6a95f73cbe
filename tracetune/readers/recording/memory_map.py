"""Finds the module (program or library) that an address lies in, from the process's copy of /proc/self/maps."""

import bisect
import re
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tracetune.readers.common.source import head_of
from tracetune.readers.recording.layout import MODULE_HEAD_BYTES

CHANGED = " (changed)"  # Follows the name of a module whose file is no longer the one that ran.

_LINE = re.compile(r"(?P<start>[0-9a-f]+)-(?P<end>[0-9a-f]+) \S+ (?P<offset>[0-9a-f]+) \S+ \d+ +(?P<module>\S.*)")
_ADDRESS_BYTES = 8
_ELF_MAGIC = b"\x7fELF"
# pyelftools would read the tables of sections too, for every module of every process.
_ELF_HEADER = struct.Struct("=4s28xQ16xH")
_SEGMENT = struct.Struct("=I4xQQ32x")
_PT_LOAD = 1
_PAGE_BYTES = 4096


class _Mapping(NamedTuple):
    start: int
    end: int
    load_bias: int  # What the loader added to the addresses in the module's file.
    module: str


class MemoryMap:
    def __init__(self, file: Path) -> None:
        self._mappings = _read_mappings(file) if file.is_file() else []
        # The kernel puts the executable below the libraries. One that is loaded later may ask for a lower address.
        program_start = self._mappings[0].start if self._mappings else 0
        self._mappings.sort()
        changed = _changed_modules(self._mappings, file.with_suffix(".heads"))
        for index, mapping in enumerate(self._mappings):
            if mapping.module in changed:
                self._mappings[index] = mapping._replace(module=mapping.module + CHANGED)
        self._starts = [mapping.start for mapping in self._mappings]
        self.program, _ = self.locate(program_start)

    def locate(self, address: int) -> tuple[str, int]:
        """Returns the module, or "" if there is none, and the address as the module's own symbols have it."""
        index = bisect.bisect(self._starts, address) - 1
        if index < 0 or address >= self._mappings[index].end:
            return "", address
        mapping = self._mappings[index]
        return mapping.module, address - mapping.load_bias


def _read_mappings(file: Path) -> list[_Mapping]:
    """The file may hold several copies of the map, as after dlopen. At each address, the latest counts."""
    by_start = {}
    load_biases = {}
    previous_module = ""
    for line in file.read_text(errors="surrogateescape").splitlines():
        match = _LINE.fullmatch(line)
        if not match:
            continue
        start = int(match["start"], 16)
        module = match["module"]
        # The later segments of a small module may begin in its first page too, and so also have the offset 0.
        if int(match["offset"], 16) == 0 and module != previous_module:
            load_biases[module] = start - _linked_start(module)
        previous_module = module
        by_start[start] = _Mapping(start, int(match["end"], 16), load_biases.get(module, 0), module)
    return list(by_start.values())


def _changed_modules(mappings: list[_Mapping], heads_file: Path) -> set[str]:
    """Compares the start of each file with the copy that the process made of it, which version 1 lacks."""
    content = heads_file.read_bytes() if heads_file.is_file() else b""
    entry_bytes = MODULE_HEAD_BYTES + _ADDRESS_BYTES
    heads = {}
    for stop in range(entry_bytes, len(content) + 1, entry_bytes):
        entry = content[stop - entry_bytes : stop]
        heads[int.from_bytes(entry[MODULE_HEAD_BYTES:], sys.byteorder)] = entry[:MODULE_HEAD_BYTES]

    changed = set()
    for mapping in mappings:
        head = heads.get(mapping.start, b"")
        if head.startswith(_ELF_MAGIC) and Path(mapping.module).is_file():
            with suppress(OSError):
                if not head.startswith(head_of(Path(mapping.module), MODULE_HEAD_BYTES)):
                    changed.add(mapping.module)
    return changed


def _linked_start(module: str) -> int:
    """Returns the address that the module was linked for. Mostly that is 0, and so for one that cannot be read."""
    with suppress(OSError, struct.error, OverflowError):
        head = head_of(Path(module), _PAGE_BYTES)
        magic, table_start, segment_count = _ELF_HEADER.unpack_from(head)
        for index in range(segment_count if magic == _ELF_MAGIC else 0):
            kind, offset, address = _SEGMENT.unpack_from(head, table_start + index * _SEGMENT.size)
            if kind == _PT_LOAD:
                return int(address - offset)
    return 0
