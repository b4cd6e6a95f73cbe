"""Tells from the debug information which bits of which register hold a function's value."""

from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

_FLOAT_ENCODING = 4  # DW_ATE_float
_COMPLEX_ENCODING = 3
_IN_A_REGISTER = ("DW_TAG_base_type", "DW_TAG_enumeration_type", "DW_TAG_pointer_type", "DW_TAG_reference_type")
_OTHER_NAMES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
_WORD_BITS = 64


class ReturnedBits(NamedTuple):
    """Both are 0 for a function without a value, and for one that returns a structure."""

    integer: int = 0
    floating: int = 0


def returned_bits(object_file: Path, function: str) -> ReturnedBits:
    with object_file.open("rb") as stream:
        binary: Any = ELFFile(stream)  # type: ignore[no-untyped-call,unused-ignore]
        for unit in binary.get_dwarf_info().iter_CUs() if binary.has_dwarf_info() else ():
            for entry in unit.get_top_DIE().iter_children():
                name = entry.attributes.get("DW_AT_linkage_name") or entry.attributes.get("DW_AT_name")
                if entry.tag == "DW_TAG_subprogram" and name and name.value == function.encode():
                    return _bits_of_type(entry)
    return ReturnedBits()


def _bits_of_type(entry: Any) -> ReturnedBits:
    if "DW_AT_type" not in entry.attributes:
        return ReturnedBits()
    kind = entry.get_DIE_from_attribute("DW_AT_type")
    if kind.tag in _OTHER_NAMES:
        return _bits_of_type(kind)
    size, encoding = (kind.attributes.get(name) for name in ("DW_AT_byte_size", "DW_AT_encoding"))
    bits = 8 * size.value if size else _WORD_BITS
    if kind.tag not in _IN_A_REGISTER or bits > _WORD_BITS:
        return ReturnedBits()
    is_floating = encoding and encoding.value in (_FLOAT_ENCODING, _COMPLEX_ENCODING)
    return ReturnedBits(floating=bits) if is_floating else ReturnedBits(integer=bits)
