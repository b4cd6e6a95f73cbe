"""What is said of a run without findings, and which experiments are offered."""

from dataclasses import replace

import tracetune
from tests.support.diagnosing import findings_of
from tests.support.recording import build, record
from tests.support.sketch import call, sketch
from tracetune.analyses.findings.study import Study
from tracetune.analyses.findings.verdict import verdict
from tracetune.analyses.pop.efficiency import efficiency
from tracetune.analyses.selection.selection import Scope
from tracetune.traces.codes import Activity

BUSY = """#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    unsigned long steps = 0;
    for (long start = 1, last = atol(words[1]); start < last; start++)
        for (unsigned long value = start; value > 1; steps++) value = value & 1 ? 3 * value + 1 : value >> 1;
    printf("%lu\\n", steps);
}"""


def test_balanced_ranks_are_not_said_to_compute_well():
    rank = call(0, 100, "solve") + call(100, 101, "MPI_Barrier", "Barrier")
    (verdict,) = findings_of(sketch(rank, rank))
    assert verdict.kind == "healthy"
    assert verdict.title.startswith("The ranks are balanced")
    assert verdict.title.endswith("this trace cannot show how well they compute.")
    assert verdict.evidence["not_examined"] == ["loops"]
    assert "tracetune record" in verdict.advice


def test_a_serial_run_of_which_nothing_could_be_examined_is_not_healthy():
    (verdict,) = findings_of(sketch(call(0, 80, "solve") + call(80, 100, "report")))
    assert verdict.kind == "unexplained"
    assert verdict.title == "solve takes 80% of the time; this trace cannot show how well it computes."


def test_the_verdict_names_the_loop_or_says_why_it_cannot(tmp_path):
    def verdict_of(size, *flags):
        trace = record(build(tmp_path, "gcc", BUSY, *flags, exact=False), size)
        return verdict(Study(trace, Scope(), efficiency(trace, Scope())))

    examined = verdict_of("1500000", "-g")
    assert (examined.file, examined.line) == (str(tmp_path / "app.c"), 6)
    assert examined.kind == "healthy"
    assert "efficiency" not in examined.title

    without_lines = verdict_of("1500000")
    assert (without_lines.kind, without_lines.evidence["not_examined"][0]) == ("unexplained", "lines")
    assert "-g" in without_lines.advice
    assert verdict_of("30000", "-g").evidence["not_examined"][0] == "too_few_samples"


def test_uneven_work_offers_no_pinning(jacobi):
    best = findings_of(jacobi[8])[0]
    assert best.kind == "imbalance"
    assert not any(remedy.can_be_tried for remedy in best.remedies)
    row = tracetune.findings(jacobi[8]).iloc[0]
    assert row.remedies == ["Divide its work more evenly."]
    assert row.file.endswith("jacobi.c") and row.line > 0


def test_a_call_that_moves_no_data_is_not_told_to_send_less():
    rank = call(0, 50, "solve") + call(50, 100, "MPI_Comm_rank") + call(100, 101, "MPI_Barrier", "Barrier")
    finding = findings_of(sketch(rank, rank))[0]
    assert finding.title == "MPI_Comm_rank loses time to asking MPI."
    assert "moves no data" in finding.advice


def test_a_few_samples_show_no_imbalance(monkeypatch):
    barrier = call(100, 101, "MPI_Barrier", "Barrier")
    exact = sketch(call(0, 100, "solve") + barrier, call(0, 101, "MPI_Barrier", "Barrier"))
    assert findings_of(exact)[0].kind == "serial_work"

    is_entered = exact.slots.activity != Activity.USEFUL
    sampled = replace(
        exact,
        header=replace(exact.header, sampled=True),
        slots=replace(exact.slots, entered=is_entered),
    )
    assert findings_of(sampled)[0].kind == "serial_work"
    monkeypatch.setattr(Study, "is_too_short", True)
    assert "serial_work" not in {finding.kind for finding in findings_of(sampled)}
