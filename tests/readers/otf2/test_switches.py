"""Archives laid out as lo2s writes them, which needs more rights than a test has."""

import pytest
from otf2.enums import InterruptGeneratorMode, MetricMode, Paradigm, Type

import tracetune
from tests.support.archives import converted, writing
from tests.support.sketch import table
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.health import caveats


def define_cpu_metric(archive):
    archive.define.metric("CPU", unit="cpuid", metric_mode=MetricMode.ABSOLUTE_POINT, value_type=Type.INT64)


def context(archive, name, parent=None, paradigm=Paradigm.USER):
    return archive.define.calling_context(archive.define.region(name, paradigm=paradigm), None, parent)


def total(trace, metric):
    return tracetune.profile(trace, metric, "location")[metric].sum()


def test_a_thread_that_is_switched_out_is_not_useful(tmp_path):
    with writing(tmp_path) as archive:
        define_cpu_metric(archive)
        events = archive.ranks[0]
        timer = archive.define.interrupt_generator("perf", InterruptGeneratorMode.COUNT, period=1)
        thread = context(archive, "app (41)")
        events.calling_context_enter(0, thread, 2)
        events.calling_context_sample(1, context(archive, "solve", thread, Paradigm.SAMPLING), 2, timer)
        events.calling_context_leave(3, thread)
        events.calling_context_enter(9, thread, 2)
        events.calling_context_leave(10, thread)
    trace = converted(tmp_path)
    assert table(trace) == {"app (41)": 2, "app (41)/solve": 2, "[off the processor]": 6}
    assert total(trace, "blocked_time") == 6
    assert tracetune.metrics(trace).parallel_efficiency[0] == pytest.approx(0.4)
    assert "cannot tell" in metrics_of(trace)["descheduled_time"].unavailable
    assert "without a core" in caveats(trace, "blocked_time")[0]


def test_a_cpu_between_threads_is_idle_and_not_blocked(tmp_path):
    with writing(tmp_path, ranks=0) as archive:
        define_cpu_metric(archive)
        group = archive.define.location_group("cpu 0", system_tree_parent=archive.node)
        events = archive.writer.event_writer("cpu 0", group=group)
        for start, end, name in [(0, 3, "app (41)"), (3, 7, "swapper (0)"), (8, 10, "other (42)")]:
            thread = context(archive, name)
            events.calling_context_enter(start, thread, 2)
            events.calling_context_leave(end, thread)
    trace = converted(tmp_path)
    assert total(trace, "useful_time") == 5
    assert total(trace, "idle_time") == 5
    assert trace.header.warnings == ()


def test_getrusages_system_time_is_converted_to_seconds(tmp_path):
    with writing(tmp_path) as archive:
        events = archive.ranks[0]
        metric = archive.define.metric("ru_stime", unit="usec", metric_mode=MetricMode.ACCUMULATED_START)
        events.metric(0, metric, 0)
        archive.leaf(events, 0, 4, "main")
        events.metric(4, metric, 1_500_000)
    assert table(converted(tmp_path), "system_time") == {"main": 1.5}
