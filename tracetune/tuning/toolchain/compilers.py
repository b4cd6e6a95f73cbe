"""Finds the installed compilers, and the optimisation flags that each takes."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError
from tracetune.basics.folders import cache_folder, replacing
from tracetune.recorder.building import IS_X86
from tracetune.tuning.toolchain import candidate_flags
from tracetune.tuning.toolchain.candidate_flags import Alternatives

NATIVE = "-march=native" if IS_X86 else "-mcpu=native"
NO_FMA = "-ffp-contract=off"
LTO = "-flto"
PGO = "-fprofile-use"
FAST_MATH = "-ffast-math"
NO_ERRNO = "-fno-math-errno"
UNROLL = "-funroll-loops"
PROBE_SOURCE = "int main(void) { return 0; }\n"  # the program that flags are tried on

_CPLUSPLUS_SUFFIXES = {".cc", ".cpp", ".cxx", ".c++", ".C"}
_FORTRAN_SUFFIXES = {".f", ".for", ".f90", ".f95", ".f03", ".f08"}
_CPLUSPLUS_DRIVERS = {"gcc": "g++", "clang": "clang++"}
_FORTRAN_DRIVERS = {"gcc": "gfortran"}
# Clang takes a forced width as leave to reorder a sum.
_CHANGES_RESULTS = re.compile(
    r"-Ofast|-f(fast|associative|reciprocal|unsafe|finite)-math|-fno-signed-zeros|-fcx-|-fveclib|-force-vector-width"
)
_C_DRIVER = re.compile(r"(gcc|clang)(-\d+)?")


@dataclass(frozen=True)
class Compiler:
    command: str
    family: str  # gcc or clang
    version: str  # the first line of `--version`

    @property
    def major(self) -> int:
        """The major version, or 0 if it is unknown."""
        match = re.search(r"(\d+)\.\d+\.\d+", self.version)
        return int(match[1]) if match else 0

    def tool(self, name: str) -> str | None:
        """Returns the path of one of LLVM's tools, such as `opt`, or None if it is missing.

        That of this Clang's version is preferred, since the formats of bitcode and profiles change between versions.
        """
        beside_compiler = Path(shutil.which(self.command) or "").resolve().with_name(name)
        if beside_compiler.exists():
            return str(beside_compiler)
        return shutil.which(f"{name}-{self.major}") or shutil.which(name)


@dataclass(frozen=True)
class Flags:
    """The optimisation flags that a compiler takes."""

    usual: list[Alternatives]  # those that most often matter, the most promising first
    others: list[Alternatives]
    special: list[str]  # those of NATIVE, LTO and PGO that work here


def find_compiler(name: str, sources: Sequence[str] = ()) -> Compiler:
    """Returns the compiler of that name. Without a name, that is GCC if it is installed, and else Clang.

    `gcc` and `clang` stand for the driver of the sources' language: for C++ sources, `gcc-12` means `g++-12`.
    """
    default = "gcc" if shutil.which("gcc") else "clang"
    command = _driver_for(name or default, sources)
    if not shutil.which(command):
        raise FileError(command, "no such compiler; tuning needs GCC or Clang")
    return _identify(command)


def other_compiler(compiler: Compiler) -> str:
    """Returns `clang` for GCC and `gcc` for Clang, or "" for Fortran and for a wrapper such as mpicc."""
    if not re.fullmatch(r"(gcc|g\+\+|clang|clang\+\+)(-\d+)?", compiler.command):
        return ""
    return "clang" if compiler.family == "gcc" else "gcc"


def changes_results(flags: str) -> bool:
    return bool(_CHANGES_RESULTS.search(flags))


@cache
def has_fused_multiply_add(compiler: Compiler, flags: tuple[str, ...]) -> bool:
    """Whether code that is built with these flags may round a product and a sum only once."""
    machine_flags = [flag for flag in flags if flag.startswith("-m") and flag != "-mllvm"]
    return "__FMA__" in _output_of([compiler.command, *machine_flags, "-dM", "-E", "-x", "c", os.devnull])


def is_fortran(file: str) -> bool:
    return Path(file).suffix.lower() in _FORTRAN_SUFFIXES


def is_source(file: str) -> bool:
    """Whether the file is C, C++ or Fortran, and not an object or a library."""
    return Path(file).suffix in (".c", *_CPLUSPLUS_SUFFIXES) or is_fortran(file)


def _driver_for(name: str, sources: Sequence[str]) -> str:
    match = _C_DRIVER.fullmatch(name)
    if not match:
        return name
    family, version = match.groups(default="")
    suffixes = {Path(source).suffix for source in sources}
    if suffixes & _CPLUSPLUS_SUFFIXES:
        return _CPLUSPLUS_DRIVERS[family] + version
    if any(map(is_fortran, sources)):
        return _FORTRAN_DRIVERS.get(family, family) + version
    return name


@cache
def _identify(command: str) -> Compiler:
    banner = _output_of([command, "--version"])
    if "clang" in banner:
        family = "clang"
    elif "Free Software Foundation" in banner:
        family = "gcc"
    else:
        raise FileError(command, "this compiler is neither GCC nor Clang")
    return Compiler(command, family, version=banner.splitlines()[0])


def flags_of(compiler: Compiler, level: str = "-O3") -> Flags:
    """Returns the flags that change something at that optimisation level.

    They are tried on the compiler once, and the answer is cached until the compiler or this code changes.
    """
    code = Path(__file__).read_bytes() + Path(candidate_flags.__file__).read_bytes()
    digest = hashlib.sha256(repr((compiler, level)).encode() + code).hexdigest()[:16]
    cache_file = cache_folder("compilers") / f"{digest}.json"
    try:
        usual, others, special = json.loads(cache_file.read_bytes())
    except (OSError, ValueError):
        flags = _discover_flags(compiler, level)
        with replacing(cache_file) as partial:
            partial.write_text(json.dumps([flags.usual, flags.others, flags.special]))
        return flags
    return Flags([tuple(group) for group in usual], [tuple(group) for group in others], special)


def _discover_flags(compiler: Compiler, level: str) -> Flags:
    usual = candidate_flags.usual_flags(compiler.family, level)
    if compiler.family == "gcc":
        listing = _output_of([compiler.command, level, "-Q", "--help=optimizers", "--help=params"])
        listed = candidate_flags.gcc_flags(listing)
    else:
        listed = candidate_flags.clang_flags()
    others = candidate_flags.without_options_of(usual, listed)

    with tempfile.TemporaryDirectory() as scratch:
        probe = _Probe(compiler, level, Path(scratch))
        special = [flag for flag in (NATIVE, LTO) if probe.builds_with(flag)]
        can_read_profiles = compiler.family == "gcc" or compiler.tool("llvm-profdata") is not None
        if can_read_profiles and probe.builds_with("-fprofile-generate"):
            special.append(PGO)
        return Flags(probe.accepted(usual), probe.accepted(others), special)


class _Probe:
    """Tries flags on an empty program."""

    def __init__(self, compiler: Compiler, level: str, folder: Path) -> None:
        self._command = [compiler.command, level, "-Werror"]
        self._folder = folder
        (folder / "probe.c").write_text(PROBE_SOURCE)

    def builds_with(self, *words: str) -> bool:
        command = [*self._command, *words, "-x", "c", "probe.c", "-o", "probe"]
        return subprocess.run(command, cwd=self._folder, capture_output=True, check=False).returncode == 0

    def accepted(self, groups: list[Alternatives]) -> list[Alternatives]:
        """Returns the groups whose first flag compiles. Most do, so it tries all at once and bisects on a failure."""
        words = [word for group in groups for word in group[0].split()]
        if self.builds_with("-c", *words):
            return groups
        if len(groups) <= 1:
            return []
        half = len(groups) // 2
        return self.accepted(groups[:half]) + self.accepted(groups[half:])


def _output_of(command: list[str]) -> str:
    environment = users_environment() | {"LC_ALL": "C"}  # the output is parsed, so it must not be translated
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment, check=False)
    return result.stdout
