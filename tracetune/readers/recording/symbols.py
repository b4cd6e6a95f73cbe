"""Turns code addresses into functions and source lines, with nm and addr2line."""

import bisect
import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from tracetune.binaries.debug_info import debug_file_of, is_readable_file, open_elf
from tracetune.binaries.source_lines import Frame, Position, positions_of
from tracetune.binaries.system_code import is_system_code
from tracetune.readers.recording.memory_map import CHANGED, MemoryMap

# What compilers and linkers append to a function's name, as in solve.constprop.0 and memcpy@GLIBC_2.14.
_SUFFIX = re.compile(r"( \[clone [^]]*\])+$|(\.(constprop|isra|part|cold|lto_priv|localalias|llvm)(\.\d+)?)+$|@.*")
_FORTRAN_MODULE = re.compile(r"__(\w+?)_MOD_(\w+)")
_OUTLINED = re.compile(r"\._omp_(fn|cpyfn)\.\d+|\.omp_outlined|\.omp_task_|\.omp\.reduction|\.omp\.copyprivate")
_SYSTEM_HEADER = re.compile(r"/usr/(local/)?include/|/include/c\+\+/|/lib(64)?/(gcc|clang)/|/rustc/")
_DEEPEST_INLINING = 8
_CODE_SYMBOL_TYPES = "tTwWi"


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


class _Function(NamedTuple):
    start: int
    size: int
    symbol: str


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
            functions = {module: pool.submit(_functions_of, module) for module in readable if has_nm}
            positions = {
                module: pool.submit(_positions_in, module, offsets[module]) for module in readable if has_addr2line
            }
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


def _positions_in(module: str, offsets: set[int]) -> dict[int, Position]:
    """addr2line takes seconds to find that a large program has no lines."""
    try:
        with Path(module).open("rb") as stream:
            debug_file = debug_file_of(Path(module), open_elf(stream))
    except Exception:  # Parsers raise anything on an odd file, which addr2line may still understand.
        debug_file = Path(module)
    return positions_of(debug_file, offsets) if debug_file else {}


def _functions_of(module: str) -> list[_Function]:
    listing = ""
    for table in ([], ["-D"]):
        command = ["nm", "-SC", "--defined-only", *table, module]
        listing += subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
    return _parse_functions(listing)


def _parse_functions(listing: str) -> list[_Function]:
    """Returns the functions in nm's output, by address."""
    functions = []
    for line in listing.splitlines():
        words = line.split(" ", 3)
        if len(words) < 4:
            continue
        start, size, symbol_type, symbol = words
        has_size = len(size) > 1  # Otherwise this word is already the type.
        if has_size and symbol_type in _CODE_SYMBOL_TYPES:
            functions.append(_Function(int(start, 16), int(size, 16), symbol))
    # Of a function's aliases the plainest comes last, where `_symbol_at` finds it.
    functions.sort(key=lambda function: (function.start, not function.symbol.startswith("_"), -len(function.symbol)))
    return functions


def _symbol_at(functions: list[_Function], offset: int) -> str:
    index = bisect.bisect(functions, offset, key=lambda function: function.start) - 1
    if index < 0 or offset >= functions[index].start + functions[index].size:
        return ""
    return functions[index].symbol


def _plain_name(symbol: str) -> str:
    return _FORTRAN_MODULE.sub(r"\1::\2", _SUFFIX.sub("", symbol))


def _place(module: str, symbol: str, position: Position, is_own: list[bool]) -> Place:
    """Code without a symbol is named after its module, in brackets. `is_own` has an entry for each frame."""
    if not symbol and position and is_own[0] and position[0].function != "??":
        symbol = position[0].function  # The program is stripped, and has its debug information in another file.
    name = _plain_name(symbol)
    if not name:
        module_name = Path(module).name.strip("[]") or "unknown"
        name = f"[{module_name}]"
    is_outlined = _OUTLINED.search(symbol) is not None
    if not position:
        return Place(name, is_outlined=is_outlined, module=module)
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
    )


def _inlined_functions(compiled_name: str, frames: Iterable[Frame]) -> tuple[Frame, ...]:
    """A function that the compiler has split, or has inlined into itself, appears once."""
    inlined: list[Frame] = []
    for frame in frames:
        name = _plain_name(frame.function)
        caller = inlined[-1].function if inlined else compiled_name
        if name not in (caller, "??") and not _OUTLINED.search(frame.function):
            inlined.append(frame._replace(function=name))
    del inlined[_DEEPEST_INLINING - 1 : -1]
    return tuple(inlined)
