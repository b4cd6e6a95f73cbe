"""Waits and their causes against Scalasca's analysis, and the right values where that is wrong."""

import json

import pytest

from tests.support.answers import (
    SCALASCA_WAITS,
    check_causes,
    check_waits,
    nonzero,
    opened,
    total,
)
from tests.support.sketch import table


@pytest.mark.having("scalasca.json")
def test_waits_and_causes_match_scalasca(archive):
    answers = json.loads((archive / "scalasca.json").read_text())
    # Where Scalasca is wrong, the tests below assert the right values.
    by_source = ("wrong_order_same_source", "wrong_order_different_sources")
    left_out = {
        "edge_cases": by_source,
        "clock_violation": by_source,
        "mixed_6": by_source,  # it takes rank 0 of two communicators for the same source
        "omp_tasks": ("omp_implicit_barrier_wait",),
    }
    keys = [key for key in SCALASCA_WAITS if key not in left_out.get(archive.name, ())]
    check_waits(opened(archive), answers, keys, ignored="main/reversed_waits/MPI_Wait")
    is_mpi_only = all(location["thread"] == 0 for location in answers["locations"])
    if is_mpi_only and archive.name != "halo":
        check_causes(opened(archive), answers)


def test_receives_are_matched_in_the_order_of_posting(corpus):
    """Scalasca matches them in the order of completion."""
    halo = opened(corpus / "scorep/halo")
    for key in ("late_sender", "wrong_order", "wrong_order_same_source"):
        values = table(halo, key, "callpath,location")
        reversed_waits = [values["main/reversed_waits/MPI_Wait", rank, 0] for rank in (1, 3)]
        assert reversed_waits == pytest.approx([0.0161, 0.0171], abs=5e-5)


def test_a_probe_waits_for_a_late_sender(corpus):
    """Scalasca does not look at probes."""
    trace = opened(corpus / "scorep/edge_cases")
    assert nonzero(trace, "late_sender_probe") == pytest.approx({"main/probe_then_recv/MPI_Probe": 0.0159}, abs=5e-5)


def test_wrong_order_is_charged_to_each_wait(corpus):
    """Scalasca charges both to the call path of the first."""
    trace = opened(corpus / "scorep/edge_cases")
    for key, function in [("same_source", "from_1"), ("different_sources", "from_2")]:
        path = f"main/two_waits_one_old_message/{function}/MPI_Recv"
        assert nonzero(trace, f"wrong_order_{key}") == {path: table(trace, "late_sender")[path]}


def test_equal_ranks_of_two_communicators_are_different_sources(corpus):
    trace = opened(corpus / "scorep/mixed_6")
    from_ranks_4_and_0 = ("main/phase_a/step/op_sendrecv/MPI_Sendrecv", 2, 0)
    assert table(trace, "wrong_order_same_source", "callpath,location")[from_ranks_4_and_0] == 0


def test_the_critical_path_of_a_run_with_tasks_is_as_long_as_the_run(corpus):
    trace = opened(corpus / "scorep/omp_tasks")
    assert total(trace, "critical_path") == pytest.approx(trace.seconds(trace.duration), abs=1e-4)
