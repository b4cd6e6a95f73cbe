"""The flags with which a source is compiled again. They come from files, so only harmless ones are passed on."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tracetune.binaries.debug_info import Unit, is_readable_file

# The beginnings of the -f flags that choose a dialect or steer the optimiser. None loads, runs or writes anything.
_FEATURES = (
    # Arithmetic
    "associative-math cx- excess-precision fast-math finite- fp-contract fp-model honor- math-errno protect-parens "
    "reciprocal-math rounding-math signaling-nans signed- trapping-math trapv unsafe-math unsigned- wrapv approx-func "
    # Optimisation
    "align- builtin caller-saves code-hoisting devirtualize expensive-opt gcse graphite if-conversion inline ipa- "
    "ivopts loop- move-loop omit-frame-pointer optimize- partial-inlining peel-loops predictive-commoning prefetch- "
    "rename-registers reorder- sched simd-cost-model slp-vectorize split-loops split-paths strict- tracer tree- "
    "unroll- unswitch-loops vect-cost-model veclib vectorize version-loops web allow-store-data-races frontend- "
    # Code generation
    "PIC PIE pic pie plt asynchronous-unwind cf-protection common data-sections exceptions function-sections "
    "instrument-functions jump-tables semantic-interposition stack-arrays stack-clash stack-protector visibility "
    # Dialects
    "allow-argument automatic backslash bounds-check char8_t check concepts coroutines default- dollar-ok fixed- "
    "free- gnu89-inline implicit-none max-stack-var ms-extensions openmp permissive realloc-lhs recursive rtti "
    "second-underscore underscoring"
)
_VALUE = r"[\w+,.:=-]*"  # which is never a path
_ALLOWED = re.compile(
    rf"-O\w*|-std={_VALUE}|-ansi|-pthread|-cpp|--param={_VALUE}|-m(?!llvm|mlir|odule){_VALUE}"
    rf"|-f(no-)?(?!openmp-targets)({'|'.join(_FEATURES.split())}){_VALUE}"
)
_NAMES_A_PATH = ("-isystem", "-iquote", "-idirafter", "-include", "-I")
_NAMES_A_MACRO = ("-D", "-U")
_PASSES_ON_THE_NEXT = re.compile(r"-X\w+|-mllvm|-o|-M[FTQ]|-include-pch")
_SYSTEM_HEADERS = re.compile(r"/usr/include(/|$)|.*/(lib\d*/(gcc|clang)|include/c\+\+|sysroot)/")


def allowed(words: Sequence[str], folder: Path) -> list[str]:
    """`folder` is the one that relative paths start from."""
    flags = []
    remaining = iter(words)
    for word in remaining:
        option = next((name for name in (*_NAMES_A_PATH, *_NAMES_A_MACRO) if word.startswith(name)), None)
        if _PASSES_ON_THE_NEXT.fullmatch(word):
            next(remaining, "")
        elif option:
            value = word.removeprefix(option) or next(remaining, "")
            if option in _NAMES_A_PATH:
                flags += [option, str(folder.absolute() / value)]
            elif re.match(r"\w", value):
                flags.append(option + value)
        elif word == "--param":
            flags += filter(_ALLOWED.fullmatch, [f"--param={next(remaining, '')}"])
        elif word.startswith("-cpp="):  # gfortran notes its temporary file
            flags.append("-cpp")
        elif _ALLOWED.fullmatch(word):
            flags.append(word)
    return flags


def from_compilation_database(unit: Unit) -> list[str]:
    """The unit's flags in the compile_commands.json of its build, if there is one."""
    for folder in (unit.folder, *unit.folder.parents[:4]):
        try:
            entries = json.loads((folder / "compile_commands.json").read_bytes())
            for entry in entries:
                directory = Path(entry["directory"])
                if os.path.normpath(directory / entry["file"]) == os.path.normpath(unit.source):
                    return allowed(entry.get("arguments") or shlex.split(entry["command"]), directory)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            continue  # there is none, or it is damaged
    return []


def guessed_includes(unit: Unit, files: Iterable[Path]) -> list[str]:
    """From the files that the debug information names. A header with nothing but macros is not among them."""
    headers = [file for file in files if not _SYSTEM_HEADERS.match(os.path.normpath(file))]
    folders = [unit.folder, *(header.parent for header in headers)]
    folders += [above for folder in folders for above in _folders_near(folder)]
    flags = []
    for folder in dict.fromkeys(map(os.path.normpath, folders)):
        flags += ["-I" if unit.language == "fortran" else "-idirafter", folder]
        flags += ["-iquote", folder]
    if any(is_readable_file(folder / "config.h") for folder in (unit.folder, unit.folder.parent)):
        flags.append("-DHAVE_CONFIG_H")
    return flags


def _folders_near(folder: Path) -> Iterator[Path]:
    """A header may be included with the names of the folders that it is in."""
    yield folder / "include"
    for above in folder.parents[:2]:
        yield above
        yield above / "include"
