"""Job scripts, several nodes, ranks without the recorder, and a recorder for each rank."""

import os
import shlex
import subprocess
import sys

import pytest

import tracetune
from tests.support.mpi import MPIS, Mpi
from tests.support.needs import need
from tests.support.recording import PROGRAMS, build, visits
from tests.support.sketch import table

RECORD = [sys.executable, "-m", "tracetune", "record"]

# Rank 1 comes 0.2 s late.
LATE = r"""
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
__attribute__((constructor)) static void announce(void) { puts("started"); }
int main(int count, char **arguments) {
    int rank, sum;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) usleep(200000);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("sum %d\n", sum);
    MPI_Finalize();
}
"""

# Makes the folder seem to be on NFS, and logs what is synced.
NFS = r"""
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>
int statfs(const char *path, struct statfs *system) { system->f_type = 0x6969; return 0; }
int fdatasync(int file) {
    char link[64], name[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, name, sizeof name - 1) > 0) dprintf(2, "synced %s\n", name);
    return 0;
}
"""


@pytest.fixture(params=MPIS)
def mpi(request):
    return Mpi(request.param)


def run(command, folder, environment):
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert not list(folder.glob("*.recording"))
    return result


def assert_has_both_ranks(file):
    trace = tracetune.open_trace(file)
    assert trace.processes.name == ["Rank 0", "Rank 1"]
    assert table(trace, "wait_at_nxn", "location")[0, 0] == pytest.approx(0.2, abs=0.08)
    return trace


def on_two_hosts(folder, mpi, ranks):
    """Runs a job script there, whose mpirun has these arguments after those for the hosts."""
    for program in ("ip", "nsenter", "hostname", "mount"):
        need(program)
    if subprocess.run([need("unshare"), "-Urn", "--time", need("true")], capture_output=True).returncode:
        pytest.skip("user namespaces are not permitted")
    if mpi.is_open_mpi:
        agent = "plm_rsh_agent" if mpi.name == "openmpi" else "plm_ssh_agent"
        hosts = f"--mca {agent} $PWD/agent --mca btl self,tcp --map-by node -H 10.9.0.1:1,10.9.0.2:1"
    else:
        hosts = "-launcher ssh -launcher-exec $PWD/agent -localhost 10.9.0.1 -hosts 10.9.0.1,10.9.0.2"
    (folder / "job.sh").write_text(f"{mpi.tool('mpirun')} {hosts} {ranks}\n")
    command = ["unshare", "-Urnum", "sh", PROGRAMS / "two_hosts.sh", *RECORD, "--", "sh", "job.sh"]
    return run(command, folder, mpi.environment | {"UCX_TLS": "self,tcp", "FI_PROVIDER": "tcp"})


def test_a_job_script_on_two_hosts(tmp_path, mpi):
    result = on_two_hosts(tmp_path, mpi, f"-n 2 {mpi.build(tmp_path, LATE)}")
    assert sorted(result.stdout.splitlines()) == ["started", "started", "sum 1", "sum 1"]
    trace = assert_has_both_ranks(tmp_path / "trace.h5")
    assert trace.machines.name == ["first", "second"]
    assert trace.seconds(trace.duration) < 60
    assert "clocks" not in result.stderr


def test_a_rank_without_the_recorder_holds_nobody_up(tmp_path, mpi):
    program = mpi.build(tmp_path, LATE)
    result = on_two_hosts(tmp_path, mpi, f"-n 1 {program} : -n 1 env -u LD_PRELOAD {program}")
    assert result.stdout.count("sum 1") == 2
    assert "Only 1 of 2 ranks were recorded" in result.stderr


@pytest.mark.parametrize("mpi", MPIS[:2], indirect=True)
def test_several_programs_in_a_job_and_several_jobs_in_a_script(tmp_path, mpi):
    program = str(mpi.build(tmp_path, LATE))
    (tmp_path / "trace-job3.h5").write_text("the user's own")
    jobs = [[*mpi.launcher(1), program, ":", "-n", "1", program], [*mpi.launcher(2), program], [program]]
    script = "; ".join(map(shlex.join, jobs))
    run([*RECORD, "--", "sh", "-c", script], tmp_path, mpi.environment)
    assert_has_both_ranks(tmp_path / "trace.h5")
    assert assert_has_both_ranks(tmp_path / "trace-job2.h5").header.about["Job"] == "2 of 3"
    assert len(tracetune.open_trace(tmp_path / "trace-job3-new.h5").processes) == 1
    assert (tmp_path / "trace-job3.h5").read_text() == "the user's own"


def test_a_launcher_that_is_told_which_variables_to_pass(tmp_path, mpi):
    options = ["--mca", "mca_base_env_list", "HOME"] if mpi.is_open_mpi else ["-genvlist", "UCX_TLS"]
    launcher = mpi.launcher(2)
    run([*RECORD, "--", launcher[0], *options, *launcher[1:], mpi.build(tmp_path, LATE)], tmp_path, mpi.environment)
    assert_has_both_ranks(tmp_path / "trace.h5")


def test_the_programs_own_arguments_stay_as_they_are(tmp_path, mpi):
    words = ["-envlist", "x", "-x", "LD_PRELOAD=y", "--export=z"]
    result = run([*RECORD, "--", *mpi.launcher(1), "printf", "%s ", *words], tmp_path, mpi.environment)
    assert result.stdout.split() == words


def test_a_recorder_for_each_rank(tmp_path, mpi):
    result = run([*mpi.launcher(2), *RECORD, "-o", "run", "--", mpi.build(tmp_path, LATE)], tmp_path, mpi.environment)
    assert result.stderr.count("recorded run.h5") == 1
    assert_has_both_ranks(tmp_path / "run")


def test_slurms_tasks_make_one_trace_also_if_one_begins_after_the_other_has_ended(tmp_path):
    program = build(tmp_path, "gcc", "int main(void) { return 0; }")
    step = os.environ | {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    command = [*RECORD, "-o", "run", "--", program]
    with subprocess.Popen(command, cwd=tmp_path, env=step | {"SLURM_PROCID": "0"}) as first:
        while first.poll() is None and not list(tmp_path.glob("*/recorders/0.done")):
            pass
        subprocess.run(command, cwd=tmp_path, env=step | {"SLURM_PROCID": "1"}, check=True)
    assert visits(tracetune.open_trace(tmp_path / "run.h5")) == {"main": 2}


def test_files_on_a_network_file_system_are_synced(tmp_path):
    stand_in = build(tmp_path, "gcc", NFS, "-shared", "-fPIC", exact=False).rename(tmp_path / "nfs.so")
    program = build(tmp_path, "gcc", 'int main(void) {\n#pragma omp parallel num_threads(2)\n__asm__("");}', "-fopenmp")
    result = run([*RECORD, "--", program], tmp_path, os.environ | {"LD_PRELOAD": str(stand_in)})
    synced = [line.rpartition(".")[2] for line in result.stderr.splitlines() if line.startswith("synced")]
    assert sorted(synced) == ["process", "thread", "thread"]
