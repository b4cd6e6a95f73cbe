"""The functions that a binary's tables of symbols name, by nm. Reading them in Python is many times slower."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

# What compilers and linkers append to a function's name, as in solve.constprop.0 and memcpy@GLIBC_2.14.
_SUFFIX = re.compile(r"( \[clone [^]]*\])+$|(\.(constprop|isra|part|cold|lto_priv|localalias|llvm)(\.\d+)?)+$|@.*")
_FORTRAN_MODULE = re.compile(r"__(\w+?)_MOD_(\w+)")
_COLD_PART = re.compile(r"\.cold(\.\d+)?]?$")
_CODE_SYMBOL_TYPES = "tTwWi"


class Symbol(NamedTuple):
    start: int
    size: int
    name: str  # demangled
    is_chooser: bool  # It runs once, as the module is loaded, and picks the version that suits the processor.

    @property
    def is_cold_part(self) -> bool:
        return is_cold_part(self.name)


def is_cold_part(name: str) -> bool:
    """GCC moves the blocks that it expects not to run out of their function."""
    return bool(_COLD_PART.search(name))


def plain_name(symbol: str) -> str:
    return _FORTRAN_MODULE.sub(r"\1::\2", _SUFFIX.sub("", symbol))


def functions_of(path: Path, debug_file: Path | None) -> list[Symbol]:
    """Returns them by address. Of a function's aliases, the one that people know comes last."""
    tables = [(path, "-pSC"), (path, "-DpSC")]
    if debug_file and debug_file != path:
        tables.append((debug_file, "-pSC"))
    symbols = set()
    for file, options in tables:
        command = ["nm", options, "--defined-only", str(file.absolute())]
        listing = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
        for line in listing.splitlines():
            fields = line.split(" ", 3)
            # Without a size, the second word is already the type.
            if len(fields) == 4 and len(fields[1]) > 1 and fields[2] in _CODE_SYMBOL_TYPES:
                start, size, kind, name = fields
                symbols.add(Symbol(int(start, 16), int(size, 16), name.partition("@")[0], is_chooser=kind == "i"))
    return sorted(symbols, key=_by_address_and_fame)


def global_functions(path: Path) -> dict[str, str]:
    """Returns the symbol of each global function, by the name that a trace gives it."""
    listings = []
    for options in ("-pg", "-pgC"):
        command = ["nm", options, "--defined-only", str(path.absolute())]
        listing = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
        listings.append([line.split(" ", 2)[2] for line in listing.splitlines() if line.split(" ")[1:2] == ["T"]])
    return {plain_name(name): symbol for symbol, name in zip(*listings, strict=True)}


def _by_address_and_fame(symbol: Symbol) -> tuple[int, bool, int, str]:
    """People know the short name without an underscore in front."""
    return symbol.start, not symbol.name.startswith("_"), -len(symbol.name), symbol.name
