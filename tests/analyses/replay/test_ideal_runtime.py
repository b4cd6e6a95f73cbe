"""The replay of a run on a network that takes no time."""

import tracetune
from tests.support.answers import fault_count
from tests.support.sketch import call, sketch


def test_the_ideal_runtime_is_a_replay_and_no_subtraction():
    closing = call(3, 3, "MPI_Barrier", "Barrier")
    trace = sketch(
        call(0, 2, "MPI_Send", "send=1") + call(2, 3, "work") + closing,
        call(0, 2, "MPI_Recv", "recv=0") + call(2, 3, "work") + closing,
        call(0, 1, "work") + call(1, 3, "MPI_Barrier", "Barrier"),
    )
    row = tracetune.metrics(trace).iloc[0]
    assert (row.ideal_runtime_s, row.serialisation_efficiency, row.transfer_efficiency) == (1, 1, 1 / 3)


def test_a_pipeline_is_serialised():
    trace = sketch(
        call(0, 4, "work") + call(4, 5, "MPI_Send", "send=1"), call(0, 6, "MPI_Recv", "recv=0") + call(6, 10, "work")
    )
    row = tracetune.metrics(trace).iloc[0]
    assert (row.ideal_runtime_s, row.serialisation_efficiency) == (8, 0.5)
    assert tracetune.metrics(trace, window=(2, 10)).ideal_runtime_s[0] == 6
    best = tracetune.findings(trace).iloc[0]
    assert (best.kind, best.callpath, best.gain_s) == ("late_sender", "MPI_Recv", 4)


def test_a_cycle_of_messages_does_not_hang():
    trace = sketch(
        call(0, 2, "MPI_Recv", "recv=1") + call(4, 5, "MPI_Send", "send=1"),
        call(0, 2, "MPI_Recv", "recv=0") + call(4, 5, "MPI_Send", "send=0"),
    )
    assert tracetune.metrics(trace).ideal_runtime_s[0] == 2
    assert fault_count(trace, "clock_violations") == 2


def test_a_short_message_that_waited_for_its_receiver_is_a_dependency():
    sender = call(0, 55, "MPI_Send", "send=1") + call(55, 105, "work")
    trace = sketch(sender, call(0, 50, "work") + call(50, 55, "MPI_Recv", "recv=0"))
    assert tracetune.metrics(trace).ideal_runtime_s[0] == 100
