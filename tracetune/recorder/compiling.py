"""The command that `tracetune cc` runs in place of the compiler's."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.recorder.building import INCLUDE, IS_X86, stub_object

_FLAGS_THAT_SKIP_LINKING = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-r"}
_QUERY_PREFIXES = ("--version", "-v", "-V", "-###", "--help", "-dump", "-print", "--print", "-show", "--showme")
# -fprofile is -pg without gprof's start-up code. The last two keep each call a call of its own function.
_GCC_X86_FLAGS = ("-fprofile", "-mfentry", "-minstrument-return=call", "-fno-ipa-icf", "-fno-partial-inlining")


def instrumented_command(command: Sequence[str], include: Sequence[str] = (), exclude: Sequence[str] = ()) -> list[str]:
    """Returns the compiler's command with the flags for exact calls. The filters take effect only if it links."""
    compiler, *arguments = command
    if not shutil.which(compiler):
        raise FileError(compiler, "no such compiler")
    if all(argument.startswith(_QUERY_PREFIXES) for argument in arguments):
        return list(command)

    words = [*command, "-fno-optimize-sibling-calls", *_hook_flags(compiler)]
    if not any(argument.startswith("-g") for argument in arguments):
        words.append("-g")
    words.append(f"-I{INCLUDE}")
    if _FLAGS_THAT_SKIP_LINKING.isdisjoint(arguments):
        words += ["-Xlinker", str(stub_object(include, exclude)), "-ldl"]
    return words


def _hook_flags(compiler: str) -> Sequence[str]:
    """Returns the flags that make each function call a hook as it begins and ends."""
    if _is_clang(compiler):
        return ["-finstrument-functions-after-inlining"]
    return _GCC_X86_FLAGS if IS_X86 else ["-finstrument-functions"]


def _is_clang(compiler: str) -> bool:
    name = Path(shutil.which(compiler) or compiler).resolve().name
    if "clang" in name:
        return True
    if "gcc" in name or "g++" in name or "gfortran" in name:
        return False
    # A wrapper such as mpicc has to be asked.
    version = subprocess.run([compiler, "--version"], capture_output=True, text=True, errors="replace", check=False)
    return "Free Software Foundation" not in version.stdout
