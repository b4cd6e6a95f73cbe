"""The faults of a trace, and the numbers that they weaken."""

import tracetune
from tests.support.answers import opened
from tests.support.sketch import call, sketch, table


def test_faults_mark_the_numbers_that_they_weaken(corpus):
    trace = opened(corpus / "eztrace/halo")
    checks = tracetune.health(trace).set_index("check")
    assert checks["count"]["unmatched_messages"] > 0
    assert checks.seconds["unexamined_mpi_time"] > 0
    assert "only one end" in tracetune.profile(trace, "late_sender,visits").attrs["caveats"].pop("late_sender")
    assert "serialisation_efficiency" in tracetune.metrics(trace).caveats[0]
    flushed = sketch("0:+a 1:flush=5 1:. 9:-a")
    assert "1 buffer flush (4.00 s)" in tracetune.metrics(flushed).caveats[0]["load_balance"]


def test_waiting_is_absent_without_records():
    trace = sketch(call(0, 5, "MPI_Recv"), call(0, 4, "work") + call(4, 5, "MPI_Send"))
    assert table(trace, "late_sender")["MPI_Recv"] is None
    assert "no message records" in tracetune.metrics(trace).unavailable[0]["ideal_runtime_s"]
    assert table(trace, "mpi_unexamined")["MPI_Recv"] == 5


def test_a_cut_keeps_the_collectives_matched(jacobi, tmp_path):
    tracetune.convert(jacobi[8], tmp_path / "part.h5", window="300ms:400ms")
    assert tracetune.health(tmp_path / "part.h5")["count"].sum() == 0
