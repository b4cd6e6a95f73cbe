"""MPI programs, with Open MPI and MPICH. test_against_scorep.py has the usual calls."""

import os
import subprocess

import pytest

import tracetune
from tests.support.needs import need
from tests.support.recording import EXAMPLES, MPI_ENVIRONMENT, PROGRAMS, build, mpirun, record
from tests.support.sketch import table


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@pytest.mark.parametrize(("module", "request_type"), [("mpi", "integer"), ("mpi_f08", "type(MPI_Request)")])
def test_fortran(tmp_path, mpi, module, request_type):
    need("gfortran")
    flags = (f"-DMPI_MODULE={module}", f"-DREQUEST_TYPE={request_type}", "-fno-inline")
    trace = record(build(tmp_path, f"mpif90.{mpi}", PROGRAMS / "ring.F90", *flags), launcher=mpirun(mpi, 2))
    received = {path: size for path, size in table(trace, "bytes_received").items() if size}
    assert received == {"main/MAIN__/phase/kernels::pass_on/MPI_Wait": 20}
    assert len(trace.collectives) == 2
    assert tracetune.health(trace)["count"].sum() == 0


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_unusual_requests_of_a_program_that_was_not_rebuilt(tmp_path, mpi):
    trace = record(build(tmp_path, f"mpicc.{mpi}", PROGRAMS / "requests.c", exact=False), launcher=mpirun(mpi, 2))
    received = {key: size for key, size in table(trace, "bytes_received", "callpath,location").items() if size}
    assert received == {("main/MPI_Wait", 1, 0): 24, ("main/MPI_Mrecv", 0, 0): 12}
    assert (trace.sends.receive >= 0).all()
    assert trace.collectives.blocking.tolist() == [False, False]


def test_a_rank_with_another_clock_is_aligned(tmp_path):
    shifted = [need("unshare"), "--time", "--monotonic", "5000", "--fork"]
    if subprocess.run([*shifted, need("true")], capture_output=True).returncode:
        pytest.skip("time namespaces are not permitted")
    program = build(tmp_path, "mpicc.mpich", EXAMPLES / "stencil.c", "-DUSE_MPI")
    first_rank = [*mpirun("mpich", 1), program, "64", "20"]
    trace = record(program, "64", "20", launcher=[*first_rank, ":", "-n", "1", *shifted])
    assert trace.seconds(trace.duration) < 60
    assert tracetune.health(trace).set_index("check").seconds["clock_violations"] < 1e-3


def test_all_versions_of_the_stencil_agree(tmp_path):
    def output(compiler, *flags, launcher=()):
        command = [*launcher, build(tmp_path, compiler, EXAMPLES / "stencil.c", *flags, exact=False), "60", "90"]
        return subprocess.run(command, check=True, capture_output=True, env=os.environ | MPI_ENVIRONMENT).stdout

    serial = output("gcc")
    assert output("gcc", "-fopenmp") == serial
    assert output("mpicc.openmpi", "-DUSE_MPI", launcher=mpirun("openmpi", 3)) == serial
