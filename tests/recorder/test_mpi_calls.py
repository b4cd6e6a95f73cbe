"""No MPI call passes for computation, however the program has come by MPI."""

import shlex
import subprocess

import pytest

import tracetune
from tests.support.mpi import MPIS, Mpi
from tests.support.recording import PROGRAMS, build, visits
from tests.support.sketch import table
from tracetune.recorder.mpi_calls import declared_calls
from tracetune.traces.codes import OtherCollective, PartnerRole

PLUGIN = "#include <mpi.h>\nvoid meet(void) { MPI_Barrier(MPI_COMM_WORLD); }"
LOADS_MPI = """
#include <dlfcn.h>
int main(void) {
    void *plugin = dlopen("./plugin.so", RTLD_NOW | RTLD_LOCAL);
    ((int (*)(void *, void *))dlsym(plugin, "MPI_Init"))(0, 0);
    ((void (*)(void))dlsym(plugin, "meet"))();
    return ((int (*)(void))dlsym(plugin, "MPI_Finalize"))();
}
"""
OWN_WRAPPER = """
#include <mpi.h>
static int barriers;
int MPI_Barrier(MPI_Comm comm) { barriers++; return PMPI_Barrier(comm); }
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); MPI_Finalize(); return barriers - 1; }
"""


def recorded(mpi, program):
    target = program.with_suffix(".h5")
    command = [*mpi.launcher(2), program]
    assert tracetune.record(command, target, environment=mpi.environment, folder=program.parent) == 0
    return tracetune.open_trace(target)


@pytest.fixture(scope="module", params=MPIS)
def trace(request, tmp_path_factory):
    mpi = Mpi(request.param)
    program = mpi.build(tmp_path_factory.mktemp("calls"), PROGRAMS / "newer_calls.c", "-fno-optimize-sibling-calls")
    return recorded(mpi, program)


def test_calls_without_a_wrapper_of_their_own_are_timed(trace):
    assert visits(trace)["main/one_sided/MPI_Group_incl"] == 2
    assert table(trace, "mpi_time")["main/one_sided/MPI_Group_incl"] > 0
    assert tracetune.health(trace).set_index("check")["count"]["unmatched_collectives"] == 0


def test_one_sided_calls_name_their_partners(trace):
    partners = trace.partners
    entries = zip(partners.location, map(PartnerRole, partners.role), partners.peer, partners.bytes, strict=True)
    assert [(location, role.name, peer, size) for location, role, peer, size in entries] == [
        (0, "NEIGHBOUR", 1, 0),
        (0, "PUT", 1, 12),
        (0, "START_ACCESS", 1, 0),
        (0, "GET", 1, 8),
        (0, "COMPLETE_ACCESS", -1, 0),
        (0, "LOCK_EXCLUSIVE", 1, 0),
        (0, "UNLOCK_WINDOW", 1, 0),
        (1, "NEIGHBOUR", 0, 0),
        (1, "EXPOSE", 0, 0),
        (1, "AWAIT_ACCESS", -1, 0),
    ]
    fences = trace.collectives.take(trace.collectives.operation == OtherCollective.WINDOW_FENCE)
    assert fences.communicator.tolist() == [partners.communicator[1]] * 4


def test_mpi_io_has_its_bytes_and_its_collectives(trace):
    assert table(trace, "io_bytes_written")["main/files/MPI_File_write_at_all"] == 32
    assert table(trace, "io_bytes_read")["main/files/MPI_File_read_at"] == 8
    assert (trace.collectives.operation == OtherCollective.FILE).sum() == 6


@pytest.mark.parametrize("name", [name for name in MPIS if not Mpi(name).is_open_mpi])
def test_the_calls_of_mpi_4(tmp_path, name):
    mpi = Mpi(name)
    trace = recorded(mpi, mpi.build(tmp_path, PROGRAMS / "newer_calls.c", "-fno-optimize-sibling-calls"))
    assert (trace.sends.receive >= 0).all()
    assert sorted(trace.sends.bytes.tolist()) == [4, 4, 12, 12, 16]
    late_sender = table(trace, "late_sender")
    for path in ("large_counts/MPI_Sendrecv_c", "exchange/MPI_Wait", "partitioned/MPI_Wait"):
        assert late_sender[f"main/{path}"] > 0.005, path
    assert table(trace, "wait_at_nxn")["main/large_counts/MPI_Allgatherv_c"] > 0.005
    assert trace.collectives.bytes_sent[~trace.collectives.blocking].tolist() == [8] * 6


@pytest.mark.parametrize("name", MPIS)
def test_a_program_that_loads_mpi_itself(tmp_path, name):
    mpi = Mpi(name)
    mpi.build(tmp_path, PLUGIN, "-shared", "-fPIC", "-fno-optimize-sibling-calls").rename(tmp_path / "plugin.so")
    trace = recorded(mpi, build(tmp_path, "gcc", LOADS_MPI, "-ldl", "-fno-optimize-sibling-calls", exact=False))
    calls = {path: count for path, count in visits(trace).items() if "MPI_" in path}
    assert calls == {"main/MPI_Init": 2, "main/meet/MPI_Barrier": 2, "main/MPI_Finalize": 2}


def test_a_programs_own_wrapper_still_runs(tmp_path):
    mpi = Mpi("mpich")
    assert len(recorded(mpi, mpi.build(tmp_path, OWN_WRAPPER, "-Wl,-z,now")).collectives) == 2


@pytest.mark.parametrize("name", MPIS)
def test_every_call_of_the_header_is_listed(name):
    _, *flags = shlex.split(subprocess.check_output([Mpi(name).tool("mpicc"), "-show"], text=True))
    command = ["gcc", "-E", *(flag for flag in flags if flag.startswith("-I")), "-"]
    listed = declared_calls(subprocess.check_output(command, input="#include <mpi.h>\n", text=True))
    assert listed.count("\n") > 300
    assert "MAKES_COMMUNICATOR(Comm_dup, (long word0, long word1), (word0, word1), word1)\n" in listed
    assert "TIMED(Comm_free, (long word0), (word0))\n" in listed
    assert "Wtime" not in listed
