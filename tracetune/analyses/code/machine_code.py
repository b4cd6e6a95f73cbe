"""The entries of the store's tables of code, as plain values."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.codes import AccessPattern, InstructionKind, Optimisation
from tracetune.traces.trace import Trace

Code = TypeVar("Code", bound=IntEnum)

# The user cannot change a header in these folders, so the line that matters is the one that calls into it.
_SYSTEM_HEADERS = ("/usr/include/", "/usr/lib/", "/include/c++/", "/lib/gcc/", "/lib/clang/")
# What a compiler appends to the name of a part or a copy of a function, as in solve.constprop.0 and f(int) (.isra.0).
_CLONE = r"(\.(constprop|isra|part|cold|lto_priv|localalias|llvm|_omp_fn)(\.\d+)?)+"
_CLONE_SUFFIX = re.compile(rf"( \[clone [^]]*\]| \({_CLONE}\)|{_CLONE})+$")
_FORTRAN_MODULE = re.compile(r"__(\w+?)_MOD_(\w+)")


class Frame(NamedTuple):
    """A line of the source, and the function that it is in."""

    function: str
    file: str
    line: int

    @property
    def is_in_system_header(self) -> bool:
        return any(folder in self.file for folder in _SYSTEM_HEADERS)


@dataclass(frozen=True)
class CompiledFunction:
    """A function of the binary, with all that was inlined into it."""

    id: int  # in `trace.functions`
    name: str
    module: str
    architecture: str
    producer: str  # the compiler and, where it notes them, its flags
    optimisation: Optimisation
    optimisation_flag: str
    is_system: bool
    no_remarks_because: str


@dataclass(frozen=True)
class Instruction:
    id: int  # in `trace.instructions`
    address: int
    text: str
    kind: InstructionKind
    vector_bits: int
    loads: bool
    stores: bool
    callee: str
    is_rare: bool
    frames: tuple[Frame, ...]  # as `frames_of` gives them
    time: float  # of the samples that interrupted it; that is often the wait for the instruction before


@dataclass(frozen=True)
class Access:
    instruction: Instruction
    pattern: AccessPattern
    bytes: int
    stride: int  # in bytes an iteration; 0 if it has none, or one that is not known
    span: int  # in bytes; 0 if not known


@dataclass(frozen=True)
class Remark:
    file: str
    line: int
    vectorised: bool
    reason: str  # a `RemarkReason`, or empty
    text: str


@lru_cache(1 << 14)
def source_name(symbol: str) -> str:
    """A function's name as the user wrote it."""
    return _FORTRAN_MODULE.sub(r"\1::\2", _CLONE_SUFFIX.sub("", symbol))


def frames_of(trace: Trace, line: int) -> tuple[Frame, ...]:
    """The calls that an entry of `trace.lines` was inlined through, outermost first, and lastly itself."""
    lines = trace.lines
    frames = []
    while line >= 0:
        frames.append(Frame(source_name(lines.function[line]), lines.file[line], int(lines.line[line])))
        caller = int(lines.inlined_at[line])
        # Only a damaged store has a caller that is no earlier entry. Following it might never end.
        line = caller if caller < line else -1
    return tuple(reversed(frames))


def own_frame(frames: tuple[Frame, ...]) -> Frame | None:
    """The innermost frame that is not in a header of the system, or failing that the innermost."""
    own = [frame for frame in frames if not frame.is_in_system_header]
    return next(reversed(own or frames), None)


def compiled_function(trace: Trace, function: int) -> CompiledFunction:
    functions = trace.functions
    module = int(functions.module[function])
    return CompiledFunction(
        id=function,
        name=functions.name[function],
        module=trace.modules.path[module],
        architecture=trace.modules.architecture[module],
        producer=functions.producer[function],
        optimisation=member(Optimisation, functions.optimisation[function]),
        optimisation_flag=functions.optimisation_flag[function],
        is_system=bool(functions.is_system[function]),
        no_remarks_because=functions.no_remarks_because[function],
    )


def instructions_at(trace: Trace, ids: Array, seconds_by_instruction: Array) -> tuple[Instruction, ...]:
    table = trace.instructions
    frames_by_line = {line: frames_of(trace, line) for line in np.unique(table.line[ids]).tolist()}
    return tuple(
        Instruction(
            id=index,
            address=int(table.address[index]),
            text=table.text[index],
            kind=member(InstructionKind, table.kind[index]),
            vector_bits=int(table.vector_bits[index]),
            loads=bool(table.loads[index]),
            stores=bool(table.stores[index]),
            callee=table.callee[index],
            is_rare=bool(table.is_rare[index]),
            frames=frames_by_line[int(table.line[index])],
            time=float(seconds_by_instruction[index]),
        )
        for index in ids.tolist()
    )


def accesses_of(trace: Trace, instructions: tuple[Instruction, ...]) -> tuple[Access, ...]:
    table = trace.accesses
    by_id = {instruction.id: instruction for instruction in instructions}
    return tuple(
        Access(
            instruction=by_id[int(table.instruction[index])],
            pattern=member(AccessPattern, table.pattern[index], AccessPattern.COMPUTED),
            bytes=int(table.bytes[index]),
            stride=int(table.stride[index]),
            span=int(table.span[index]),
        )
        for index in np.flatnonzero(np.isin(table.instruction, list(by_id))).tolist()
    )


def remarks_of(trace: Trace) -> list[Remark]:
    table = trace.remarks
    columns = (table.file, table.line.tolist(), table.vectorised.tolist(), table.reason, table.text)
    return list(dict.fromkeys(Remark(*values) for values in zip(*columns, strict=True)))


def member(codes: type[Code], stored: int, unknown: int = 0) -> Code:
    """A later release may store a code that this one lacks."""
    try:
        return codes(stored)
    except ValueError:
        return codes(unknown)
