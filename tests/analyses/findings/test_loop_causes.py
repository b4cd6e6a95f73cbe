"""Programs that are slow for one reason in one loop, and their mended twins, built with real compilers and recorded."""

import shutil

import pytest

import tracetune
from tests.support.diagnosing import assert_blames, built, diagnose, findings_of
from tests.support.recording import record

MENDED = ["-DMENDED"]
VECTORISED = ["-DMENDED", "-O3", "-march=native"]

# Each program, with the flags that it is slow with, beside `-O2 -g`, and those of its twin.
PROGRAMS = {
    "unoptimised/life.c": (["-O0"], []),
    "unoptimised/distances.cpp": (["-O0"], []),
    "not_vectorised/lengths.c": ([], [*VECTORISED, "-fno-math-errno"]),
    "not_vectorised/filter.cpp": (["-O3"], VECTORISED),
    "not_vectorised/shading.c": (["-O3"], VECTORISED),
    "dependency_chain/dot.c": ([], MENDED),
    "dependency_chain/echo.cpp": ([], VECTORISED),
    "division/buckets.c": ([], MENDED),
    "division/perspective.cpp": (["-O3"], [*MENDED, "-O3"]),
    "division/scaling.F90": ([], MENDED),
    "strided_access/columns.c": ([], MENDED),
    "strided_access/particles.cpp": ([], MENDED),
    "strided_access/transpose.c": ([], MENDED),
    "strided_access/rows.cpp": ([], MENDED),
    "random_access/gather.c": ([], MENDED),
    "random_access/list.cpp": ([], MENDED),
}
FOR_CLANG = [program for program in PROGRAMS if not program.endswith(".F90")]


def check_program_and_twin(folder, program, family):
    kind = program.partition("/")[0]
    slow_flags, mended_flags = PROGRAMS[program]
    first = diagnose(folder, program, family, *slow_flags)[0]
    assert_blames(first, kind, program)
    least, most = first.gain_range_s
    assert 0 <= least < first.gain_s < most
    assert first.remedies
    assert kind not in [finding.kind for finding in diagnose(folder, program, family, *mended_flags)]


@pytest.mark.parametrize("program", PROGRAMS)
def test_with_gcc_the_cause_is_named_and_the_twin_is_cleared(tmp_path, program):
    check_program_and_twin(tmp_path, program, "gcc")


@pytest.mark.one_in(5)
@pytest.mark.parametrize("program", FOR_CLANG)
def test_with_clang_the_cause_is_named_and_the_twin_is_cleared(tmp_path, program):
    check_program_and_twin(tmp_path, program, "clang")


def test_an_inlined_loop_is_named_with_its_stride_and_its_pace(tmp_path):
    first = diagnose(tmp_path, "strided_access/inlined.c")[0]
    assert_blames(first, "strided_access", "strided_access/inlined.c")
    assert "in multiply " in first.title
    assert first.evidence["stride_bytes"] == 800 * 8
    assert 800 / 4 < first.evidence["trip_count"] < 800 * 1.5  # a compiler may unroll it


def test_unoptimised_code_comes_first_and_its_stride_is_still_named(tmp_path):
    findings = diagnose(tmp_path, "strided_access/inlined.c", "gcc", "-O0")
    assert_blames(findings[0], "unoptimised", "strided_access/inlined.c")
    assert_blames(findings[1], "strided_access", "strided_access/inlined.c")


def test_only_remedies_that_reorder_arithmetic_are_marked_as_changing_results(tmp_path):
    errno = diagnose(tmp_path, "not_vectorised/lengths.c")[0]
    assert errno.evidence["reason"] == "errno"
    assert errno.remedies[0].flags == ("-O3", "-fno-math-errno")
    assert not errno.remedies[0].changes_results
    reduction = diagnose(tmp_path, "dependency_chain/dot.c")[0]
    assert all(remedy.changes_results for remedy in reduction.remedies)


@pytest.mark.parametrize("name", ["logistic.c", "rotation.c", "volatile_sum.c"])
def test_a_recurrence_is_not_offered_the_flags_of_a_sum(tmp_path, name):
    first = diagnose(tmp_path, f"dependency_chain/{name}")[0]
    assert_blames(first, "dependency_chain", f"dependency_chain/{name}")
    assert not any(remedy.can_be_tried for remedy in first.remedies)


def test_the_addresses_of_two_processes_are_kept_apart(tmp_path):
    findings = diagnose(tmp_path, "random_access/two_processes.c")
    first = next(finding for finding in findings if finding.kind == "random_access")
    assert_blames(first, "random_access", "random_access/two_processes.c")
    assert 32 << 20 < first.evidence["span_bytes"] <= 64 << 20


@pytest.mark.parametrize("program", ["division/modular.c", "random_access/lookup.c"])
def test_a_cause_in_a_called_function_without_a_loop_is_found(tmp_path, program):
    assert_blames(diagnose(tmp_path, program)[0], program.partition("/")[0], program)


def test_small_loops_with_one_remedy_are_one_finding(tmp_path):
    (finding,) = [finding for finding in diagnose(tmp_path, "dependency_chain/many_sums.c") if finding.gain_s]
    assert len(finding.evidence["other_places"]) >= 5
    assert finding.gain_share > 2 * finding.evidence["share"]


def test_without_debug_information_or_llvm_mca_the_cause_is_still_named(tmp_path, monkeypatch):
    program = built(tmp_path, "dependency_chain/dot.c", "gcc", "-g0")
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **options: None if "mca" in str(name) else which(name, **options))
    first = findings_of(record(program))[0]
    assert (first.kind, first.line) == ("dependency_chain", None)
    assert "-g" in first.advice


def test_the_verdict_needs_neither_the_program_nor_its_source(tmp_path):
    program = built(tmp_path, "division/buckets.c")
    record(program)
    program.unlink()
    findings = tracetune.findings(program.with_suffix(".h5"))
    assert findings[findings.kind != "descheduled"].kind.iloc[0] == "division"


def test_clangs_instructions_without_a_line_count_for_the_one_before(tmp_path):
    trace = record(built(tmp_path, "not_vectorised/lengths.c", "clang"))
    lines = tracetune.profile(trace, "time", "line")
    assert lines.time[lines.line.isin([9, 10])].sum() > 0.9 * lines.time.sum()
