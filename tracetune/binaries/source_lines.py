"""The source lines of addresses, by LLVM's addr2line or by that of binutils."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tracetune.binaries.debug_info import DebugInfo, Unit, debug_file_of, open_elf

_POSITION = re.compile(r"(.*):(\d+)(?: \(discriminator \d+\))?")
_ADDRESS = re.compile(r"0x[0-9a-f]+")


class Frame(NamedTuple):
    function: str
    file: str
    line: int


# The line in the function that was compiled, and then the line in each function that was inlined there.
Position = tuple[Frame, ...]


def positions_of(binary: Path, addresses: Iterable[int]) -> dict[int, Position]:
    """An address without debug information has no frames."""
    questions = "\n".join(map(hex, sorted(addresses)))
    # That of binutils overlooks some of what Clang has inlined, and cannot read split debug information.
    if shutil.which("llvm-addr2line"):
        positions = _answers("llvm-addr2line", binary, questions)
        if any(positions.values()):
            return positions
    positions = _answers("addr2line", binary, questions)
    if any(positions.values()):
        with suppress(Exception):  # the inspection warns of debug information that is damaged
            _mend_files(binary, positions)
    return positions


def _mend_files(binary: Path, positions: dict[int, Position]) -> None:
    """With DWARF 5, binutils 2.40 takes a unit's file 1 for its file 0, and so puts a header's lines in the source."""
    with binary.open("rb") as stream:
        debug_info = DebugInfo(debug_file_of(binary, open_elf(stream)) or binary)
    by_unit: dict[Unit, list[int]] = defaultdict(list)
    for address, position in positions.items():
        if position and (unit := debug_info.unit_at(address)):
            by_unit[unit].append(address)

    for unit, addresses in by_unit.items():
        files = [os.path.normpath(file) for file, _ in unit.files()]
        if unit.entry["version"] < 5 or len(files) < 2 or files[0] == files[1]:
            continue
        doubtful = {address for address in addresses if positions[address][-1].file == files[0]}
        for code in unit.code_of_file(1) if doubtful else ():
            for address in doubtful.intersection(code):
                *callers, frame = positions[address]
                positions[address] = (*callers, frame._replace(file=files[1]))


def _answers(program: str, binary: Path, questions: str) -> dict[int, Position]:
    answers = subprocess.run(
        [program, "-a", "-f", "-i", "-C", "-e", str(binary.absolute())],
        input=questions,
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {"DEBUGINFOD_URLS": ""},  # a download can take minutes
        check=False,
    )
    positions: dict[int, Position] = {}
    address = 0
    lines = iter(answers.stdout.splitlines())
    for line in lines:
        if _ADDRESS.fullmatch(line):
            address = int(line, 16)
            positions[address] = ()
            continue
        match = _POSITION.fullmatch(next(lines, ""))
        if match and match[1] != "??" and int(match[2]):
            positions[address] = (Frame(line, os.path.normpath(match[1]), int(match[2])), *positions[address])
    return positions
