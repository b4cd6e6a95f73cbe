"""Builds one function under several sets of flags into one program, together with `chooser.c`.

The function's whole file is compiled once for each set of flags, which gives a clone. A clone keeps its functions to
itself, so that the function's helpers get its flags too. Its variables are those of the file's ordinary build.
"""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.errors import FileError, TracetuneError, UsageError
from tracetune.overwriting import writing_output
from tracetune.recorder.building import IS_X86, c_compiler, c_string
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import flag_words
from tracetune.tuning.toolchain.compilers import NATIVE, NO_FMA
from tracetune.tuning.versions import assembly
from tracetune.tuning.versions.assembly import ADDRESS_PREFIX, GLOBAL_FUNCTION, GLOBAL_VARIABLES, Exports

DEFAULT_VARIANTS = ("-O2", "-O3 -funroll-loops", f"-O3 {NATIVE}", f"-O3 {NATIVE} -funroll-loops")
CHOOSER_SOURCE = Path(__file__).with_name("chooser.c")


class Clone(NamedTuple):
    symbol: str  # the function's name in this clone
    flags: str


def build_versions(
    tools: Toolbox, function: str, variants: Sequence[str], target: Path, chooser_flags: Sequence[str] = ()
) -> list[str]:
    """Builds the program as `target`, and returns the flags of each version. The first version is the baseline."""
    if not IS_X86:
        raise TracetuneError("multiversioning works only on x86-64")
    if not re.fullmatch(r"[A-Za-z_]\w*", function, re.ASCII) or function == "main":
        raise UsageError(f"'{function}' is not the name of a C function that is called again and again")
    baseline = tools.experiment.baseline
    versions = list(dict.fromkeys([baseline, *(variants or DEFAULT_VARIANTS)]))
    for flags in versions:
        flag_words(flags)  # refuses an unclosed quote before anything is compiled
    clones = [Clone(f"tracetune_clone_{index}", flags) for index, flags in enumerate(versions)]

    objects = _compile_sources(tools)
    source = _source_defining(tools, function, objects)
    exports = _rebuild_with_weak_function(tools, source, function, objects[source])
    clone_objects = [_build_clone(tools, source, function, clone, exports) for clone in clones]
    chooser_object = _build_chooser(tools, source, function, clones, chooser_flags)

    program = tools.work / "program"
    tools.compile(source, baseline, chooser_object, *objects.values(), *clone_objects, "-o", program, *tools.libraries)
    _name_clones_by_flags(tools, source, function, clones, program)
    with writing_output(target) as partial:
        partial.write_bytes(program.read_bytes())
        partial.chmod(program.stat().st_mode)
    return versions


def _compile_sources(tools: Toolbox) -> dict[str, Path]:
    """Returns the object file of each source."""
    objects = {source: tools.work / f"{index}.o" for index, source in enumerate(tools.experiment.sources)}
    for source, object_file in objects.items():
        tools.compile(source, tools.experiment.baseline, "-fno-lto", "-c", source, "-o", object_file)
    return objects


def _source_defining(tools: Toolbox, function: str, objects: dict[str, Path]) -> str:
    for source, object_file in objects.items():
        if function in _defined_names(tools, object_file, GLOBAL_FUNCTION):
            return source
    problem = f'defines no global function {function}; it must not be static, and in C++ extern "C"'
    raise FileError(" ".join(objects), problem)


def _rebuild_with_weak_function(tools: Toolbox, source: str, function: str, object_file: Path) -> Exports:
    """A weak function is never inlined, so all its calls reach the chooser, which takes over its name."""
    header = tools.work / "weak.h"
    header.write_text(f"#pragma weak {function}\n")
    flags = f"{tools.experiment.baseline} -include {shlex.quote(str(header))}"
    exports = assembly.build_ordinary(tools, source, flags, object_file)
    tools.run(source, ["objcopy", f"--weaken-symbol={function}", object_file])  # Fortran has no such pragma
    return exports


def _build_clone(tools: Toolbox, source: str, function: str, clone: Clone, exports: Exports) -> Path:
    """Returns the clone's object file, in which the renamed function is the only global one."""
    flags = clone.flags
    if "-march" not in f"{tools.experiment.cflags} {tools.experiment.baseline}":
        # Fused multiply-add in some versions only would make the result depend on which version ran when.
        flags += f" {NO_FMA}"
    object_file = tools.work / f"{clone.symbol}.o"
    assembly.build_clone(tools, source, flags, object_file, exports)

    functions = _defined_names(tools, object_file, GLOBAL_FUNCTION)
    edits = [f"--redefine-sym={function}={clone.symbol}"]
    edits += [f"--localize-symbol={name}" for name in functions if name != function]
    edits += [f"--weaken-symbol={name}" for name in _defined_names(tools, object_file, GLOBAL_VARIABLES)]
    edits += ["--remove-section=.init_array*", "--remove-section=.fini_array*"]  # constructors must run only once
    tools.run(source, ["objcopy", *edits, object_file])

    # Now that the clone's functions are local, their plain names refer to the ordinary build's.
    addresses = [f"--redefine-sym={ADDRESS_PREFIX}{name}={name}" for name in functions]
    tools.run(source, ["objcopy", *addresses, object_file])
    return object_file


def _build_chooser(tools: Toolbox, source: str, function: str, clones: list[Clone], flags: Sequence[str]) -> Path:
    (tools.work / "versions.h").write_text(versions_header(function, clones))
    object_file = tools.work / "chooser.o"
    options = ["-O2", "-g", "-fPIC", f"-I{tools.work}", *flags]
    tools.run(source, [c_compiler(), *options, "-c", CHOOSER_SOURCE, "-o", object_file])
    return object_file


def versions_header(function: str, clones: Sequence[Clone]) -> str:
    """Returns the text of `versions.h`, which tells `chooser.c` about the function and its clones."""
    symbols = ", ".join(clone.symbol for clone in clones)
    labels = ", ".join(f'"{c_string(clone.flags)}"' for clone in clones)
    lines = [
        f'#define FUNCTION "{function}"',
        f"#define CLONES {symbols}",
        f"#define FIRST_CLONE {clones[0].symbol}",
        f"#define LABELS {labels}",
        *(f"void {clone.symbol}(void);" for clone in clones),
    ]
    return "\n".join(lines) + "\n"


def _name_clones_by_flags(tools: Toolbox, source: str, function: str, clones: list[Clone], program: Path) -> None:
    """Renames each clone to something like `sweep [-O2]`, which is what a trace of the program then shows."""
    renamings = []
    for clone in clones:
        flags = clone.flags.replace("@", "")  # in a symbol, @ would begin a version
        renamings.append(f"--redefine-sym={clone.symbol}={function} [{flags}]")
    tools.run(source, ["objcopy", *renamings, program])


def _defined_names(tools: Toolbox, object_file: Path, kinds: str) -> list[str]:
    return [name for name, symbol in tools.symbols(object_file).items() if symbol.kind in kinds]
