"""The corpus's programs, recorded here, against their Score-P traces."""

import re
import subprocess
from collections import Counter

import pytest

import tracetune
from tests.support.answers import opened
from tests.support.needs import need
from tests.support.recording import build, record
from tests.support.sketch import table

# The trace: its program, ranks and threads
RUNS = {
    **{name: (name, 4, 1) for name in ("late_sender", "late_receiver", "wrong_order", "collectives")},
    **{name: (name, 4, 1) for name in ("subcomm", "halo", "edge_cases")},
    "jacobi_4": ("jacobi", 4, 1),
    "hybrid": ("hybrid", 2, 2),
    "fine_regions": ("fine_regions", 2, 2),
}
WAITS = (
    *("late_sender", "late_sender_probe", "late_receiver", "wait_at_barrier", "wait_at_nxn", "late_broadcast"),
    *("early_reduce", "early_scan", "omp_wait"),
)
# Only a tool that rewrites the source sees these, and the line where a construct ends.
UNSEEN = re.compile(r"/?!\$omp (for|master|single|single sblock|create task) @[^/]*|(?<=barrier) @[^/]*")


def by_path(trace, metric):
    values = Counter()
    for path, value in table(trace, metric).items():
        if metric != "visits" or not re.search(
            r"!\$omp (for|master|single|create)[^/]*$|halo_test/(MPI_Test|work)", path
        ):
            values[UNSEEN.sub("", path)] += value or 0
    return +values


def check(ours, theirs):
    for metric in ("visits", "messages_sent", "bytes_sent", "messages_received", "bytes_received"):
        assert by_path(ours, metric) == by_path(theirs, metric), metric
    assert tracetune.health(ours)["count"].sum() == 0


def check_waits(ours, theirs):
    """Ranks that share two cores delay each other, so only the places and rough sizes can agree."""
    for metric in WAITS:
        found = by_path(ours, metric)
        for path, seconds in by_path(theirs, metric).items():
            if seconds > 0.015 and path != "main/MPI_Barrier":
                assert found[path] > seconds / 5, (metric, path)


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@pytest.mark.parametrize("name", RUNS)
@pytest.mark.one_in(3)
def test_mpi_programs(corpus, tmp_path, name, mpi):
    source, ranks, threads = RUNS[name]
    program = build(tmp_path, f"mpicc.{mpi}", corpus / f"scorep/programs/{source}.c", "-fopenmp")
    ours = record(program, launcher=[need(f"mpirun.{mpi}"), "-n", str(ranks)], threads=threads, throttle=False)
    check(ours, opened(corpus / "scorep" / name))
    if name != "fine_regions":  # it has none planted
        check_waits(ours, opened(corpus / "scorep" / name))
    tracetune.convert(ours, tmp_path / "out/traces.otf2")
    printed = subprocess.run(
        [need("otf2-print"), "-Werror", "--silent", tmp_path / "out/traces.otf2"], capture_output=True
    )
    assert (printed.returncode, printed.stderr) == (0, b"")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_openmp_programs(corpus, tmp_path, compiler):
    ours = record(build(tmp_path, compiler, corpus / "scorep/programs/omp_imbalance.c", "-fopenmp"), threads=4)
    theirs = opened(corpus / "scorep/omp_imbalance")
    check(ours, theirs)
    check_waits(ours, theirs)
    tasks = record(build(tmp_path, compiler, corpus / "scorep/programs/omp_tasks.c", "-fopenmp"), threads=4)
    expected, visits = table(opened(corpus / "scorep/omp_tasks"), "visits", "region"), table(tasks, "visits", "region")
    assert (visits["work"], visits["tree"], tasks.header.repairs) == (expected["work"], expected["tree"], 0)
    assert sum(count for path, count in table(tasks, "visits").items() if re.fullmatch(r"TASKS/[^/]*", path)) == 24
