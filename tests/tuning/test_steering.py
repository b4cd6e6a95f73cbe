"""The trace names the cause, the cause names the remedy, and the experiment proves it."""

import shutil
import subprocess
from pathlib import Path

import pytest

import tracetune
from tests.support.diagnosing import PROGRAMS
from tests.support.needs import need
from tracetune.tuning.diagnosis.translating import lead_for, remedy_from_text
from tracetune.tuning.experiments.experiment import Choices, Experiment
from tracetune.tuning.experiments.settings import merged
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.results.database import Results

# The buffer is mapped and faulted in again and again. Only once that is mended does the square root matter.
TWO_CAUSES = """#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static float in[4096], out[4096];
__attribute__((noinline)) static void roots(void) { for (int i = 0; i < 4096; i++) out[i] = sqrtf(in[i]); }
int main(void) {
    for (int i = 0; i < 4096; i++) in[i] = i;
    for (int step = 0; step < 14; step++) {
        char *volatile buffer = malloc(40 << 20);
        for (int i = 0; i < 40 << 20; i += 4096) buffer[i] = 1;
        free(buffer);
        for (int i = 0; i < 500; i++) { roots(); __asm__ volatile("" ::: "memory"); }
    }
    printf("%g\\n", out[100]);
}
"""
LONG_SUM = """#include <stdio.h>
static float terms[2048];
__attribute__((noinline)) static float sum(void) {
    float total = 0;
    for (int i = 0; i < 2048; i++) total += terms[i];
    return total;
}
int main(void) {
    volatile float last = 0;
    for (int i = 0; i < 100000; i++) { terms[i % 2048] = 1; last = sum(); }
    printf("%g\\n", last);
}
"""


def first_cause(summary):
    """Other tests run beside this one, and may take its core."""
    return next(finding["kind"] for finding in summary["findings"] if finding["kind"] != "descheduled")


def tune_copy(name, **changes):
    return tracetune.tune(Path(shutil.copy(PROGRAMS / name, ".")), **changes)


def test_the_remedy_of_a_finding_is_the_first_trial_and_the_result_says_why_it_won(program):
    summary = tune_copy("not_vectorised/lengths.c", budget=120, trials=2)
    first = Results.find(summary["id"]).trials[1]
    assert first.strategy == "finding"
    assert "-fno-math-errno" in first.flags
    assert first_cause(summary) == "not_vectorised"
    assert summary["speedup"] > 1.5
    assert "-fno-math-errno" in summary["flags"]

    change = summary["why"][0]
    assert change["what"].startswith("the loop at lengths.c")
    assert change["happened"].startswith("now vectorised")
    assert change["after_s"] < change["before_s"] / 1.5


def test_after_a_large_win_it_looks_again(program):
    program.write_text(TWO_CAUSES)
    summary = tracetune.tune(program, budget=200, trials=12, pgo=False, lto=False, compiler="gcc")
    assert first_cause(summary) == "page_faults"
    trials = [(trial.strategy, trial.labels, trial.cost) for trial in Results.find(summary["id"]).trials]
    assert "-fno-math-errno" in summary["flags"], trials
    assert summary["environment"]
    assert summary["speedup"] > 3
    assert summary["why"][0]["what"] == "the kernel"
    assert summary["why"][0]["happened"].endswith("% fewer page faults")


def test_a_remedy_that_changes_results_is_listed_and_tried_only_with_fast_math(program):
    program.write_text(LONG_SUM)
    careful = tracetune.tune(program, budget=120, trials=1)
    (reordering, *_) = [lead for lead in careful["untried"] if "-fassociative-math" in lead["remedy"]]
    assert "--fast-math" in reordering["reason"]
    assert reordering["might_gain"] > 1.5
    assert not [trial for trial in Results.find(careful["id"]).trials if "-fassociative-math" in trial.flags]

    bold = tracetune.tune(program, budget=120, trials=2, fast_math=True, tolerance=1e-3)
    assert bold["speedup"] > 1.5


def test_clang_gets_no_flag_that_reorders_sums_without_fast_math():
    def flags(**choices):
        space = Space(Experiment(sources=("a.c",), compiler=need("clang"), space=Choices(**choices)))
        return " ".join(space.dimensions)

    assert "force-vector-width" not in flags()
    assert "force-vector-width" in flags(fast_math=True)


@pytest.mark.parametrize(
    ("remedy", "sources", "obstacle"),
    [
        ("LD_PRELOAD=libnosuchmalloc.so.2", ("a.c",), "libnosuchmalloc.so.2 is not installed"),
        ("-fno-math-errno", (), "needs a rebuild"),
        ("-O3 -ffast-math", ("a.c",), "can change the results"),
    ],
)
def test_a_remedy_that_cannot_be_tried_says_why(remedy, sources, obstacle):
    lead = lead_for(remedy_from_text(remedy), Space(Experiment(sources=sources)), source="finding", promise=1)
    assert obstacle in lead.obstacle
    assert not lead.settings


def test_tunables_add_up_and_keep_the_users_own(monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0")
    both = merged({"$GLIBC_TUNABLES": "glibc.malloc.a=1:glibc.malloc.b=1"}, {"$GLIBC_TUNABLES": "glibc.malloc.b=2"})
    environment = Space(Experiment(run="true")).environment(both)
    assert environment == {"GLIBC_TUNABLES": "glibc.pthread.rseq=0:glibc.malloc.a=1:glibc.malloc.b=2"}


def test_a_program_that_is_not_rebuilt_gets_a_better_environment(program):
    program.write_text(TWO_CAUSES)
    subprocess.run(["gcc", "-O2", program, "-o", "built", "-lm"], check=True)
    summary = tracetune.tune(run="./built", budget=120, trials=2)
    assert summary["speedup"] > 1.5
    assert "GLIBC_TUNABLES" in summary["environment"]
    assert summary["flags"] == []
    assert summary["checked"] == ["standard output"]
