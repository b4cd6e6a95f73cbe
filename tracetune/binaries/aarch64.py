"""Decodes aarch64 with NEON and SVE. capstone's details of operands are unreliable here, so its text is read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import capstone

from tracetune.binaries import aarch64_operands as operands
from tracetune.binaries.aarch64_operands import register_of, registers_in, value_of
from tracetune.binaries.instruction import LOADED, Flow, Instruction, MemoryOperand
from tracetune.binaries.polynomial import Polynomial, constant, symbol
from tracetune.traces.codes import InstructionKind as Kind

# In the order in which a sample holds them.
REGISTERS = (*(f"x{number}" for number in range(31)), "sp")
FLAGS = "nzcv"

# A callee keeps v8 to v15.
_CHANGED_BY_A_CALL = frozenset(
    {FLAGS, "x30", *REGISTERS[:19], *(f"v{number}" for number in (*range(8), *range(16, 32)))}
)
# The first pattern that matches the mnemonic gives the kind.
_KINDS = (
    (r"bl|blr\w*", Kind.CALL),
    (r"b|b\.\w+|br|bra[ab]z?|ret\w*|[ct]bn?z", Kind.BRANCH),
    (r"yield|wfe|isb", Kind.PAUSE),
    (r"nop|hint|bti|(pac|aut|xpac)\w+|prf\w+|brk|udf|\.byte|svc|dc|msr", Kind.OTHER),
    (r"(cas|swp)\w*|(ld|st)(add|clr|eor|set|[su]max|[su]min)\w*|lda?x[rp]\w?|stl?x[rp]\w?|d[ms]b", Kind.ATOMIC),
    (r"[su]divr?", Kind.INTEGER_DIVIDE),
    (r"fdivr?", Kind.FLOAT_DIVIDE),
    (r"fsqrt", Kind.SQUARE_ROOT),
    (r"fn?m(add|sub|la|ls|ad|sb)|fcmla|fml[as]l2?", Kind.FLOAT_MULTIPLY_ADD),
    (r"fn?mulx?|frecp\w|frsqrt\w", Kind.FLOAT_MULTIPLY),
    (r"f(add|sub|abd|cadd|max|min)\w*", Kind.FLOAT_ADD),
    (r"[suf]cvt\w*|frint\w+", Kind.CONVERT),
    (r"([su]|sqr?d|p)?(mul|madd|msub|mneg|mla|mls|dot)\w*|mad|msb", Kind.INTEGER_MULTIPLY),
    (r"fabs|fneg|dup|ins|ext|tb[lx]|(zip|uzp|trn)[12]|rev64|[su]mov|xtn2?|splice|compact|last[ab]", Kind.SHUFFLE),
    (r"f?mov\w*|mvni|ld\w+|st\w+|adrp?|sxtw", Kind.MOVE),
)
_SETS_FLAGS = re.compile(r"f?c?cm[pn]e?|tst|ptest|(add|sub|and|bic|neg|adc|sbc)s|while\w+|cmp\w\w")
_READS_FLAGS = re.compile(r"b\.\w+|f?csel|cs(inc|inv|neg|et|etm)|cinc|cinv|cneg|f?ccm[pn]e?|(adc|sbc)s?")
_HAS_NO_DESTINATION = re.compile(r"f?c?cm[pn]e?|tst|ptest")
_ACCUMULATES = re.compile(r"fn?ml[as]\w*|fn?m(ad|sb)|fcmla|([su]|sqd)?ml[as]\w*|mad|msb|[su](dot|adalp|abal?2?|r?sra)")
_KEEPS_PART = re.compile(r"movk|bfi|bfxil|bfm|bit|bif|bsl|tbx|s[lr]i|\w+n2|([su]q)?(inc|dec)[bhwdp]")
_WITH_LABEL = re.compile(r"b|b\.\w+|[ct]bn?z|adrp?|ldr(sw)?")


@dataclass(frozen=True)
class _Effects:
    reads: set[str]
    writes: set[str]
    results: dict[str, Polynomial]
    memory: MemoryOperand | None = None
    stored: Polynomial | None = None


def decode(code: bytes, address: int) -> Iterator[Instruction]:
    decoder = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    decoder.skipdata = True
    for start, _, mnemonic, text in decoder.disasm_lite(code, address):
        yield _instruction(start, mnemonic, text)


def assembly_for_model(instruction: Instruction) -> str:
    """The instruction as llvm-mca reads it."""
    if _WITH_LABEL.fullmatch(instruction.text.partition(" ")[0]) and "[" not in instruction.text:
        return f"{instruction.text.rpartition(' ')[0]} target"
    # Its models make the moved base of `[x0], #8` wait for the data, which invents a chain between iterations.
    return re.sub(r"](!|, [#x][^[]*)$", "]", instruction.text) if instruction.memory else instruction.text


def _instruction(address: int, mnemonic: str, text: str) -> Instruction:
    parts = operands.split(text)
    kind = _kind_of(mnemonic)
    if mnemonic == "mov" and "[" in text:
        kind = Kind.SHUFFLE
    effects = _effects(mnemonic, parts, kind)
    return Instruction(
        address=address,
        text=f"{mnemonic} {text}".strip(),
        kind=kind,
        flow=_flow(mnemonic, kind),
        target=operands.number_of(parts[-1]) if parts and kind in (Kind.BRANCH, Kind.CALL) else None,
        vector_bits=0 if kind == Kind.OTHER else operands.vector_bits(mnemonic, text),
        reads=frozenset(effects.reads),
        writes=frozenset(effects.writes),
        memory=effects.memory,
        results=effects.results,
        stored=effects.stored,
        divisor=register_of(parts[-1]) if kind in (Kind.INTEGER_DIVIDE, Kind.FLOAT_DIVIDE) else "",
        addend=_addend(mnemonic, parts),
    )


@cache
def _kind_of(mnemonic: str) -> Kind:
    return next((kind for pattern, kind in _KINDS if re.fullmatch(pattern, mnemonic)), Kind.INTEGER)


def _flow(mnemonic: str, kind: Kind) -> Flow:
    if mnemonic.startswith("ret") or mnemonic in ("brk", "udf"):
        return Flow.END
    if kind != Kind.BRANCH:
        return Flow.NEXT
    if mnemonic == "b":
        return Flow.JUMP
    return Flow.INDIRECT if mnemonic.startswith("br") else Flow.CONDITIONAL


def _addend(mnemonic: str, parts: list[str]) -> str:
    if re.fullmatch(r"(fn?|[su])?m(add|sub|ad|sb)l?", mnemonic):
        return register_of(parts[-1])
    return register_of(parts[0]) if _ACCUMULATES.fullmatch(mnemonic) else ""


def _effects(mnemonic: str, parts: list[str], kind: Kind) -> _Effects:
    if kind == Kind.OTHER:
        return _Effects(set(), set(), {})
    if kind == Kind.CALL:
        return _Effects(set(_CHANGED_BY_A_CALL - {FLAGS}), set(_CHANGED_BY_A_CALL), {})
    if mnemonic.startswith("ld") or any(part.startswith("[") for part in parts):
        return _effects_on_memory(mnemonic, parts, kind)

    has_destination = bool(parts) and kind != Kind.BRANCH and not _HAS_NO_DESTINATION.fullmatch(mnemonic)
    writes = registers_in(parts[:1]) if has_destination else set()
    reads = registers_in(parts[1:] if has_destination else parts)
    if has_destination and _reads_its_destination(mnemonic, parts):
        reads |= writes
    value = _value(mnemonic, parts)
    results = dict.fromkeys(writes, value) if value is not None else {}
    if _READS_FLAGS.fullmatch(mnemonic):
        reads.add(FLAGS)
    if _SETS_FLAGS.fullmatch(mnemonic):
        writes.add(FLAGS)
        if value is not None:
            results[FLAGS] = value
    return _Effects(reads, writes, results)


def _reads_its_destination(mnemonic: str, parts: list[str]) -> bool:
    is_one_lane = parts[0].endswith("]")
    keeps_inactive_lanes = any(part.endswith("/m") for part in parts)
    changes_bits = mnemonic in ("orr", "bic") and parts[1].startswith("#")
    by_name = _ACCUMULATES.fullmatch(mnemonic) or _KEEPS_PART.fullmatch(mnemonic)
    return is_one_lane or keeps_inactive_lanes or changes_bits or bool(by_name)


def _effects_on_memory(mnemonic: str, parts: list[str], kind: Kind) -> _Effects:
    position = next((index for index, part in enumerate(parts) if part.startswith("[")), len(parts) - 1)
    data = [part for part in parts[:position] if not re.fullmatch(r"p\d+/z", part)]
    if len(data) > 1 and data[-1].startswith("p"):
        data.pop()  # the predicate of a store
    size = operands.bytes_moved(mnemonic, data)
    address, moved_base = operands.address_of(parts[position:], size)

    is_exclusive_store = bool(re.match(r"stl?x", mnemonic))
    changes_memory = kind == Kind.ATOMIC and not re.match(r"lda?x|stl?x", mnemonic)
    loads = mnemonic.startswith("ld") or changes_memory
    stores = mnemonic.startswith("st") or changes_memory
    if is_exclusive_store or mnemonic.startswith("cas"):
        writes = registers_in(data[:1])
    elif changes_memory:
        writes = registers_in(data[1:])
    else:
        writes = registers_in(data) if loads else set()
    reads = registers_in(data) if stores or data[0].endswith("]") else set()

    # Only a whole number in one register is followed as a value.
    is_plain = len(data) == 1 and data[0][0] in "xw" and size >= 4 and not changes_memory
    results = dict.fromkeys(writes, symbol(LOADED)) if is_plain and loads else {}
    stored = value_of(data) if is_plain and stores else None
    memory = MemoryOperand(address, size, loads, stores)
    return _Effects(reads, writes | moved_base.keys(), results | moved_base, memory, stored)


def _value(mnemonic: str, parts: list[str]) -> Polynomial | None:
    """The result, where that is plain arithmetic on whole numbers. Overflow is ignored, as compilers do."""
    if not parts or not re.fullmatch(r"[xw](\d+|zr)|w?sp", parts[0]):
        return None
    if mnemonic in ("cmp", "cmn"):
        return _value("sub" if mnemonic == "cmp" else "add", [parts[0], *parts])
    if re.fullmatch(r"(inc|dec|cnt)[bhwd]", mnemonic):
        return _counted_lanes(mnemonic, parts)
    if mnemonic in ("mov", "movz", "sxtw", "adr", "adrp"):
        return value_of(parts[1:])
    if mnemonic == "neg":
        negated = value_of(parts[1:])
        return None if negated is None else constant(0) - negated

    first = value_of(parts[1:2])
    second = value_of(parts[2:] if re.fullmatch(r"(add|sub)s?", mnemonic) else parts[2:3])
    if first is None or second is None:
        return None
    if mnemonic in ("add", "adds"):
        return first + second
    if mnemonic in ("sub", "subs"):
        return first - second
    if mnemonic == "addvl":
        return first + second * constant(operands.scalable_bytes())
    if mnemonic in ("mul", "smull", "umull"):
        return first * second
    if re.fullmatch(r"[su]?m(add|sub)l?", mnemonic) and (third := value_of(parts[3:])) is not None:
        return third + first * second if "add" in mnemonic else third - first * second
    shift = operands.number_of(parts[2])
    is_shift = mnemonic == "lsl" or (mnemonic in ("sbfiz", "ubfiz") and operands.number_of(parts[3]) == 32)
    return first * constant(1 << shift) if is_shift and shift is not None else None


def _counted_lanes(mnemonic: str, parts: list[str]) -> Polynomial | None:
    """As in `incw x0, all, mul #2`, which adds the number of words in two vectors."""
    if len(parts) > 1 and parts[1] != "all":
        return None
    vectors = operands.number_of(parts[2].removeprefix("mul ")) if len(parts) > 2 else 1
    lanes = (vectors or 1) * operands.scalable_bytes() // operands.ELEMENT_BYTES[mnemonic[-1]]
    if mnemonic.startswith("cnt"):
        return constant(lanes)
    return symbol(register_of(parts[0])) + constant(lanes if mnemonic.startswith("inc") else -lanes)
