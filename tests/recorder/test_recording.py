"""Sampling, exact calls, and programs that behave badly."""

import os
import platform
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import tracetune
from tests.support.command import run
from tests.support.needs import need
from tests.support.recording import EXAMPLES, MPI_ENVIRONMENT, build, record
from tests.support.sketch import table
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.charts.source import by_line
from tracetune.analyses.selection.selection import Scope
from tracetune.readers.recording.counters import scaled
from tracetune.readers.recording.layout import Record, Subject
from tracetune.recorder.building import INCLUDE, SOURCES

HEAD = """#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#define FN __attribute__((noinline))
static volatile double sink;
FN void spin(long steps) { while (steps--) sink += 1; }
"""


def visits(trace):
    return {path: count for path, count in table(trace, "visits").items() if count}


def shares(trace):
    """Not `main`: a busy system takes the core away at the readings of counters, which fall there."""
    times = {name: seconds for name, seconds in table(trace, "time", "region").items() if name != "main"}
    return {name: seconds / sum(times.values()) for name, seconds in times.items()}


def test_the_reader_has_the_run_times_codes():
    header = (SOURCES / "runtime.h").read_text()
    for kind in (Record, Subject):
        listed = re.search(rf"enum {kind.__name__.lower()} {{(.*?)}}", header, re.DOTALL)[1]
        assert re.findall(r"\w+", listed) == [each.name for each in kind]


def test_samples_agree_with_exact_calls(tmp_path):
    flags = ("-O3", "-g", "-fomit-frame-pointer", "-lm")
    programs = [build(tmp_path, "gcc", EXAMPLES / "spmv.c", *flags, exact=each) for each in (False, True)]
    for _ in range(6):  # a neighbour on the core changes the true shares from run to run; a bias would stay
        sampled, exact = (record(program, "100000", "700", rate=1000) for program in programs)
        gap = max(abs(shares(sampled)[name] - shares(exact)[name]) for name in ("multiply", "norm", "divide"))
        if gap < 0.05:
            break
    assert gap < 0.05
    assert "main/multiply" in table(sampled) and table(sampled, "visits")["main/multiply"] is None
    assert "estimates" in tracetune.profile(sampled, "time").attrs["caveats"]["time"]
    lines = by_line(Profile(sampled, Scope()), find_metric(sampled, "time"))
    _, hottest = lines.places[int(lines.values.argmax())]
    assert "m->first[row + 1]" in (EXAMPLES / "spmv.c").read_text().splitlines()[hottest - 1]


FORBID_PERF = """#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &(struct sock_fprog){4, rules})) return 9;
    return execv(argv[1], argv + 1);
}"""
NAPS = (
    HEAD
    + """FN int nap(void) { struct timespec length = {0, 3000000}; return nanosleep(&length, 0) + (int)(sink * 0); }
int main(void) { for (int i = 0; i < 100; i++) { spin(1500000); if (nap()) return 1; } }"""
)


@pytest.mark.parametrize("perf_is_allowed", [True, False])
def test_sleeps_are_whole_and_counters_are_read(tmp_path, perf_is_allowed):
    program, launcher = build(tmp_path, "gcc", NAPS, exact=False), []
    if not perf_is_allowed:
        (tmp_path / "guard").mkdir()
        launcher = [build(tmp_path / "guard", "gcc", FORBID_PERF, exact=False).rename(tmp_path / "env")]
    trace = record(program, launcher=launcher, rate=1000)
    assert table(trace)["main/nap"] >= 0.29 and table(trace)["main/spin"] > 0.02
    totals = tracetune.profile(trace, "cpu_time,context-switches,resident_memory", "location").iloc[0]
    assert 0.02 < totals.cpu_time < trace.seconds(trace.duration) - 0.29
    assert totals["context-switches"] >= 100 and totals.resident_memory > 1e5
    if not perf_is_allowed:
        assert any("perf_event_open is not permitted" in each for each in trace.header.warnings)
    elif "task-clock" in trace.counters.name:
        # Unlike the CPU time, it includes what a hypervisor takes away.
        assert totals.cpu_time / 2 < table(trace, "task-clock", "location")[0, 0] < trace.seconds(trace.duration) - 0.2


def test_a_multiplexed_counter_is_scaled():
    count, enabled, running = np.array([[0, 50, 50, 80], [0, 10, 20, 30], [0, 5, 5, 10]])
    assert scaled(count, enabled, running).tolist() == [0, 100, 160, 220]


THROWS = """#include <stdexcept>
#include <csetjmp>
#include <tracetune.h>
#define FN __attribute__((noinline))
static volatile int sink; static std::jmp_buf back;
namespace deep {
FN void thrower(int n) { volatile char room[300]; room[0] = 1; if (n == sink) throw std::runtime_error("x"); }
}
FN void middle() { TRACETUNE_SCOPE("marked"); deep::thrower(0); sink = sink; }
FN void jumper() { std::longjmp(back, 1); }
FN double after(double a, long double b) { return a * 2 + (double)b + sink; }
int main() {
    double sum = 0;
    for (int i = 0; i < 3; i++) { try { middle(); } catch (const std::exception &) { sum += after(i, 0.5L); } }
    if (!setjmp(back)) jumper();
    return after(1, 1) != 3;
}"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_exceptions_and_jumps_leave_the_stack_right(tmp_path, compiler):
    program = build(tmp_path, compiler, THROWS, ending=".cpp")
    subprocess.run([program], check=True)
    trace = record(program)
    assert {path: count for path, count in visits(trace).items() if path.startswith("main")} == {
        "main": 1,
        "main/middle()": 3,
        "main/middle()/marked": 3,
        "main/middle()/marked/deep::thrower(int)": 3,
        "main/jumper()": 1,
        "main/after(double, long double)": 4,
    }
    assert trace.header.repairs == 0


TINY = (
    HEAD
    + """static inline int inlined(int i) { return i * 3; }
FN void tiny(int i) { sink += inlined(i); }
FN void outer(void) { for (int i = 0; i < 50000; i++) tiny(i); spin(5); }
int main(void) { outer(); }"""
)


def test_throttling_filters_and_flushes(tmp_path):
    program = build(tmp_path, "gcc", TINY)
    throttled = record(program)
    assert visits(throttled)["main/outer/tiny"] < 50000 and "tiny" in throttled.header.warnings[0]
    flushed = visits(record(program, throttle=False, buffer_mb=0.05))
    assert flushed["main/outer/tiny"] == 50000 and sum(n for path, n in flushed.items() if "flush" in path) > 10
    assert not any("inlined" in path for path in flushed)
    assert visits(record(program, exclude=["t*", "outer"])) == {"main": 1, "main/spin": 1}
    assert visits(record(build(tmp_path, "clang", TINY, include=["outer", "sp?n"]))) == {"outer": 1, "outer/spin": 1}


def test_marked_regions_in_a_sampled_program(tmp_path):
    source = f'#include <tracetune.h>\n{HEAD}int main(void) {{ tracetune_begin("hot"); spin(9e7); tracetune_end(); }}'
    trace = record(build(tmp_path, "gcc", source, f"-I{INCLUDE}", "-ldl", exact=False))
    assert visits(trace) == {"main/hot": 1} and shares(trace)["spin"] > 0.5 and "main/hot/spin" in table(trace)


THREADS = (
    HEAD
    + """#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
FN void *worker(void *unused) { pthread_mutex_lock(&lock); pthread_mutex_unlock(&lock); return unused; }
FN void save(void) { static char data[5000]; int file = open("data", O_RDWR | O_CREAT, 0600);
    if (write(file, data, 5000) + pread(file, data, 3000, 0) != 8000) exit(1); }
int main(void) {
    pthread_t thread;
    pthread_mutex_lock(&lock); pthread_create(&thread, 0, worker, 0); usleep(200000); pthread_mutex_unlock(&lock);
    pthread_join(thread, 0); save();
    if (!fork()) { spin(9); exit(0); }
    wait(0);
}"""
)


def test_threads_files_and_forks(tmp_path):
    trace = record(build(tmp_path, "gcc", THREADS, "-pthread"))
    assert (len(trace.processes), len(trace.locations)) == (2, 3)
    assert table(trace, "thread_sync_time")["worker/pthread_mutex_lock"] > 0.05
    assert (table(trace, "io_bytes_written")["main/save/write"], table(trace, "io_bytes_read")["main/save/pread"]) == (
        5000,
        3000,
    )
    assert table(trace, "visits", "callpath,location")["main/spin", 1, 0] == 1


FORTRAN = """module kernels
contains
  subroutine pass_on(rank)
    use %s
    integer :: rank, data(5), error
    %s :: request
    if (rank == 0) call MPI_Send(data, 5, MPI_INTEGER, 1, 7, MPI_COMM_WORLD, error)
    if (rank == 1) call MPI_Irecv(data, 5, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, request, error)
    if (rank == 1) call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Allreduce(MPI_IN_PLACE, data, 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end subroutine
end module
program ring
  use %s
  use kernels
  integer :: rank, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call tracetune_begin("phase")
  call pass_on(rank)
  call tracetune_end()
  call MPI_Finalize(error)
end program
"""


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@pytest.mark.parametrize(("module", "handle"), [("mpi", "integer"), ("mpi_f08", "type(MPI_Request)")])
def test_fortran(tmp_path, mpi, module, handle):
    program = build(tmp_path, f"mpif90.{mpi}", FORTRAN % (module, handle, module), "-fno-inline", ending=".f90")
    trace = record(program, launcher=[f"mpirun.{mpi}", "-n", "2"])
    received = {path: count for path, count in table(trace, "bytes_received").items() if count}
    assert received == {"main/MAIN__/phase/kernels::pass_on/MPI_Wait": 20}
    assert (len(trace.collectives), tracetune.health(trace)["count"].sum()) == (2, 0)


REQUESTS = """#include <mpi.h>
int main(int argc, char **argv) {
    int rank, data[9] = {0}; MPI_Request kept, other; MPI_Message message; MPI_Comm half, across;
    MPI_Init(&argc, &argv); MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank) MPI_Recv_init(data, 9, MPI_INT, 0, 1, MPI_COMM_WORLD, &kept);
    else MPI_Send_init(data, 2, MPI_INT, 1, 1, MPI_COMM_WORLD, &kept);
    for (int i = 0; i < 3; i++) { MPI_Start(&kept); MPI_Wait(&kept, MPI_STATUS_IGNORE); }
    MPI_Wait(&kept, MPI_STATUS_IGNORE);
    MPI_Irecv(data, 9, MPI_INT, 1 - rank, 99, MPI_COMM_WORLD, &other);
    MPI_Cancel(&other); MPI_Wait(&other, MPI_STATUS_IGNORE);
    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &half); MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank, 5, &across);
    if (rank) MPI_Send(data, 3, MPI_INT, 0, 2, across);
    if (!rank) MPI_Mprobe(0, 2, across, &message, MPI_STATUS_IGNORE);
    if (!rank) MPI_Mrecv(data, 9, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Ibarrier(MPI_COMM_WORLD, &other); MPI_Wait(&other, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}"""


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_unusual_requests_of_a_program_that_was_not_rebuilt(tmp_path, mpi):
    trace = record(build(tmp_path, f"mpicc.{mpi}", REQUESTS, exact=False), launcher=[f"mpirun.{mpi}", "-n", "2"])
    received = {key: count for key, count in table(trace, "bytes_received", "callpath,location").items() if count}
    assert received == {("main/MPI_Wait", 1, 0): 24, ("main/MPI_Mrecv", 0, 0): 12}
    assert (trace.sends.receive >= 0).all() and trace.collectives.blocking.tolist() == [False] * 2


def test_a_rank_with_another_clock_is_aligned(tmp_path):
    shifted = [need("unshare"), "--time", "--monotonic", "5000", "--fork"]
    if subprocess.run([*shifted, "true"], capture_output=True).returncode:
        pytest.skip("time namespaces are not permitted")
    program = build(tmp_path, "mpicc.mpich", EXAMPLES / "stencil.c", "-DUSE_MPI")
    trace = record(
        program, "64", "20", launcher=["mpirun.mpich", "-n", "1", program, "64", "20", ":", "-n", "1", *shifted]
    )
    assert trace.seconds(trace.duration) < 60
    assert tracetune.health(trace).set_index("check").seconds["clock_violations"] < 1e-3


def test_all_versions_of_the_stencil_agree(tmp_path):
    def output(compiler, *flags, launcher=()):
        command = [*launcher, build(tmp_path, compiler, EXAMPLES / "stencil.c", *flags, exact=False), "60", "90"]
        return subprocess.run(command, check=True, capture_output=True, env=os.environ | MPI_ENVIRONMENT).stdout

    assert (
        output("gcc")
        == output("gcc", "-fopenmp")
        == output("mpicc.openmpi", "-DUSE_MPI", launcher=["mpirun.openmpi", "-n", "3"])
    )


ENDS = (
    HEAD
    + """FN void last(char how) {
    puts(getenv("OPENBLAS_NUM_THREADS") ? "leaked" : "out"); fputs("err\\n", stderr); fflush(0);
    if (how == 'e') exit(7);
    if (how == 'w') pause();
    raise(how == 'k' ? SIGKILL : SIGSEGV);
}
int main(int argc, char **argv) { spin(9); last(*argv[1]); return 0; }"""
)


@pytest.mark.parametrize(("how", "status"), [("exit", 7), ("kill", -9), ("crash", -11), ("wait", -15)])
def test_output_status_and_signals_pass_through(tmp_path, how, status):
    command = [sys.executable, "-m", "tracetune", "record", "-o", "t.h5", "--", build(tmp_path, "gcc", ENDS), how]
    environment = {key: value for key, value in os.environ.items() if key != "OPENBLAS_NUM_THREADS"}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        assert child.stdout.readline() == b"out\n"
        if how == "wait":
            time.sleep(0.1)
            child.send_signal(signal.SIGTERM)
        output, errors = child.communicate(timeout=100)
    assert (child.returncode, output, b"err\n" in errors) == (status, b"", True)
    assert (b"did not exit normally" in errors) == (how != "exit")
    assert visits(tracetune.open_trace(tmp_path / "t.h5")) == {"main": 1, "main/spin": 1, "main/last": 1}
    assert not list(tmp_path.glob("*.recording"))


def test_as_the_compiler_of_cmake(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.10)\nproject(x C)\nadd_library(l SHARED l.c)\n"
        "add_executable(x x.c)\ntarget_link_libraries(x l)"
    )
    (tmp_path / "l.c").write_text("int shared(int x) { return x - 1; }")
    (tmp_path / "x.c").write_text("int shared(int); int main(void) { return shared(1); }")
    environment = os.environ | {"CC": f"{sys.executable} -m tracetune cc gcc"}
    for step in (["."], ["--build", "."]):
        subprocess.run([need("cmake"), *step], cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert visits(record(tmp_path / "x")) == {"main": 1, "main/shared": 1}


def test_what_is_missing_is_named(tmp_path):
    assert "nope: no such program" in run("record", "--", "nope", cwd=tmp_path).stderr
    assert "needs a C compiler" in run("record", "--", "/bin/true", cwd=tmp_path, PATH="/nowhere").stderr
    static = run("record", "--", build(tmp_path, "gcc", "int main(void) {}", "-static", exact=False), cwd=tmp_path)
    assert static.returncode == 1 and "statically linked" in static.stderr


FUSSY = (
    HEAD
    + """#include <limits.h>
#include <pthread.h>
static void complain(int signal) { _exit(signal); }
FN void *small(void *unused) { volatile char room[2000]; room[0] = 1; spin(4e7); return unused; }
FN void await_input(int pipe) { char byte; if (read(pipe, &byte, 1) < 0) exit(1); }
int main(void) {
    sigset_t all; pthread_attr_t tight; pthread_t thread; int ends[2];
    for (int each = 1; each < SIGCHLD; each++) signal(each, complain);
    signal(SIGURG, complain); spin(2e7);
    sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0);
    pthread_attr_init(&tight); pthread_attr_setstacksize(&tight, PTHREAD_STACK_MIN);
    pthread_create(&thread, &tight, small, 0); pthread_join(thread, 0);
    if (pipe(ends) || !fork()) usleep(200000), _exit(0);
    close(ends[1]); await_input(ends[0]);
}"""
)


WRONG_TABLE = """#include <setjmp.h>
#include <signal.h>
#include <unistd.h>
void liar(void); /* its table does not tell of the push, so its caller seems to be at address 1 */
__asm__(".text; .globl liar; .type liar,@function; liar: .cfi_startproc; push $1; mov $200000000,%ecx;"
        "1: dec %ecx; jnz 1b; pop %rax; ret; .cfi_endproc; .size liar,.-liar");
static sigjmp_buf back;
static volatile int faults;
static void recover(int number) { faults++; siglongjmp(back, number); }
int main(void) {
    sigset_t all; struct sigaction now, once = {.sa_handler = recover, .sa_flags = SA_RESETHAND};
    liar();
    sigaction(SIGSEGV, &once, &now);
    if (now.sa_handler != SIG_DFL) return 2;
    liar();
    if (!sigsetjmp(back, 1)) *(volatile int *)8 = 0;
    if (signal(SIGSEGV, SIG_DFL) != SIG_DFL) return 3;
    sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0);
    liar();
    return faults != 1;
}"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 assembly")
def test_a_wrong_unwind_table_does_not_crash_the_program(tmp_path):
    times = table(record(build(tmp_path, "gcc", WRONG_TABLE, exact=False), rate=1000), "time", "region")
    assert max(times, key=times.get) == "liar"


def test_a_program_with_its_own_signals_small_stacks_and_pipes(tmp_path):
    times = table(record(build(tmp_path, "gcc", FUSSY, "-pthread", exact=False), rate=1000))
    assert times["small/spin"] > 0 and times["main/await_input"] > 0.1


def test_a_killed_program_shows_where_it_hung(tmp_path):
    program = build(tmp_path, "gcc", HEAD + "FN void hang(void) { pause(); } int main(void) { hang(); }")
    assert tracetune.record(["timeout", "1", program], tmp_path / "t.h5") == 124
    assert table(tracetune.open_trace(tmp_path / "t.h5"))["main/hang"] > 0.5


def test_the_tasks_of_a_loop(tmp_path):
    source = f"{HEAD}int main(void) {{\n#pragma omp parallel\n#pragma omp single\n#pragma omp taskloop num_tasks(20)\n"
    trace = record(build(tmp_path, "gcc", source + "for (int i = 0; i < 20; i++) spin(1e6); }", "-fopenmp"), threads=2)
    assert [count for path, count in visits(trace).items() if re.fullmatch("TASKS/.*/spin", path)] == [20]
