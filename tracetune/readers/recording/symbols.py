"""Turns code addresses into functions and source lines, with nm and addr2line."""

import bisect
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from tracetune.binaries.constructs import construct_lines
from tracetune.binaries.debug_info import debug_file_of, is_readable_file, open_elf
from tracetune.binaries.source_lines import Frame, Position, positions_of
from tracetune.binaries.symbols import Symbol, functions_of, plain_name
from tracetune.binaries.system_code import is_system_code
from tracetune.readers.recording.memory_map import CHANGED, MemoryMap

_PART = re.compile(r"\.part\.\d+")
_OUTLINED = re.compile(r"\._omp_(fn|cpyfn)\.\d+|\.omp_outlined|\.omp_task_|\.omp\.reduction|\.omp\.copyprivate")
_SYSTEM_HEADER = re.compile(r"/usr/(local/)?include/|/include/c\+\+/|/lib(64)?/(gcc|clang)/|/rustc/")
_DEEPEST_INLINING = 8


@dataclass(frozen=True)
class Place:
    function: str
    file: str = ""
    line: int = 0
    is_outlined: bool = False  # The function is the body of an OpenMP construct.
    # Where the code was written. For inlined code that is in another function than `file` and `line`.
    innermost_file: str = ""
    innermost_line: int = 0
    module: str = ""
    # These two leave out the system's code, such as std::vector::operator[], whose time is that of the line using it.
    inlined: tuple[Frame, ...] = ()  # The functions that were inlined here, the outermost first.
    own_line: Frame | None = None  # The innermost.
    part: str = ""  # Such as ".part.0", if the compiler has split this off the function.

    @property
    def is_nameless(self) -> bool:
        return self.function.startswith("[")

    def before_inlining(self) -> "Place":
        if not self.innermost_file:
            return self
        return replace(self, file=self.innermost_file, line=self.innermost_line)

    @property
    def innermost(self) -> str:
        return f"{self.innermost_file}:{self.innermost_line}" if self.innermost_line else ""

    @property
    def short(self) -> str:
        return f"{Path(self.file).name}:{self.line}" if self.line else self.function


class Symbols:
    """The places of a run's addresses. Its processes mostly have the same modules."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._places: dict[tuple[str, int], Place] = {}
        self._is_installed: dict[str, bool] = {}
        self._is_own_source: dict[tuple[str, str], bool] = {}

    def look_up(self, addresses_of_processes: Iterable[tuple[MemoryMap, Iterable[int]]]) -> None:
        """Asks about each module once and about several at a time, because starting the tools is what takes long."""
        offsets = defaultdict(set)
        for memory_map, addresses in addresses_of_processes:
            for module, offset in map(memory_map.locate, addresses):
                offsets[module].add(offset)
        readable = [module for module in sorted(offsets) if self.is_readable(module)]
        has_nm = bool(readable) and self._has_tool("nm")
        has_addr2line = bool(readable) and self._has_tool("addr2line")
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            debug_files = dict(zip(readable, pool.map(_debug_file_of, readable), strict=True))
            functions = {}
            positions = {}
            for module, debug_file in debug_files.items():
                if has_nm:
                    functions[module] = pool.submit(functions_of, Path(module), debug_file)
                if has_addr2line and debug_file:
                    positions[module] = pool.submit(positions_of, debug_file, offsets[module])
        for module, module_offsets in offsets.items():
            module_functions = functions[module].result() if module in functions else []
            module_positions = positions[module].result() if module in positions else {}
            for offset in module_offsets:
                position = module_positions.get(offset, ())
                is_own = [self._is_own(module, frame.file) for frame in position]
                self._places[module, offset] = _place(module, _symbol_at(module_functions, offset), position, is_own)

    def places(self, memory_map: MemoryMap, addresses: Iterable[int]) -> dict[int, Place]:
        """Returns the place of each address that was looked up, in the process that has this memory map."""
        return {address: self._places[memory_map.locate(address)] for address in addresses}

    def place_constructs(self, calls_of_processes: Iterable[tuple[MemoryMap, Iterable[int]]]) -> None:
        """Corrects the lines of these calls, which begin OpenMP constructs, and have been looked up."""
        calls = defaultdict(set)
        for memory_map, addresses in calls_of_processes:
            for module, offset in map(memory_map.locate, addresses):
                if self._places[module, offset].line:
                    calls[module].add(offset)
        for module, offsets in calls.items():
            with suppress(Exception):  # Parsers raise anything on an odd file. The lines then stay as they are.
                for offset, frame in construct_lines(Path(module), offsets).items():
                    place = self._places[module, offset]
                    self._places[module, offset] = replace(place, innermost_file=frame.file, innermost_line=frame.line)

    def is_readable(self, module: str) -> bool:
        """Says whether the module's file can be asked about its code, and warns if it is lost."""
        if not module.startswith("/"):  # Others, such as [vdso], have no file.
            return False
        if module.endswith(CHANGED):
            self._warn(f"{module.removesuffix(CHANGED)} has changed since it ran, so its functions have no names")
            return False
        if not Path(module).is_file():
            self._warn(f"{module} is gone, so its functions have no names")
            return False
        return True

    def is_installed(self, module: str) -> bool:
        """Says whether the module came with the system or a package, as opposed to being built by the user."""
        if module not in self._is_installed:
            self._is_installed[module] = module.startswith("/") and is_system_code(Path(module), "", None)
        return self._is_installed[module]

    def _is_own(self, module: str, file: str) -> bool:
        if (module, file) not in self._is_own_source:
            is_out_of_reach = self.is_installed(module) and not is_readable_file(Path(file))
            self._is_own_source[module, file] = not (_SYSTEM_HEADER.search(file) or is_out_of_reach)
        return self._is_own_source[module, file]

    def _has_tool(self, name: str) -> bool:
        if not shutil.which(name):
            self._warn(f"{name} is missing, so functions lack names or lines; install binutils")
            return False
        return True

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


def _debug_file_of(module: str) -> Path | None:
    """addr2line takes seconds to find that a large program has no lines, so it is asked only if there is one."""
    try:
        with Path(module).open("rb") as stream:
            return debug_file_of(Path(module), open_elf(stream))
    except Exception:  # Parsers raise anything on an odd file, which binutils may still understand.
        return Path(module)


def _symbol_at(functions: list[Symbol], offset: int) -> str:
    index = bisect.bisect(functions, offset, key=lambda function: function.start) - 1
    if index < 0 or offset >= functions[index].start + functions[index].size:
        return ""
    return functions[index].name


def _place(module: str, symbol: str, position: Position, is_own: list[bool]) -> Place:
    """Code without a symbol is named after its module, in brackets. `is_own` has an entry for each frame."""
    if not symbol and position and is_own[0] and position[0].function != "??":
        symbol = position[0].function  # The program is stripped, and has its debug information in another file.
    name = plain_name(symbol)
    if not name:
        module_name = Path(module).name.strip("[]") or "unknown"
        name = f"[{module_name}]"
    is_outlined = _OUTLINED.search(symbol) is not None
    part = "".join(_PART.findall(symbol))
    if not position:
        return Place(name, is_outlined=is_outlined, module=module, part=part)
    own_frames = list(compress(position, is_own))
    return Place(
        name,
        position[0].file,
        position[0].line,
        is_outlined,
        innermost_file=position[-1].file,
        innermost_line=position[-1].line,
        module=module,
        inlined=_inlined_functions(name, compress(position[1:], is_own[1:])),
        own_line=own_frames[-1] if own_frames else None,
        part=part,
    )


def _inlined_functions(compiled_name: str, frames: Iterable[Frame]) -> tuple[Frame, ...]:
    """A function that the compiler has split, or has inlined into itself, appears once."""
    inlined: list[Frame] = []
    for frame in frames:
        name = plain_name(frame.function)
        caller = inlined[-1].function if inlined else compiled_name
        if name not in (caller, "??") and not _OUTLINED.search(frame.function):
            inlined.append(frame._replace(function=name))
    del inlined[_DEEPEST_INLINING - 1 : -1]
    return tuple(inlined)
