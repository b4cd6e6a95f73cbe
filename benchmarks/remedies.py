"""Whether `tune`, with no configuration, finds the remedy of each test program that is slow for one reason."""

from collections.abc import Iterator
from pathlib import Path

import tracetune
from benchmarks.figures import Figure

_PROGRAMS = Path(__file__).parents[1] / "tests" / "programs"
_BUDGET_S = 40

# Those that flags or variables can mend with the same results, each with what its winner must have one of.
_REMEDIES = {
    "allocation/neighbours.cpp": ("LD_PRELOAD", "GLIBC_TUNABLES"),
    "allocation/queue.c": ("LD_PRELOAD", "GLIBC_TUNABLES"),
    "not_vectorised/lengths.c": ("-fno-math-errno",),
    "division/perspective.cpp": ("-march=native",),
    "page_faults/scratch.c": ("GLIBC_TUNABLES", "LD_PRELOAD"),
    "page_faults/temporaries.cpp": ("GLIBC_TUNABLES", "LD_PRELOAD"),
    "random_access/gather.c": ("hugetlb", "LD_PRELOAD"),
    "random_access/list.cpp": ("hugetlb", "LD_PRELOAD"),
    "random_access/lookup.c": ("hugetlb", "LD_PRELOAD"),
}


def run() -> Iterator[Figure]:
    found = 0
    for name, remedies in _REMEDIES.items():
        summary = tracetune.tune(_PROGRAMS / name, budget=_BUDGET_S)
        winner = " ".join([*summary["flags"], *map("=".join, summary["environment"].items())])
        used = [remedy for remedy in remedies if remedy in winner]
        found += summary["improved"] and bool(used)
        yield Figure(name, summary["speedup"], "×", detail=f"{' '.join(used)}; {summary['seconds']:.0f} s")
    yield Figure(f"remedies found, of {len(_REMEDIES)}", found, "", len(_REMEDIES), at_least=True)
