"""The critical path, delay costs, and following a wait to its cause."""

import pytest

import tracetune
from tests.support.answers import nonzero
from tests.support.sketch import call, sketch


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
    waits = tracetune.instances(relay, "late_sender", window=(3, 13))
    assert waits[["process", "start_s", "end_s", "value"]].values.tolist() == [[2, 3, 11, 8], [1, 3, 10, 7]]
    assert tracetune.instances(relay, "delay_cost").callpath[0] == "slow"
    assert tracetune.instances(relay, "critical_path").value.tolist() == [10, 2, 1]
