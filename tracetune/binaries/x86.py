"""Decodes x86-64, with capstone."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import capstone
from capstone import x86

from tracetune.binaries.instruction import LOADED, Flow, Instruction, MemoryOperand
from tracetune.binaries.polynomial import Polynomial, constant, symbol
from tracetune.traces.codes import InstructionKind as Kind

# In the order in which a sample holds them.
REGISTERS = (*(f"r{number}" for number in range(8, 16)), "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp")

_CHANGED_BY_A_CALL = frozenset(
    {"rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "rflags", *(f"v{number}" for number in range(32))}
)
# The first pattern that matches the mnemonic, without the v of its AVX form, gives the kind.
_KINDS = (
    (r"call", Kind.CALL),
    (r"j\w+|ret|loop\w*", Kind.BRANCH),
    (r"pause", Kind.PAUSE),
    (r"nop|endbr64|zeroupper|prefetch\w*|ud2|hlt|int3", Kind.OTHER),
    (r"i?div", Kind.INTEGER_DIVIDE),
    (r"div[ps][sdh]|fi?divr?p?", Kind.FLOAT_DIVIDE),
    (r"sqrt[ps][sdh]|fsqrt", Kind.SQUARE_ROOT),
    (r"fn?m(add|sub)\w+", Kind.FLOAT_MULTIPLY_ADD),
    (r"mul[ps][sdh]|fi?mulp?|(rcp|rsqrt)\w+", Kind.FLOAT_MULTIPLY),
    (r"(h?add|h?sub|addsub|min|max)[ps][sdh]|fi?(add|subr?)p?", Kind.FLOAT_ADD),
    (r"cvt\w+|round\w+|rndscale\w+", Kind.CONVERT),
    (r"i?mulx?|pmul\w+|pmadd\w+|pdp\w+", Kind.INTEGER_MULTIPLY),
    (r"(and|andn|or|xor)p[sd]|p?(unpck|shuf|perm|blend|align|pack|broadcast)\w*", Kind.SHUFFLE),
    (r"(insert|extract|pinsr|pextr)\w*|mov(hl|lh|[hl])p[sd]|movs?[dhl]dup", Kind.SHUFFLE),
    (r"p?(mask)?mov\w*|p?(gather|scatter)\w+|push|pop|leave|cdqe|stos\w|fld\w*|fstp?|fxch", Kind.MOVE),
)
_PACKED = re.compile(r"p(?!op|ush|ause|refetch|dep|ext|insr)\w+|\w+p[sdh]|movdq\w+|movntdq\w*|cvt\w*(p[sd]|dq)\w*")
_ONLY_READS_FIRST_OPERAND = re.compile(r"cmp|test|bt|push|call|jmp|i?div|mul|u?comis[sd]|ptest|fld\w*|fi?\w+(?<!st)")
_ONLY_WRITES_FIRST_OPERAND = re.compile(r"\w*mov\w*|set\w+|p?extr\w*|p?scatter\w+|stos\w|fi?stp?|cvt\w+|sqrt\w+|pop")
_ZEROES_WITH_ITSELF = re.compile(r"p?xor\w*|sub")
_SIZED_NAME = re.compile(r"[re]?([abcd])[xlh]|[re]?(si|di|bp|sp)l?|(r\d+)[dwb]?|[xyz]mm(\d+)")

_STUDIED: dict[str, Instruction] = {}  # by their text
_MOST_STUDIED = 50_000


def decode(code: bytes, address: int) -> Iterator[Instruction]:
    """Most instructions of a large function repeat, and capstone's details are slow, so each is studied once."""
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    decoder.skipdata = True
    detailed = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    detailed.detail = True
    for start, size, mnemonic, operands in decoder.disasm_lite(code, address):
        text = f"{mnemonic} {operands}".strip()
        if mnemonic == ".byte":  # data, or an instruction that capstone does not know
            yield Instruction(start, text, Kind.OTHER)
            continue
        is_direct_branch = mnemonic.startswith(("j", "call")) and operands.startswith("0x")
        key = mnemonic if is_direct_branch else text
        studied = _STUDIED.get(key)
        if not studied:
            studied = _instruction(next(detailed.disasm(code[start - address : start - address + size], start)))
            if "rip" not in operands and len(_STUDIED) < _MOST_STUDIED and (is_direct_branch or studied.target is None):
                _STUDIED[key] = studied
        yield replace(
            studied, address=start, text=text, target=int(operands, 16) if is_direct_branch else studied.target
        )


def assembly_for_model(instruction: Instruction) -> str:
    """The instruction as llvm-mca reads it."""
    if instruction.kind == Kind.BRANCH and instruction.target is not None:
        return f"{instruction.text.rpartition(' ')[0]} .Ltarget"
    return instruction.text


def _instruction(decoded: Any) -> Instruction:
    *prefixes, mnemonic = decoded.mnemonic.split()
    mnemonic = mnemonic.removeprefix("v")
    operands = decoded.operands
    kind = Kind.ATOMIC if "lock" in prefixes else _kind_of(mnemonic)
    memory = _memory_operand(decoded, mnemonic, kind)
    reads, writes = _registers(decoded, mnemonic, kind)

    results = {}
    stored = None
    value = _value(decoded, mnemonic)
    if value is not None and mnemonic == "cdqe":
        results["rax"] = value
    elif value is not None and mnemonic in ("cmp", "test"):
        results["rflags"] = value
    elif value is not None and operands[0].type == x86.X86_OP_REG:
        results[_whole(decoded.reg_name(operands[0].reg))] = value
    elif value is not None:
        stored = value
    if value is not None and mnemonic in ("add", "sub", "inc", "dec"):
        results["rflags"] = value

    return Instruction(
        address=decoded.address,
        text=f"{decoded.mnemonic} {decoded.op_str}".strip(),
        kind=kind,
        flow=_flow(decoded, mnemonic, kind),
        target=_target(decoded) if kind in (Kind.BRANCH, Kind.CALL) else None,
        vector_bits=_vector_bits(decoded, mnemonic),
        reads=reads,
        writes=writes,
        memory=memory,
        results=results,
        stored=stored,
        divisor=_operand_name(decoded, -1) if kind in (Kind.INTEGER_DIVIDE, Kind.FLOAT_DIVIDE) else "",
        addend=_addend(decoded, mnemonic) if kind == Kind.FLOAT_MULTIPLY_ADD else "",
    )


def _addend(decoded: Any, mnemonic: str) -> str:
    """The last digit of a name such as fmadd231 is the number of the operand that is added."""
    digits = re.search(r"\d\d(\d)", mnemonic)
    return _operand_name(decoded, int(digits[1]) - 1) if digits else ""


def _operand_name(decoded: Any, position: int) -> str:
    operands = [operand for operand in decoded.operands if not _is_mask(decoded, operand)]
    if not -len(operands) <= position < len(operands):
        return ""
    operand = operands[position]
    return _whole(decoded.reg_name(operand.reg)) if operand.type == x86.X86_OP_REG else LOADED


def _is_mask(decoded: Any, operand: Any) -> bool:
    return bool(operand.type == x86.X86_OP_REG and re.fullmatch(r"k\d", decoded.reg_name(operand.reg)))


@cache
def _kind_of(mnemonic: str) -> Kind:
    for pattern, kind in _KINDS:
        if re.fullmatch(pattern, mnemonic):
            return kind
    return Kind.INTEGER


@cache
def _whole(register: str) -> str:
    match = _SIZED_NAME.fullmatch(register)
    if not match:
        return register
    letter, pointer, numbered, vector = match.groups()
    if letter:
        return f"r{letter}x"
    if pointer:
        return f"r{pointer}"
    return numbered or f"v{vector}"


def _flow(decoded: Any, mnemonic: str, kind: Kind) -> Flow:
    if mnemonic in ("ret", "ud2", "hlt", "int3"):
        return Flow.END
    if kind != Kind.BRANCH:
        return Flow.NEXT
    if mnemonic != "jmp":
        return Flow.CONDITIONAL
    return Flow.INDIRECT if _target(decoded) is None else Flow.JUMP


def _target(decoded: Any) -> int | None:
    if not decoded.operands or decoded.mnemonic.endswith("ret"):
        return None
    operand = decoded.operands[0]
    if operand.type == x86.X86_OP_IMM:
        return int(operand.imm)
    if operand.type == x86.X86_OP_MEM and operand.mem.base == x86.X86_REG_RIP:
        return int(decoded.address + decoded.size + operand.mem.disp)
    return None


def _vector_bits(decoded: Any, mnemonic: str) -> int:
    if not _PACKED.fullmatch(mnemonic) or re.fullmatch(r"mov[hl]p[sd]", mnemonic):
        return 0
    for name, bits in (("zmm", 512), ("ymm", 256), ("xmm", 128)):
        if name in decoded.op_str:
            return bits
    return 0


def _memory_operand(decoded: Any, mnemonic: str, kind: Kind) -> MemoryOperand | None:
    """capstone is often wrong about whether an operand is read or written, so that follows from its position."""
    if mnemonic == "lea" or kind == Kind.OTHER:
        return None
    for position, operand in enumerate(decoded.operands):
        if operand.type != x86.X86_OP_MEM:
            continue
        is_written = position == 0 and not _ONLY_READS_FIRST_OPERAND.fullmatch(mnemonic)
        if position == 0 and _ONLY_WRITES_FIRST_OPERAND.fullmatch(mnemonic):
            return MemoryOperand(_address(decoded, operand.mem), operand.size, loads=False, stores=True)
        return MemoryOperand(_address(decoded, operand.mem), operand.size, loads=True, stores=is_written)
    return None


def _address(decoded: Any, memory: Any) -> Polynomial:
    address = constant(memory.disp)
    if memory.base == x86.X86_REG_RIP:
        return address + constant(decoded.address + decoded.size)
    if memory.base:
        address += symbol(_whole(decoded.reg_name(memory.base)))
    if memory.index:
        address += symbol(_whole(decoded.reg_name(memory.index))) * constant(memory.scale)
    return address


def _registers(decoded: Any, mnemonic: str, kind: Kind) -> tuple[frozenset[str], frozenset[str]]:
    """Returns those that are read as data, and those that are written."""
    if kind == Kind.CALL:
        return _CHANGED_BY_A_CALL - {"rflags"}, _CHANGED_BY_A_CALL
    if mnemonic in ("push", "pop"):  # they come in pairs, so that the stack pointer is the same in each iteration
        operand = frozenset(_register_operands(decoded))
        return (operand, frozenset()) if mnemonic == "push" else (frozenset(), operand)

    read_ids, written_ids = decoded.regs_access()
    reads = {_whole(decoded.reg_name(register)) for register in read_ids}
    writes = {_whole(decoded.reg_name(register)) for register in written_ids}
    named = _register_operands(decoded)
    if mnemonic != "lea":
        for operand in decoded.operands:
            if operand.type == x86.X86_OP_MEM:
                reads -= _address(decoded, operand.mem).symbols - set(named)

    begins_with_register = bool(named) and decoded.operands[0].type == x86.X86_OP_REG
    if begins_with_register and _replaces_its_destination(mnemonic) and named[0] not in named[1:]:
        reads.discard(named[0])
    if _zeroes(decoded, mnemonic):
        reads.clear()
    return frozenset(reads), frozenset(writes)


def _replaces_its_destination(mnemonic: str) -> bool:
    return bool(_ONLY_WRITES_FIRST_OPERAND.fullmatch(mnemonic)) and not re.match(r"cmov|mov[hl]", mnemonic)


def _register_operands(decoded: Any) -> list[str]:
    return [_whole(decoded.reg_name(operand.reg)) for operand in decoded.operands if operand.type == x86.X86_OP_REG]


def _zeroes(decoded: Any, mnemonic: str) -> bool:
    """As `xor eax, eax` does, which does not wait for the register's old value."""
    named = _register_operands(decoded)
    is_all_registers = len(named) == len(decoded.operands) >= 2
    return bool(_ZEROES_WITH_ITSELF.fullmatch(mnemonic)) and is_all_registers and named[-1] == named[-2]


def _value(decoded: Any, mnemonic: str) -> Polynomial | None:
    """What goes into the first operand, where that is plain arithmetic. Overflow is ignored, as compilers do."""
    if mnemonic == "cdqe":
        return symbol("rax")
    if _zeroes(decoded, mnemonic):
        return constant(0)
    if mnemonic == "lea":
        return _address(decoded, decoded.operands[1].mem)
    if mnemonic not in ("mov", "movabs", "movsxd", "add", "sub", "inc", "dec", "neg", "imul", "shl", "cmp", "test"):
        return None
    if decoded.operands[0].size < 4:
        return None

    values = [_operand_value(decoded, operand) for operand in decoded.operands]
    if mnemonic.startswith("mov"):
        return values[1]
    if mnemonic == "add":
        return values[0] + values[1]
    if mnemonic == "test" and values[0] == values[1]:
        return values[0]
    if mnemonic in ("sub", "cmp"):
        return values[0] - values[1]
    if mnemonic == "inc":
        return values[0] + constant(1)
    if mnemonic == "dec":
        return values[0] - constant(1)
    if mnemonic == "neg":
        return constant(0) - values[0]
    if mnemonic == "imul" and len(values) >= 2:
        return values[-2] * values[-1]
    if mnemonic == "shl" and decoded.operands[-1].type == x86.X86_OP_IMM:
        return values[0] * constant(1 << decoded.operands[-1].imm)
    return None


def _operand_value(decoded: Any, operand: Any) -> Polynomial:
    if operand.type == x86.X86_OP_REG:
        return symbol(_whole(decoded.reg_name(operand.reg)))
    if operand.type == x86.X86_OP_IMM:
        bits = 8 * decoded.operands[0].size
        half = 1 << (bits - 1)
        return constant((operand.imm + half) % (1 << bits) - half)  # capstone gives some negative ones as unsigned
    return symbol(LOADED)
