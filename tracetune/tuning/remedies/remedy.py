"""What a remedy is told about a kernel, and what it proposes."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import NamedTuple


class Bound(StrEnum):
    """What holds a program back. The docs and the JSON call this the program's class."""

    COMPUTE = "compute-bound"
    MEMORY = "memory-bound"
    IO = "I/O-bound"


class Kernel(NamedTuple):
    """The code to speed up, and how it is built and run now."""

    source: str  # the text of its file
    flags: str
    compiler_family: str  # gcc or clang
    cores: int  # that it may use


class Rebuild(NamedTuple):
    flags: str  # to add to the kernel's
    expected_speedup: float  # of the kernel alone; a rough hope, which decides only whether it is worth trying
    must_call: str = ""  # a pattern for an import that the kernel has if the flags had any effect


class Remedy(NamedTuple):
    name: str  # as the user types it
    label: str  # as messages call it
    propose: Callable[[Kernel], Rebuild | None]  # returns None if the remedy does not apply to this kernel
    # For each class of program that it may help, its place among that class's remedies. The lowest is tried first.
    order: Mapping[Bound, int]
