"""The source lines of addresses, by binutils' addr2line."""

import re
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
    command = ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", "--exe", str(binary)]
    questions = "\n".join(map(hex, addresses))
    answers = subprocess.run(command, input=questions, capture_output=True, text=True, errors="replace", check=False)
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
            positions[address] = (Frame(line, match[1], int(match[2])), *positions[address])
    return positions
