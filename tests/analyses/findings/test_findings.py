"""What the findings blame, and the gains that they promise."""

import pytest

import tracetune
from tests.support.answers import epoch_runs, opened
from tests.support.diagnosing import findings_of
from tests.support.recording import build, record
from tests.support.sketch import call, sketch


def test_jacobi_blames_the_imbalance_and_not_where_it_shows(jacobi):
    findings = tracetune.findings(jacobi[8])
    assert list(zip(findings.kind, findings.callpath, strict=True)) == [
        ("imbalance", "main/solve/boundary_source"),
        ("serial_work", "main/solve/write_log"),
    ]
    # In each of 20 steps, rank 7 spends 6.7 ms in boundary_source. Once that is balanced, the slowest is rank 0,
    # with 2.06 ms in boundary_source and as much again in write_log.
    assert findings.gain_s[0] == pytest.approx(20 * (6.7e-3 - 2 * 2.06e-3), rel=0.05)
    assert findings.evidence[1]["gain_alone_s"] == 0
    assert tracetune.findings(jacobi[1]).kind.tolist() == ["healthy"]
    assert tracetune.findings(jacobi[8], window="300ms:400ms").gain_s[0] < findings.gain_s[0] / 2


def test_an_imbalance_that_moves_between_the_ranks():
    def step(start, work):
        return call(start, start + work, "work") + call(start + work, start + 9, "MPI_Barrier", "Barrier")

    trace = sketch(step(0, work=9) + step(9, work=1), step(0, work=1) + step(9, work=9))
    (best,) = tracetune.findings(trace).itertuples()
    assert (best.callpath, best.gain_s) == ("work", 8)
    assert "from one step to the next" in best.title


def test_imbalance_is_found_without_collectives(corpus):
    assert tracetune.findings(opened(corpus / "scorep/mixed_6")).callpath[0].endswith("step/work")


def test_imbalance_is_found_between_different_functions():
    ocean = call(0, 100, "ocean") + call(100, 100, "MPI_Barrier", "Barrier")
    air = call(0, 60, "air") + call(60, 100, "MPI_Barrier", "Barrier")
    best = tracetune.findings(sketch(ocean, air, ocean, air)).iloc[0]
    assert (best.callpath, best.gain_s) == ("ocean", 20)


def test_a_cause_outside_the_chosen_locations_is_named(jacobi):
    best = tracetune.findings(jacobi[8], locations="0-3").iloc[0]
    assert best.callpath == "main/solve/boundary_source"


def test_parallel_regions_that_are_too_small(corpus):
    fine = tracetune.findings(opened(corpus / "scorep/fine_regions"))
    assert fine.kind[:2].tolist() == ["small_regions", "small_regions"]
    assert {path.split("/")[2] for path in fine.callpath[:2]} == {"scale", "accumulate"}
    assert fine.evidence[0]["instances"] == 500


def test_serial_code_imbalance_and_locks_in_openmp(corpus):
    findings = tracetune.findings(opened(corpus / "scorep/omp_imbalance"))
    gains = {(row.kind, row.callpath.split("/")[1]): row.gain_s for row in findings.itertuples()}
    assert gains["serial_code", "serial_phase"] == pytest.approx(0.040 * 3 / 4, rel=0.02)
    assert gains["imbalance", "static_loop"] == pytest.approx(2 * (0.028 - 0.016), rel=0.02)
    assert ("omp_lock_wait", "critical_section") in gains


def test_a_healthy_run_names_its_hottest_function_over_all_its_paths():
    (verdict,) = tracetune.findings(sketch("0:+walk 3:+walk 6:-walk 6:-walk 6:+other 10:-other")).itertuples()
    assert "60%, is in walk" in verdict.explanation


def test_the_solver_of_epoch_scales_and_its_start_up_does_not(corpus):
    best = tracetune.findings(epoch_runs(corpus)).iloc[0]
    assert best.callpath == "compute before MPI_Init"
    assert "start-up before MPI_Init does not scale: computation scalability is 0.61 overall at 16 ranks" in best.title
    assert "scales (0.94)" in best.title


def test_the_region_that_stopped_scaling():
    def run(rank_count):
        line = call(0, 10, "setup") + call(10, 10 + 40 // rank_count, "solve")
        return sketch(*[line] * rank_count)

    best = tracetune.findings([run(1), run(4)]).iloc[0]
    assert (best.kind, best.callpath, best.gain_s) == ("scaling", "setup", 7.5)


def test_a_small_region_gains_no_more_than_its_own_instances_cost(tmp_path):
    source = """double often[64], seldom[64];
    int main(void) {
        for (int step = 0; step < 3000; step++) {
            #pragma omp parallel for
            for (int i = 0; i < 64; i++) often[i] += i;
            if (step % 5 == 0) {
                #pragma omp parallel for
                for (int i = 0; i < 64; i++) seldom[i] += i;
            }
        }
    }"""
    trace = record(build(tmp_path, "gcc", source, "-g", "-fopenmp", exact=False), threads=2)
    regions = [finding for finding in findings_of(trace) if finding.kind == "small_regions"]
    assert sorted(finding.evidence["instances"] for finding in regions) == [600, 3000]
    for finding in regions:
        cost = finding.evidence["instances"] * finding.evidence["overhead_per_instance_s"]
        assert 0 < finding.gain_s <= cost * 1.0001
        assert finding.can_be_tried
