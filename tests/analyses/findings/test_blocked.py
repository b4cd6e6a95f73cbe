import pytest

import tracetune
from tests.support.diagnosing import assert_blames, built, diagnose, findings_of
from tests.support.recording import record
from tests.support.sketch import call, sketch

COMPILERS = ["gcc", pytest.param("clang", marks=pytest.mark.one_in(4))]


def blocked(trace):
    """The gain of each `blocked` finding, by the name of its call."""
    findings = [finding for finding in findings_of(trace) if finding.kind == "blocked"]
    gains = {trace.path_name(finding.path): pytest.approx(finding.gain_s) for finding in findings}
    assert len(gains) == len(findings)
    return gains


def test_a_serial_sleep_gains_its_length():
    assert blocked(sketch(call(0, 95, "work") + call(95, 100, "nanosleep"))) == {"nanosleep": 5}


@pytest.mark.parametrize("wait", ["pthread_join", "waitpid", "sem_wait", "usleep"])
def test_a_master_that_waits_for_busy_workers_is_not_blamed(wait):
    master = "0:clocks=0,0,0" + call(0, 10, "setup") + call(10, 100, wait) + "100:clocks=10,0,90"
    trace = sketch([master, call(10, 100, "work"), call(10, 100, "work")])
    assert wait not in {trace.path_name(finding.path) for finding in findings_of(trace) if finding.path}


def test_one_sleep_in_a_recursion_is_one_finding():
    descent = "".join(f" {10 * depth}:+walk" + call(10 * depth, 10 * depth + 9, "usleep") for depth in range(3))
    assert blocked(sketch(descent + "30:-walk " * 3)) == {"usleep": 27}


def test_threads_that_take_turns_are_not_told_to_share_their_work():
    first = "".join(call(start, start + 5, "work") + call(start + 5, start + 10, "sem_wait") for start in (0, 10, 20))
    second = "".join(call(start, start + 5, "sem_wait") + call(start + 5, start + 10, "work") for start in (0, 10, 20))
    finding = findings_of(sketch([call(0, 30, "pthread_join"), first, second]))[0]
    assert (finding.kind, finding.gain_s) == ("blocked", 15)
    assert "take turns" in finding.advice


def test_a_shell_is_not_blamed_for_a_child_that_was_not_recorded():
    assert blocked(sketch(call(0, 1, "parse") + call(1, 100, "wait4"))) == {}


def test_the_wait_that_ends_a_standstill_is_its_cause():
    sleeper = call(0, 10, "work") + call(10, 60, "nanosleep") + call(60, 62, "work")
    waiter = call(0, 10, "work") + call(10, 62, "sem_wait") + call(62, 63, "work")
    assert blocked(sketch([waiter, sleeper])) == {"nanosleep": 50}


def test_a_timer_thread_is_not_blamed_for_a_slow_server():
    timer = "".join(
        call(start, start + 10, "usleep") + call(start + 10, start + 10, "tick") for start in range(0, 100, 10)
    )
    client = call(0, 20, "work") + call(20, 100, "epoll_wait")
    assert blocked(sketch([client, timer])) == {"epoll_wait": 80}


@pytest.mark.parametrize(("cpus", "gain"), [("0-7", 60), ("0-1", 40), ("0", None)])
def test_an_idle_pool_gains_only_as_far_as_there_are_cores(cpus, gain):
    helper = call(0, 20, "work") + call(20, 100, "sem_wait")
    trace = sketch([call(0, 100, "work"), helper, helper, helper], cpus=cpus)
    assert blocked(trace).get("sem_wait") == gain


def test_a_ranks_sleep_comes_before_the_waiting_that_it_causes():
    sleeper = call(0, 20, "work") + call(20, 100, "sleep") + call(100, 100, "MPI_Barrier", "Barrier")
    trace = sketch(sleeper, call(0, 50, "work") + call(50, 100, "MPI_Barrier", "Barrier"))
    first = findings_of(trace)[0]
    assert (first.kind, first.gain_s) == ("blocked", 50)


@pytest.mark.parametrize("family", COMPILERS)
@pytest.mark.parametrize("program", ["blocked/retry.c", "blocked/logger.cpp"])
def test_the_sleeping_line_is_named_and_its_twin_is_clear(tmp_path, program, family):
    first, *_ = diagnose(tmp_path, program, family, "-pthread")
    assert_blames(first, "blocked", program)
    assert first.gain_s == pytest.approx(0.5, rel=0.5)
    assert "blocked" not in {finding.kind for finding in diagnose(tmp_path, program, family, "-pthread", "-DMENDED")}


def test_threads_that_sleep_on_a_semaphore_are_not_efficient(tmp_path):
    trace = record(built(tmp_path, "blocked/idle_pool.c", "gcc", "-pthread"))
    # It is 27% on a quiet machine. On a busy one, the helpers' wait for a core counts as useful.
    assert 0.2 < tracetune.metrics(trace).parallel_efficiency[0] < 0.5
    (finding,) = [finding for finding in findings_of(trace) if finding.kind in ("blocked", "healthy")]
    assert_blames(finding, "blocked", "blocked/idle_pool.c")


def test_a_spin_loop_is_found(tmp_path):
    findings = diagnose(tmp_path, "blocked/flag.c", "gcc", "-pthread")
    (finding,) = [finding for finding in findings if finding.kind == "blocked"]
    assert_blames(finding, "blocked", "blocked/flag.c")
    assert "spinning" in finding.title
