import pytest

import tracetune
from tests.support.sketch import call, sketch, table
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.health import caveats
from tracetune.analyses.pop.factors import FACTORS

KEYS = ("blocked_time", "spin_time", "descheduled_time", "system_time")


def nonzero(trace, metric, **options):
    return {path: value for path, value in table(trace, metric, **options).items() if value}


@pytest.fixture
def one_thread():
    """It computes for 4 s with a core for 3, sleeps for 2, spins for 1, and spends 3 in a join, 2.5 of them asleep."""
    return sketch(
        "0:+main 0:clocks=0,0,0,0 4:clocks=3,1,0,1"
        + call(4, 6, "nanosleep")
        + "6:clocks=3,1,2,1"
        + call(6, 7, "sched_yield")
        + "7:clocks=4,1,2,1"
        + call(7, 10, "pthread_join")
        + "10:clocks=4.5,1,4.5,1 10:-main"
    )


def test_the_four_metrics(one_thread):
    assert nonzero(one_thread, "useful_time") == {"main": 4}
    assert nonzero(one_thread, "blocked_time") == {"main/nanosleep": 2, "main/pthread_join": 2.5}
    assert nonzero(one_thread, "spin_time") == {"main/sched_yield": 1}
    assert nonzero(one_thread, "descheduled_time") == {"main": 1}
    assert nonzero(one_thread, "system_time") == {"main": 1}
    assert tracetune.metrics(one_thread).parallel_efficiency[0] == 0.4


def test_the_parts_of_time_still_add_up(one_thread):
    parts = [key for key, metric in metrics_of(one_thread).items() if metric.parent == "time"]
    assert tracetune.profile(one_thread, ",".join(parts), "process")[parts].sum(axis=1)[0] == 10


def test_formulas_take_them(one_thread):
    frame = tracetune.profile(one_thread, "a = blocked_time where not blocked, b = time where spinning", "process")
    assert (frame.a[0], frame.b[0]) == (2.5, 1)


def test_a_trace_without_the_evidence_says_so():
    trace = sketch(call(0, 5, "main") + call(5, 9, "pthread_join"))
    for key in KEYS:
        assert set(table(trace, key).values()) == {None}
        assert "this trace" in metrics_of(trace)[key].unavailable
    assert caveats(trace, "parallel_efficiency") == []


def test_a_sleep_within_mpi_stays_mpis():
    trace = sketch("0:+MPI_Recv" + call(1, 4, "usleep") + "5:-MPI_Recv")
    assert sum(table(trace, "mpi_time").values()) == 5


def test_a_service_thread_is_shown_but_not_counted():
    trace = sketch([call(0, 10, "main"), "0:service" + call(0, 10, "epoll_wait")])
    row = tracetune.metrics(trace).iloc[0]
    assert (row.threads, row.parallel_efficiency) == (1, 1)
    assert nonzero(trace, "blocked_time") == {"epoll_wait": 10}


def test_a_sleep_that_makes_another_rank_wait_is_the_cause():
    sleeper = call(0, 2, "work") + call(2, 10, "sleep") + call(10, 10, "MPI_Barrier", "Barrier")
    trace = sketch(sleeper, call(0, 2, "work") + call(2, 10, "MPI_Barrier", "Barrier"))
    assert nonzero(trace, "delay_cost") == {"sleep": 8}
    assert nonzero(trace, "critical_path")["sleep"] == 8
    row = tracetune.metrics(trace).iloc[0]
    assert (row.parallel_efficiency, row.ideal_runtime_s) == (0.2, 10)


@pytest.mark.parametrize(("queued", "is_caveat"), [(4.9, False), (5, True)])
def test_descheduled_time_is_a_caveat_on_every_factor_from_five_percent(queued, is_caveat):
    trace = sketch(f"0:+main 0:clocks=0,0,0 100:clocks={100 - queued},{queued},0 100:-main")
    assert {bool(caveats(trace, key)) for key in FACTORS} == {is_caveat}
    assert tracetune.metrics(trace).parallel_efficiency[0] == 1


def test_cpu_time_alone_changes_no_number_but_casts_doubt():
    trace = sketch("0:+main 0:clocks=0 10:clocks=3 10:-main")
    assert tracetune.metrics(trace).parallel_efficiency[0] == 1
    assert caveats(trace, "parallel_efficiency")[0].startswith("70% of the useful time was spent off the processor")


def test_descheduled_time_is_a_caveat_on_a_comparison():
    quiet = sketch("0:+main 0:clocks=0,0,0 50:clocks=50,0,0 50:-main", name="quiet")
    crowded = sketch("0:+main 0:clocks=0,0,0 100:clocks=50,50,0 100:-main", name="crowded")
    assert "descheduled for 50%" in tracetune.compare(quiet, crowded).attrs["caveats"]["change"]
    assert tracetune.compare(quiet, quiet).attrs["caveats"] == {}


@pytest.mark.parametrize(("file", "descheduled"), [("o/t.otf2", {"main": 1}), ("t.json", {"main": 1}), ("t.prv", {})])
def test_an_export_keeps_them_or_lacks_them_but_does_not_distort_them(one_thread, tmp_path, file, descheduled):
    tracetune.convert(one_thread, tmp_path / file)
    trace = tracetune.open_trace(tmp_path / file)
    assert nonzero(trace, "own_blocked_time") == {"main/nanosleep": 2}
    assert nonzero(trace, "spin_time") == {"main/sched_yield": 1}
    assert nonzero(trace, "descheduled_time") == descheduled
