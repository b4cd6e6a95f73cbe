"""An ELF file's functions, their machine code, and the compilers that made them."""

import bisect
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from elftools.elf.elffile import ELFFile

from tracetune.binaries.architectures import ARCHITECTURES, Architecture
from tracetune.binaries.instruction import Instruction

# How every linker encodes the table in .eh_frame_hdr: version 1, and pairs of 32-bit offsets from the section.
_USUAL_UNWIND_HEADER = bytes([1, 0x1B, 0x03, 0x3B])
_LONGEST_STUB = 16


@dataclass(frozen=True)
class Extent:
    start: int
    stop: int
    name: str  # empty in a stripped file


class Binary:
    """The stream must stay open while this is in use."""

    def __init__(self, path: Path, stream: BinaryIO) -> None:
        self.path = path
        self._stream = stream
        self._elf: Any = ELFFile(stream)  # type: ignore[no-untyped-call,unused-ignore]
        self.architecture: Architecture | None = ARCHITECTURES.get(self._elf["e_machine"])

    def function_at(self, address: int) -> Extent | None:
        """By the symbols, and where those are stripped, by the table that unwinding needs."""
        for extents in (self._symbols, self._unwind_extents):
            index = bisect.bisect(extents, address, key=lambda extent: extent.start) - 1
            if index >= 0 and address < extents[index].stop:
                return extents[index]
        return None

    def instructions(self, start: int, stop: int) -> list[Instruction]:
        offset = next(self._elf.address_offsets(start, stop - start), None)
        if offset is None or not self.architecture:
            return []
        self._stream.seek(offset)
        return list(self.architecture.decode(self._stream.read(stop - start), start))

    def callee_at(self, target: int) -> str:
        """The name of a function, of an import's entry, or of the stub that jumps through such an entry."""
        if target in self._imports:
            return self._imports[target]
        function = self.function_at(target)
        if function and function.name:
            return function.name
        for instruction in self.instructions(target, target + _LONGEST_STUB):
            if instruction.target is not None:
                return self._imports.get(instruction.target, "")
        return ""

    def producer_at(self, address: int) -> str:
        """The compiler and the flags of the file that the code came from. It is empty without debug information."""
        unit = self.unit_at(address)
        producer = unit.attributes.get("DW_AT_producer") if unit else None
        return str(producer.value.decode(errors="replace")) if producer else ""

    def unit_at(self, address: int) -> Any:
        """The debug entry of the compilation unit that holds the address, or None."""
        if not self._dwarf:
            return None
        ranges = self._address_ranges
        offset = ranges.cu_offset_at_addr(address) if ranges else None
        if offset is not None:
            return self._dwarf.get_CU_at(offset).get_top_DIE()
        return next((unit for low, high, unit in self._unit_ranges if low <= address < high), None)

    @cached_property
    def _dwarf(self) -> Any:
        if not self._elf.get_section_by_name(".debug_info"):
            return None
        return self._elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)

    @cached_property
    def _address_ranges(self) -> Any:
        return self._dwarf.get_aranges()

    @cached_property
    def _unit_ranges(self) -> list[tuple[int, int, Any]]:
        """Clang writes no index of addresses, so each unit is asked."""
        ranges = []
        for unit in self._dwarf.iter_CUs():
            top = unit.get_top_DIE()
            attributes = top.attributes
            low = attributes["DW_AT_low_pc"].value if "DW_AT_low_pc" in attributes else 0
            if "DW_AT_high_pc" in attributes:
                ranges.append((low, low + attributes["DW_AT_high_pc"].value, top))
            elif "DW_AT_ranges" in attributes:
                for entry in self._dwarf.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value, unit):
                    if hasattr(entry, "base_address"):
                        low = entry.base_address
                    else:
                        base = 0 if entry.is_absolute else low
                        ranges.append((base + entry.begin_offset, base + entry.end_offset, top))
        return ranges

    @cached_property
    def _symbols(self) -> list[Extent]:
        """nm also demangles, and is many times faster than reading the table in Python."""
        by_start: dict[int, Extent] = {}
        for options in ([], ["-D"]):
            command = ["nm", "-SC", "--defined-only", *options, str(self.path)]
            listing = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
            for line in listing.splitlines():
                fields = line.split(" ", 3)
                if len(fields) == 4 and fields[2] in "tTwWi" and len(fields[1]) > 1:
                    start = int(fields[0], 16)
                    extent = Extent(start, start + int(fields[1], 16), fields[3].partition("@")[0])
                    by_start[start] = min(by_start.get(start, extent), extent, key=_obscurity)
        return sorted(by_start.values(), key=lambda extent: extent.start)

    @cached_property
    def _unwind_extents(self) -> list[Extent]:
        section = self._elf.get_section_by_name(".eh_frame_hdr")
        data = section.data() if section else b""
        if not data.startswith(_USUAL_UNWIND_HEADER):
            return []
        starts = (section["sh_addr"] + np.frombuffer(data, "<i4", offset=12)[::2].astype(np.int64)).tolist()
        text = self._elf.get_section_by_name(".text")
        end = text["sh_addr"] + text["sh_size"] if text else 0
        return [Extent(start, stop, "") for start, stop in zip(starts, [*starts[1:], end], strict=False)]

    @cached_property
    def _imports(self) -> dict[int, str]:
        """By the address of the entry that the loader fills."""
        imports = {}
        section = self._elf.get_section_by_name(".rela.plt")
        if section and section["sh_link"]:
            symbols = self._elf.get_section(section["sh_link"])
            for relocation in section.iter_relocations():
                imports[relocation["r_offset"]] = symbols.get_symbol(relocation["r_info_sym"]).name
        return imports


def _obscurity(extent: Extent) -> tuple[bool, int]:
    """Of a function's aliases, people know the short one without an underscore in front."""
    return extent.name.startswith("_"), len(extent.name)
