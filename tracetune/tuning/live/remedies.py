"""The rebuilds that may help a kernel of each class."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracetune.basics.errors import unknown_name
from tracetune.tuning.experiments.experiment import flag_words
from tracetune.tuning.live.bounds import COMPUTE, IO, MEMORY
from tracetune.tuning.toolchain.compilers import NATIVE, NO_FMA, Compiler

_FOR = {COMPUTE: ("openmp", "vectorise", "unroll"), MEMORY: ("block", "openmp", "vectorise"), IO: ()}
NAMES = ("openmp", "vectorise", "block", "unroll")
_OWN_GAIN, _THREAD_EFFICIENCY = 1.5, 0.9


@dataclass(frozen=True)
class Remedy:
    name: str
    flags: str
    gain: float  # that is hoped for in the kernel

    def added_to(self, flags: str) -> str:
        """Only the last optimisation level counts, so an earlier one goes."""
        has_level = any(each.startswith("-O") for each in self.flags.split())
        return " ".join([*(each for each in flags.split() if not (has_level and each.startswith("-O"))), self.flags])


def check_names(chosen: Sequence[str]) -> None:
    for name in (each for each in chosen if each not in NAMES and not each.startswith("-")):
        raise unknown_name("remedy", name, NAMES)
    for flags in chosen:
        flag_words(flags)


def remedies(
    bound: str, chosen: Sequence[str], compiler: Compiler, source: str, flags: str, cores: int
) -> list[Remedy]:
    """`chosen` are names, or flags of the user's. `flags` are those that the kernel has already."""
    is_gcc = compiler.family == "gcc"
    threads = "-fopenmp" if "omp " in source else f"-ftree-parallelize-loops={cores}" * is_gcc
    tiles = (
        "-DTRACETUNE_BLOCK=64" if "TRACETUNE_BLOCK" in source else "-floop-interchange -floop-nest-optimize" * is_gcc
    )
    known = {
        "openmp": Remedy("OpenMP", threads * (cores > 1), 1 + (cores - 1) * _THREAD_EFFICIENCY),
        "vectorise": Remedy("vectorisation", f"-O3 {NATIVE} {NO_FMA}" * (NATIVE not in flags), 1.5),
        "block": Remedy("blocking", tiles, 1.5),
        "unroll": Remedy("unrolling", "-funroll-loops", 1.1),
    }
    found = [known.get(name) or Remedy(name, name, _OWN_GAIN) for name in (chosen or _FOR[bound])]
    return [each for each in found if each.flags and not set(each.flags.split()) <= set(flags.split())]
