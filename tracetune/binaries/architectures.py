"""The architectures whose machine code can be read. To add one, write its decoder and give it a row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tracetune.binaries import aarch64, x86
from tracetune.binaries.instruction import Instruction

_VECTOR_ARGUMENTS = tuple(f"v{number}" for number in range(8))


@dataclass(frozen=True)
class Architecture:
    name: str  # as `uname -m` and LLVM have it
    decode: Callable[[bytes, int], Iterator[Instruction]]
    sampled_registers: tuple[str, ...]
    # What llvm-mca needs: the text of an instruction, a first line, and processors to try if it does not know ours.
    assembly_for_model: Callable[[Instruction], str]
    assembly_header: str
    stand_in_models: tuple[str, ...]
    stack_pointer: str
    frame_registers: tuple[str, ...]  # through which unoptimised code reaches its variables
    argument_registers: tuple[str, ...]
    flags: str  # the register that a comparison sets


# By the name of the machine in an ELF header.
ARCHITECTURES = {
    "EM_X86_64": Architecture(
        name="x86_64",
        decode=x86.decode,
        sampled_registers=x86.REGISTERS,
        assembly_for_model=x86.assembly_for_model,
        assembly_header=".intel_syntax noprefix",
        stand_in_models=("icelake-server",),
        stack_pointer="rsp",
        frame_registers=("rbp",),
        argument_registers=("rdi", "rsi", "rdx", "rcx", "r8", "r9", *_VECTOR_ARGUMENTS),
        flags="rflags",
    ),
    "EM_AARCH64": Architecture(
        name="aarch64",
        decode=aarch64.decode,
        sampled_registers=aarch64.REGISTERS,
        assembly_for_model=aarch64.assembly_for_model,
        assembly_header="target:",
        stand_in_models=("neoverse-n1", "a64fx"),  # the second for SVE
        stack_pointer="sp",
        frame_registers=("sp", "x29"),
        argument_registers=(*aarch64.REGISTERS[:8], *_VECTOR_ARGUMENTS),
        flags=aarch64.FLAGS,
    ),
}
