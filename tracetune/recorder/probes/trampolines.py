"""Writes the code to which a probe jumps: it calls the hook, and runs the instructions that the jump replaced."""

import struct
from dataclasses import dataclass, field
from typing import Any

import capstone
from capstone import x86

JUMP_BYTES = 5
LONGEST_INSTRUCTION = 15

_HOOK_POINTER_BYTES = 8
_ALIGNMENT = 16
_INT3 = b"\xcc"
_CALL_THROUGH_POINTER = b"\xff\x15"
JUMP = b"\xe9"
_FIRST_SHORT_CONDITIONAL = 0x70
_FIRST_LONG_CONDITIONAL = 0x80
_CALL_TO_JUMP = 0x30  # Flips the field of an indirect call's ModRM byte from /2 to /4.
# These four and an address push that address and change no register: lea -8(%rsp),%rsp; push %rax;
# lea ADDRESS(%rip),%rax; mov %rax,8(%rsp); pop %rax.
_BEFORE_PUSHED_ADDRESS = b"\x48\x8d\x64\x24\xf8" + b"\x50" + b"\x48\x8d\x05"
_AFTER_PUSHED_ADDRESS = b"\x48\x89\x44\x24\x08" + b"\x58"

_ENDS_FLOW = ("ret", "jmp", "ud2", "hlt")
_PADDING = ("nop", "int3")
_HAS_NO_LONG_FORM = ("jrcxz", "jecxz", "loop", "loope", "loopne", "xbegin")


class Unsafe(Exception):
    """Says why a function must be left alone. The text follows the function's name."""


def mnemonic_of(instruction: Any) -> str:
    """Without prefixes, such as the `notrack` of a jump."""
    return str(instruction.mnemonic.rpartition(" ")[2])


def displaced_instructions(code: bytes, start: int, size: int) -> list[Any]:
    """Returns those that the jump overwrites. `code` goes on after the function, whose padding it may overwrite too."""
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    decoder.detail = True
    displaced: list[Any] = []
    has_ended = False
    for instruction in decoder.disasm(code, start):
        if not has_ended and instruction.address < start + size:
            displaced.append(instruction)
            has_ended = mnemonic_of(instruction) in _ENDS_FLOW
        elif mnemonic_of(instruction) not in _PADDING:
            raise Unsafe("is too short" if size < JUMP_BYTES else "has a branch to its first bytes")
        if instruction.address + instruction.size >= start + JUMP_BYTES:
            return displaced
    raise Unsafe("begins with an unknown instruction")


@dataclass
class Trampolines:
    """The code is written as if it lay at the module's address 0. The run-time then corrects each fixup."""

    code: bytearray = field(default_factory=lambda: bytearray(_HOOK_POINTER_BYTES))
    fixups: list[int] = field(default_factory=list)
    copies: dict[int, int] = field(default_factory=dict)  # Where each displaced instruction now is, by its old address.

    def add(self, start: int, size: int, displaced: list[Any]) -> int:
        """Returns where the function's jump must lead. The first three fields are `struct trampoline` of hooks.c."""
        for instruction in displaced:
            _check_movable(instruction, is_last=instruction is displaced[-1], start=start)
        self.code += _INT3 * (-(len(self.code) + 8) % _ALIGNMENT)
        self.code += struct.pack("<I", size)
        self._add_distance(start)
        entry = len(self.code)
        self.code += _CALL_THROUGH_POINTER + struct.pack("<i", -(entry + len(_CALL_THROUGH_POINTER) + 4))
        for instruction in displaced:
            self.copies[instruction.address] = len(self.code)
            self._move(instruction)
        self.code += JUMP
        self._add_distance(displaced[-1].address + displaced[-1].size)
        return entry

    def _add_distance(self, target: int, bytes_after: int = 0) -> None:
        """It counts from the end of its instruction."""
        self.fixups.append(len(self.code))
        self.code += struct.pack("<i", target - (len(self.code) + 4 + bytes_after))

    def _move(self, instruction: Any) -> None:
        mnemonic = mnemonic_of(instruction)
        if mnemonic == "call":
            # The callee must return into the function itself, where an exception can find its handler.
            self.code += _BEFORE_PUSHED_ADDRESS
            self._add_distance(instruction.address + instruction.size)
            self.code += _AFTER_PUSHED_ADDRESS
        if _is_direct_branch(instruction):
            self.code += JUMP if mnemonic in ("jmp", "call") else _long_conditional(instruction)
            self._add_distance(instruction.operands[0].imm)
            return

        encoded = bytearray(instruction.bytes)
        if mnemonic == "call":
            encoded[instruction.modrm_offset] ^= _CALL_TO_JUMP
        memory = _memory_operand(instruction)
        if memory is None or memory.base != x86.X86_REG_RIP:
            self.code += encoded
            return
        # In such an instruction the displacement follows the ModRM byte, and may be followed by a constant.
        offset = instruction.modrm_offset + 1
        rest = encoded[offset + 4 :]
        self.code += encoded[:offset]
        self._add_distance(instruction.address + instruction.size + memory.disp, len(rest))
        self.code += rest


def _check_movable(instruction: Any, *, is_last: bool, start: int) -> None:
    mnemonic = mnemonic_of(instruction)
    memory = _memory_operand(instruction)
    if mnemonic in _HAS_NO_LONG_FORM:
        raise Unsafe(f"begins with {mnemonic}, which cannot be moved")
    if mnemonic == "call":
        returns_into_jump = not is_last or instruction.address + instruction.size < start + JUMP_BYTES
        if returns_into_jump or (memory is not None and memory.base == x86.X86_REG_RSP):
            raise Unsafe("begins with a call that cannot be moved")
    if memory is not None and memory.base == x86.X86_REG_RIP:
        offset = instruction.modrm_offset + 1
        if instruction.bytes[offset : offset + 4] != struct.pack("<i", memory.disp):
            raise Unsafe("begins with an unknown instruction")


def _is_direct_branch(instruction: Any) -> bool:
    return bool(mnemonic_of(instruction).startswith(("j", "call")) and instruction.operands[0].type == x86.X86_OP_IMM)


def _memory_operand(instruction: Any) -> Any:
    return next((operand.mem for operand in instruction.operands if operand.type == x86.X86_OP_MEM), None)


def _long_conditional(instruction: Any) -> bytes:
    first, second = instruction.opcode[:2]
    condition = second - _FIRST_LONG_CONDITIONAL if first == 0x0F else first - _FIRST_SHORT_CONDITIONAL
    return bytes([0x0F, _FIRST_LONG_CONDITIONAL + condition])
