"""Tells from the debug information where a function leaves its value, and how much of the stack its arguments take."""

import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tracetune.binaries.debug_info import open_elf

_RELOCATION = np.dtype([("offset", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_THREAD_LOCAL_OFFSETS = (17, 21)  # R_X86_64_DTPOFF64 and R_X86_64_DTPOFF32
_FLOATING_ENCODINGS = (3, 4)  # DW_ATE_complex_float and DW_ATE_float
_SCOPES = ("DW_TAG_namespace", "DW_TAG_module", "DW_TAG_class_type", "DW_TAG_structure_type")
_SCALARS = ("DW_TAG_base_type", "DW_TAG_enumeration_type", "DW_TAG_pointer_type", "DW_TAG_reference_type")
_OTHER_NAMES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
# Of the calling convention of x86-64.
_WORD_BYTES = 8
_LARGEST_IN_REGISTERS = 16
_INTEGER_REGISTERS = 6
_FLOATING_REGISTERS = 8


class Signature(NamedTuple):
    is_value_compared: bool = False  # it is not if it takes two registers, or the function's type is unknown
    integer_bits: int = 0  # of its value in rax
    floating_bits: int = 0  # in xmm0
    stack_bytes: int = 0  # of its arguments, which it is free to change


class _Type(NamedTuple):
    size: int
    is_scalar: bool
    is_floating: bool


def signature_of(object_file: Path, function: str) -> Signature:
    binary = open_elf(io.BytesIO(_without_thread_local_offsets(object_file.read_bytes())))
    for unit in binary.get_dwarf_info().iter_CUs() if binary.has_dwarf_info() else ():
        producer = unit.get_top_DIE().attributes.get("DW_AT_producer")
        for entry in _functions_in(unit.get_top_DIE()):
            name = entry.attributes.get("DW_AT_linkage_name") or entry.attributes.get("DW_AT_name")
            if name and name.value == function.encode():
                return _signature(entry, passes_addresses=bool(producer and b"Fortran" in producer.value))
    return Signature()


def _without_thread_local_offsets(content: bytes) -> bytearray:
    """pyelftools refuses an object whose debug information has such relocations. The type 0 does nothing."""
    edited = bytearray(content)
    for section in open_elf(io.BytesIO(content)).iter_sections("SHT_RELA"):
        relocations = np.frombuffer(edited, _RELOCATION, section.num_relocations(), section["sh_offset"])
        relocations["type"][np.isin(relocations["type"], _THREAD_LOCAL_OFFSETS)] = 0
    return edited


def _functions_in(scope: Any) -> Iterator[Any]:
    for entry in scope.iter_children():
        if entry.tag == "DW_TAG_subprogram":
            yield entry
        elif entry.tag in _SCOPES:
            yield from _functions_in(entry)


def _signature(function: Any, *, passes_addresses: bool) -> Signature:
    parameters = [_type_of(entry) for entry in function.iter_children() if entry.tag == "DW_TAG_formal_parameter"]
    if passes_addresses:
        parameters = [_Type(_WORD_BYTES, is_scalar=True, is_floating=False)] * len(parameters)
    stack_bytes = _stack_bytes([kind for kind in parameters if kind])
    value = _type_of(function)
    if value is None or (not value.is_scalar and value.size > _LARGEST_IN_REGISTERS):  # which is returned in memory
        return Signature(is_value_compared=True, stack_bytes=stack_bytes)
    if not value.is_scalar or value.size > _WORD_BYTES:
        return Signature(stack_bytes=stack_bytes)
    bits = 8 * value.size
    return Signature(True, 0 if value.is_floating else bits, bits if value.is_floating else 0, stack_bytes)


def _stack_bytes(parameters: list[_Type]) -> int:
    """A small structure is taken to go into integer registers."""
    integer_words = floating_words = memory_words = 0
    for kind in parameters:
        words = math.ceil(kind.size / _WORD_BYTES)
        if kind.size > _LARGEST_IN_REGISTERS:
            memory_words += words
        elif kind.is_floating:
            floating_words += words
        else:
            integer_words += words
    spilt = max(integer_words - _INTEGER_REGISTERS, 0) + max(floating_words - _FLOATING_REGISTERS, 0)
    return _WORD_BYTES * (memory_words + spilt)


def _type_of(entry: Any) -> _Type | None:
    """Returns None for void."""
    if "DW_AT_type" not in entry.attributes:
        return None
    kind = entry.get_DIE_from_attribute("DW_AT_type")
    if kind.tag in _OTHER_NAMES:
        return _type_of(kind)
    size, encoding = (kind.attributes.get(name) for name in ("DW_AT_byte_size", "DW_AT_encoding"))
    is_floating = bool(encoding and encoding.value in _FLOATING_ENCODINGS)
    return _Type(size.value if size and isinstance(size.value, int) else _WORD_BYTES, kind.tag in _SCALARS, is_floating)
