"""Holds a trace to Scalasca's analysis of it."""

from collections import Counter
from functools import cache

import pytest

from tests.support.archives import converted
from tests.support.sketch import table

MICROSECOND = 1e-6
opened = cache(converted)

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
}


def _expected(answers, names):
    values = Counter()
    for name in names:
        for path, row in answers["by_callpath"].get(name, {}).items():
            for place, value in zip(answers["locations"], row, strict=True):
                values[path, place["rank"], place["thread"]] += value
    return values


def _assert_near(actual, expected, tolerance, what, ignored=None):
    keys = [key for key in {*actual, *expected} if key[0] != ignored]
    assert {key: actual.get(key, 0) for key in keys} == pytest.approx(
        {key: expected.get(key, 0) for key in keys}, abs=tolerance
    ), what


def check_waits(trace, answers, keys=SCALASCA_WAITS, ignored=None):
    for key in keys:
        actual = table(trace, key, "callpath,location")
        _assert_near(actual, _expected(answers, SCALASCA_WAITS[key]), MICROSECOND, key, ignored)


def check_causes(trace, answers):
    delays = [name for name in answers["by_callpath"] if name.startswith("delay_") and "ompidle" not in name]
    for key, names, tolerance in [
        ("critical_path", ["critical_path"], 0.01 * trace.seconds(trace.duration)),
        ("delay_cost", delays, 0.02 * sum(table(trace, "mpi_wait").values())),
    ]:
        expected = Counter()
        for (path, *_), value in _expected(answers, names).items():
            expected[path] += value
        _assert_near(table(trace, key), expected, tolerance, key)
