"""Turns code addresses into functions and source lines, with binutils' nm and addr2line."""

import bisect
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tracetune.readers.recording.memory_map import MemoryMap

# What compilers and linkers append to a function's name, as in solve.constprop.0 and memcpy@GLIBC_2.14.
_SUFFIX = re.compile(r"( \[clone [^]]*\])+$|(\.(constprop|isra|part|cold|lto_priv|localalias|llvm)(\.\d+)?)+$|@.*")
_FORTRAN_MODULE = re.compile(r"__(\w+?)_MOD_(\w+)")
_OUTLINED = re.compile(r"\._omp_(fn|cpyfn)\.\d+|\.omp_outlined|\.omp_task_|\.omp\.reduction|\.omp\.copyprivate")
_ADDRESS = re.compile("0x[0-9a-f]+")
_SOURCE_LINE = re.compile(r"(?P<file>.*):(?P<line>\d+)(?: \(discriminator \d+\))?")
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
    """Remembers what it has looked up, because the processes of a run mostly have the same modules."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._functions: dict[str, list[_Function]] = {}
        self._places: dict[tuple[str, int], Place] = {}

    def places(self, memory_map: MemoryMap, addresses: Iterable[int]) -> dict[int, Place]:
        """Returns the place of each address, in the process that has this memory map."""
        located = {address: memory_map.locate(address) for address in addresses}
        unresolved = defaultdict(list)
        for module, offset in set(located.values()) - self._places.keys():
            unresolved[module].append(offset)
        for module, offsets in unresolved.items():
            self._resolve(module, offsets)
        return {address: self._places[key] for address, key in located.items()}

    def is_readable(self, module: str) -> bool:
        """Says whether the module's file can be asked about its code, and warns if it is lost."""
        if not module.startswith("/"):  # Others, such as [vdso], have no file.
            return False
        if not Path(module).is_file():
            self._warn(f"{module} is gone, so its functions have no names")
            return False
        return True

    def _resolve(self, module: str, offsets: list[int]) -> None:
        functions: list[_Function] = []
        lines: dict[int, list[tuple[str, int]]] = {}
        if self.is_readable(module):
            functions = self._functions_of(module)
            lines = self._lines_of(module, offsets)
        for offset in offsets:
            self._places[module, offset] = _place(module, _symbol_at(functions, offset), lines.get(offset, []))

    def _functions_of(self, module: str) -> list[_Function]:
        if module not in self._functions:
            command = ["nm", "-SC", "--defined-only"]
            listing = self._run([*command, module]) + self._run([*command, "-D", module])
            self._functions[module] = _parse_functions(listing)
        return self._functions[module]

    def _lines_of(self, module: str, offsets: list[int]) -> dict[int, list[tuple[str, int]]]:
        """Returns, for each offset, its file and line, and then those of the calls that it was inlined through."""
        answer = self._run(["addr2line", "-a", "-i", "-e", module], "\n".join(map(hex, offsets)))
        chains: dict[int, list[tuple[str, int]]] = {}
        chain: list[tuple[str, int]] = []
        for text in answer.splitlines():
            if _ADDRESS.fullmatch(text):
                chain = []
                chains[int(text, 16)] = chain
                continue
            match = _SOURCE_LINE.fullmatch(text)
            if match and match["file"] != "??" and int(match["line"]):
                chain.append((match["file"], int(match["line"])))
        return chains

    def _run(self, command: list[str], text: str = "") -> str:
        if not shutil.which(command[0]):
            self._warn(f"{command[0]} is missing, so functions lack names or lines; install binutils")
            return ""
        return subprocess.run(command, input=text, capture_output=True, text=True, errors="replace", check=False).stdout

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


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


def _place(module: str, symbol: str, lines: list[tuple[str, int]]) -> Place:
    """Code without a symbol is named after its module, in brackets."""
    name = _FORTRAN_MODULE.sub(r"\1::\2", _SUFFIX.sub("", symbol))
    if not name:
        module_name = Path(module).name.strip("[]") or "unknown"
        name = f"[{module_name}]"
    is_outlined = _OUTLINED.search(symbol) is not None
    if not lines:
        return Place(name, is_outlined=is_outlined)
    file, line = lines[-1]
    innermost_file, innermost_line = lines[0]
    return Place(name, file, line, is_outlined, innermost_file, innermost_line)
