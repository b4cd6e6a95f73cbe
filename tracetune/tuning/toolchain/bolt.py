"""BOLT, which lays out the code of a linked program anew, by a profile of its run."""

import os
import re
from pathlib import Path

from tracetune.tuning.toolchain.compilers import Compiler

OPTIMISATIONS = ("-reorder-blocks=ext-tsp", "-reorder-functions=hfsort", "-split-functions", "-split-all-cold")


def find_bolt() -> Path | None:
    """Returns the newest that is installed. It finds its run-time library only if it is called by its real path."""
    by_version = {}
    for folder in os.get_exec_path():
        for program in Path(folder).glob("llvm-bolt*"):
            if match := re.fullmatch(r"llvm-bolt(?:-(\d+))?", program.name):
                by_version[int(match[1] or 0)] = program.resolve()
    return by_version[max(by_version)] if by_version else None


def flags_for_bolt(compiler: Compiler) -> list[str]:
    """BOLT needs the relocations, and cannot move a function that GCC has split."""
    if compiler.family == "gcc":
        return ["-fno-reorder-blocks-and-partition", "-Wl,--emit-relocs"]
    return ["-Qunused-arguments", "-Wl,--emit-relocs"]
