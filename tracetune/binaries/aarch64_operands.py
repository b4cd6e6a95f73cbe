"""Reads the operands of aarch64's instructions, as capstone prints them."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from tracetune.binaries.polynomial import Polynomial, constant, symbol
from tracetune.binaries.processor import scalable_vector_bits

ELEMENT_BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}

_OPERAND = re.compile(r"(?:\[[^]]*]|\{[^}]*}|[^,])+")
_REGISTER = re.compile(r"(?<![\w.#])(?:([xwvqdshbzp])(\d+)|w?sp)\b")
_NUMBER = re.compile(r"#?(-?(?:0x[0-9a-f]+|\d+))")
_SCALING = re.compile(r"(?:lsl|[su]xt[wx])(?: #(\d+))?")
_ARRANGEMENT = re.compile(r"\bv\d+\.(\d+)([bhsdq])")


@cache
def scalable_bytes() -> int:
    """SVE leaves the length of a vector to the processor. On one without it, the least that SVE allows is taken."""
    return max(scalable_vector_bits(), 128) // 8


def split(text: str) -> list[str]:
    return [operand.strip() for operand in _OPERAND.findall(text)]


def register_of(operand: str) -> str:
    """Under one name for all its parts: x0 also for w0, and v0 for s0, d0, q0 and z0. Empty for the zero register."""
    return min(registers_in([operand]), default="")


def registers_in(operands: Iterable[str]) -> set[str]:
    names = set()
    for letter, number in _REGISTER.findall(" ".join(operands)):
        if not letter:
            names.add("sp")
        elif letter in "xw":
            names.add(f"x{number}")
        else:
            names.add(f"p{number}" if letter == "p" else f"v{number}")
    return names


def number_of(operand: str) -> int | None:
    match = _NUMBER.fullmatch(operand)
    return int(match[1], 0) if match else None


def value_of(operands: Sequence[str]) -> Polynomial | None:
    """Of a register or a number, and the scaling that may follow it, as in `w1, sxtw #2`."""
    if not operands:
        return None
    scaling = _SCALING.fullmatch(operands[1] if len(operands) > 1 else "lsl")
    if not scaling:
        return None
    factor = constant(1 << int(scaling[1] or 0))
    number = 0 if operands[0] in ("xzr", "wzr") else number_of(operands[0])
    if number is not None:
        return constant(number) * factor
    register = register_of(operands[0])
    return symbol(register) * factor if register and not operands[0].endswith("]") else None


def address_of(operands: Sequence[str], size: int) -> tuple[Polynomial, dict[str, Polynomial]]:
    """Also returns the new value of the base, if that moves before the access, `[x0, #8]!`, or after, `[x0], #8`."""
    base, *offset = split(operands[0].strip("[]!"))
    address = value_of([base]) or Polynomial()
    if offset[-1:] == ["mul vl"]:
        address += constant((number_of(offset[0]) or 0) * size)
    elif offset:
        address += value_of(offset) or Polynomial()

    if operands[0].endswith("!"):
        return address, {register_of(base): address}
    if len(operands) > 1:
        return address, {register_of(base): address + (value_of(operands[1:]) or Polynomial())}
    return address, {}


def bytes_moved(mnemonic: str, data: Sequence[str]) -> int:
    """`data` are the registers that are loaded or stored."""
    text = " ".join(data)
    count = len(_REGISTER.findall(text))
    if element := re.search(r"\bz\d+\.(\w)", text):
        in_memory = ELEMENT_BYTES.get(mnemonic[-1], 1)
        lanes = 1 if mnemonic.startswith("ld1r") else scalable_bytes() // ELEMENT_BYTES[element[1]]
        return count * lanes * in_memory
    if element := re.search(r"\bv\d+\.(\d*)(\w)", text):
        lanes = 1 if mnemonic.endswith("r") else int(element[1] or 1)
        return count * lanes * ELEMENT_BYTES[element[2]]

    if text[0] in "zp":
        return scalable_bytes() if text[0] == "z" else scalable_bytes() // 8
    narrow = re.search(r"(b|h|sw)$", mnemonic)
    size = ELEMENT_BYTES[narrow[1][-1]] if narrow else ELEMENT_BYTES.get(data[-1][0], 8)
    return 2 * size if re.fullmatch(r"(ld|st)\w*p(sw)?|casp\w*", mnemonic) else size


def vector_bits(mnemonic: str, text: str) -> int:
    if re.search(r"\bz\d+", text):
        return 8 * scalable_bytes()
    arrangements = _ARRANGEMENT.findall(text)
    if arrangements:
        return max(8 * int(lanes) * ELEMENT_BYTES[element] for lanes, element in arrangements)
    return 128 if mnemonic.startswith(("ld", "st")) and text.startswith("q") else 0
