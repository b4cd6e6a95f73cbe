"""Checks that compiling again gave the code that ran. Only then do the remarks tell of it."""

import re
import subprocess
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from tracetune.binaries.architectures import Architecture
from tracetune.binaries.control_flow import Loop
from tracetune.binaries.debug_info import open_elf
from tracetune.binaries.hot_functions import HotFunction
from tracetune.binaries.instruction import Instruction
from tracetune.traces.codes import InstructionKind as Kind

_FUNCTION_SYMBOL = re.compile(r"^(\w+) .{6}F (\S+)\t(\w+) +(?:\.(?:hidden|internal|protected) )?(.*)$", re.MULTILINE)
# A linker turns one of these into another, where it finds that an address need not be loaded.
_ADDRESS_MAKING = {"mov", "movabs", "lea", "adrp", "adr"}


class ObjectFile:
    def __init__(self, path: Path, architecture: Architecture) -> None:
        self._path = path
        self._architecture = architecture
        listing = subprocess.run(["objdump", "-tC", path], capture_output=True, text=True, errors="replace", check=True)
        self._symbols = {
            name: (section, int(start, 16), int(size, 16))
            for start, section, size, name in _FUNCTION_SYMBOL.findall(listing.stdout)
        }

    def loops_alike(self, function: HotFunction) -> set[Loop]:
        """Those whose instructions are all here too. Registers and constants may differ, as with another -DN."""
        here = self._instructions(function.name)
        if not here or _vector_count(here) != _vector_count(_without_cold_part(function.flow.instructions)):
            return set()
        outline = _outline(here)
        flow = function.flow
        ordinary = len(_without_cold_part(flow.instructions))
        found = {
            block
            for block, indices in flow.blocks.items()
            if block >= ordinary or _outline(flow.instructions[index] for index in indices) in outline
        }
        return {loop for loop in flow.loops if loop.own_blocks <= found}

    def _instructions(self, name: str) -> list[Instruction]:
        if name not in self._symbols:
            return []
        section, start, size = self._symbols[name]
        with self._path.open("rb") as stream:
            code = open_elf(stream).get_section_by_name(section).data()
        return list(self._architecture.decode(code[start : start + size], start))


def _without_cold_part(instructions: Sequence[Instruction]) -> Sequence[Instruction]:
    for index, (instruction, following) in enumerate(pairwise(instructions)):
        if not 0 < following.address - instruction.address < 16:
            return instructions[: index + 1]
    return instructions


def _vector_count(instructions: Iterable[Instruction]) -> int:
    """The scalar loop that finishes a vectorised one is just like the loop that was not vectorised."""
    return sum(bool(instruction.vector_bits) for instruction in instructions)


def _outline(instructions: Iterable[Instruction]) -> str:
    words = []
    for instruction in instructions:
        mnemonic = instruction.text.partition(" ")[0]
        if instruction.kind == Kind.CALL:
            words.append("call")
        elif instruction.kind != Kind.OTHER:
            words.append("mov" if mnemonic in _ADDRESS_MAKING else mnemonic)
    return "".join(f"<{word}>" for word in words)
