"""An ELF file's functions and their machine code."""

import bisect
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tracetune.binaries.architectures import ARCHITECTURES, Architecture
from tracetune.binaries.debug_info import DebugInfo, Unit, debug_file_of, open_elf
from tracetune.binaries.instruction import Flow, Instruction, constants_after
from tracetune.binaries.symbols import functions_of, is_cold_part

# How every linker encodes the table in .eh_frame_hdr: version 1, and pairs of 32-bit offsets from the section.
_USUAL_UNWIND_HEADER = bytes([1, 0x1B, 0x03, 0x3B])
_LONGEST_STUB = 24
_RELOCATION = np.dtype([("place", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_EXECUTABLE = 1  # a flag of a segment


@dataclass(frozen=True)
class Extent:
    start: int
    stop: int
    name: str  # empty in a stripped file

    @property
    def is_cold_part(self) -> bool:
        return is_cold_part(self.name)


class Binary:
    """The stream must stay open while this is in use."""

    def __init__(self, path: Path, stream: BinaryIO) -> None:
        self.path = path.absolute()
        self._stream = stream
        self._elf = open_elf(stream)
        self._callees: dict[int, str] = {}
        self._segments = [segment.header for segment in self._elf.iter_segments("PT_LOAD")]
        self.debug_file = debug_file_of(self.path, self._elf)
        self.architecture: Architecture | None = ARCHITECTURES.get(self._elf["e_machine"])

    @property
    def functions(self) -> list[Extent]:
        """Those that have a symbol."""
        return self._symbols

    def function_at(self, address: int) -> Extent | None:
        """By the symbols, and where those are stripped, by the table that unwinding needs."""
        return _extent_at(self._symbols, address) or _extent_at(self._unwind_extents, address)

    def functions_around(self, address: int, count: int) -> list[Extent]:
        """Up to `count` on each side of the one that begins there, the nearest first."""
        extents = self._symbols if _extent_at(self._symbols, address) else self._unwind_extents
        index = bisect.bisect_left(extents, address, key=lambda extent: extent.start)
        others = extents[max(index - count, 0) : index] + extents[index + 1 : index + 1 + count]
        return sorted(others, key=lambda extent: abs(extent.start - address))

    def can_unwind_from(self, start: int) -> bool:
        """Whether a function begins there, by the table that unwinding needs."""
        extent = _extent_at(self._unwind_extents, start)
        return extent is not None and extent.start == start

    def unwind_extents_between(self, start: int, stop: int) -> list[Extent]:
        """The functions of that table that reach into this range."""
        extents = self._unwind_extents
        first = bisect.bisect(extents, start, key=lambda extent: extent.start) - 1
        return extents[max(first, 0) : bisect.bisect(extents, stop, key=lambda extent: extent.start)]

    def code_segments(self) -> list[tuple[int, bytes]]:
        """The address and the content of each."""
        code = [segment for segment in self._segments if segment.p_flags & _EXECUTABLE]
        return [(segment.p_vaddr, self.read(segment.p_vaddr, segment.p_filesz)) for segment in code]

    def unit_at(self, address: int) -> Unit | None:
        return self._debug_info.unit_at(address) if self._debug_info else None

    def read(self, address: int, size: int) -> bytes:
        """Gives fewer bytes where the segment or the file ends."""
        for segment in self._segments:
            offset = address - segment.p_vaddr
            if 0 <= offset < segment.p_filesz:
                self._stream.seek(segment.p_offset + offset)
                return self._stream.read(min(size, segment.p_filesz - offset))
        return b""

    def pointer_at(self, address: int) -> int:
        """Some linkers leave it to the loader to write a pointer, and note its value only in the relocation."""
        pointer = int.from_bytes(self.read(address, 8), "little")
        relocation = None if pointer else self._relocation_at(address)
        return pointer if relocation is None else int(relocation["addend"])

    def instructions(self, start: int, stop: int) -> list[Instruction]:
        if not self.architecture:
            return []
        return list(self.architecture.decode(self.read(start, stop - start), start))

    def callee_at(self, target: int) -> str:
        """The name of a function, of an import's entry, or of the stub that jumps through such an entry."""
        if target not in self._callees:
            function = _extent_at(self._symbols, target)
            self._callees[target] = function.name if function else self._import_at(target) or self._stub_at(target)
        return self._callees[target]

    def _stub_at(self, address: int) -> str:
        constants: dict[str, int] = {}
        for instruction in self.instructions(address, address + _LONGEST_STUB):
            entry = instruction.memory.address.evaluated(constants) if instruction.memory else None
            if entry is not None:
                return self._import_at(entry) if self.is_in_stubs(address) else ""
            if instruction.flow != Flow.NEXT:
                break
            constants = constants_after(instruction, constants)
        return ""

    def is_in_stubs(self, address: int) -> bool:
        return any(address in addresses for addresses in self._stub_sections)

    @cached_property
    def _debug_info(self) -> DebugInfo | None:
        return DebugInfo(self.debug_file) if self.debug_file else None

    @cached_property
    def _stub_sections(self) -> list[range]:
        sections = map(self._elf.get_section_by_name, (".plt", ".plt.got", ".plt.sec", ".iplt"))
        return [range(part["sh_addr"], part["sh_addr"] + part["sh_size"]) for part in sections if part is not None]

    def _import_at(self, entry: int) -> str:
        relocation = self._relocation_at(entry)
        if relocation is None:
            return ""
        if not relocation["symbol"]:  # a function of this file, or the one that chooses among its versions
            function = _extent_at(self._symbols, int(relocation["addend"]))
            return function.name if function else ""
        name = str(self._dynamic_symbols.get_symbol(int(relocation["symbol"])).name)
        return self._demangled_imports.get(name, name) if name.startswith("_Z") else name

    def _relocation_at(self, address: int) -> Any:
        matches = self._relocations[self._relocations["place"] == address]
        return matches[0] if len(matches) else None

    @cached_property
    def _relocations(self) -> Any:
        sections = map(self._elf.get_section_by_name, (".rela.plt", ".rela.dyn"))
        return np.frombuffer(b"".join(section.data() for section in sections if section is not None), _RELOCATION)

    @cached_property
    def _dynamic_symbols(self) -> Any:
        return self._elf.get_section_by_name(".dynsym")

    @cached_property
    def _demangled_imports(self) -> dict[str, str]:
        """A library also calls its own exported functions as imports."""
        mangled = _output_of("nm", "-Dp", self.path).splitlines()
        demangled = _output_of("nm", "-DpC", self.path).splitlines()
        # The name follows an address of 16 digits and a letter.
        return {
            name[19:].partition("@")[0]: plain[19:].partition("@")[0]
            for name, plain in zip(mangled, demangled, strict=False)
        }

    @cached_property
    def _symbols(self) -> list[Extent]:
        return _symbols_of(self.path, self.debug_file, self.path.stat().st_mtime_ns)

    @cached_property
    def _unwind_extents(self) -> list[Extent]:
        section = self._elf.get_section_by_name(".eh_frame_hdr")
        data = section.data() if section else b""
        if not data.startswith(_USUAL_UNWIND_HEADER):  # a static program has no such table
            ranges = re.findall(r" FDE .*pc=(\w+)\.\.(\w+)", _output_of("readelf", "-wNf", self.path))
            extents = [Extent(int(start, 16), int(stop, 16), "") for start, stop in ranges]
            return sorted(extents, key=lambda extent: extent.start)
        starts = (section["sh_addr"] + np.frombuffer(data, "<i4", offset=12)[::2].astype(np.int64)).tolist()
        text = self._elf.get_section_by_name(".text")
        end = text["sh_addr"] + text["sh_size"] if text else 0
        if starts and starts[-1] >= end:  # Some code has a section of its own, after the rest.
            ends = (segment.p_vaddr + segment.p_filesz for segment in self._segments)
            end = min((stop for stop in ends if stop > starts[-1]), default=starts[-1])
        return [Extent(start, stop, "") for start, stop in zip(starts, [*starts[1:], end], strict=False)]


@lru_cache(maxsize=8)
def _symbols_of(path: Path, debug_file: Path | None, _version: int) -> list[Extent]:
    known_names = {symbol.start: symbol for symbol in functions_of(path, debug_file)}
    return [Extent(start, start + symbol.size, symbol.name) for start, symbol in known_names.items()]


def _extent_at(extents: list[Extent], address: int) -> Extent | None:
    index = bisect.bisect(extents, address, key=lambda extent: extent.start) - 1
    return extents[index] if index >= 0 and address < extents[index].stop else None


def _output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
