"""A machine instruction, in terms that are the same on every architecture."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from tracetune.binaries.polynomial import Polynomial
from tracetune.traces.codes import InstructionKind

# In `Instruction.results`, this symbol stands for the value that the instruction loads.
LOADED = "loaded"


class Flow(Enum):
    """Where execution goes on. A call counts as going on with the next instruction."""

    NEXT = auto()
    JUMP = auto()
    CONDITIONAL = auto()
    INDIRECT = auto()  # as for a switch statement
    END = auto()


@dataclass(frozen=True)
class MemoryOperand:
    address: Polynomial  # of registers, with the values that they have before the instruction
    bytes: int
    loads: bool
    stores: bool


@dataclass(frozen=True)
class Instruction:
    """A register has one name whichever part of it is used: rax also for eax, and v0 for xmm0 and ymm0."""

    address: int
    text: str
    kind: InstructionKind
    flow: Flow = Flow.NEXT
    target: int | None = None  # of a jump or call; for one through a table of imports, the entry's address
    vector_bits: int = 0
    reads: frozenset[str] = frozenset()  # as data, and not only for an address
    writes: frozenset[str] = frozenset()
    memory: MemoryOperand | None = None
    # Those of the written registers whose new value is plain arithmetic. With a store, `stored` likewise.
    results: Mapping[str, Polynomial] = field(default_factory=dict)
    stored: Polynomial | None = None
    divisor: str = ""  # the register that a division divides by, or LOADED
    addend: str = ""  # the register that a multiply-add adds to, or LOADED


def constants_after(instruction: Instruction, before: Mapping[str, int]) -> dict[str, int]:
    """The registers whose values follow from the code alone, such as the address of a table."""
    after = {name: value for name, value in before.items() if name not in instruction.writes}
    for name, formula in instruction.results.items():
        value = formula.evaluated(before)
        if value is not None:
            after[name] = value
    return after
