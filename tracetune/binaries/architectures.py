"""The architectures whose machine code can be read. To add one, write its decoder and give it a row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tracetune.binaries import x86
from tracetune.binaries.instruction import Instruction


@dataclass(frozen=True)
class Architecture:
    name: str  # as `uname -m` and LLVM have it
    decode: Callable[[bytes, int], Iterator[Instruction]]
    sampled_registers: tuple[str, ...]
    # What llvm-mca needs: the text of an instruction, a first line, and processors to try if it does not know ours.
    assembly_for_model: Callable[[Instruction], str]
    assembly_header: str
    stand_in_models: tuple[str, ...]


# By the name of the machine in an ELF header.
ARCHITECTURES = {
    "EM_X86_64": Architecture(
        "x86_64", x86.decode, x86.REGISTERS, x86.assembly_for_model, ".intel_syntax noprefix", ("icelake-server",)
    ),
}
