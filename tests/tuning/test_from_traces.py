"""The experiment that a recording suggests."""

import tracetune
from tests.support.needs import need
from tests.support.recording import build, record
from tests.support.sketch import table
from tracetune.tuning.from_traces import for_function

MODULE = """module kernels
contains
  subroutine relax(x)
    real(8) :: x
    do i = 1, 4000000; x = x * 0.5 + sin(x); end do
  end subroutine
end module
"""
MAIN = """program solver
  use mpi
  use kernels
  real(8) :: x = 1
  character(40) :: text
  call MPI_Init(i)
  do j = 1, 60000; write (text, *) x; end do
  call relax(x)
  call MPI_Finalize(i)
end program
"""


def test_a_sampled_fortran_run_reads_plainly_and_is_tuned_as_it_ran(tmp_path):
    need("gfortran")
    launcher = [need("mpirun.openmpi"), "--oversubscribe", "-n", "2"]
    (tmp_path / "kernels.f90").write_text(MODULE)
    (tmp_path / "main.f90").write_text(MAIN)
    program = build(tmp_path, need("mpif90.openmpi"), tmp_path / "kernels.f90", "main.f90", "-g", exact=False)
    trace = record(program, "7", launcher=launcher, threads=3)

    paths = list(table(trace, "time"))
    assert "main/MAIN__/MPI_Init" in paths
    assert max(path.count("[libgfortran") for path in paths) == 1
    assert tracetune.health(trace).set_index("check")["count"]["repaired_stacks"] == 0

    main = next(path for path in range(len(trace.paths)) if trace.path_name(path) == "MAIN__")
    experiment = for_function(trace, main, {})
    assert experiment.sources == ("kernels.f90", "main.f90")
    assert experiment.compiler == "mpif90.openmpi"
    assert experiment.args == "7"
    assert experiment.run == "mpirun.openmpi --oversubscribe -n 2 {program} {args}"
    assert experiment.space.threads == ("3",)
