"""Builds one function under several sets of flags into one program.

Its whole file is compiled once for each set. A copy keeps its functions to itself, so that helpers get its flags too,
but gives up its variables for those of the ordinary build.
"""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from tracetune.basics.errors import FileError, TracetuneError, UsageError
from tracetune.basics.folders import replacing
from tracetune.recorder.building import IS_X86, c_compiler, c_string
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import flag_words
from tracetune.tuning.toolchain.compilers import NATIVE, NO_FMA
from tracetune.tuning.versions.assembly import ADDRESS_OF, copy_build, ordinary_build

DEFAULT_VARIANTS = ("-O2", "-O3 -funroll-loops", f"-O3 {NATIVE}", f"-O3 {NATIVE} -funroll-loops")


def build_versions(
    tools: Toolbox, function: str, variants: Sequence[str], target: Path, chooser_flags: Sequence[str] = ()
) -> list[str]:
    """Returns each version's flags; the first is the baseline."""
    if not IS_X86:
        raise TracetuneError("multiversioning works only on x86-64")
    if not re.fullmatch(r"[A-Za-z_]\w*", function, re.ASCII) or function == "main":
        raise UsageError(f"'{function}' is not the name of a C function that is called again and again")
    baseline, work = tools.experiment.baseline, tools.work
    labels = list(dict.fromkeys([baseline, *(variants or DEFAULT_VARIANTS)]))
    for flags in labels:
        flag_words(flags)
    objects = {source: work / f"{index}.o" for index, source in enumerate(tools.experiment.sources)}
    for source, file in objects.items():
        tools.compile(source, baseline, "-fno-lto", "-c", source, "-o", file)
    home = next((source for source, file in objects.items() if function in _defined(tools, file, "T")), None)
    if home is None:
        raise FileError(
            " ".join(objects), f'defines no global function {function}; it must not be static, and in C++ extern "C"'
        )

    # A weak function is never inlined, so all its calls reach the chooser, which takes its name.
    (work / "weak.h").write_text(f"#pragma weak {function}\n")
    shared = ordinary_build(tools, home, f"{baseline} -include {shlex.quote(str(work / 'weak.h'))}", objects[home])
    tools.run(home, ["objcopy", f"--weaken-symbol={function}", objects[home]])  # Fortran knows no such pragma
    clones = [f"tracetune_clone_{index}" for index in range(len(labels))]
    for clone, flags in zip(clones, labels, strict=True):
        # Fused multiply-add would make the result depend on which version ran when.
        exact = f" {NO_FMA}" * ("-march" not in f"{tools.experiment.cflags} {baseline}")
        copy_build(tools, home, flags + exact, file := work / f"{clone}.o", shared)
        functions = _defined(tools, file, "T")
        hidden = [f"--localize-symbol={name}" for name in functions if name != function]
        weak = [f"--weaken-symbol={name}" for name in _defined(tools, file, "BDR")]
        once = [f"--remove-section={each}_array*" for each in (".init", ".fini")]
        tools.run(home, ["objcopy", f"--redefine-sym={function}={clone}", *hidden, *weak, *once, file])
        tools.run(home, ["objcopy", *(f"--redefine-sym={ADDRESS_OF}{name}={name}" for name in functions), file])

    texts = ", ".join(f'"{c_string(each)}"' for each in labels)
    lines = [
        f'#define FUNCTION "{function}"',
        f"#define CLONES {', '.join(clones)}",
        f"#define FIRST_CLONE {clones[0]}",
    ]
    (work / "versions.h").write_text(
        "\n".join([*lines, f"#define LABELS {texts}", *(f"void {each}(void);" for each in clones), ""])
    )
    chooser = ["-O2", "-g", "-fPIC", f"-I{work}", *chooser_flags, "-c", str(Path(__file__).with_name("chooser.c"))]
    tools.run(home, [c_compiler(), *chooser, "-o", work / "chooser.o"])
    parts = [work / "chooser.o", *objects.values(), *(work / f"{clone}.o" for clone in clones)]
    tools.compile(home, baseline, *parts, "-o", work / "program", *tools.libraries)
    names = [
        f"--redefine-sym={clone}={function} [{flags.replace('@', '')}]"
        for clone, flags in zip(clones, labels, strict=True)
    ]
    tools.run(home, ["objcopy", *names, work / "program"])  # which a trace then shows
    with replacing(target) as partial:
        partial.write_bytes((work / "program").read_bytes())
        partial.chmod((work / "program").stat().st_mode)
    return labels


def _defined(tools: Toolbox, file: Path, kinds: str) -> list[str]:
    return [name for name, each in tools.symbols(file).items() if each.kind in kinds]
