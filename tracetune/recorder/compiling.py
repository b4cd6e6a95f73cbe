"""The command that `tracetune cc` runs in place of the compiler's."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.recorder.building import INCLUDE, IS_X86, stub_object

_NO_LINKING = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-r"}
_ONLY_ASKING = ("--version", "-v", "-V", "-###", "--help", "-dump", "-print", "--print", "-show", "--showme")
# -fprofile is -pg without gprof's start-up code. The rest keep each call a call of its own function.
_GCC = ("-fprofile", "-mfentry", "-minstrument-return=call", "-fno-ipa-icf", "-fno-partial-inlining")


def instrumenting_flags(compiler: str) -> list[str]:
    of_gcc = _GCC if IS_X86 else ("-finstrument-functions",)
    hooks = ("-finstrument-functions-after-inlining",) if _is_clang(compiler) else of_gcc
    return ["-fno-optimize-sibling-calls", *hooks]


def instrumented_command(command: Sequence[str], include: Sequence[str] = (), exclude: Sequence[str] = ()) -> list[str]:
    """The filters go into the program when it is linked."""
    compiler, *arguments = command
    if not shutil.which(compiler):
        raise FileError(compiler, "no such compiler")
    if all(each.startswith(_ONLY_ASKING) for each in arguments):
        return list(command)
    debugging = [] if any(each.startswith("-g") for each in arguments) else ["-g"]
    words = [compiler, *arguments, *instrumenting_flags(compiler), *debugging, f"-I{INCLUDE}"]
    if _NO_LINKING.isdisjoint(arguments):
        words += ["-Xlinker", str(stub_object(include, exclude)), "-ldl"]
    return words


def _is_clang(compiler: str) -> bool:
    name = Path(shutil.which(compiler) or compiler).resolve().name
    if "clang" in name or "gcc" in name or "g++" in name or "gfortran" in name:
        return "clang" in name
    version = subprocess.run([compiler, "--version"], capture_output=True, text=True, errors="replace", check=False)
    return "Free Software Foundation" not in version.stdout
