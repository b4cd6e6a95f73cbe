"""Decides whether a function can have a probe without changing what the program does."""

import bisect
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import capstone
import numpy as np

from tracetune.basics.arrays import Array
from tracetune.binaries.elf import Binary
from tracetune.binaries.jump_tables import cases_of
from tracetune.binaries.symbols import Symbol
from tracetune.recorder.probes.trampolines import JUMP_BYTES, LONGEST_INSTRUCTION, Unsafe, displaced_instructions

_REACH_OF_SHORT_JUMP = 130
_POINTER_AT_FIXED_PLACE = re.compile(r"qword ptr \[rip \+ (0x[0-9a-f]+)]")
_LOOKS_AT_ITS_CALLER = re.compile(r"dl(m?open|v?sym)")
# A probe replaces the return address for the length of the call.
_NEEDS_ITS_RETURN_ADDRESS = re.compile(
    r"_*(libc_)?(dl(m?open|v?sym)|(sig)?setjmp|vfork|clone3?|(get|set|swap|start_)context|restore_rt|libc_start_\w+)"
    r"|_dl_\w+|__x86\.get_pc_thunk.*|__x86_(indirect|return)_thunk.*|__morestack|_?mcount|__fentry__|caml.*"
    r"|_Unwind_.*|_*un?w_.*"
)


class Jump(NamedTuple):
    stop: int  # where its instruction ends
    target: int
    is_long: bool  # Only a long one can reach a trampoline.


class _Branches(NamedTuple):
    jumps: list[Jump]  # the direct ones
    has_indirect: bool
    ways_out: set[int]  # the functions that it jumps on to, or their entries in the table of imports


class Entry(NamedTuple):
    """What a function's probe has to change."""

    displaced: list[Any]  # the instructions that its jump overwrites
    jumps_to_them: list[Jump]  # the function's own, which must lead to the trampoline's copies


class Safety:
    def __init__(self, binary: Binary, symbols: Sequence[Symbol]) -> None:
        self._binary = binary
        self._symbol_starts = sorted({symbol.start for symbol in symbols})
        self._decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
        self._decoder.skipdata = True
        self._branches: dict[tuple[int, int], _Branches] = {}

    def entry_of(self, function: Symbol) -> Entry:
        """Raises Unsafe if the function must be left alone."""
        start = function.start
        if function.is_chooser:
            raise Unsafe("only chooses among versions, which have other names")
        if _NEEDS_ITS_RETURN_ADDRESS.fullmatch(function.name):
            raise Unsafe("depends on its return address")
        # Go, for one, has none, and walks its stacks by other means, which a probe would upset.
        if not self._binary.can_unwind_from(start):
            raise Unsafe("has no unwind table")
        following = bisect.bisect(self._symbol_starts, start)
        if following < len(self._symbol_starts) and self._symbol_starts[following] < start + JUMP_BYTES:
            raise Unsafe("is too short")

        code = self._binary.read(start, JUMP_BYTES + LONGEST_INSTRUCTION)
        displaced = displaced_instructions(code, start, function.size)
        own = self._branches_in(start, start + function.size)
        if self._jumps_on_to_loader(own):
            raise Unsafe("hands its return address on to dlopen or dlsym")
        # Only the start of an instruction can be a target.
        overwritten = {instruction.address for instruction in displaced[1:]}
        jumps = [jump for jump in own.jumps if jump.target == start or jump.target in overwritten]
        displaced_stop = displaced[-1].address + displaced[-1].size
        if any(not jump.is_long or jump.stop <= displaced_stop for jump in jumps):
            raise Unsafe("has a branch to its first bytes")
        if overwritten and self._has_other_way_to(overwritten, function, own):
            raise Unsafe("has a branch to its first bytes")
        return Entry(displaced, jumps)

    def _jumps_on_to_loader(self, own: _Branches) -> bool:
        """Those search from the module that they return to. After a chain of tail calls, that would be the recorder."""
        seen: set[int] = set()
        pending = set(own.ways_out)
        while pending:
            target = pending.pop()
            seen.add(target)
            if _LOOKS_AT_ITS_CALLER.fullmatch(self._binary.callee_at(target)):
                return True
            function = self._binary.function_at(target)
            if function and not self._binary.is_in_stubs(target):
                pending |= self._branches_in(function.start, function.stop).ways_out - seen
        return False

    def _has_other_way_to(self, addresses: set[int], function: Symbol, own: _Branches) -> bool:
        start = function.start
        if self._count_long_jumps_to(addresses) > sum(jump.target in addresses for jump in own.jumps):
            return True
        # Functions that were written in assembly may jump into each other.
        for other in self._binary.unwind_extents_between(start - _REACH_OF_SHORT_JUMP, start + _REACH_OF_SHORT_JUMP):
            jumps = [] if other.start == start else self._branches_in(other.start, other.stop).jumps
            if any(jump.target in addresses for jump in jumps):
                return True
        if not own.has_indirect:
            return False
        cases = cases_of(self._binary, self._binary.instructions(start, start + function.size))
        return any(addresses.intersection(targets) for targets in cases.values())

    def _branches_in(self, start: int, stop: int) -> _Branches:
        if (start, stop) not in self._branches:
            jumps = []
            has_indirect = False
            imports = set()
            code = self._binary.read(start, stop - start)
            for address, size, mnemonic, operand in self._decoder.disasm_lite(code, start):
                if not mnemonic.rpartition(" ")[2].startswith(("j", "loop")):
                    continue
                if operand.startswith("0x"):
                    jumps.append(Jump(address + size, int(operand, 16), is_long=size >= JUMP_BYTES))
                elif pointer := _POINTER_AT_FIXED_PLACE.fullmatch(operand):
                    imports.add(address + size + int(pointer[1], 16))
                else:
                    has_indirect = True
            outside = {jump.target for jump in jumps if not start <= jump.target < stop}
            self._branches[start, stop] = _Branches(jumps, has_indirect, outside | imports)
        return self._branches[start, stop]

    def _count_long_jumps_to(self, addresses: set[int]) -> int:
        targets = self._long_jump_targets
        first, stop = np.searchsorted(targets, [min(addresses), max(addresses) + 1])
        return sum(target in addresses for target in targets[first:stop].tolist())

    @cached_property
    def _long_jump_targets(self) -> Array:
        """Takes any bytes of the module that look like such a jump for one. That errs on the safe side."""
        targets = [np.zeros(0, np.int64)]
        for address, content in self._binary.code_segments():
            code = np.frombuffer(content, np.uint8)
            is_jump = code[1:-4] == 0xE9
            is_conditional = (code[:-5] == 0x0F) & (code[1:-4] & 0xF0 == 0x80)
            distance_at = np.flatnonzero(is_jump | is_conditional) + 2
            distances = code[distance_at[:, None] + np.arange(4)].view("<i4").ravel()
            targets.append(address + distance_at + 4 + distances)
        return np.sort(np.concatenate(targets))
