"""Several versions of a function in one binary. Where the fastest matters they sleep, which a busy machine allows."""

import math
import re
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import tracetune
from tests.support.needs import need
from tests.support.recording import EXAMPLES
from tests.support.sketch import table
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import experiment_of
from tracetune.tuning.running.commands import Control
from tracetune.tuning.versions.cloning import build_versions

# However busy the machine is, every version is there from the start.
multiversion = partial(tracetune.multiversion, wait=math.inf)

# Every other call sleeps twice as long, and after 250 calls a new phase begins. Some arguments go on the stack.
TWO_PHASES = """
#include <stdio.h>
#include <unistd.h>
#ifndef EARLY
#define EARLY 4000
#define LATE 12000
#endif
struct big { long words[50]; };
static long calls;
static int step = 1;
long total;

static void pause_for(int phase, int call) { usleep((phase ? LATE : EARLY) * (1 + call % 2)); }

double work(int phase, double x, long a, long b, long c, long d, long e, long on_stack, struct big big) {
    static int seen;
    pause_for(phase, seen++);
    calls += step++;
    total += on_stack + big.words[49];
    return x * 2;
}

int main(void) {
    double sum = 0;
    struct big big = {.words[49] = 2};
    for (int i = 0; i < 400; i++) sum += work(i >= 250, i, 0, 0, 0, 0, 0, 5, big);
    printf("%g %ld %ld", sum, calls, total);
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_one_run_picks_the_best_version_of_each_phase(program, compiler):
    program.write_text(TWO_PHASES)
    best_early = "-O2 -DEARLY=1000 -DLATE=20000"
    best_late = "-O1 -DEARLY=6000 -DLATE=3000"
    result = multiversion(program, "work", [best_early, best_late], trace="t.h5", compiler=need(compiler))
    assert result["output"] == "159600 80200 2800"

    decisions = [decision["text"] for decision in result["decisions"]]
    choices = [text for text in decisions if text.startswith("Keeps")]
    assert "period of 2" in decisions[0], decisions
    assert choices[:1] == [f"Keeps version 1: {best_early}"], decisions
    assert any("new phase" in text for text in decisions), decisions
    assert result["kept"] == best_late, decisions

    trace = tracetune.open_trace("t.h5")
    assert [marker.partition(": ")[2] for marker in tracetune.info(trace).markers[0]] == decisions
    clones = {f"work [{flags}]" for flags in ("-O3", best_early, best_late)}
    assert clones <= table(trace, "time", "region").keys()


# The processor's trap flag raises SIGTRAP after each instruction of one call, and the handler unwinds the stack.
SINGLE_STEPPED = """
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <unwind.h>
int main(void);
static long steps, lost;
static int expected;

static _Unwind_Reason_Code count_from_main(struct _Unwind_Context *frame, void *data) {
    int *depth = data;
    if (*depth || _Unwind_GetRegionStart(frame) == (_Unwind_Ptr)main) ++*depth;
    return _URC_NO_REASON;
}

static int frames_from_main(void) {
    int depth = 0;
    _Unwind_Backtrace(count_from_main, &depth);
    return depth;
}

static void step(int number) {
    steps++;
    if (frames_from_main() != expected) lost++;
}

int work(int x) { return x + 1; }

int main(void) {
    int (*volatile call)(int) = work;
    expected = frames_from_main();
    signal(SIGTRAP, step);
    call(0);
    __asm__ volatile("pushf; .cfi_adjust_cfa_offset 8; orl $0x100,(%rsp); popf; .cfi_adjust_cfa_offset -8");
    call(1);
    __asm__ volatile("pushf; .cfi_adjust_cfa_offset 8; andl $~0x100,(%rsp); popf; .cfi_adjust_cfa_offset -8");
    printf("%d %ld", steps > 100, lost);
}
"""


def test_the_stack_unwinds_from_each_instruction_of_a_timed_call(program):
    program.write_text(SINGLE_STEPPED)
    assert multiversion(program, "work", ["-O1"], compiler="gcc")["output"] == "1 0"


def test_the_chooser_also_works_from_counters(program):
    software_counters = ["-DEVENT_TYPE=PERF_TYPE_SOFTWARE"]  # virtual machines have no others
    with closing(Toolbox(experiment_of(EXAMPLES / "stencil.c"), Control())) as tools:
        built, _ = build_versions(tools, "sweep", ["-O0"], software_counters)
        subprocess.run(built, env={"TRACETUNE_DECISIONS": "log"}, check=True, capture_output=True)
    assert "Keeps version 0" in Path("log").read_text()


# Each version must see the same addresses and the same static variables, though two of those share a name.
ADDRESSES_AND_STATICS = """
#include <stdio.h>
void exported(void) {}
static void hidden(void) { puts(""); }
const int limit = 3;
double work(void);
const void *volatile seen[] = {exported, hidden, &limit, work};
float wide[999];

int other(void) {
    static int count = 100;
    return count++;
}

double work(void) {
    static int count = 7;
    for (int i = 0; i < 999; i++) wide[i] += 1;
    return count++ * (seen[0] == exported && seen[1] == hidden && seen[2] == &limit && seen[3] == work);
}

int main(int argc, char **argv) {
    double sum = 0;
    for (int i = 0; i < 20000; i++) {
        sum += work();
        other();
    }
    printf("%.0f %d %d %s", sum, other(), BLOCK, argv[1]);
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_versions_agree_on_addresses_and_statics_and_take_the_experiments_baseline(program, compiler):
    program.write_text(ADDRESSES_AND_STATICS)
    variants = ["-O0", "-O3 -march=native"]
    result = multiversion(program, "work", variants, compiler=need(compiler), defines={"BLOCK": [4, 8]}, sizes=[30, 40])
    assert result["output"] == f"{sum(range(7, 20007))} 20100 4 30"
    assert result["kept"], result["decisions"]


def test_what_cannot_be_built_is_refused_with_its_reason(program):
    with pytest.raises(tracetune.FileError, match="no global function sift; it must not be static"):
        multiversion(EXAMPLES / "branchy.c", "sift")
    with pytest.raises(tracetune.FileError, match="is one of the inputs"):
        multiversion(program, "work", program=program)
    with pytest.raises(tracetune.UsageError, match="No closing quotation"):
        multiversion(program, "work", ["-O2 '"])


SUMMING = """
#include <stdio.h>
#include <unistd.h>
#include "settings.h"
long work(long step) {
    usleep(NAP);
    if (LOGS && write(2, "", 0)) return 0;
    return step + WRONG;
}
"""
SETTINGS = "".join(
    f"#ifndef {name}\n#define {name} {value}\n#endif\n" for name, value in (("NAP", 4000), ("WRONG", 0), ("LOGS", 0))
)
CALLER = """
#include <stdio.h>
long work(long);
int main(void) { long sum = 0; for (int i = 0; i < 400; i++) sum += work(i); printf("%ld", sum); }
"""


@pytest.fixture
def project(program):
    """The function is in a library, which is built in a folder of its own and with options of its own."""
    need("make")
    program.write_text(CALLER)
    for name, text in {"lib/work.c": SUMMING, "include/settings.h": SETTINGS}.items():
        Path(name).parent.mkdir()
        Path(name).write_text(text)
    steps = ["cd lib && cc -I../include -c work.c && ar rc work.a work.o", "cc app.c lib/work.a -o app"]
    Path("Makefile").write_text("app:\n" + "".join(f"\t{step}\n" for step in steps))
    Path("e.toml").write_text('build = "make"\nprogram = "app"\n')
    return Path("e.toml")


def test_a_faster_version_with_other_results_is_never_run_for_real(project):
    wrong, right = "-DNAP=100 -DWRONG=1", "-DNAP=1000"
    result = multiversion(project, "work", [wrong, right], program="chooses")
    assert (result["kept"], result["rejected"], result["unchecked"]) == (right, [wrong], [])
    assert result["output"] == subprocess.check_output("./chooses", text=True) == "79800"
    assert not Path("app").exists()


def test_without_a_replay_only_flags_that_keep_results_are_tried(project):
    risky, plain = "-DNAP=100 -ffast-math", "-DNAP=1000"
    result = multiversion(project, "work", [risky, plain], cflags="-DLOGS=1")
    assert (result["kept"], result["rejected"], result["unchecked"]) == (plain, [risky], [plain])


LOOP = '\n#include <stdio.h>\nint main(void) { double s = 0; for (int i = 0; i < 300; i++) s += %s; printf("%%g", s); }'
NAPS = "#include <stdlib.h>\n#include <unistd.h>\n#ifndef V\n#define V 0\n#endif\n#define NAP usleep(V ? 500 : 2000)\n"
STRUCTURE = "struct big { long a, b, c; }; long work(struct big p) { NAP; *(volatile long *)&p.a = V; return p.b; }"
BUFFER = (
    "long work(int n) { NAP; if (!V) { volatile char *w = malloc(n); for (int i = 0; i < n; i++) w[i] = rand();"
    " free((char *)w); } return 1; }"
)


@pytest.mark.parametrize(
    ("function", "call", "outcome"),
    [
        (STRUCTURE, "work((struct big){i, 1, 2})", "trusted"),
        (BUFFER, "work(40)", "trusted"),
        (BUFFER, "work(20000)", "trusted"),
        ('const char *work(void) { NAP; return "same"; }', "*work()", "trusted"),
        ('const char *work(void) { NAP; return V ? "other" : "one"; }', "*work()", "rejected"),
        ("long *kept; void work(void) { NAP; free(kept); *(kept = malloc(8)) = V; }", "(work(), *kept)", "rejected"),
        ("long double work(void) { NAP; return 1; }", "work()", "unchecked"),
    ],
    ids=["argument", "small buffer", "large buffer", "same text", "other text", "heap", "long double"],
)
def test_what_counts_as_a_result(program, function, call, outcome):
    program.write_text(NAPS + function + LOOP % call)
    result = multiversion(program, "work", ["-O1 -DV=1"])
    assert result["kept"]
    assert [key for key in ("rejected", "unchecked") if result[key]] == ([] if outcome == "trusted" else [outcome])


@pytest.mark.parametrize(
    ("compiler", "sources"),
    [
        (
            "g++",
            {
                "work.cpp": NAPS + 'namespace n { extern "C" double work() { NAP; return V; } }',
                "main.cpp": 'extern "C" double work();' + LOOP % "work()",
            },
        ),
        (
            "gfortran",
            {
                "work.F90": "module m\ninteger :: calls\ncontains\nreal(8) function work() bind(c)\n"
                "calls = calls + 1\nwork = V\nend function\nend module\n",
                "main.f90": "use m\ns = 0\ndo i = 1, 1000000\ns = s + work()\nend do\nprint '(I1)', int(s)\nend\n",
            },
        ),
    ],
)
def test_the_value_of_a_function_in_a_namespace_or_module_is_compared(program, compiler, sources):
    for name, text in sources.items():
        Path(name).write_text(text)
    result = multiversion(list(sources), "work", ["-O1 -DV=1"], compiler=need(compiler), baseline="-O2 -DV=0")
    assert (set(result["rejected"]), result["output"]) == ({"-O1 -DV=1"}, "0")


def test_a_fortran_procedure_is_reached_from_its_own_file(program):
    Path("all.F90").write_text(
        "module m\ninteger :: calls\ncontains\nsubroutine work() bind(c)\ncalls = calls + V\n"
        "end subroutine\nend module\nuse m\ndo i = 1, 1000000\ncall work()\nend do\nprint '(I7)', calls\nend\n"
    )
    result = multiversion("all.F90", "work", ["-O1 -DV=2"], compiler=need("gfortran"), baseline="-O3 -DV=1")
    assert (result["rejected"], result["output"]) == (["-O1 -DV=2"], "1000000")


# Each call takes from 1 to 128 units of work, at random.
IRREGULAR = """
#ifndef UNIT
#define UNIT 4
#endif
void work(int units) {
    for (int i = 0; i < UNIT * units; i++) __asm__ volatile("imul %%ecx, %%ecx; imul %%ecx, %%ecx" : : : "ecx");
}
int main(void) {
    unsigned long random = 1;
    for (int i = 0; i < 3000000; i++) {
        random = random * 6364136223846793005 + 1;
        work(1 << (random >> 61));
    }
}
"""


def test_short_calls_of_unlike_work_are_judged_by_their_mean(program):
    program.write_text(IRREGULAR)
    twins, quicker = [f"-O3 -DTWIN={number}" for number in range(5)], "-O3 -DUNIT=1"
    result = multiversion(program, "work", [*twins, quicker])
    decisions = "\n".join(decision["text"] for decision in result["decisions"])
    claims = [float(claim) for claim in re.findall(r"is (\S+) times as fast .*TWIN", decisions)]
    assert result["kept"] == quicker, decisions
    assert all(0.8 < claim < 1.25 for claim in claims), decisions


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_large_arrays_exist_once_however_many_versions_there_are(program, compiler):
    arrays = "char wide[600 << 20]; static char hidden[600 << 20]; static int calls;\n"
    function = "int work(int i) { hidden[i] = wide[i]++; return ++calls + hidden[i / 2]; }"
    program.write_text(arrays + function + LOOP % "work(i)")
    assert multiversion(program, "work", compiler=need(compiler))["output"] == "45150"
