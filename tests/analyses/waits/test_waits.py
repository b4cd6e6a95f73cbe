"""Wait states and their causes: against Scalasca, on small cases worked by hand, and as invariants."""

import json
from collections import Counter

import numpy as np
import pytest

import tracetune
from tests.support.answers import MICROSECOND, SCALASCA_WAITS, check_causes, check_waits, opened
from tests.support.programs import random_run
from tests.support.sketch import call, sketch, table
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.replay.schedule import Schedule
from tracetune.analyses.selection.selection import whole


def nonzero(trace, metric, by="callpath", **options):
    return {key: value for key, value in table(trace, metric, by, **options).items() if value}


def total(trace, metric, **options):
    return sum(value or 0 for value in table(trace, metric, "location", **options).values())


@pytest.mark.having("scalasca.json")
def test_waits_and_causes_match_scalasca(archive):
    answers = json.loads((archive / "scalasca.json").read_text())
    # Where Scalasca is wrong, the tests below assert the right values.
    split = ("wrong_order_same_source", "wrong_order_different_sources")
    left_out = {
        "edge_cases": split,
        "clock_violation": split,
        "mixed_6": split,  # it takes rank 0 of two communicators for the same source
        "omp_tasks": ("omp_implicit_barrier_wait",),
    }
    keys = [key for key in SCALASCA_WAITS if key not in left_out.get(archive.name, ())]
    check_waits(opened(archive), answers, keys, ignored="main/reversed_waits/MPI_Wait")
    if all(each["thread"] == 0 for each in answers["locations"]) and archive.name != "halo":
        check_causes(opened(archive), answers)


def test_where_scalasca_is_wrong(corpus):
    halo, edges, mixed, tasks = (opened(corpus / "scorep" / n) for n in ("halo", "edge_cases", "mixed_6", "omp_tasks"))
    for key in ("late_sender", "wrong_order", "wrong_order_same_source"):
        values = table(halo, key, "callpath,location")
        reversed_waits = [values["main/reversed_waits/MPI_Wait", rank, 0] for rank in (1, 3)]
        assert reversed_waits == pytest.approx([0.0161, 0.0171], abs=5e-5)
    assert nonzero(edges, "late_sender_probe") == pytest.approx({"main/probe_then_recv/MPI_Probe": 0.0159}, abs=5e-5)
    for key, function in [("same_source", "from_1"), ("different_sources", "from_2")]:
        path = f"main/two_waits_one_old_message/{function}/MPI_Recv"
        assert nonzero(edges, f"wrong_order_{key}") == {path: table(edges, "late_sender")[path]}
    from_ranks_4_and_0 = ("main/phase_a/step/op_sendrecv/MPI_Sendrecv", 2, 0)
    assert table(mixed, "wrong_order_same_source", "callpath,location")[from_ranks_4_and_0] == 0
    assert total(tasks, "critical_path") == pytest.approx(tasks.seconds(tasks.duration), abs=1e-4)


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
    serial, idle = table(trace, "time")["main/serial_phase/work"], table(trace, "omp_idle", "callpath,location")
    assert [idle["main/serial_phase/work", 0, thread] for thread in range(4)] == pytest.approx([0, *[serial] * 3])


@pytest.fixture
def relay():
    """Rank 0 works for long, so rank 1 waits, and in turn rank 2."""
    return sketch(
        call(0, 10, "slow") + call(10, 11, "MPI_Send", "send=1"),
        call(0, 2, "quick") + call(2, 11, "MPI_Recv", "recv=0") + call(11, 12, "MPI_Send", "send=2"),
        call(0, 2, "quick") + call(2, 13, "MPI_Recv", "recv=1"),
    )


def test_a_delay_is_charged_with_the_waiting_that_it_spreads(relay):
    assert nonzero(relay, "late_sender", "location") == {(1, 0): 8, (2, 0): 9}
    assert nonzero(relay, "delay_cost", "callpath,location") == {("slow", 0, 0): 16, ("MPI_Recv", 1, 0): 1}
    assert nonzero(relay, "critical_path") == {"slow": 10, "MPI_Recv": 3}
    assert nonzero(relay, "delay_cost", window=(0, 6))["slow"] == 8


def test_the_cause_is_followed_hop_by_hop(relay):
    hops = tracetune.causes(relay)
    assert list(zip(hops.process, hops.what, hops.callpath, hops.value, strict=True)) == [
        (2, "late_sender", "MPI_Recv", 9),
        (1, "late_sender", "MPI_Recv", 8),
        (0, "work", "slow", 10),
    ]
    assert tracetune.causes(relay, instance=3).empty
    with pytest.raises(tracetune.UsageError, match="no waiting"):
        tracetune.causes(relay, "time")


def test_instances_are_the_waits_themselves(relay):
    found = tracetune.instances(relay, "late_sender", window=(3, 13))
    assert found[["process", "start_s", "end_s", "value"]].values.tolist() == [[2, 3, 11, 8], [1, 3, 10, 7]]
    assert tracetune.instances(relay, "delay_cost").callpath[0] == "slow"
    assert tracetune.instances(relay, "critical_path").value.tolist() == [10, 2, 1]


@pytest.mark.parametrize("ending", ["h5", "otf2"])
def test_the_waits_export_as_a_trace(jacobi, tmp_path, ending):
    tracetune.convert(jacobi[4], tmp_path / f"waits.{ending}", waits=True)
    waits = tracetune.open_trace(tmp_path / f"waits.{ending}")
    path = "main/solve/residual/MPI_Allreduce"
    assert table(waits)[f"{path}/Wait at N×N"] == pytest.approx(table(jacobi[4], "wait_at_nxn")[path])
    assert waits.duration == jacobi[4].duration


def test_a_cut_keeps_the_collectives_matched(jacobi, tmp_path):
    tracetune.convert(jacobi[8], tmp_path / "part.h5", window="300ms:400ms")
    assert tracetune.health(tmp_path / "part.h5")["count"].sum() == 0


def check_invariants(trace, cuts):
    metrics = metrics_of(trace)
    keys = [key for key, each in metrics.items() if each.parent or key in ("time", "omp_idle", "critical_path")]
    keys = [key for key in (*keys, "delay_cost") if not metrics[key].unavailable]

    def values(window=None):
        found = tracetune.profile(trace, keys, "callpath,location", window=window, outside=True)
        return found.set_index(["callpath", "process", "thread"])

    everything = values()
    for parent in {metrics[key].parent for key in keys} - {None, "late_sender"}:
        children = [key for key, each in metrics.items() if each.parent == parent]
        if set(children) <= set(keys) and trace.header.repairs == 0:
            assert np.allclose(everything[children].sum(axis=1), everything[parent], 1e-9, MICROSECOND), parent
    for key in keys:
        assert (everything[key] >= 0).all(), key
    ends = [0, *cuts, trace.seconds(trace.duration)]
    parts = Counter()
    for index in range(len(cuts) + 1):
        parts.update(values((ends[index], ends[index + 1])).sum().to_dict())
    assert dict(parts) == pytest.approx(everything.sum().to_dict(), rel=1e-9, abs=1e-9)

    row = tracetune.metrics(trace, window="whole").iloc[0]
    if row.serialisation_efficiency == row.serialisation_efficiency:
        assert row.serialisation_efficiency * row.transfer_efficiency == pytest.approx(row.communication_efficiency)
        assert 0 < row.serialisation_efficiency <= 1 and 0 < row.transfer_efficiency <= 1


@pytest.mark.parametrize("seed", range(24))
def test_invariants_on_random_programs(seed):
    random = np.random.default_rng(seed)
    is_sound = seed % 2 == 0
    trace = random_run(random) if is_sound else random_run(random, skew=20, loss=0.1)
    check_invariants(trace, np.sort(random.uniform(1, trace.duration - 1, 2)).tolist())
    schedule = Schedule(trace, whole(trace))
    replayed = schedule.length(schedule.busy)
    assert replayed == trace.duration if is_sound else replayed <= trace.duration
    assert len(tracetune.findings(trace)) > 0
    assert len(tracetune.causes(trace, "mpi_wait")) > 0
    if is_sound:
        assert tracetune.health(trace)["count"].sum() == 0
        entries = {name: tracetune.instances(trace, "time", name).start_s for name in ("MPI_Init", "MPI_Finalize")}
        assert entries["MPI_Finalize"].max() - total(trace, "critical_path") in entries["MPI_Init"].tolist()


@pytest.mark.having("*.otf2", "*.prv*", "main.json", "multithread.json", "benchmark*.json.gz")
@pytest.mark.one_in(2)
def test_every_trace_finishes_and_adds_up(archive):
    trace = opened(archive)
    check_invariants(trace, [trace.seconds(trace.duration) * 0.6])
    found = tracetune.findings(trace)
    assert len(found) > 0 and not (found.gain_s > trace.seconds(trace.duration)).any()
    violations = tracetune.health(tracetune.open_trace(trace, align_clocks=True)).set_index("check")["count"]
    assert violations["clock_violations"] == 0
