"""Inspecting a binary with samples that the test places, so that it need not run, nor be for this machine."""

import re
import subprocess
from types import SimpleNamespace

import numpy as np

from tests.support.needs import need
from tracetune.binaries.elf import Binary
from tracetune.binaries.inspection import Inspection
from tracetune.traces.code_tables import CODE_TABLES


def compiled(folder, command, source, name="app.c", output="app"):
    """`command` is a compiler and its flags, and `source` the program's text."""
    (folder / name).write_text(source)
    compiler, *flags = command.split()
    subprocess.run([need(compiler), name, *flags, "-o", output], check=True, cwd=folder)
    return folder / output


def instructions_of(program, *names):
    """Those of the functions with these names, and of their clones. A name that ends in _ is only a beginning."""
    listing = subprocess.run(["nm", "-SC", "--defined-only", program], capture_output=True, text=True, check=True)
    instructions = []
    with program.open("rb") as stream:
        binary = Binary(program, stream)
        for fields in (line.split(" ", 3) for line in listing.stdout.splitlines()):
            if len(fields) == 4 and fields[2] in "tTW" and _is_named(fields[3], names):
                start = int(fields[0], 16)
                instructions += binary.instructions(start, start + int(fields[1], 16))
    assert instructions, f"no function {names}"
    return instructions


def inspected(program, *names, addresses=None, return_addresses=None, may_compile=False):
    """Each table as a list of its entries. Without `addresses`, each instruction of the functions has 4 samples."""
    if addresses is None:
        addresses = [instruction.address for instruction in instructions_of(program, *names)] * 4
    inspection = Inspection(1, may_compile=may_compile)  # so that a few samples make a loop hot
    returns = None if return_addresses is None else np.array(return_addresses, np.int64)
    places = inspection.add_module(program, np.array(addresses, np.int64), return_addresses=returns)
    code = SimpleNamespace(places=places, warnings=inspection.warnings)
    vars(code).update({kind.__name__.lower(): [] for kind in CODE_TABLES})
    for table in inspection.tables():
        setattr(code, type(table).__name__.lower(), _entries(table))
    return code


def loops_of(code, name):
    ids = {function.id for function in code.functions if _is_named(function.name, [name])}
    return [loop for loop in code.loops if loop.function in ids]


def _is_named(function, names):
    return any(re.match(name if name.endswith("_") else rf"{name}_?\b", function) for name in names)


def _entries(table):
    columns = {name: list(column) for name, column in vars(table).items()}
    rows = zip(*columns.values(), strict=True)
    return [SimpleNamespace(id=index, **dict(zip(columns, row, strict=True))) for index, row in enumerate(rows)]
