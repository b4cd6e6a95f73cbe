import pytest

from tracetune.readers.common.classify import activity_of
from tracetune.traces.codes import Activity


@pytest.mark.parametrize(
    ("name", "paradigm", "role", "activity"),
    [
        ("MPI_Allreduce", "user", "function", Activity.MPI),
        ("mpi_allreduce_", "user", "function", Activity.MPI),
        ("MPI_WAITALL", "", "", Activity.MPI),
        ("MPI_Setup_grid", "compiler", "function", Activity.USEFUL),
        ("mpi_setup", "user", "function", Activity.USEFUL),
        ("MPI_Datatypes::setup", "compiler", "function", Activity.USEFUL),
        ("MPI_File_read_at", "mpi", "function", Activity.MPI_IO),
        ("fwrite", "none", "file_io", Activity.IO),
        ("!$omp critical @a.c:1", "openmp", "critical", Activity.OPENMP),
        ("!$omp critical sblock @a.c:1", "openmp", "critical_sblock", Activity.USEFUL),
        ("!$omp for @barrier.c:1", "unknown", "unknown", Activity.USEFUL),
        ("omp_set_lock", "openmp", "wrapper", Activity.OPENMP),
        ("OpenMP implicit barrier", "user", "function", Activity.OPENMP),
        ("OpenMP Parallel", "user", "function", Activity.USEFUL),
        ("pthread_join", "pthread", "thread_wait", Activity.THREADS),
        ("worker", "pthread", "function", Activity.USEFUL),
        ("cudaMemcpy", "cuda", "wrapper", Activity.ACCELERATOR_API),
        ("TRACE BUFFER FLUSH", "measurement_system", "artificial", Activity.OVERHEAD),
    ],
)
def test_activity(name, paradigm, role, activity):
    assert activity_of(name, paradigm, role) == activity
