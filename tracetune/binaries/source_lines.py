"""The source lines of addresses, by LLVM's addr2line or by that of binutils."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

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
    return _answers("addr2line", binary, questions)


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
