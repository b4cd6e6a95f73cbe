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
from tracetune.tuning.compilers import NATIVE, NO_FMA
from tracetune.tuning.tools import Toolbox

DEFAULT_VARIANTS = ("-O2", "-O3 -funroll-loops", f"-O3 {NATIVE}", f"-O3 {NATIVE} -funroll-loops")
_OF_THE_COMPILER = re.compile(r"^(\.|CSWTCH|__const|switch\.table|_ZT|DW\.ref|_ZStL8__ioinit)")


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
    objects = {source: work / f"{index}.o" for index, source in enumerate(tools.experiment.sources)}
    for source, file in objects.items():
        tools.compile(source, baseline, "-fno-lto", "-c", source, "-o", file)
    home = next(
        (source for source, file in objects.items() if tools.symbols(file).get(function, ("", 0))[0] == "T"), None
    )
    if home is None:
        raise FileError(
            " ".join(objects), f'defines no global function {function}; it must not be static, and in C++ extern "C"'
        )

    # A weak function is never inlined, so all its calls reach the chooser, which takes its name.
    (work / "weak.h").write_text(f"#pragma weak {function}\n")
    shared = _assembled(tools, home, f"{baseline} -include {shlex.quote(str(work / 'weak.h'))}", objects[home], None)
    clones = [f"tracetune_clone_{index}" for index in range(len(labels))]
    for clone, flags in zip(clones, labels, strict=True):
        # Fused multiply-add would make the result depend on which version ran when.
        exact = f" {NO_FMA}" * ("-march" not in f"{tools.experiment.cflags} {baseline}")
        _assembled(tools, home, flags + exact, file := work / f"{clone}.o", shared)
        symbols = tools.symbols(file)
        hidden = [
            f"--localize-symbol={name}" for name, (kind, _) in symbols.items() if kind in "TR" and name != function
        ]
        weak = [f"--weaken-symbol={name}" for name, (kind, _) in symbols.items() if kind in "BD"]
        once = [f"--remove-section={each}_array*" for each in (".init", ".fini")]
        tools.run(home, ["objcopy", f"--redefine-sym={function}={clone}", *hidden, *weak, *once, file])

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


def _assembled(tools: Toolbox, source: str, flags: str, target: Path, shared: dict[str, int] | None) -> dict[str, int]:
    """With its static variables made visible; as a copy's if those to be `shared` are given. Returns their sizes."""
    text = target.with_suffix(".s")
    tools.compile(source, flags, "-fno-lto", "-S", source, "-o", text)
    tools.run(source, [tools.compiler.command, "-c", text, "-o", target])
    statics = {
        name: size
        for name, (kind, size) in tools.symbols(target).items()
        if kind in "bd" and not _OF_THE_COMPILER.match(name)
    }
    if shared is not None:
        # One that the ordinary build has optimised away is never written or never read, so a copy of its own will do.
        stems = {_stem(name) for name in shared}
        statics = {name: size for name, size in statics.items() if _stem(name) in stems}
        for name in (name for name, size in statics.items() if shared.get(name) != size):
            raise FileError(source, f"its static variable {name} is laid out differently under {flags}; make it global")
    code = text.read_text(errors="surrogateescape")
    for name in statics:
        code, is_common = re.subn(rf"^\s*\.local\s+{re.escape(name)}\s*$", "", code, flags=re.MULTILINE)
        code += f"\n\t.hidden {name}\n" + f"\t{'.globl' if shared is None else '.weak'} {name}\n" * (not is_common)
    text.write_text(code, errors="surrogateescape")
    tools.run(source, [tools.compiler.command, "-c", text, "-o", target])
    tools.run(source, ["objcopy", *(f"--redefine-sym={name}=tracetune_static_{name}" for name in statics), target])
    return statics


def _stem(name: str) -> str:
    return re.sub(r"(\.\d+)+$", "", name)
