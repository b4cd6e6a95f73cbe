"""Code addresses as functions and source lines, by binutils' nm and addr2line."""

import bisect
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tracetune.readers.common.source import head_of

_MAPPING = re.compile(r"([0-9a-f]+)-([0-9a-f]+) \S+ ([0-9a-f]+) \S+ \d+ +(\S.*)")
_CLONE = re.compile(r"( \[clone [^]]*\])+$|(\.(constprop|isra|part|cold|lto_priv|localalias|llvm)(\.\d+)?)+$|@.*")
_FORTRAN_MODULE = re.compile(r"__(\w+?)_MOD_(\w+)")
_OUTLINED = re.compile(r"\._omp_(fn|cpyfn)\.\d+|\.omp_outlined|\.omp_task_|\.omp\.reduction|\.omp\.copyprivate")
_LINE = re.compile(r"(.*):(\d+)(?: \(discriminator \d+\))?")
_POSITION_INDEPENDENT = 3


@dataclass(frozen=True)
class Place:
    function: str
    file: str = ""
    line: int = 0
    is_outlined: bool = False  # the body of an OpenMP construct
    innermost: str = ""  # file:line, which for inlined code lies in another function

    def before_inlining(self) -> "Place":
        file, _, line = self.innermost.rpartition(":")
        return replace(self, file=file, line=int(line)) if file else self

    @property
    def short(self) -> str:
        return f"{Path(self.file).name}:{self.line}" if self.line else self.function


class Symbols:
    def __init__(self) -> None:
        self.warnings: dict[str, None] = {}
        self._tables: dict[str, list[tuple[int, int, str]]] = {}
        self._places: dict[tuple[str, int], Place] = {}

    def places(self, maps: Path, addresses: Iterable[int]) -> dict[int, Place]:
        mappings = _mappings(maps)
        starts, located = [each[0] for each in mappings], {}
        for address in addresses:
            index = bisect.bisect(starts, address) - 1
            is_mapped = index >= 0 and address < mappings[index][1]
            located[address] = (mappings[index][3], address - mappings[index][2]) if is_mapped else ("", address)
        wanted = defaultdict(list)
        for module, offset in set(located.values()) - self._places.keys():
            wanted[module].append(offset)
        for module, offsets in wanted.items():
            self._resolve(module, offsets)
        return {address: self._places[key] for address, key in located.items()}

    def _resolve(self, module: str, offsets: list[int]) -> None:
        is_file = module.startswith("/") and Path(module).is_file()
        if module.startswith("/") and not is_file:
            self.warnings[f"{module} is gone, so its functions have no names"] = None
        if module not in self._tables:
            listings = (self._run(["nm", "-SC", "--defined-only", *flags, module]) for flags in ([], ["-D"]) if is_file)
            rows = (line.split(" ", 3) for listing in listings for line in listing.splitlines())
            functions = [row for row in rows if len(row) == 4 and row[2] in "tTwWi" and len(row[1]) > 1]
            # Of a function's aliases the plainest comes last, where the search finds it.
            functions.sort(key=lambda row: (int(row[0], 16), not row[3].startswith("_"), -len(row[3])))
            self._tables[module] = [(int(start, 16), int(size, 16), name) for start, size, _, name in functions]
        table, lines = self._tables[module], self._lines(module, offsets) if is_file else {}
        for offset in offsets:
            index = bisect.bisect(table, offset, key=lambda row: row[0]) - 1
            name = table[index][2] if index >= 0 and offset < table[index][0] + table[index][1] else ""
            plain = (
                _FORTRAN_MODULE.sub(r"\1::\2", _CLONE.sub("", name))
                or f"[{Path(module).name.strip('[]') or 'unknown'}]"
            )
            chain = lines.get(offset) or [("", 0)]
            innermost = "{}:{}".format(*chain[0]) if chain[0][1] else ""
            self._places[module, offset] = Place(plain, *chain[-1], bool(_OUTLINED.search(name)), innermost)

    def _lines(self, module: str, offsets: list[int]) -> dict[int, list[tuple[str, int]]]:
        """For each, its line and those of the calls that it was inlined through."""
        lines: dict[int, list[tuple[str, int]]] = {}
        chain: list[tuple[str, int]] = []
        for line in self._run(["addr2line", "-a", "-i", "-e", module], "\n".join(map(hex, offsets))).splitlines():
            if re.fullmatch("0x[0-9a-f]+", line):
                chain = lines[int(line, 16)] = []
            elif (match := _LINE.fullmatch(line)) and int(match[2]) and match[1] != "??":
                chain.append((match[1], int(match[2])))
        return lines

    def _run(self, command: list[str], text: str = "") -> str:
        if not shutil.which(command[0]):
            self.warnings[f"{command[0]} is missing, so functions lack names or lines; install binutils"] = None
            return ""
        return subprocess.run(command, input=text, capture_output=True, text=True, errors="replace", check=False).stdout


def _mappings(maps: Path) -> list[tuple[int, int, int, str]]:
    """(start, end, the module's load bias, its file), by start. The file may hold several copies of the map."""
    found, biases, previous = {}, {}, ""
    for line in maps.read_text(errors="surrogateescape").splitlines() if maps.is_file() else ():
        if match := _MAPPING.fullmatch(line):
            start, end, offset, module = int(match[1], 16), int(match[2], 16), int(match[3], 16), match[4]
            if offset == 0 and module != previous:  # a small module's later segments may begin in its first page too
                biases[module] = start if _moves(module) else 0
            previous = module
            found[start] = (start, end, biases.get(module, 0), module)
    return sorted(found.values())


def _moves(module: str) -> bool:
    try:
        head = head_of(Path(module), 18)
    except OSError:
        return True
    return len(head) < 18 or _POSITION_INDEPENDENT in head[16:]
