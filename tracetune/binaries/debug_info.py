"""The compilation units of a binary, from its own debug information or from a separate file."""

import os
import re
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

_SYSTEM_DEBUG_FOLDER = Path("/usr/lib/debug")
_COMPRESSED = 0x800
_ZLIB = 1
_PRODUCER_AMONG_STRINGS = re.compile(rb"(?:^|\0)(GNU (?:C|Fortran)[\w+]* \d[^\0]*|[^\0]*clang version [^\0]*)")
_LANGUAGES = {
    "c": (0x01, 0x02, 0x0C, 0x1D, 0x2C, 0x3E),
    "c++": (0x04, 0x19, 0x1A, 0x21, 0x2A, 0x2B, 0x3A),
    "fortran": (0x07, 0x08, 0x0E, 0x22, 0x23, 0x2D),
}


@dataclass(frozen=True)
class Unit:
    """What one run of the compiler made."""

    source: Path
    folder: Path  # in which the compiler ran
    producer: str
    language: str  # "c", "c++", "fortran", or empty
    entry: Any = field(repr=False)

    def files(self) -> list[tuple[Path, bytes]]:
        """The sources and headers that gave the unit code or declarations, each with its MD5 sum if it was noted."""
        program = self.entry.dwarfinfo.line_program_for_CU(self.entry)
        if not program:
            return []
        folders = [self.folder / os.fsdecode(folder) for folder in program["include_directory"]]
        if program["version"] < 5:
            folders.insert(0, self.folder)
        sums = [bytes(entry.get("DW_LNCT_MD5") or b"") for entry in program.header.get("file_names") or ()]
        files = [folders[entry.dir_index] / os.fsdecode(entry.name) for entry in program["file_entry"]]
        return list(zip(files, sums or [b""] * len(files), strict=True))

    def code_of_file(self, number: int) -> list[range]:
        """The addresses that the line table gives to the file with this number."""
        entries = self.entry.dwarfinfo.line_program_for_CU(self.entry).get_entries()
        rows = [entry.state for entry in entries if entry.state]
        return [
            range(row.address, following.address)
            for row, following in pairwise(rows)
            if row.file == number and not row.end_sequence
        ]


def is_readable_file(path: Path) -> bool:
    """A binary may name files in another user's folders, for which `is_file` alone would raise an error."""
    return os.access(path, os.R_OK) and path.is_file()


def printable(text: str) -> str:
    """A path may have bytes that are no UTF-8, which a store cannot hold."""
    return os.fsencode(text).decode(errors="replace")


def open_elf(stream: Any) -> Any:
    return ELFFile(stream)  # type: ignore[no-untyped-call,unused-ignore]


def debug_file_of(path: Path, elf: Any, debug_folder: Path = _SYSTEM_DEBUG_FOLDER) -> Path | None:
    """The binary itself, or the file that its build id or its debug link names."""
    if _has_debug_info(elf):
        return path
    notes = elf.get_section_by_name(".note.gnu.build-id")
    for note in notes.iter_notes() if notes else ():
        build_id = str(note["n_desc"])
        candidate = debug_folder / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
        if is_readable_file(candidate):
            return candidate

    link = elf.get_section_by_name(".gnu_debuglink")
    if link:
        name = os.fsdecode(link.data().partition(b"\0")[0])
        (checksum,) = struct.unpack("<I", link.data()[-4:])
        folder = path.resolve().parent
        for candidate in (folder / name, folder / ".debug" / name, debug_folder / folder.relative_to("/") / name):
            # The file of an earlier build would give wrong lines.
            if is_readable_file(candidate) and zlib.crc32(candidate.read_bytes()) == checksum:
                return candidate
    return None


def _has_debug_info(elf: Any) -> bool:
    return any(elf.get_section_by_name(name) for name in (".debug_info", ".zdebug_info"))


class DebugInfo:
    def __init__(self, path: Path) -> None:
        self._dwarf = _read_dwarf(path)
        self._units: dict[int, Unit] = {}
        self._unread_units = self._dwarf.iter_CUs()
        self._unit_ranges: list[tuple[int, int, Any]] = []

    def unit_at(self, address: int) -> Unit | None:
        offset = self._address_index.unit_offset_at(address)
        if offset is not None:
            return self._unit(self._dwarf.get_CU_at(offset))

        # Clang writes no index of addresses, so each unit is asked, until one has it.
        for low, high, entry in self._unit_ranges:
            if low <= address < high:
                return self._unit(entry)
        for entry in self._unread_units:
            if entry.cu_offset not in self._address_index.units:
                ranges = list(self._ranges_of(entry))
                self._unit_ranges += [(low, high, entry) for low, high in ranges]
                if any(low <= address < high for low, high in ranges):
                    return self._unit(entry)
        return None

    @cached_property
    def _address_index(self) -> "_AddressIndex":
        section = self._dwarf.debug_aranges_sec
        return _AddressIndex(section.stream.getvalue() if section else b"")

    def _unit(self, entry: Any) -> Unit:
        if entry.cu_offset not in self._units:
            top = entry.get_top_DIE()
            folder = Path(_text(top, "DW_AT_comp_dir"))
            split_file = _text(top, "DW_AT_dwo_name") or _text(top, "DW_AT_GNU_dwo_name")
            producer = printable(_text(top, "DW_AT_producer"))
            if split_file and not producer:
                producer = _producer_in_split_file(folder / split_file)
            code = top.attributes["DW_AT_language"].value if "DW_AT_language" in top.attributes else 0
            language = next((name for name, codes in _LANGUAGES.items() if code in codes), "")
            self._units[entry.cu_offset] = Unit(folder / _text(top, "DW_AT_name"), folder, producer, language, entry)
        return self._units[entry.cu_offset]

    def _ranges_of(self, entry: Any) -> Iterator[tuple[int, int]]:
        attributes = entry.get_top_DIE().attributes
        low = attributes["DW_AT_low_pc"].value if "DW_AT_low_pc" in attributes else 0
        if "DW_AT_high_pc" in attributes:
            high = attributes["DW_AT_high_pc"]
            yield low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value
        elif "DW_AT_ranges" in attributes:
            for item in self._dwarf.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value, entry):
                if hasattr(item, "base_address"):
                    low = item.base_address
                else:
                    base = 0 if item.is_absolute else low
                    yield base + item.begin_offset, base + item.end_offset


class _AddressIndex:
    """The section .debug_aranges. pyelftools takes seconds to read that of a large program."""

    _HEADER = struct.Struct("<IHIB5x")  # length, version, the unit's offset, and the size of an address

    def __init__(self, data: bytes) -> None:
        self.units: set[int] = set()
        self._ranges: list[tuple[int, int, int]] = []
        position = 0
        while position + self._HEADER.size <= len(data):
            length, version, unit, address_size = self._HEADER.unpack_from(data, position)
            if version != 2 or address_size != 8:
                break
            pairs = data[position + self._HEADER.size : position + 4 + length]
            self.units.add(unit)
            # Code that the linker has discarded is left at address 0.
            self._ranges += [(low, low + size, unit) for low, size in struct.iter_unpack("<QQ", pairs) if low]
            position += 4 + length

    def unit_offset_at(self, address: int) -> int | None:
        return next((unit for low, high, unit in self._ranges if low <= address < high), None)


def _read_dwarf(path: Path) -> Any:
    with path.open("rb") as stream:
        elf = open_elf(stream)
        section = elf.get_section_by_name(".debug_info")
        is_compressed = section and section["sh_flags"] & _COMPRESSED
        if not is_compressed or _compression_of(section, stream) == _ZLIB:
            return elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)

    # pyelftools does not know zstd.
    with tempfile.NamedTemporaryFile(prefix="tracetune-") as plain:
        command = ["objcopy", "--decompress-debug-sections", str(path.absolute()), plain.name]
        subprocess.run(command, capture_output=True, check=True)
        with Path(plain.name).open("rb") as stream:
            return open_elf(stream).get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)


def _compression_of(section: Any, stream: Any) -> int:
    stream.seek(section["sh_offset"])
    return int.from_bytes(stream.read(4), "little")


def _text(entry: Any, name: str) -> str:
    """A string that dwz has moved to a shared file is only a number here, and is left out."""
    attribute = entry.attributes.get(name)
    return os.fsdecode(attribute.value) if attribute and isinstance(attribute.value, bytes) else ""


def _producer_in_split_file(path: Path) -> str:
    """pyelftools does not read the entries of a .dwo file, but the producer is easy to tell among its strings."""
    if not is_readable_file(path):
        return ""
    with path.open("rb") as stream:
        strings = open_elf(stream).get_section_by_name(".debug_str.dwo")
        match = _PRODUCER_AMONG_STRINGS.search(strings.data()) if strings else None
    return match[1].decode(errors="replace") if match else ""
