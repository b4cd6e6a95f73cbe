"""Which remedies are tried on a kernel, and in which order."""

import pytest

import tracetune
from tracetune.tuning.remedies.choosing import Candidate, candidates_for, check_requests
from tracetune.tuning.remedies.remedy import Bound, Kernel
from tracetune.tuning.toolchain.compilers import NATIVE, NO_FMA

KERNEL = Kernel(source="void kernel(void) {}", flags="-O2", compiler_family="gcc", cores=4)


@pytest.mark.parametrize(
    ("bound", "first_labels"),
    [
        (Bound.COMPUTE, ["OpenMP", "vectorisation", "unrolling"]),
        (Bound.MEMORY, ["blocking", "OpenMP", "vectorisation"]),
        (Bound.IO, []),
    ],
)
def test_the_class_decides_the_order(bound, first_labels):
    assert [candidate.label for candidate in candidates_for(KERNEL, bound)][:3] == first_labels


@pytest.mark.parametrize(
    ("remedy", "changes", "flags"),
    [
        ("openmp", {}, ["-ftree-parallelize-loops=4"]),
        ("openmp", {"source": "#pragma omp parallel for"}, ["-fopenmp"]),
        ("openmp", {"compiler_family": "clang"}, []),
        ("openmp", {"cores": 1}, []),
        ("block", {}, ["-floop-interchange -floop-nest-optimize"]),
        ("block", {"source": "i += TRACETUNE_BLOCK"}, ["-DTRACETUNE_BLOCK=64"]),
        ("block", {"compiler_family": "clang"}, []),
        ("vectorise", {}, [f"-O3 {NATIVE} {NO_FMA}"]),
        ("vectorise", {"flags": NATIVE}, []),
        ("unroll", {}, ["-funroll-loops"]),
        ("unroll", {"flags": "-O2 -funroll-loops"}, []),
        ("-DMINE=1", {}, ["-DMINE=1"]),
    ],
)
def test_a_remedy_suits_its_flags_to_the_kernel(remedy, changes, flags):
    candidates = candidates_for(KERNEL._replace(**changes), Bound.IO, [remedy])
    assert [candidate.flags for candidate in candidates] == flags


def test_a_new_optimisation_level_replaces_the_old_one():
    assert Candidate("", "-O3 -fa", 1).added_to("-O2 -fb") == "-fb -O3 -fa"
    assert Candidate("", "-fa", 1).added_to("-O2 -fb") == "-O2 -fb -fa"


def test_a_misspelt_remedy_is_refused():
    with pytest.raises(tracetune.UsageError, match="did you mean 'vectorise'"):
        check_requests(["vectorize"])
