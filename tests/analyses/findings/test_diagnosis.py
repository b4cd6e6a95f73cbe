"""The whole POP model, findings and trace health."""

import csv

import numpy as np
import pytest

import tracetune
from tests.support.answers import opened
from tests.support.programs import random_run
from tests.support.sketch import call, sketch, table


@pytest.fixture(scope="module")
def epoch(corpus):
    return [opened(corpus / f"public/paraver/pypop-epoch-{ranks}") for ranks in (1, 2, 4, 8, 16)]


def test_the_published_scalability_of_epoch(corpus, epoch):
    with (corpus / "public/paraver/epoch-modelfactors.csv").open() as file:
        published = {name.strip("#"): np.array(values, float) for name, *values in csv.reader(file, delimiter=";")}
    found = tracetune.metrics(epoch, window="whole")
    for name in ("Computation", "IPC", "Instruction", "Frequency"):
        assert list(found[f"{name.lower()}_scalability"] * 100) == pytest.approx(published[f"{name} scalability"], 2e-3)
    assert list(found.global_efficiency * 100) == pytest.approx(published["Global efficiency"], 2e-3)
    assert list(found.speedup) == pytest.approx(published["Speedup"], 2e-3)
    assert list(found.ideal_runtime_s * 1e6) == pytest.approx(published["Runtime (ideal)"], 2.5e-3)
    assert set(found.scaling) == {"strong"}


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
        *(call(0, 2, "MPI_Recv", f"recv={peer}") + call(4, 5, "MPI_Send", f"send={peer}") for peer in (1, 0))
    )
    assert tracetune.metrics(trace).ideal_runtime_s[0] == 2
    assert tracetune.health(trace).set_index("check")["count"]["clock_violations"] == 2


def test_weak_scaling_is_detected_and_can_be_overridden():
    runs = [sketch(*[call(0, 100 + ranks, "work")] * ranks) for ranks in (4, 1)]
    weak, strong = tracetune.metrics(runs), tracetune.metrics(runs, scaling="strong")
    assert (weak.scaling[0], weak.computation_scalability.tolist()) == ("weak", [101 / 104, 1])
    assert strong.computation_scalability[0] == 101 / 416
    assert "needs a second run" in tracetune.metrics(runs[0]).unavailable[0]["speedup"]


def test_jacobi_blames_the_imbalance_and_not_where_it_shows(jacobi):
    found = tracetune.findings(jacobi[8])
    assert list(zip(found.kind, found.callpath, strict=True)) == [
        ("imbalance", "main/solve/boundary_source"),
        ("serial_work", "main/solve/write_log"),
    ]
    # In each of 20 steps rank 7 has 6.7 ms of it; balanced, rank 0 has 2.06 ms, and as much of write_log.
    assert found.gain_s[0] == pytest.approx(20 * (6.7e-3 - 2 * 2.06e-3), rel=0.05)
    assert found.evidence[1]["gain_alone_s"] == 0
    assert tracetune.findings(jacobi[1]).kind.tolist() == ["healthy"]
    assert tracetune.findings(jacobi[8], window="300ms:400ms").gain_s[0] < found.gain_s[0] / 2


def test_an_imbalance_that_moves_between_the_ranks():
    def steps(*lengths):
        return "".join(
            call(at, at + length, "work") + call(at + length, at + 9, "MPI_Barrier", "Barrier")
            for at, length in zip((0, 9), lengths, strict=True)
        )

    (best,) = tracetune.findings(sketch(steps(9, 1), steps(1, 9))).itertuples()
    assert (best.callpath, best.gain_s) == ("work", 8)
    assert "from one step to the next" in best.title


def test_a_healthy_run_names_its_hottest_function_over_all_its_paths():
    (verdict,) = tracetune.findings(sketch("0:+walk 3:+walk 6:-walk 6:-walk 6:+other 10:-other")).itertuples()
    assert "60%, is in walk" in verdict.explanation


def test_imbalance_is_found_without_collectives_and_between_different_functions(corpus):
    assert tracetune.findings(opened(corpus / "scorep/mixed_6")).callpath[0].endswith("step/work")
    lines = [call(0, n, name) + call(n, 100, "MPI_Barrier", "Barrier") for name, n in [("ocean", 100), ("air", 60)] * 2]
    best = tracetune.findings(sketch(*lines)).iloc[0]
    assert (best.callpath, best.gain_s) == ("ocean", 20)


def test_a_cause_outside_the_chosen_locations_is_named(jacobi):
    best = tracetune.findings(jacobi[8], locations="0-3").iloc[0]
    assert best.callpath == "main/solve/boundary_source"


def test_a_short_message_that_waited_for_its_receiver_is_a_dependency():
    sender = call(0, 55, "MPI_Send", "send=1") + call(55, 105, "work")
    trace = sketch(sender, call(0, 50, "work") + call(50, 55, "MPI_Recv", "recv=0"))
    assert tracetune.metrics(trace).ideal_runtime_s[0] == 100


def test_offsets_are_found_along_a_chain_of_many_ranks():
    def line(rank):
        at = 1000 * (64 - rank)
        peers = [peer for peer in (rank - 1, rank + 1) if 0 <= peer < 64]
        sends = "".join(call(at + 50, at + 50, "MPI_Send", f"send={peer}") for peer in peers)
        receives = "".join(call(at + 50, at + 50, "MPI_Recv", f"recv={peer}") for peer in peers)
        return call(at, at + 50, "work") + sends + receives

    assert tracetune.open_trace(sketch(*map(line, range(64))), align_clocks=True).duration == 50


def test_openmp_findings(corpus):
    fine = tracetune.findings(opened(corpus / "scorep/fine_regions"))
    assert fine.kind[:2].tolist() == ["small_regions"] * 2
    assert {path.split("/")[2] for path in fine.callpath[:2]} == {"scale", "accumulate"}
    assert fine.evidence[0]["instances"] == 500
    found = tracetune.findings(opened(corpus / "scorep/omp_imbalance"))
    gains = {(each.kind, each.callpath.split("/")[1]): each.gain_s for each in found.itertuples()}
    assert gains["serial_code", "serial_phase"] == pytest.approx(0.040 * 3 / 4, rel=0.02)
    assert gains["imbalance", "static_loop"] == pytest.approx(2 * (0.028 - 0.016), rel=0.02)
    assert ("omp_lock_wait", "critical_section") in gains


def test_the_solver_of_epoch_scales_and_its_start_up_does_not(epoch):
    best = tracetune.findings(epoch).iloc[0]
    assert best.callpath == "compute before MPI_Init"
    assert "start-up before MPI_Init does not scale: computation scalability is 0.61 overall at 16 ranks" in best.title
    assert "scales (0.94)" in best.title


def test_the_region_that_stopped_scaling():
    runs = [sketch(*[call(0, 10, "setup") + call(10, 10 + 40 // ranks, "solve")] * ranks) for ranks in (1, 4)]
    best = tracetune.findings(runs).iloc[0]
    assert (best.kind, best.callpath, best.gain_s) == ("scaling", "setup", 7.5)


def test_faults_mark_the_numbers_that_they_weaken(corpus):
    trace = opened(corpus / "eztrace/halo")
    checks = tracetune.health(trace).set_index("check")
    assert checks["count"]["unmatched_messages"] > 0 and checks.seconds["unexamined_mpi_time"] > 0
    assert "only one end" in tracetune.profile(trace, "late_sender,visits").attrs["caveats"].pop("late_sender")
    assert "serialisation_efficiency" in tracetune.metrics(trace).caveats[0]
    flushed = sketch("0:+a 1:flush=5 1:. 9:-a")
    assert "1 buffer flush (4.00 s)" in tracetune.metrics(flushed).caveats[0]["load_balance"]


def test_waiting_is_absent_without_records():
    trace = sketch(call(0, 5, "MPI_Recv"), call(0, 4, "work") + call(4, 5, "MPI_Send"))
    assert table(trace, "late_sender")["MPI_Recv"] is None
    assert "no message records" in tracetune.metrics(trace).unavailable[0]["ideal_runtime_s"]
    assert table(trace, "mpi_unexamined")["MPI_Recv"] == 5


@pytest.mark.parametrize("seed", range(6))
def test_aligning_the_clocks_removes_the_violations(seed):
    skewed = random_run(np.random.default_rng(seed), skew=500)
    fixed = tracetune.open_trace(skewed, align_clocks=True)
    before, after = (tracetune.health(each).set_index("check")["count"]["clock_violations"] for each in (skewed, fixed))
    assert (before > 0, after) == (True, 0)
    assert table(fixed) == table(skewed)
