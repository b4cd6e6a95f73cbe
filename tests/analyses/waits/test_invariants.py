"""What must hold for the waits of any trace, checked on random programs and on the corpus."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import tracetune
from tests.support.answers import MICROSECOND, fault_count, opened, total
from tests.support.programs import random_run
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.replay.schedule import Schedule
from tracetune.analyses.selection.selection import whole


def additive_keys(trace):
    metrics = metrics_of(trace)
    roots = ("time", "omp_idle", "critical_path", "delay_cost")
    return [key for key, metric in metrics.items() if (metric.parent or key in roots) and not metric.unavailable]


def profile(trace, window=None):
    rows = tracetune.profile(trace, additive_keys(trace), "callpath,location", window=window, outside=True)
    return rows.set_index(["callpath", "process", "thread"])


def check_children_add_up(trace, values):
    metrics = metrics_of(trace)
    # Wrong order is only a part of late sender.
    parents = {metrics[key].parent for key in values.columns} - {None, "late_sender"}
    for parent in parents:
        children = [key for key, metric in metrics.items() if metric.parent == parent]
        if set(children) <= set(values.columns):
            assert np.allclose(values[children].sum(axis=1), values[parent], rtol=1e-9, atol=MICROSECOND), parent


def check_windows_add_up(trace, values, cuts):
    sum_of_windows = Counter()
    for window in pairwise([0, *cuts, trace.seconds(trace.duration)]):
        sum_of_windows.update(profile(trace, window).sum().to_dict())
    assert dict(sum_of_windows) == pytest.approx(values.sum().to_dict(), rel=1e-9, abs=1e-9)


def check_factors_multiply(trace):
    row = tracetune.metrics(trace, window="whole").iloc[0]
    if pd.notna(row.serialisation_efficiency):
        assert row.serialisation_efficiency * row.transfer_efficiency == pytest.approx(row.communication_efficiency)
        assert 0 < row.serialisation_efficiency <= 1
        assert 0 < row.transfer_efficiency <= 1


def check_invariants(trace, cuts):
    values = profile(trace)
    for key in additive_keys(trace):
        assert (values[key] >= 0).all(), key
    if trace.header.repairs == 0:
        check_children_add_up(trace, values)
    check_windows_add_up(trace, values, cuts)
    check_factors_multiply(trace)


@pytest.mark.parametrize("seed", range(24))
def test_invariants_on_random_programs(seed):
    random = np.random.default_rng(seed)
    is_sound = seed % 2 == 0
    trace = random_run(random) if is_sound else random_run(random, skew=20, loss=0.1)
    cuts = np.sort(random.uniform(1, trace.duration - 1, 2)).tolist()
    check_invariants(trace, cuts)
    assert len(tracetune.findings(trace)) > 0
    assert len(tracetune.causes(trace, "mpi_wait")) > 0

    schedule = Schedule(trace, whole(trace))
    replayed_length = schedule.length(schedule.busy)
    assert replayed_length <= trace.duration
    if is_sound:
        assert replayed_length == trace.duration
        assert tracetune.health(trace)["count"].sum() == 0
        init_entries = tracetune.instances(trace, "time", "MPI_Init").start_s.tolist()
        last_finalize_entry = tracetune.instances(trace, "time", "MPI_Finalize").start_s.max()
        assert last_finalize_entry - total(trace, "critical_path") in init_entries


@pytest.mark.having("*.otf2", "*.prv*", "main.json", "multithread.json", "benchmark*.json.gz")
@pytest.mark.one_in(2)
def test_every_trace_finishes_and_adds_up(archive):
    trace = opened(archive)
    runtime = trace.seconds(trace.duration)
    check_invariants(trace, [runtime * 0.6])
    findings = tracetune.findings(trace)
    assert len(findings) > 0
    assert not (findings.gain_s > runtime).any()
    assert fault_count(tracetune.open_trace(trace, align_clocks=True), "clock_violations") == 0
