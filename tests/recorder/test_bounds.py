"""A long run's recording stays bounded: by time, by the program's own wish, and by size."""

import pytest

import tracetune
from tests.support.recording import PROGRAMS, build, mpirun, record, times_by_path, visits
from tests.support.sketch import table
from tracetune.recorder.building import INCLUDE

COMMON = """
#include <time.h>
#include <tracetune.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec * 1e-9; }
#define BUSY(seconds) for (double end = now() + (seconds); now() < end;) {}
#define PHASE(name) __attribute__((noinline)) void name(double seconds) { BUSY(seconds) }
PHASE(early) PHASE(middle) PHASE(late)
"""
PHASES = """
int main(void) {
#pragma omp parallel num_threads(2)
    {
        for (int i = 0; i < 50; i++) early(0.01);
        for (int i = 0; i < 150; i++) {
            middle(0.01);
#pragma omp barrier
        }
        for (int i = 0; i < 50; i++) late(0.01);
    }
}
"""
SWITCHES = """
int main(void) {
    early(0.1);
    for (int i = 0; i < 3; i++) {
        tracetune_start();
        middle(0.1);
        tracetune_stop();
        late(0.1);
    }
}
"""
# The ranks start and stop at other steps. A message has as many bytes as the number of its step.
OUT_OF_STEP = """
#include <mpi.h>
int main(void) {
    int rank;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Init(0, 0);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    char data[16] = "";
    for (int step = 1; step <= 12; step++) {
        if (rank == 1) MPI_Irecv(data, 16, MPI_CHAR, MPI_ANY_SOURCE, 0, comm, &request);
        if (step == (rank ? 2 : 4) || step == 9) tracetune_start();
        if (step == (rank ? 6 : 8)) tracetune_stop();
        if (rank == 0) MPI_Send(data, step, MPI_CHAR, 1, 0, comm);
        else MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Bcast(data, step, MPI_CHAR, 0, comm);
    }
    MPI_Finalize();
}
"""


def built(folder, main, *flags, compiler="gcc", exact=True):
    return build(folder, compiler, COMMON + main, f"-I{INCLUDE}", "-ldl", *flags, exact=exact)


@pytest.mark.parametrize("exact", [True, False])
def test_a_delay_and_a_duration(tmp_path, exact):
    trace = record(built(tmp_path, PHASES, "-g", "-fopenmp", exact=exact), delay_s=1.0, duration_s=0.5)
    assert trace.seconds(trace.duration) == pytest.approx(0.5, abs=0.1)
    assert {"middle"} == {"early", "middle", "late"} & set(trace.names)
    assert all(path.startswith("main/!$omp parallel") for path in times_by_path(trace) if "middle" in path)
    assert (trace.header.repairs, len(trace.locations), trace.locations.damaged.any()) == (0, 2, False)


@pytest.mark.parametrize("exact", [True, False])
def test_the_program_starts_and_stops_and_the_pauses_are_in_no_factor(tmp_path, exact):
    trace = record(built(tmp_path, SWITCHES, exact=exact), paused=True)
    assert {"middle"} == {"early", "middle", "late"} & set(trace.names)
    times = table(trace, "inclusive_time")
    assert times["main"] == pytest.approx(0.3, abs=0.06)
    assert times["[not recorded]"] == pytest.approx(0.2, abs=0.06)
    assert tracetune.metrics(trace).parallel_efficiency[0] > 0.95


def test_a_recording_that_never_begins_says_so(tmp_path):
    with pytest.raises(tracetune.FileError, match="never began"):
        record(built(tmp_path, "int main(void) { early(0.01); }"), delay_s=100)


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_ranks_that_pause_at_other_points_keep_their_pairs(tmp_path, mpi):
    trace = record(built(tmp_path, OUT_OF_STEP, compiler=f"mpicc.{mpi}"), launcher=mpirun(mpi, 2), paused=True)
    steps_on_both = [4, 5, 9, 10, 11, 12]
    assert trace.sends.bytes.tolist() == trace.receives.bytes[trace.sends.receive].tolist() == steps_on_both
    calls = trace.collectives
    assert (calls.bytes_sent + calls.bytes_received).tolist() == 2 * steps_on_both


def test_the_size_limit_says_when_it_was_reached(tmp_path):
    trace = record(build(tmp_path, "gcc", PROGRAMS / "tiny.c"), throttle=False, max_size_mb=0.25)
    assert 5000 < visits(trace)["main/outer/tiny"] < 2**18 / 16 * 1.2
    assert any("The limit of --max-size was reached after" in warning for warning in trace.header.warnings)
    assert (trace.header.repairs, trace.locations.damaged.any()) == (0, False)
