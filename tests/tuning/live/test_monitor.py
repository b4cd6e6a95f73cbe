"""Sampling a running program, and judging what holds it back."""

import os
import signal
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.needs import need
from tracetune.tuning.live import bounds
from tracetune.tuning.live.counters import Event
from tracetune.tuning.live.monitor import Monitor, Sample
from tracetune.tuning.remedies.remedy import Bound

TASK_CLOCK = Event(type=1, config=1)  # in nanoseconds; it stands in for the hardware events that few machines have


def classify_a_busy_second(cache_misses, roof):
    first = Sample(at_s=0, cpu_s=0, cores=(), memory=0, switches=0, sleeps=0, io_bytes=0, counts=(0, 0, 0))
    last = replace(first, at_s=1, cpu_s=1, memory=1e6, counts=(2e9, 1e9, cache_misses))
    return bounds.classify(first, last, roof)


def test_classes_rest_on_the_roofline_where_there_are_counters():
    roof = bounds.ceilings()
    assert roof.instructions > 1e8
    assert roof.bytes > 1e8
    assert classify_a_busy_second(1e3, roof).bound == Bound.COMPUTE
    assert classify_a_busy_second(1e9, roof).bound == Bound.MEMORY
    assert "roofline" in classify_a_busy_second(1e3, roof).grounds
    assert "a guess" in classify_a_busy_second(1e3, None).grounds


def test_the_monitor_counts_for_a_running_program():
    parent_of_a_busy_loop = [need("sh"), "-c", "sh -c 'while :; do :; done'; :"]
    with subprocess.Popen(parent_of_a_busy_loop, start_new_session=True) as parent:
        try:
            with closing(Monitor(parent.pid, [TASK_CLOCK])) as monitor:
                sample = monitor.sample()
                while sample.cpu_s < 0.3:
                    sample = monitor.sample()
        finally:
            os.killpg(parent.pid, signal.SIGKILL)
    assert sample.memory > 0
    assert len(sample.cores) == os.cpu_count()
    for nanoseconds in sample.counts:
        assert nanoseconds / 1e9 == pytest.approx(sample.cpu_s, abs=0.15)
