"""The optimisation flags that a search may try. `compilers.flags_of` keeps those that an installed compiler takes."""

import re

# A build takes at most one of a group of alternatives. One alternative may be several words.
Alternatives = tuple[str, ...]

# The flags that most often matter, the most promising first.
_USUAL_FOR_BOTH: list[Alternatives] = [
    ("-funroll-loops", "-fno-unroll-loops"),
    ("-mprefer-vector-width=512", "-mprefer-vector-width=256", "-mprefer-vector-width=128"),
    ("-O2", "-O3", "-Os"),
    ("-fno-tree-vectorize",),
    ("-falign-loops=64", "-falign-loops=32"),
    ("-falign-functions=64",),
    ("-fno-math-errno",),
    ("-fno-plt",),
]
_USUAL_BY_FAMILY: dict[str, list[Alternatives]] = {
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

# Clang cannot list its optimisations as GCC can, so they are named here. No version of Clang has all of them.
_CLANG_FLAGS = (
    "-fno-jump-tables",
    "-fno-inline-functions",
    "-freroll-loops",
    "-fno-strict-aliasing",
    "-fno-optimize-sibling-calls",
    "-fno-semantic-interposition",
    "-fno-omit-frame-pointer",
    "-mllvm -enable-loop-distribute",
    "-mllvm -enable-loopinterchange",
    "-mllvm -enable-unroll-and-jam",
    "-mllvm -enable-loop-flatten",
    "-mllvm -enable-gvn-hoist",
    "-mllvm -enable-gvn-sink",
    "-mllvm -enable-newgvn",
    "-mllvm -enable-loop-versioning-licm",
    "-mllvm -disable-lsr",
    "-mllvm -enable-partial-inlining",
    "-mllvm -extra-vectorizer-passes",
    "-mllvm -enable-misched=false",
    "-mllvm -disable-machine-licm",
    "-mllvm -enable-load-pre=false",
    "-mllvm -unroll-runtime=false",
    "-mllvm -vectorizer-maximize-bandwidth",
    "-mllvm -hot-cold-split",
    "-mllvm -enable-epilogue-vectorization=false",
    "-mllvm -enable-masked-interleaved-mem-accesses",
    "-mllvm -disable-tail-duplicate",
)

# The three kinds of line in GCC's listing, each below an example.
#   -ftree-pre    [enabled]
_GCC_SWITCH = re.compile(r"^ +-f([\w-]+)\s+\[(enabled|disabled)\]", re.MULTILINE)
#   -fira-region=[one|all|mixed]    one
_GCC_CHOICE = re.compile(r"^ +-f([\w-]+)=\[([\w|-]+)\][ \t]+(\w\S*)", re.MULTILINE)
#   --param=max-peeled-insns=    100
_GCC_PARAMETER = re.compile(r"^ +--param=([\w-]+)=[ \t]+([1-9]\d*)$", re.MULTILINE)

# GCC lists these as optimisations, but they change results, the ABI or the safety of a program, or write files.
_NOT_FOR_SPEED = re.compile(
    "math|cx-|signed-zeros|nans|single-precision|float-store|fp-|finite-loops|short-|pack-struct|reg-struct|wrapv|trapv"
    "|exception|unwind|data-races|stack-(prot|clash|check)|harden|profil|^branch-prob|vpt|var-tracking|statement-front"
    "|opt-info|optimization-record|delayed-branch|parallelize|gc-roots|rtti|threadsafe|strict-(enums|volatile)"
    "|nothrow|section-anchors|inline-atomics|dangerous|unreachable|patch|auto-var|stack-reuse|excess|assume|openmp"
)
# GCC has hundreds of numeric parameters. Only these are varied.
_VARIED_PARAMETERS = (
    "max-inline-insns-auto",
    "max-inline-insns-single",
    "inline-unit-growth",
    "early-inlining-insns",
    "max-unrolled-insns",
    "max-average-unrolled-insns",
    "max-completely-peel-times",
    "max-completely-peeled-insns",
    "max-peeled-insns",
    "max-unswitch-insns",
    "unroll-jam-max-unroll",
    "max-rtl-if-conversion-insns",
    "max-rtl-if-conversion-unpredictable-cost",
    "prefetch-latency",
    "vect-max-version-for-alias-checks",
)


def usual_flags(family: str, level: str) -> list[Alternatives]:
    """Returns the flags that most often matter for `gcc` or `clang`, without the level that the baseline has."""
    groups = _USUAL_FOR_BOTH + _USUAL_BY_FAMILY[family]
    return [tuple(flag for flag in group if flag != level) for group in groups]


def clang_flags() -> list[Alternatives]:
    return [(flag,) for flag in _CLANG_FLAGS]


def gcc_flags(listing: str) -> list[Alternatives]:
    """Returns the flags that change a setting in the listing of `gcc -Q --help=optimizers --help=params`."""
    groups: list[Alternatives] = []
    for name, state in _GCC_SWITCH.findall(listing):
        if not _NOT_FOR_SPEED.search(name):
            opposite = f"-fno-{name}" if state == "enabled" else f"-f{name}"
            groups.append((opposite,))
    for name, choices, current in _GCC_CHOICE.findall(listing):
        if not _NOT_FOR_SPEED.search(name):
            groups.append(tuple(f"-f{name}={choice}" for choice in choices.split("|") if choice != current))
    for name, current in _GCC_PARAMETER.findall(listing):
        if name in _VARIED_PARAMETERS:
            groups.append((f"--param={name}={int(current) * 4}", f"--param={name}={int(current) // 2}"))
    return groups


def without_options_of(usual: list[Alternatives], groups: list[Alternatives]) -> list[Alternatives]:
    """Returns the groups whose option is not already set by one of the usual flags."""
    usual_options: set[str] = set()
    for group in usual:
        for alternative in group:
            usual_options.update(_option_of(word) for word in alternative.split())
    return [group for group in groups if _option_of(group[0]) not in usual_options]


def _option_of(flag: str) -> str:
    """Returns what a flag sets, without its value: `-fivopts` for `-fno-ivopts`, and `size` for `--param=size=4`."""
    return flag.removeprefix("--param=").replace("-fno-", "-f").partition("=")[0]
