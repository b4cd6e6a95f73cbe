"""Time on and off the processor: blocked, spinning, descheduled and in the kernel."""

import os
from pathlib import Path

import numpy as np
import pytest

import tracetune
from tests.support.needs import need
from tests.support.recording import PROGRAMS, build, call_sites, line_of, record, times_by_path
from tests.support.sketch import table

WAITS = PROGRAMS / "waits.c"
needs_schedstat = pytest.mark.skipif(not Path("/proc/thread-self/schedstat").exists(), reason="no schedstat")


def kernel_is_sampled():
    version = tuple(int(number) for number in os.uname().release.split(".")[:2])
    return version >= (5, 16) and os.uname().machine in ("x86_64", "aarch64")


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    return build(tmp_path_factory.mktemp("waits"), "gcc", WAITS, "-g", "-pthread", exact=False)


def of_master(trace, metric):
    return table(trace, metric, "location")[0, 0]


def seldom(*values):
    return pytest.param(*values, marks=pytest.mark.one_in(4))


@pytest.mark.parametrize(
    ("way", "region", "metric"),
    [
        ("semaphore", "sem_wait", "blocked_time"),
        ("pipe", "read (waiting)", "blocked_time"),
        ("yields", "sched_yield", "spin_time"),
        ("pause", "[spinning]", "spin_time"),
        seldom("sleep", "usleep", "blocked_time"),
        seldom("futex", "futex", "blocked_time"),
        seldom("poll", "poll", "blocked_time"),
        seldom("line", "fgets (waiting)", "blocked_time"),
        seldom("spin-lock", "pthread_spin_lock", "spin_time"),
        seldom("polls", "poll (busy)", "spin_time"),
        seldom("reads", "read (busy)", "spin_time"),
        seldom("flag", "[spinning]", "spin_time"),
    ],
)
def test_a_wait_has_its_kind_its_caller_and_its_line(waits, way, region, metric):
    trace = record(waits, way, rate=1000)
    waited = {path: seconds for path, seconds in times_by_path(trace, metric).items() if path.startswith("main")}
    path = max(waited, key=waited.get)
    assert path.startswith("main/await/")
    assert path.endswith(f"/{region}")
    assert waited[path] > 0.06
    assert not any(spun for path, spun in times_by_path(trace, "spin_time").items() if path.startswith("main/work"))
    if region != "[spinning]":
        assert line_of(WAITS, f'"{way}"') in call_sites(trace, region)


@needs_schedstat
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.one_in(2)
def test_blocking_in_a_call_that_is_not_wrapped(tmp_path, waits, exact):
    program = build(tmp_path, "gcc", WAITS, "-pthread") if exact else waits
    trace = record(program, "unwrapped", rate=1000)
    blocked = times_by_path(trace, "blocked_time")
    if exact:
        assert blocked["main/await"] > 0.06
    else:
        assert times_by_path(trace, "blocked_time", "region")["[blocked]"] > 0.06
    assert not any("work" in path.split("/") and seconds > 0.05 for path, seconds in blocked.items())


@needs_schedstat
def test_work_in_the_kernel_is_not_charged_with_the_unwrapped_wait_that_follows_it(tmp_path):
    source = """
    #include <sys/syscall.h>
    #include <time.h>
    #include <unistd.h>
    __attribute__((noipa)) void in_kernel(void) {
        for (clock_t until = clock() + CLOCKS_PER_SEC / 100; clock() < until;) {}
    }
    __attribute__((noipa)) void in_program(void) {
        for (clock_t until = clock() + CLOCKS_PER_SEC / 100; clock() < until;)
            for (volatile int i = 0; i < 300000; i++) {}
    }
    int main(void) {
        for (int round = 0; round < 12; round++) {
            in_kernel();
            syscall(SYS_nanosleep, &(struct timespec){0, 30000000}, 0);
            in_program();
        }
    }
    """
    blocked = times_by_path(record(build(tmp_path, "gcc", source, exact=False), rate=1000), "blocked_time")
    assert blocked["main/[blocked]"] > 0.75 * sum(blocked.values())


def test_a_thread_that_is_still_blocked_at_the_exit(tmp_path):
    source = """
    #include <pthread.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static int channel[2];
    void *reader(void *byte) { return (void *)syscall(SYS_read, channel[0], &byte, 1); }
    int main(void) { pthread_t t; return pipe(channel) + pthread_create(&t, 0, reader, 0) + usleep(300000); }
    """
    trace = record(build(tmp_path, "gcc", source, "-pthread", exact=False))
    assert times_by_path(trace, "blocked_time")["reader/[blocked]"] > 0.1
    assert not trace.locations.service.any()


def test_threads_that_sleep_on_a_semaphore_are_not_efficient(tmp_path):
    source = """
    #include <pthread.h>
    #include <semaphore.h>
    static sem_t done;
    void *idle(void *unused) { sem_wait(&done); return unused; }
    int main(void) {
        pthread_t threads[3];
        sem_init(&done, 0, 0);
        for (int i = 0; i < 3; i++) pthread_create(threads + i, 0, idle, 0);
        for (volatile long i = 0; i < 500000000; i++) {}
        for (int i = 0; i < 3; i++) sem_post(&done);
        for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
    }
    """
    trace = record(build(tmp_path, "gcc", source, "-pthread", exact=False))
    assert tracetune.metrics(trace)["parallel_efficiency"].item() == pytest.approx(0.25, abs=0.05)


@needs_schedstat
def test_threads_that_share_a_core_are_descheduled_and_not_blocked(tmp_path):
    source = """
    #include <pthread.h>
    void *work(void *unused) { for (volatile long i = 0; i < 200000000; i++) {} return unused; }
    int main(void) { pthread_t other; pthread_create(&other, 0, work, 0); work(0); pthread_join(other, 0); }
    """
    core = str(min(os.sched_getaffinity(0)))
    trace = record(build(tmp_path, "gcc", source, "-pthread", exact=False), launcher=[need("taskset"), "-c", core])
    assert trace.processes.cpus == [core]
    totals = tracetune.profile(trace, "time,cpu_time,descheduled_time,blocked_time", "location")
    assert totals.descheduled_time.sum() > totals.cpu_time.min() / 2
    np.testing.assert_allclose(totals.cpu_time + totals.descheduled_time + totals.blocked_time, totals.time, rtol=0.05)
    assert table(trace, "time", "region").get("[blocked]", 0) < 0.1 * totals.cpu_time.sum()


@pytest.mark.skipif(not kernel_is_sampled(), reason="this kernel's timers cannot sample its own time harmlessly")
@pytest.mark.parametrize("rate", [250, 2000])
@pytest.mark.one_in(2)
def test_time_in_the_kernel_goes_to_the_instruction_that_caused_it(tmp_path, rate):
    trace = record(build(tmp_path, "gcc", PROGRAMS / "in_kernel.c", "-g", exact=False), rate=rate)
    true_share = float((tmp_path / "share.txt").read_text())
    cpu = times_by_path(trace, "cpu_time")
    faulting = sum(seconds for path, seconds in cpu.items() if path.startswith("main/fault"))
    assert faulting / sum(cpu.values()) == pytest.approx(true_share, abs=0.2)
    if rate == 250:  # this counter is spread evenly between two readings, which at a higher rate hold several samples
        system = times_by_path(trace, "system_time")
        assert system["main/fault/touch"] > system["main/spin"]

    samples = trace.samples
    lines = trace.lines.line[samples.line[samples.in_kernel & (samples.line >= 0)]]
    assert np.bincount(lines).argmax() == line_of(PROGRAMS / "in_kernel.c", "pages[at] = 1")
    assert samples.page_faults.sum() == pytest.approx(of_master(trace, "page-faults"), rel=0.2)


def test_samples_cut_no_system_call_short(tmp_path):
    source = """
    #include <fcntl.h>
    #include <time.h>
    #include <unistd.h>
    static char data[1 << 24];
    int main(void) {
        int zeros = open("/dev/zero", O_RDONLY);
        for (int i = 0; i < 50; i++) if (read(zeros, data, sizeof data) != sizeof data) return 1;
        for (int i = 0; i < 500; i++) if (nanosleep(&(struct timespec){0, 1000}, 0)) return 2;
    }
    """
    trace = record(build(tmp_path, "gcc", source, exact=False), rate=5000)
    assert table(trace, "visits", "region")["nanosleep"] == 500


def test_a_librarys_idle_thread_and_a_launcher_are_service_threads(tmp_path):
    library = """
    #include <pthread.h>
    #include <unistd.h>
    static void *serve(void *unused) { pause(); return unused; }
    void start_service(void) { pthread_t thread; pthread_create(&thread, 0, serve, 0); }
    """
    folder = tmp_path / "site-packages"
    folder.mkdir()
    shared = build(folder, "gcc", library, "-shared", "-fPIC", "-pthread", exact=False)
    source = """
    #include <sys/wait.h>
    #include <unistd.h>
    void start_service(void);
    int main(void) {
        if (fork()) return wait(0) < 0;
        start_service();
        for (volatile long i = 0; i < 200000000; i++) {}
        usleep(1500000); /* so that the launcher's own start and end are far under 1% of its life */
    }
    """
    trace = record(build(tmp_path, "gcc", source, str(shared), exact=False))
    assert trace.locations.service.tolist() == [True, False, True]
