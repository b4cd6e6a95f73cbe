"""OpenMP's loops, single, master, ordered and taskwait, with both run-times."""

import re

import pytest

from tests.support.recording import PROGRAMS, build, line_of, record, times_by_path, visits
from tests.support.sketch import table

SOURCE = PROGRAMS / "constructs.c"
LOADS_OPENMP = """
#include <dlfcn.h>
int main(void) { return ((int (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW | RTLD_LOCAL), "run"))() & 0; }
"""


def constructs_of(trace):
    """Returns the visits by construct and line."""
    found = {}
    for name, count in table(trace, "visits", "region").items():
        if match := re.fullmatch(r"!\$omp (.*) @constructs.c:(\d+)", name):
            found[match[1], int(match[2])] = count
    return found


def visits_near(constructs, construct, pragma):
    """A compiler gives the run-time's call the line of the pragma, or that of its block's first statement."""
    line = line_of(SOURCE, pragma)
    return sum(count for (name, at), count in constructs.items() if name == construct and -1 <= at - line <= 4)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("exact", [False, True])
def test_constructs_have_regions_with_their_lines(tmp_path, compiler, exact):
    trace = record(build(tmp_path, compiler, SOURCE, "-g", "-fopenmp", exact=exact), rate=1000)
    constructs = constructs_of(trace)
    assert visits_near(constructs, "for", "schedule(dynamic)") == 2
    assert visits_near(constructs, "single", "omp single") == 1
    assert visits_near(constructs, "taskwait", "omp taskwait") == 1
    assert visits_near(constructs, "ordered sblock", "omp ordered") == 10
    if compiler == "clang":  # GCC makes no call for it.
        assert visits_near(constructs, "master", "omp master") == 1
    assert trace.header.repairs == 0

    # The threads take turns in the ordered block, so one of them waits nearly all the time.
    assert sum(table(trace, "omp_lock_wait").values()) > 0.12
    paths = [re.sub(r" @[^/]*", "", path) for path, seconds in times_by_path(trace).items() if seconds > 0]
    assert any(path.startswith("main/!$omp parallel/!$omp single/work") for path in paths)
    if not exact:
        assert "main/!$omp parallel/!$omp for/inlined" in paths
        assert not any(path.count("work") > 1 for path in paths)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_run_time_that_is_loaded_later(tmp_path, compiler):
    flags = ("-g", "-fopenmp", "-shared", "-fPIC", "-Dmain=run")
    build(tmp_path, compiler, SOURCE, *flags, exact=False).rename(tmp_path / "plugin.so")
    trace = record(build(tmp_path, "gcc", LOADS_OPENMP, "-ldl", exact=False))
    assert len(trace.locations) == 2
    assert visits_near(constructs_of(trace), "ordered sblock", "omp ordered") == 10
    assert not any("GOMP" in path or "kmp" in path for path in visits(trace))
