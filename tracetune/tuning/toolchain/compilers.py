"""The installed compilers, and the optimisation flags that each takes."""

import hashlib
import json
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

Alternatives = tuple[str, ...]  # of which a build takes at most one; each may be several words

NATIVE = "-march=native" if IS_X86 else "-mcpu=native"
NO_FMA = "-ffp-contract=off"
LTO, PGO, FAST_MATH = "-flto", "-fprofile-use", "-ffast-math"
_CPLUSPLUS, _FORTRAN = (".cc", ".cpp", ".cxx", ".c++", ".C"), (".f", ".for", ".f90", ".f95", ".f03", ".f08")

# Those that most often matter, best first.
_USUAL: dict[str, list[Alternatives]] = {
    "any": [
        ("-funroll-loops", "-fno-unroll-loops"),
        ("-mprefer-vector-width=512", "-mprefer-vector-width=256", "-mprefer-vector-width=128"),
        ("-O2", "-O3", "-Os"),
        ("-fno-tree-vectorize",),
        ("-falign-loops=64", "-falign-loops=32"),
        ("-falign-functions=64",),
        ("-fno-math-errno",),
        ("-fno-plt",),
    ],
    "gcc": [
        ("-fno-split-paths",),
        ("--param=max-unroll-times=4", "--param=max-unroll-times=2", "--param=max-unroll-times=16"),
        ("-fno-if-conversion -fno-if-conversion2",),
        ("-fno-tree-pre",),
        ("-fno-loop-unroll-and-jam",),
        ("-fvect-cost-model=unlimited", "-fvect-cost-model=cheap"),
        ("--param=vect-epilogues-nomask=0",),
        ("-fprefetch-loop-arrays",),
        ("-ftracer",),
        ("-fschedule-insns -fsched-pressure",),
        ("-fipa-pta",),
        ("-finline-limit=1000",),
        ("-fno-guess-branch-probability",),
        ("-fno-ivopts",),
    ],
    "clang": [
        ("-fno-slp-vectorize",),
        tuple(f"-mllvm -force-vector-interleave={count}" for count in (1, 2, 8)),
        tuple(f"-mllvm -force-vector-width={count}" for count in (4, 8, 16)),
        tuple(f"-mllvm -unroll-threshold={size}" for size in (50, 1000)),
        tuple(f"-mllvm -inline-threshold={size}" for size in (50, 1000)),
        ("-mllvm -x86-cmov-converter=false",),
    ],
}
# Clang cannot list its optimisations, so these are tried on it.
_OF_CLANG: list[Alternatives] = [
    *((f"-f{name}",) for name in ("no-jump-tables", "no-inline-functions", "reroll-loops", "no-strict-aliasing")),
    *((f"-f{name}",) for name in ("no-optimize-sibling-calls", "no-semantic-interposition", "no-omit-frame-pointer")),
    *(
        (f"-mllvm -{name}",)
        for name in (
            *("enable-loop-distribute", "enable-loopinterchange", "enable-unroll-and-jam", "enable-loop-flatten"),
            *("enable-gvn-hoist", "enable-gvn-sink", "enable-newgvn", "enable-loop-versioning-licm", "disable-lsr"),
            *("enable-partial-inlining", "extra-vectorizer-passes", "enable-misched=false", "disable-machine-licm"),
            *("enable-load-pre=false", "unroll-runtime=false", "vectorizer-maximize-bandwidth", "hot-cold-split"),
            *(
                "enable-epilogue-vectorization=false",
                "enable-masked-interleaved-mem-accesses",
                "disable-tail-duplicate",
            ),
        )
    ),
]
# GCC lists these as optimisations, but they change results, the ABI or the safety of a program, or write files.
_NOT_FOR_SPEED = re.compile(
    "math|cx-|signed-zeros|nans|single-precision|float-store|fp-|finite-loops|short-|pack-struct|reg-struct|wrapv|trapv"
    "|exception|unwind|data-races|stack-(prot|clash|check)|harden|profil|^branch-prob|vpt|var-tracking|statement-front"
    "|opt-info|optimization-record|delayed-branch|parallelize|gc-roots|rtti|threadsafe|strict-(enums|volatile)"
    "|nothrow|section-anchors|inline-atomics|dangerous|unreachable|patch|auto-var|stack-reuse|excess|assume|openmp"
)
_PARAMETERS = (
    *("max-inline-insns-auto", "max-inline-insns-single", "inline-unit-growth", "early-inlining-insns"),
    *("max-unrolled-insns", "max-average-unrolled-insns", "max-completely-peel-times", "max-completely-peeled-insns"),
    *("max-peeled-insns", "max-unswitch-insns", "unroll-jam-max-unroll", "max-rtl-if-conversion-insns"),
    *("max-rtl-if-conversion-unpredictable-cost", "prefetch-latency", "vect-max-version-for-alias-checks"),
)


@dataclass(frozen=True)
class Compiler:
    command: str
    family: str  # gcc or clang
    version: str

    @property
    def major(self) -> int:
        return int(match[1]) if (match := re.search(r"(\d+)\.\d+\.\d+", self.version)) else 0

    def tool(self, name: str) -> str | None:
        """One of LLVM's, of this Clang's version."""
        beside = Path(shutil.which(self.command) or "").resolve().with_name(name)
        return str(beside) if beside.exists() else shutil.which(f"{name}-{self.major}") or shutil.which(name)


@dataclass(frozen=True)
class Flags:
    usual: list[Alternatives]
    others: list[Alternatives]
    special: list[str]  # those of NATIVE, LTO and PGO that work here


def find_compiler(name: str, sources: Sequence[str] = ()) -> Compiler:
    """`gcc` and `clang` also stand for their drivers of the sources' language."""
    name, endings = name or ("gcc" if shutil.which("gcc") else "clang"), {Path(each).suffix for each in sources}
    if endings & set(_CPLUSPLUS):
        name = re.sub(r"^(gcc|clang)(?=-\d+$|$)", lambda match: {"gcc": "g++", "clang": "clang++"}[match[1]], name)
    elif {each.lower() for each in endings} & set(_FORTRAN):
        name = re.sub(r"^gcc(?=-\d+$|$)", "gfortran", name)
    if not shutil.which(name):
        raise FileError(name, "no such compiler; tuning needs GCC or Clang")
    return _identified(name)


@cache
def _identified(command: str) -> Compiler:
    text = _output([command, "--version"])
    if "clang" not in text and "Free Software Foundation" not in text:
        raise FileError(command, "this compiler is neither GCC nor Clang")
    return Compiler(command, "clang" if "clang" in text else "gcc", text.splitlines()[0])


def flags_of(compiler: Compiler, level: str = "-O3") -> Flags:
    """What differs from `level`. Each was tried on the compiler once."""
    digest = hashlib.sha256(repr((compiler, level)).encode() + Path(__file__).read_bytes()).hexdigest()[:16]
    remembered = cache_folder("compilers") / f"{digest}.json"
    try:
        usual, others, special = json.loads(remembered.read_bytes())
    except (OSError, ValueError):
        usual, others, special = _discover(compiler, level)
        with replacing(remembered) as partial:
            partial.write_text(json.dumps([usual, others, special]))
    return Flags([tuple(each) for each in usual], [tuple(each) for each in others], special)


def _discover(compiler: Compiler, level: str) -> tuple[list[Alternatives], list[Alternatives], list[str]]:
    usual = [tuple(each for each in group if each != level) for group in _USUAL["any"] + _USUAL[compiler.family]]
    taken = {_subject(word) for group in usual for each in group for word in each.split()}
    listed = _listed_by_gcc(compiler, level) if compiler.family == "gcc" else _OF_CLANG
    others = [group for group in listed if _subject(group[0]) not in taken]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "t.c").write_text("int main(void) { return 0; }\n")

        def works(*words: str) -> bool:
            command = [compiler.command, level, "-Werror", *words, "-x", "c", "t.c", "-o", "t"]
            return subprocess.run(command, cwd=scratch, capture_output=True, check=False).returncode == 0

        def accepted(groups: list[Alternatives]) -> list[Alternatives]:
            if works("-c", *(word for group in groups for word in group[0].split())):
                return groups
            half = len(groups) // 2
            return accepted(groups[:half]) + accepted(groups[half:]) if half else []

        can_profile = works("-fprofile-generate") and (compiler.family == "gcc" or compiler.tool("llvm-profdata"))
        special = [flag for flag in (NATIVE, LTO) if works(flag)] + [PGO] * bool(can_profile)
        return accepted(usual), accepted(others), special


def _listed_by_gcc(compiler: Compiler, level: str) -> list[Alternatives]:
    groups: list[Alternatives] = []
    listing = _output([compiler.command, level, "-Q", "--help=optimizers", "--help=params"])
    for name, state in re.findall(r"^ +-f([\w-]+)\s+\[(en|dis)abled\]", listing, re.MULTILINE):
        if not _NOT_FOR_SPEED.search(name):
            groups.append((f"-f{'no-' * (state == 'en')}{name}",))
    for name, values, now in re.findall(r"^ +-f([\w-]+)=\[([\w|-]+)\][ \t]+(\w\S*)", listing, re.MULTILINE):
        if not _NOT_FOR_SPEED.search(name):
            groups.append(tuple(f"-f{name}={value}" for value in values.split("|") if value != now))
    for name, now in re.findall(r"^ +--param=([\w-]+)=[ \t]+([1-9]\d*)$", listing, re.MULTILINE):
        if name in _PARAMETERS:
            groups.append((f"--param={name}={int(now) * 4}", f"--param={name}={int(now) // 2}"))
    return groups


def _subject(flag: str) -> str:
    return flag.removeprefix("--param=").replace("-fno-", "-f").partition("=")[0]


def _output(command: list[str]) -> str:
    environment = users_environment() | {"LC_ALL": "C"}
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=environment, check=False
    ).stdout
