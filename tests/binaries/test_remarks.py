"""The compiler's reasons for not vectorising, by compiling again."""

import json
import os
from pathlib import Path

import pytest

from tests.support.inspecting import compiled, inspected, instructions_of
from tracetune.binaries.remarks import collecting, flags
from tracetune.traces.codes import InstructionKind

# One loop in each line, from the third.
LOOPS = """#include <math.h>
double other(double);
void f_errno(float *restrict a, float *restrict b, int n) { for (int i = 0; i < n; i++) b[i] = sqrtf(a[i]); }
void f_call(double *a, int n) { for (int i = 0; i < n; i++) a[i] = other(a[i]); }
void f_exp(double *a, int n) { for (int i = 0; i < n; i++) a[i] = exp(a[i]); }
double f_sum(double *a, int n) { double s = 0; for (int i = 0; i < n; i++) s += a[i] * a[i]; return s; }
void f_carried(double *a, int n) { for (int i = 1; i < n; i++) a[i] += 3 * a[i - 1]; }
void f_gather(double *a, double *b, int *x, int n) { for (int i = 0; i < n; i++) a[i] = b[x[i]]; }
"""
SCALE = "void f(float *a, float *b, int n) { for (int i = 0; i < n; i++) b[i] = 2 * a[i]; }\n"
BY_DEFINE = """
#include <math.h>
#ifndef OPERATION
#define OPERATION(x) (2 * (x))
#endif
void f(float *restrict a, int n) { for (int i = 0; i < n; i++) a[i] = OPERATION(a[i]); }
"""


def library(folder, command, source, name="app.c"):
    return compiled(folder, f"{command} -g -shared -fPIC", source, name, "libapp.so")


def asked(program, name="f"):
    code = inspected(program, name, may_compile=True)
    assert code.warnings == []
    return code


def why_none(program):
    code = asked(program)
    assert code.remarks == []
    return code.functions[0].no_remarks_because


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(collecting, "TIME_LIMIT", 300)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_each_loop_gets_its_reason(tmp_path, compiler):
    code = asked(library(tmp_path, f"{compiler} -O2", LOOPS), "f_")
    first_reasons = {remark.line: remark.reason for remark in reversed(code.remarks)}
    assert first_reasons == {3: "errno", 4: "call", 5: "call", 6: "reduction", 7: "dependence", 8: "aliasing"}
    assert {remark.file for remark in code.remarks} == {line.file for line in code.lines}
    assert {function.no_remarks_because for function in code.functions} == {""}


def test_errno_is_blamed_if_only_the_usual_path_is_sampled(tmp_path):
    source = "#include <math.h>\nvoid f(float *a, int n) { for (int i = 0; i < n; i++) a[i] = sqrtf(a[i]); }"
    program = library(tmp_path, "gcc -O2", source)
    root = next(item for item in instructions_of(program, "f") if item.kind == InstructionKind.SQUARE_ROOT)
    code = inspected(program, addresses=[root.address] * 50, may_compile=True)
    assert [remark.reason for remark in code.remarks] == ["errno"]


def test_gcc_at_o2_is_told_from_o3(tmp_path):
    remark = asked(library(tmp_path, "gcc -O2", SCALE)).remarks[0]
    assert remark.reason == "aliasing"
    assert "-O3" in remark.text
    assert {remark.vectorised for remark in asked(library(tmp_path, "gcc -O3", SCALE)).remarks} == {True}


def test_the_flags_of_clang_are_found_by_the_code_that_they_give(tmp_path):
    code = asked(library(tmp_path, "clang -O2 -fno-math-errno", LOOPS), "f_errno")
    assert [remark.vectorised for remark in code.remarks] == [True]


def test_clang_does_not_call_a_loop_vectorised_that_ran_scalar(tmp_path):
    assert "-grecord-command-line" in why_none(library(tmp_path, "clang -O2 -fno-vectorize -fno-unroll-loops", SCALE))


def test_fortran_is_asked_without_touching_its_module_files(tmp_path):
    source = """module m
    contains
    subroutine f(a, n)
      real :: a(n)
      do i = 2, n
        a(i) = a(i) + 3 * a(i - 1)
      end do
    end
    end"""
    program = library(tmp_path, "gfortran -O3", source, "app.f90")
    (tmp_path / "m.mod").unlink()
    remark = asked(program, "__m_MOD_f").remarks[0]
    assert (remark.line, remark.reason) == (5, "dependence")
    assert not (tmp_path / "m.mod").exists()


def test_a_loop_in_a_header_of_another_folder(tmp_path):
    (tmp_path / "vendor/maths").mkdir(parents=True)
    header = tmp_path / "vendor/maths/apply.h"
    header.write_text("template <class T> void apply(T *a, int n) {\nfor (int i = 0; i < n; i++)\na[i] = g(a[i]); }")
    source = "double g(double);\n#include <maths/apply.h>\nvoid f(double *a, int n) { apply(a, n); }"
    remark = asked(library(tmp_path, "g++ -O2 -Ivendor", source, "app.cpp")).remarks[0]
    assert (remark.file, remark.line, remark.reason) == (str(header), 2, "call")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_errno_is_blamed_where_its_call_hides_the_bound(tmp_path, compiler):
    source = """extern "C" double sqrt(double);
    struct Array { double *data; long size; };
    void f(Array &a) { for (long i = 0; i < a.size; i++) a.data[i] = sqrt(a.data[i]); }"""
    assert asked(library(tmp_path, f"{compiler} -O2", source, "app.cpp")).remarks[0].reason == "errno"


def test_a_define_that_changes_the_loop_needs_the_compilation_database(tmp_path):
    program = library(tmp_path, "gcc -O3 -DOPERATION=sqrtf", BY_DEFINE)
    assert "compile_commands.json" in why_none(program)
    entry = {"directory": str(tmp_path), "file": "app.c", "command": "cc -O3 -D OPERATION=sqrtf -c app.c -o app.o"}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    assert asked(program).remarks[0].reason == "errno"
    assert not (tmp_path / "app.o").exists()


@pytest.mark.one_in(2)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_changed_or_missing_source_gives_no_remarks(tmp_path, compiler):
    program = library(tmp_path, f"{compiler} -O2", SCALE)
    (tmp_path / "app.c").write_text("\n" + SCALE)
    os.utime(tmp_path / "app.c", (0, program.stat().st_mtime + 10))
    assert "has changed" in why_none(program)
    (tmp_path / "app.c").unlink()
    assert "is not here" in why_none(program)


@pytest.mark.parametrize(("flag", "words"), [("-O0", "not optimised"), ("-O1", "-O3"), ("-O2 -flto", "-flto")])
def test_builds_without_remarks_say_how_to_get_them(tmp_path, flag, words):
    assert words in why_none(library(tmp_path, f"gcc {flag}", SCALE))


def test_the_time_limit_ends_the_compiler(tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, "TIME_LIMIT", 0)
    assert "-fopt-info-vec-missed" in why_none(library(tmp_path, "gcc -O2", SCALE))


def test_nothing_is_compiled_without_leave(tmp_path):
    code = inspected(library(tmp_path, "gcc -O2", SCALE), "f")
    assert code.remarks == []
    assert "tracetune record" in code.functions[0].no_remarks_because


def test_only_harmless_flags_are_passed_on():
    kept = "-O3 -march=native -mno-avx -ffast-math -fno-tree-vectorize -std=c11 --param=l1-cache-size=32 -DN=3"
    dropped = (
        "-fplugin=x.so -fpass-plugin=x.so -specs=x -wrapper x -B. @more -o -O1 -MF deps -save-temps -Wa,-a=out "
        "-Xclang -fopenmp -mllvm -O1 -mllvm=x -fdump-tree-all -fprofile-use=x -fopt-info-vec=out -march=../x -D @more"
    )
    assert flags.allowed(f"{dropped} {kept} -Iinc".split(), Path("/build")) == [*kept.split(), "-I", "/build/inc"]
