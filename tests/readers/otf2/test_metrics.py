"""Counters of every mode and type, in archives written with the otf2 package."""

import pytest
from otf2.enums import (
    Base,
    MetricMode,
    Type,
)

import tracetune
from tests.support.archives import converted, writing
from tests.support.sketch import table
from tracetune.readers.otf2.callbacks import BATCH_EVENTS


def counter_trace(folder, mode, values, value_type=Type.UINT64, **member):
    """The counter is read at 0, 10 and 30; `a` runs until 10 and `b` from then on."""
    with writing(folder) as archive:
        events = archive.ranks[0]
        metric = archive.define.metric("x", metric_mode=mode, value_type=value_type, **member)
        events.metric(0, metric, values[0])
        with archive.call(events, 0, 10, "a"):
            events.metric(10, metric, values[1])
        with archive.call(events, 10, 30, "b"):
            events.metric(30, metric, values[2])
    return converted(folder)


@pytest.mark.parametrize(
    ("mode", "a", "b", "half_of_b"),
    [
        ("ACCUMULATED_START", 6, 40, 20),
        ("ACCUMULATED_POINT", 6, 40, 20),
        ("ACCUMULATED_LAST", 10, 50, 25),
        ("ACCUMULATED_NEXT", 4, 10, 5),
        ("RELATIVE_POINT", 10, 50, 25),
        ("RELATIVE_LAST", 10, 50, 25),
        ("RELATIVE_NEXT", 4, 10, 5),
        ("ABSOLUTE_POINT", 7, 30, 30),
        ("ABSOLUTE_LAST", 10, 50, 50),
        ("ABSOLUTE_NEXT", 4, 10, 10),
    ],
)
def test_every_metric_mode(tmp_path, mode, a, b, half_of_b):
    trace = counter_trace(tmp_path, getattr(MetricMode, mode), [4, 10, 50])
    assert table(trace, "x") == {"a": a, "b": b}
    assert table(trace, "x", window="20:30") == {"b": half_of_b}


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([2**63 + 1, 2**63 + 2, 2**63 + 5], {}, [1, 3]),
        ([-5, -1, 1], {"value_type": Type.INT64}, [4, 2]),
        ([0.5, 1.0, 1.25], {"value_type": Type.DOUBLE}, [0.5, 0.25]),
        ([0, 1, 3], {"base": Base.BINARY, "exponent": 10}, [1024, 2048]),
    ],
)
def test_value_types_and_scales(tmp_path, values, options, expected):
    trace = counter_trace(tmp_path, MetricMode.ACCUMULATED_START, values, **options)
    assert list(table(trace, "x").values()) == expected


def test_a_counter_is_absent_where_it_was_not_read(tmp_path):
    with writing(tmp_path, ticks_per_second=10**9) as archive:
        events = archive.ranks[0]
        cycles = archive.define.metric("cycles", metric_mode=MetricMode.ACCUMULATED_START)
        with archive.call(events, 0, 100, "early"):
            for time, value in [(0, 0.0), (50, float("nan")), (100, 200.0)]:
                events.metric(time, cycles, value)
        archive.leaf(events, 100, 1000, "late")
    trace = converted(tmp_path)
    assert table(trace, "cycles") == {"early": 200, "late": None}
    assert tracetune.metrics(trace).frequency_ghz[0] == pytest.approx(2)


def test_more_events_and_values_than_one_batch_holds(tmp_path):
    calls = BATCH_EVENTS // 3
    counters = 30
    with writing(tmp_path) as archive:
        events = archive.ranks[0]
        members = [
            archive.define.metric_member(f"c{index}", metric_mode=MetricMode.ACCUMULATED_LAST)
            for index in range(counters)
        ]
        metric = archive.define.metric_class(members)
        region = archive.define.region("f")
        events.mpi_irecv_request(0, 5)
        events.metric(0, metric, [0] * counters)
        for call in range(calls):
            events.enter(call, region)
            events.metric(call + 1, metric, list(range(counters)))
            events.leave(call + 1, region)
        events.mpi_irecv(calls, 0, archive.world, 1, 8, 5)
    trace = converted(tmp_path)
    assert table(trace, "c29") == {"f": 29 * calls}
    assert trace.receives.post_row.tolist() == [0]


def test_ipc_counts_only_useful_time_and_only_threads_with_counters(tmp_path):
    with writing(tmp_path, ranks=3) as archive:
        names = ["perf::INSTRUCTIONS", "cpu-cycles:u"]
        metric = archive.define.metric_class(
            [archive.define.metric_member(name, metric_mode=MetricMode.ACCUMULATED_START) for name in names]
        )
        for events, instructions in zip(archive.ranks, (100, 300), strict=False):
            events.metric(0, metric, [0, 0])
            with archive.call(events, 0, 1, "f"):
                events.metric(1, metric, [instructions, 100])
            with archive.call(events, 1, 2, "MPI_Barrier"):
                events.metric(2, metric, [9000, 200])
        archive.leaf(archive.ranks[2], 0, 2, "f")
    trace = converted(tmp_path)
    row = tracetune.metrics(trace).iloc[0]
    assert (row.ipc, row.ipc_balance, row.computation_load_balance) == pytest.approx((2, 2 / 3, 2 / 3))
    assert table(trace, "ipc", "location") == {(0, 0): 45, (1, 0): 45, (2, 0): None}
    assert tracetune.instances(trace, "ipc", "f").process.tolist() == [0, 1, 2]
