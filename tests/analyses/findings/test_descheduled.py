import os

import pytest

from tests.support.diagnosing import assert_blames, built
from tests.support.needs import need
from tests.support.recording import record
from tests.support.sketch import call, sketch
from tracetune.analyses.findings.search import findings
from tracetune.analyses.selection.selection import Scope

COMPILERS = ["gcc", pytest.param("clang", marks=pytest.mark.one_in(4))]


def first_finding(trace):
    return findings([(trace, Scope())])[0]


def thread(cpu_time):
    """It can run for all of 100 s."""
    return f"0:+work 0:clocks=0,0,0 100:clocks={cpu_time},{100 - cpu_time},0 100:-work"


def test_too_many_threads_are_named_with_the_cores():
    finding = first_finding(sketch([thread(25)] * 8, cpus="2-3"))
    assert finding.title == "The run is oversubscribed: 8 threads compete for 2 cores."
    assert finding.gain_range_s == pytest.approx((0, 75))
    assert "at most 2" in finding.remedies[0].text


def test_other_programs_are_told_from_the_runs_own_threads():
    finding = first_finding(sketch([thread(50)] * 2, cpus="0-3"))
    assert (finding.kind, finding.evidence["oversubscribed"], finding.file) == ("descheduled", False, None)
    assert finding.gain_s == pytest.approx(50)


def test_a_little_load_is_not_taken_for_too_many_threads():
    assert first_finding(sketch([thread(93)] * 2, cpus="0-1")).title.startswith("The machine was busy")


def test_too_many_threads_in_short_bursts_are_not_taken_for_other_programs():
    """Four threads work at once for a tenth of the time. On average, they need less than their one core."""
    steps = "".join(call(at, at + 1, "work") + call(at + 1, at + 10, "sem_wait") for at in range(0, 100, 10))
    line = f"0:clocks=0,0,0 {steps} 100:clocks=2.5,7.5,90"
    assert first_finding(sketch([line] * 4, cpus="0", ticks_per_second=10_000)).evidence["oversubscribed"]


def test_both_causes_are_named_if_both_hold():
    finding = first_finding(sketch([thread(25)] * 4, cpus="0-1"))
    assert finding.evidence["oversubscribed"]
    assert "Other programs used these cores too, which cost about 50" in finding.explanation


def test_without_the_number_of_cores_neither_cause_is_claimed():
    finding = first_finding(sketch([thread(25)] * 8))
    assert (finding.kind, finding.evidence["oversubscribed"]) == ("descheduled", None)


def test_a_little_descheduled_time_is_no_finding():
    assert first_finding(sketch([thread(96)] * 2, cpus="0-1")).kind != "descheduled"


@pytest.mark.parametrize("family", COMPILERS)
@pytest.mark.parametrize(
    ("program", "flag"), [("descheduled/team.c", "-fopenmp"), ("descheduled/thread_per_job.cpp", "-pthread")]
)
def test_an_oversubscribed_program_says_so_first_and_its_twin_does_not(tmp_path, program, flag, family):
    """Both get one core, so that the machine's size does not matter.

    Other programs may take that core from the twin. It is then rightly descheduled, but must not be blamed for it.
    """
    one_core = [need("taskset"), "-c", str(max(os.sched_getaffinity(0)))]
    finding = first_finding(record(built(tmp_path, program, family, flag), launcher=one_core))
    assert_blames(finding, "descheduled", program)
    assert (finding.evidence["oversubscribed"], finding.evidence["cores"]) == (True, 1)
    if flag == "-fopenmp":
        assert finding.remedies[0].text == "OMP_NUM_THREADS=1"

    finding = first_finding(record(built(tmp_path, program, family, flag, "-DMENDED"), launcher=one_core))
    assert finding.kind != "descheduled" or finding.title.startswith("The machine was busy")
