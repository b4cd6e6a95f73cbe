"""What a sample's address and registers tell: inlined functions, lines, library functions and loops."""

import subprocess

import pytest

import tracetune
from tests.support.recording import PROGRAMS, build, call_sites, line_of, record, times_by_path
from tests.support.sketch import table
from tracetune.recorder.options import Options
from tracetune.recorder.recording import Recording

COLUMNS = """
double a[600][600];
volatile int step = 1;
static void walk(int by) {
    for (int j = 0; j < 600; j++)
        for (int i = 0; i < 600; i += by) a[i][j] = a[i][j] / 3 + 1;
}
int main(void) { for (int round = 0; round < 200; round++) walk(step); }
"""


def without_parameters(path):
    return "/".join(name.partition("(")[0] for name in path.split("/"))


def inlined_names(trace):
    return {
        without_parameters(name)
        for name, inlined in zip(trace.regions.name, trace.regions.inlined, strict=True)
        if inlined
    }


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.one_in(2)
def test_inlined_functions_are_in_the_tree_without_the_standard_librarys(tmp_path, compiler):
    trace = record(build(tmp_path, compiler, PROGRAMS / "inlined.cpp", "-g", exact=False), rate=2000)
    times = times_by_path(trace)
    hottest = sorted(times, key=times.get)[-2:]
    assert set(map(without_parameters, hottest)) == {"main/outer/middle/leaf", "main/scale"}
    assert inlined_names(trace) == {"outer", "middle", "scale"}
    assert trace.header.repairs == 0


def test_samples_give_the_line_the_processor_and_a_stride_that_only_the_registers_know(tmp_path):
    trace = record(build(tmp_path, "gcc", COLUMNS, "-g", exact=False), rate=2000)
    times = times_by_path(trace)
    assert max(times, key=times.get) == "main/walk"
    assert trace.processors.cores[0] >= 1
    lines = trace.lines.line[trace.samples.line[trace.samples.line >= 0]]
    assert (lines == 6).mean() > 0.8
    assert 600 * 8 in trace.accesses.stride


def test_a_library_function_has_the_name_and_the_line_that_it_was_called_by(tmp_path):
    source = """
    #include <string.h>
    static char text[1 << 16];
    char *volatile start = text;
    volatile long total;
    int main(void) {
        memset(text, 'x', sizeof text - 1);
        for (int i = 0; i < 200000; i++) total += strlen(start);
    }
    """
    trace = record(build(tmp_path, "gcc", source, "-g", exact=False), rate=2000)
    times = times_by_path(trace)
    assert max(times, key=times.get) == "main/strlen"
    assert call_sites(trace, "strlen") == {line_of(tmp_path / "app.c", "strlen(")}


def raw_recording(program):
    recording = Recording([str(program)], program.with_suffix(".h5"), Options(rate=2000))
    subprocess.run(recording.command, env=recording.environment, check=True)
    return recording.folder


@pytest.mark.parametrize("fate", ["has changed", "is gone"])
@pytest.mark.one_in(2)
def test_a_lost_program_gives_a_warning_and_no_wrong_names(tmp_path, fate):
    program = build(tmp_path, "gcc", COLUMNS, "-g", exact=False)
    folder = raw_recording(program)
    program.unlink()
    if fate == "has changed":
        build(tmp_path, "gcc", COLUMNS.replace("walk", "other"), "-g", "-O1", exact=False)
    trace = tracetune.open_trace(folder)
    assert any(f"{program} {fate}" in warning for warning in trace.header.warnings)
    assert all(name.startswith("[") for name, time in table(trace, "time", "region").items() if time > 0.01)
    assert len(trace.samples) > 0


def test_opening_a_raw_folder_compiles_nothing(tmp_path):
    trace = tracetune.open_trace(raw_recording(build(tmp_path, "gcc", COLUMNS, "-g", exact=False)))
    assert "main" in trace.functions.name
    assert len(trace.remarks) == 0
    assert all(trace.functions.no_remarks_because)
