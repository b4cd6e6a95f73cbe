"""The corpus's programs, recorded here, against their Score-P traces."""

import re
import subprocess
from collections import Counter

import pytest

import tracetune
from tests.support.answers import opened
from tests.support.needs import need
from tests.support.recording import build, mpirun, record
from tests.support.sketch import table

# Each trace's program, ranks and threads.
RUNS = {
    "late_sender": ("late_sender", 4, 1),
    "late_receiver": ("late_receiver", 4, 1),
    "wrong_order": ("wrong_order", 4, 1),
    "collectives": ("collectives", 4, 1),
    "subcomm": ("subcomm", 4, 1),
    "halo": ("halo", 4, 1),
    "edge_cases": ("edge_cases", 4, 1),
    "jacobi_4": ("jacobi", 4, 1),
    "hybrid": ("hybrid", 2, 2),
    "fine_regions": ("fine_regions", 2, 2),
}
COUNTS = ("visits", "messages_sent", "bytes_sent", "messages_received", "bytes_received")
WAITS = (
    "late_sender",
    "late_sender_probe",
    "late_receiver",
    "wait_at_barrier",
    "wait_at_nxn",
    "late_broadcast",
    "early_reduce",
    "early_scan",
    "omp_wait",
)
# Only a tool that rewrites the source sees these constructs, and the line of a barrier.
UNSEEN = re.compile(r"/?!\$omp (for|master|single|single sblock|create task) @[^/]*|(?<=barrier) @[^/]*")
# The visits of those constructs, and of a polling loop, whose count depends on timing.
INCOMPARABLE_VISITS = re.compile(r"!\$omp (for|master|single|create)[^/]*$|halo_test/(MPI_Test|work)")


def by_path(trace, metric):
    """Returns the positive values, on the call paths that both tools can see."""
    values = Counter()
    for path, value in table(trace, metric).items():
        if metric != "visits" or not INCOMPARABLE_VISITS.search(path):
            values[UNSEEN.sub("", path)] += value or 0
    return Counter({path: value for path, value in values.items() if value > 0})


def check_counts(ours, theirs):
    for metric in COUNTS:
        assert by_path(ours, metric) == by_path(theirs, metric), metric
    assert tracetune.health(ours)["count"].sum() == 0


def check_waits(ours, theirs):
    """Ranks that share two cores delay each other, so only the places and rough sizes can agree."""
    for metric in WAITS:
        our_waits = by_path(ours, metric)
        for path, seconds in by_path(theirs, metric).items():
            if seconds > 0.015 and path != "main/MPI_Barrier":
                assert our_waits[path] > seconds / 5, (metric, path)


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@pytest.mark.parametrize("name", RUNS)
@pytest.mark.one_in(3)
def test_mpi_programs(corpus, tmp_path, name, mpi):
    source, ranks, threads = RUNS[name]
    program = build(tmp_path, f"mpicc.{mpi}", corpus / f"scorep/programs/{source}.c", "-fopenmp")
    ours = record(program, launcher=mpirun(mpi, ranks), threads=threads, throttle=False)
    theirs = opened(corpus / "scorep" / name)
    check_counts(ours, theirs)
    if name != "fine_regions":  # It has no planted waits.
        check_waits(ours, theirs)

    archive = tmp_path / "out/traces.otf2"
    tracetune.convert(ours, archive)
    printed = subprocess.run([need("otf2-print"), "-Werror", "--silent", archive], capture_output=True)
    assert (printed.returncode, printed.stderr) == (0, b"")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_openmp_imbalance(corpus, tmp_path, compiler):
    ours = record(build(tmp_path, compiler, corpus / "scorep/programs/omp_imbalance.c", "-fopenmp"), threads=4)
    theirs = opened(corpus / "scorep/omp_imbalance")
    check_counts(ours, theirs)
    check_waits(ours, theirs)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_openmp_tasks(corpus, tmp_path, compiler):
    ours = record(build(tmp_path, compiler, corpus / "scorep/programs/omp_tasks.c", "-fopenmp"), threads=4)
    our_visits = table(ours, "visits", "region")
    their_visits = table(opened(corpus / "scorep/omp_tasks"), "visits", "region")
    assert our_visits["work"] == their_visits["work"]
    assert our_visits["tree"] == their_visits["tree"]
    assert ours.header.repairs == 0
    assert sum(count for path, count in table(ours, "visits").items() if re.fullmatch(r"TASKS/[^/]*", path)) == 24
