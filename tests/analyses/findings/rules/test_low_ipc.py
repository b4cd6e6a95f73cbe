"""A low IPC in another tool's trace, and what further counters say of its cause."""

import pytest

import tracetune
from tests.support.diagnosing import findings_of

TYPES = {"PAPI_TOT_INS": 42000050, "PAPI_TOT_CYC": 42000059, "PAPI_L3_TCM": 42000008, "PAPI_BR_MSP": 42000046}


def one_burst(folder, **counts):
    """A Paraver trace of one thread that computes for a second, in two thousand million cycles."""
    counts["PAPI_TOT_CYC"] = 2_000_000_000
    start = ":".join(f"{TYPES[name]}:0" for name in counts)
    end = ":".join(f"{TYPES[name]}:{count}" for name, count in counts.items())
    (folder / "run.prv").write_text(
        "#Paraver (01/01/2024 at 00:00):1000000000_ns:1(1):1:1(1:1),0\n"
        f"1:1:1:1:1:0:1000000000:1\n2:1:1:1:1:0:{start}\n2:1:1:1:1:1000000000:{end}\n"
    )
    types = "".join(f"7 {TYPES[name]} {name}\n" for name in counts)
    (folder / "run.pcf").write_text(f"STATES\n0 Idle\n1 Running\n\nEVENT_TYPE\n{types}\n")
    return findings_of(tracetune.open_trace(folder / "run.prv"))[0]


def test_without_further_counters_all_causes_are_named(tmp_path):
    finding = one_burst(tmp_path, PAPI_TOT_INS=500_000_000)
    assert (finding.kind, finding.evidence["ipc"]) == ("low_ipc", 0.25)
    assert len(finding.evidence["possible_causes"]) == len(finding.remedies) == 3
    assert "PAPI_L3_TCM" in finding.advice
    assert finding.gain_s == pytest.approx(0.75)
    assert finding.gain_range_s[0] == 0


@pytest.mark.parametrize(
    ("cache_misses", "branch_misses", "cause"),
    [(10_000_000, 1000, "waiting for memory"), (1000, 80_000_000, "mispredicted branches"), (1000, 1000, "divisions")],
)
def test_misses_tell_the_causes_apart(tmp_path, cache_misses, branch_misses, cause):
    finding = one_burst(tmp_path, PAPI_TOT_INS=500_000_000, PAPI_L3_TCM=cache_misses, PAPI_BR_MSP=branch_misses)
    (named,) = finding.evidence["possible_causes"]
    assert named.startswith(cause)


def test_a_usual_ipc_is_only_mentioned(tmp_path):
    verdict = one_burst(tmp_path, PAPI_TOT_INS=4_000_000_000)
    assert verdict.kind != "low_ipc"
    assert "2.00 instructions a cycle" in verdict.explanation
