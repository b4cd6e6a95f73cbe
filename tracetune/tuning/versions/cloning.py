"""Builds one function under several sets of flags into one program, together with a driver such as `chooser.c`.

The function's whole file is compiled once for each set of flags, which gives a clone. A clone keeps its functions to
itself, so that the function's helpers get its flags too. Its variables are those of the file's ordinary build.
"""

import re
import shlex
from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.errors import FileError, TracetuneError, UsageError
from tracetune.recorder.building import IS_X86, c_compiler, c_string
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import Check, Experiment, flag_words
from tracetune.tuning.replay.order import HEADERS, MOST_VERSIONS
from tracetune.tuning.toolchain.compilers import NATIVE, NO_FMA, changes_results
from tracetune.tuning.versions import assembly
from tracetune.tuning.versions.assembly import ADDRESS_PREFIX, GLOBAL_FUNCTION, GLOBAL_VARIABLES, Exports
from tracetune.tuning.versions.signature import Signature, signature_of

DEFAULT_VARIANTS = ("-O2", "-O3 -funroll-loops", f"-O3 {NATIVE}", f"-O3 {NATIVE} -funroll-loops")
CHOOSER_SOURCE = Path(__file__).with_name("chooser.c")


class Clone(NamedTuple):
    symbol: str  # the function's name in this clone
    flags: str


class Cloner:
    """Builds the program once, and then as many clones of one function as are wanted."""

    def __init__(self, tools: Toolbox, function: str) -> None:
        if not IS_X86:
            raise TracetuneError("a function can be built in several versions only on x86-64")
        if not re.fullmatch(r"[A-Za-z_]\w*", function, re.ASCII) or function == "main":
            raise UsageError(f"'{function}' is not the name of a C function that is called again and again")
        self._tools = tools
        self._function = function
        self._numbers = count()
        self._objects = tools.objects()
        self.source = _source_defining(tools, function, self._objects)
        self.ordinary = tools.work / "ordinary.o"
        self._exports = _rebuild_with_weak_function(tools, self.source, function, self.ordinary)
        self.signature = signature_of(self.ordinary, function)

    def new_clone(self, flags: str) -> Clone:
        """Several threads may call this at once."""
        clone = self.plan_clone(flags)
        self.build(clone, self._tools)
        return clone

    def plan_clone(self, flags: str) -> Clone:
        return Clone(f"tracetune_clone_{next(self._numbers)}", flags)

    def build(self, clone: Clone, tools: Toolbox) -> None:
        _build_clone(tools, self.source, self._function, clone, self._exports)

    def object_of(self, clone: Clone) -> Path:
        return _object_of(self._tools, clone)

    def link(
        self,
        clones: Sequence[Clone],
        driver: Path,
        driver_flags: Sequence[str] = (),
        late: Collection[Clone] = (),
        further_objects: Sequence[Path] = (),
    ) -> Path:
        """Returns the program, in which the calls of the function reach `driver`. The first clone is the baseline.

        The driver is told of the `late` clones, but they are not linked.
        """
        tools = self._tools
        header = versions_header(self._function, clones, tools.experiment.check, self.signature, late)
        (tools.work / "versions.h").write_text(header)
        driver_object = tools.work / "driver.o"
        folders = [f"-I{folder}" for folder in (tools.work, HEADERS, CHOOSER_SOURCE.parent)]
        options = ["-O2", "-g", "-fPIC", *folders, *driver_flags]
        tools.run(self.source, [c_compiler(), *options, "-c", driver, "-o", driver_object])

        # As one object, they can stand for the source in whatever library or program its object goes into.
        whole = tools.work / "whole.o"
        linked = [clone for clone in clones if clone not in late]
        parts = [driver_object, self.ordinary, *map(self.object_of, linked), *further_objects]
        tools.run(self.source, ["ld", "-r", *parts, "-o", whole])
        self.rename(linked, whole, whole)

        options = ["-Wl,-z,now"]  # or a first call would write the library's address
        if late:
            options.append("-rdynamic")  # a late clone may call a function that the baseline does not
        given = {} if tools.experiment.build else self._objects
        return tools.link(given | {self.source: whole}, *options)

    def name_in_traces(self, clone: Clone) -> str:
        """Returns something like `sweep [-O2]`."""
        return f"{self._function} [{clone.flags.replace('@', '')}]"  # in a symbol, @ would begin a version

    def rename(self, clones: Sequence[Clone], file: Path, target: Path) -> None:
        """Copies an object, and gives its clones their names in traces."""
        renamings = [f"--redefine-sym={clone.symbol}={self.name_in_traces(clone)}" for clone in clones]
        self._tools.run(self.source, ["objcopy", *renamings, file, target])


def versions_of(experiment: Experiment, variants: Sequence[str]) -> list[str]:
    """Returns the flags of each version. The first version is the baseline."""
    versions = list(dict.fromkeys([experiment.baseline, *(variants or DEFAULT_VARIANTS)]))
    for flags in versions:
        flag_words(flags)  # refuses an unclosed quote before anything is compiled
    if len(versions) > MOST_VERSIONS:
        raise UsageError(f"a function can have {MOST_VERSIONS} versions at most")
    return versions


def build_versions(
    tools: Toolbox, function: str, variants: Sequence[str], chooser_flags: Sequence[str] = ()
) -> tuple[Path, list[str]]:
    """Returns a program that holds every version, and the flags of each."""
    versions = versions_of(tools.experiment, variants)
    cloner = Cloner(tools, function)
    clones = tools.in_parallel(cloner.new_clone, versions)
    return cloner.link(clones, CHOOSER_SOURCE, chooser_flags), versions


def with_baselines_rounding(experiment: Experiment, flags: str) -> str:
    """Fused multiply-add in some versions only would make the result depend on which version ran when."""
    return flags if "-march" in f"{experiment.cflags} {experiment.baseline}" else f"{flags} {NO_FMA}"


def _source_defining(tools: Toolbox, function: str, objects: dict[str, Path]) -> str:
    for source, object_file in objects.items():
        # Looking for the name is far quicker than listing the symbols of every file.
        if function.encode() in object_file.read_bytes() and function in _defined_names(
            tools, object_file, GLOBAL_FUNCTION
        ):
            return source
    problem = f"defines no global function {function}; it must not be static, and in C++ or Fortran give its symbol"
    raise FileError(tools.experiment.name, problem)


def _rebuild_with_weak_function(tools: Toolbox, source: str, function: str, object_file: Path) -> Exports:
    """A weak function is never inlined, so all its calls reach the chooser, which takes over its name."""
    header = tools.work / "weak.h"
    header.write_text(f"#pragma weak {function}\n")
    flags = f"{tools.experiment.baseline} -include {shlex.quote(str(header))}"
    exports = assembly.build_ordinary(tools, source, flags, object_file)
    if function not in _defined_names(tools, object_file, GLOBAL_FUNCTION):
        return exports

    # The pragma reaches neither Fortran nor a namespace. Code for a library inlines no global function at all,
    # which may slow the file down. So that is kept only if the file calls the function itself.
    exports = assembly.build_ordinary(tools, source, f"{flags} -fPIC -fsemantic-interposition", object_file)
    if not re.search(rf"PLT32\s+{function}\b", tools.run(source, ["objdump", "-r", object_file])):
        exports = assembly.build_ordinary(tools, source, flags, object_file)
    tools.run(source, ["objcopy", f"--weaken-symbol={function}", object_file])
    return exports


def _build_clone(tools: Toolbox, source: str, function: str, clone: Clone, exports: Exports) -> None:
    """Writes the clone's object file, in which the renamed function is the only global one."""
    flags = with_baselines_rounding(tools.experiment, clone.flags)
    object_file = _object_of(tools, clone)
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


def _object_of(tools: Toolbox, clone: Clone) -> Path:
    return tools.work / f"{clone.symbol}.o"


def versions_header(
    function: str, clones: Sequence[Clone], check: Check, signature: Signature, late: Collection[Clone] = ()
) -> str:
    """Returns the text of `versions.h`, which tells a driver about the function and its clones."""
    addresses = ", ".join("NULL" if clone in late else clone.symbol for clone in clones)
    labels = ", ".join(f'"{c_string(clone.flags)}"' for clone in clones)
    may_change_results = [changes_results(clone.flags) and not changes_results(clones[0].flags) for clone in clones]
    lines = [
        f'#define FUNCTION "{function}"',
        f"#define CLONES {addresses}",
        f"#define CLONE_COUNT {len(clones)}",
        f"#define LATE_CLONES {len(late)}",
        f"#define FIRST_CLONE {clones[0].symbol}",
        f"#define LABELS {labels}",
        f"#define MAY_CHANGE_RESULTS {', '.join(str(int(each)) for each in may_change_results)}",
        f"#define TOLERANCE {check.tolerance!r}",
        f"#define ABSOLUTE_TOLERANCE {check.absolute_tolerance!r}",
        f"#define RETURNED_INTEGER {(1 << signature.integer_bits) - 1:#x}ul",
        f"#define RETURNED_FLOAT {(1 << signature.floating_bits) - 1:#x}ul",
        f"#define IS_VALUE_COMPARED {signature.is_value_compared:d}",
        f"#define STACK_ARGUMENT_BYTES {signature.stack_bytes}",
        *(f"void {clone.symbol}(void);" for clone in clones),
    ]
    return "\n".join(lines) + "\n"


def _defined_names(tools: Toolbox, object_file: Path, kinds: str) -> list[str]:
    return [name for name, symbol in tools.symbols(object_file).items() if symbol.kind in kinds]
