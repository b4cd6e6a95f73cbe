"""The table of wait patterns, and small cases of waiting that can be checked on paper."""

from dataclasses import replace

import numpy as np
import pytest

import tracetune
from tests.support.answers import MICROSECOND, nonzero, opened, total
from tests.support.corpus import DATA
from tests.support.sketch import call, sketch, table
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.waits.patterns import Pattern


def test_each_pattern_has_a_metric_and_a_colour_of_its_own(jacobi):
    metrics = metrics_of(jacobi[4])
    for pattern in Pattern:
        assert metrics[pattern.key].about.startswith(pattern.about)
    assert len({pattern.colour for pattern in Pattern}) == len(Pattern)
    assert len({pattern.label for pattern in Pattern}) == len(Pattern)


def test_a_barrier_does_not_wait_while_it_runs_a_task():
    barrier = "!$omp~implicit~barrier"
    master = f"0:+main 1:fork 1:team=0 1:+p 2:+{barrier} 4:task=1 4:+t 7:-t 7:task=-1 11:-{barrier} 11:-p 11:endteam"
    trace = sketch([f"{master} 12:join 15:-main", f"1:team=0 1:+p {call(10, 11, barrier)} 11:-p 11:endteam"])
    assert nonzero(trace, "omp_implicit_barrier_wait", "location") == {(0, 0): 5}
    assert total(trace, "omp_overhead") == 3
    assert nonzero(trace, "omp_idle", "callpath,location") == {("main", 0, 1): 4}
    assert total(trace, "omp_idle", window=(0, 13)) == 2


def test_barriers_without_team_records_meet_by_time():
    first = call(1, 5, "GOMP_barrier") + call(5, 9, "GOMP_barrier")
    trace = sketch([first, call(4, 6, "GOMP_barrier") + call(8, 9, "GOMP_barrier")])
    assert nonzero(trace, "omp_explicit_barrier_wait", "location") == {(0, 0): 6}


def test_idle_threads_are_charged_to_each_worker(corpus):
    trace = opened(corpus / "scorep/omp_imbalance")
    serial = table(trace, "time")["main/serial_phase/work"]
    idle = table(trace, "omp_idle", "callpath,location")
    idle_by_thread = [idle["main/serial_phase/work", 0, thread] for thread in range(4)]
    assert idle_by_thread == pytest.approx([0, serial, serial, serial])


@pytest.mark.parametrize("ending", ["h5", "otf2", "prv"])
def test_a_collective_without_sizes_waits_in_any_format(tmp_path, ending):
    original = DATA / "collective-without-sizes" / "run.prv"
    converted = tmp_path / f"converted.{ending}"
    tracetune.convert(original, converted)
    for path in (original, converted):
        trace = tracetune.open_trace(path)
        assert nonzero(trace, "mpi_wait", "location") == pytest.approx({(0, 0): 65 * MICROSECOND})


def test_a_collective_that_is_recorded_as_empty_does_not_wait():
    """The records lie inside the calls, as Score-P's do, so their sizes of zero were measured."""
    trace = sketch(
        "0:+MPI_Allreduce 1:begin 8:Allreduce 9:-MPI_Allreduce",
        call(0, 6, "work") + "6:+MPI_Allreduce 7:begin 8:Allreduce 9:-MPI_Allreduce",
    )
    no_bytes = np.zeros(2, np.int64)
    empty = replace(trace, collectives=replace(trace.collectives, bytes_sent=no_bytes, bytes_received=no_bytes))
    assert total(empty, "mpi_wait") == 0
    assert total(trace, "mpi_wait") == 6


@pytest.mark.parametrize("ending", ["h5", "otf2"])
def test_the_waits_export_as_a_trace(jacobi, tmp_path, ending):
    tracetune.convert(jacobi[4], tmp_path / f"waits.{ending}", waits=True)
    waits = tracetune.open_trace(tmp_path / f"waits.{ending}")
    path = "main/solve/residual/MPI_Allreduce"
    assert table(waits)[f"{path}/Wait at N×N"] == pytest.approx(table(jacobi[4], "wait_at_nxn")[path])
    assert waits.duration == jacobi[4].duration
