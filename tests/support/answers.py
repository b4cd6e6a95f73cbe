"""Compares our analysis of a trace with Scalasca's, which is in the `scalasca.json` beside the trace."""

from collections import Counter
from functools import cache

import pytest

import tracetune
from tests.support.archives import converted
from tests.support.sketch import table

MICROSECOND = 1e-6
opened = cache(converted)

# For each of our metrics, those of Scalasca that add up to it.
SCALASCA_WAITS = {
    "late_sender": ["mpi_latesender"],
    "wrong_order": ["mpi_latesender_wo"],
    "wrong_order_same_source": ["mpi_lswo_same"],
    "wrong_order_different_sources": ["mpi_lswo_different"],
    "late_receiver": ["mpi_latereceiver"],
    "wait_at_barrier": ["mpi_barrier_wait"],
    "wait_at_nxn": ["mpi_wait_nxn"],
    "barrier_completion": ["mpi_barrier_completion"],
    "nxn_completion": ["mpi_nxn_completion"],
    "late_broadcast": ["mpi_latebroadcast"],
    "early_reduce": ["mpi_earlyreduce"],
    "early_scan": ["mpi_earlyscan"],
    "wait_at_finalize": ["mpi_finalize_wait"],
    "omp_implicit_barrier_wait": ["omp_ibarrier_wait"],
    "omp_explicit_barrier_wait": ["omp_ebarrier_wait"],
    "omp_lock_wait": ["omp_lock_contention_critical", "omp_lock_contention_api"],
    "wait_at_create": ["mpi_rma_wait_at_create"],
    "wait_at_free": ["mpi_rma_wait_at_free"],
    "wait_at_fence": ["mpi_rma_wait_at_fence"],
    "early_fence": ["mpi_rma_early_fence"],
    "late_post": ["mpi_rma_sync_late_post", "mpi_rma_comm_late_post"],
    "early_wait": ["mpi_rma_early_wait"],
    "late_complete": ["mpi_rma_late_complete"],
    "mutex_contention": ["pthread_lock_contention_mutex_lock"],
    "condition_wait": ["pthread_lock_contention_conditional"],
}


def check_waits(trace, answers, keys=SCALASCA_WAITS, ignored=None):
    """Checks each call path and location, except the call path `ignored`."""
    for key in keys:
        actual = table(trace, key, "callpath,location")
        expected = _by_path_and_location(answers, SCALASCA_WAITS[key])
        places = [place for place in {*actual, *expected} if place[0] != ignored]
        _assert_near(actual, expected, places, MICROSECOND, key)


def check_causes(trace, answers):
    """Checks each call path: the critical path to 1% of the runtime, and the delay costs to 2% of all waiting."""
    runtime = trace.seconds(trace.duration)
    _check_by_path(trace, "critical_path", answers, ["critical_path"], tolerance=0.01 * runtime)

    waiting_time = sum(table(trace, "mpi_wait").values())
    delay_names = [name for name in answers["by_callpath"] if name.startswith("delay_") and "ompidle" not in name]
    _check_by_path(trace, "delay_cost", answers, delay_names, tolerance=0.02 * waiting_time)


def _check_by_path(trace, key, answers, scalasca_names, tolerance):
    expected = Counter()
    for (path, _, _), value in _by_path_and_location(answers, scalasca_names).items():
        expected[path] += value
    actual = table(trace, key)
    # Scalasca has no pattern for Alltoallv, and so no cost for the delay before it.
    paths = [path for path in {*actual, *expected} if not (key == "delay_cost" and "do_alltoallv" in path)]
    _assert_near(actual, expected, paths, tolerance, key)


def _by_path_and_location(answers, scalasca_names):
    values = Counter()
    for name in scalasca_names:
        for path, row in answers["by_callpath"].get(name, {}).items():
            for location, value in zip(answers["locations"], row, strict=True):
                values[path.removeprefix("THREADS/"), location["rank"], location["thread"]] += value
    return values


def _assert_near(actual, expected, places, tolerance, metric):
    """Scalasca leaves out rows of zeros, so a missing value counts as zero."""
    actual_values = {place: actual.get(place, 0) for place in places}
    expected_values = {place: expected.get(place, 0) for place in places}
    assert actual_values == pytest.approx(expected_values, abs=tolerance), metric


def nonzero(trace, metric, by="callpath", **options):
    """A profile as a dict, without the rows that are zero or absent."""
    return {key: value for key, value in table(trace, metric, by, **options).items() if value}


def total(trace, metric, **options):
    return sum(nonzero(trace, metric, "location", **options).values())


def fault_count(trace, check):
    return tracetune.health(trace).set_index("check")["count"][check]


def epoch_runs(corpus):
    """The runs of EPOCH, on 1 to 16 ranks, whose POP factors are published."""
    return [opened(corpus / f"public/paraver/pypop-epoch-{ranks}") for ranks in (1, 2, 4, 8, 16)]
