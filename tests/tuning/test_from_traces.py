"""The experiment that a recording suggests."""

import tracetune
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
    (module := tmp_path / "kernels.f90").write_text(MODULE)
    (tmp_path / "main.f90").write_text(MAIN)
    program = build(tmp_path, "mpif90.openmpi", module, "main.f90", "-g", exact=False)
    trace = record(program, "7", launcher=["mpirun.openmpi", "--oversubscribe", "-n", "2"], threads=3)
    paths = list(table(trace, "time"))
    assert "main/MAIN__/MPI_Init" in paths and max(path.count("[libgfortran") for path in paths) == 1

    main = next(path for path in range(len(trace.paths)) if trace.path_name(path) == "MAIN__")
    found = for_function(trace, main, {})
    assert (found.sources, found.compiler, found.args) == (("kernels.f90", "main.f90"), "mpif90.openmpi", "7")
    assert (found.run, found.space.threads) == ("mpirun.openmpi --oversubscribe -n 2 {program} {args}", ("3",))
    assert tracetune.health(trace).set_index("check")["count"]["repaired_stacks"] == 0
