"""Whether a function was optimised, from its flags and from its code."""

import subprocess

import pytest

from tests.support.inspecting import compiled, inspected
from tests.support.needs import need
from tracetune.binaries.producers import parse_producer
from tracetune.traces.codes import Optimisation

SUM = """
__attribute__((noinline)) double sum(double *a, int n) {
    double s = 0;
    for (int i = 0; i < n; i++) s += a[i];
    return s;
}
__attribute__((noinline)) int twice(int x) { return 2 * x; }
int main(int argc, char **argv) { double a[9] = {1}; return sum(a, twice(argc)); }
"""
FORTRAN_SUM = """
subroutine sum(a, n, s)
  real :: a(n), s
  do i = 1, n
    s = s + a(i)
  end do
end
"""
IN_MEMORY_ALTHOUGH_OPTIMISED = """
#include <setjmp.h>
double now(void); int step(int);
void f_delay(void) { for (volatile int i = 0; i < 100000000; i++); }
void f_sink(int n) { volatile double x = 0; for (volatile int i = 0; i < n; i++) x += i; }
int f_copy(int a) { volatile int b = a; return b + b; }
void f_wait(double s) { double end = now() + s; while (now() < end); }
int f_jump(int n) { jmp_buf j; for (int i = 0; i < n; i++) if (!setjmp(j)) step(i); return n; }
double f_spill(double x, double y, double z) { while (step(1)) { x += now() * y; z += now(); } return x + z; }
"""
COMPILERS = ["gcc", "clang", "aarch64-linux-gnu-gcc"]


def level_of(program, name="sum"):
    code = inspected(program, name)
    assert code.warnings == []
    (function,) = code.functions
    return function.optimisation, function.optimisation_flag


@pytest.mark.one_in(2)
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("gcc -g", (Optimisation.OFF, "-O0")),
        ("gcc -g -O0 -O2", (Optimisation.ON, "-O2")),
        ("gcc -gdwarf-4 -O3 -O0", (Optimisation.OFF, "-O0")),
        ("gcc -g -O2 -gno-record-gcc-switches", (Optimisation.ON, "")),
        ("gcc -g -O2 -flto", (Optimisation.ON, "-O2")),
        ("gcc -g -O1 -gsplit-dwarf", (Optimisation.ON, "-O1")),
        ("gcc -g -Os -gz", (Optimisation.ON, "-Os")),
        ("gcc", (Optimisation.SEEMS_OFF, "")),
        ("clang -g", (Optimisation.SEEMS_OFF, "")),
        ("clang -g -O2", (Optimisation.ON, "")),
        ("clang -g -O3 -grecord-command-line -ffunction-sections", (Optimisation.ON, "-O3")),
        ("aarch64-linux-gnu-gcc", (Optimisation.SEEMS_OFF, "")),
    ],
)
def test_the_level_follows_from_the_flags_or_the_code(tmp_path, command, expected):
    assert level_of(compiled(tmp_path, command, SUM)) == expected


@pytest.mark.parametrize(("flags", "expected"), [("-g", Optimisation.OFF), ("", Optimisation.SEEMS_OFF)])
def test_unoptimised_fortran(tmp_path, flags, expected):
    library = compiled(tmp_path, f"gfortran -shared -fPIC {flags}", FORTRAN_SUM, "app.f90")
    assert level_of(library)[0] == expected


def test_a_tiny_function_is_judged_by_its_neighbours(tmp_path):
    assert level_of(compiled(tmp_path, "gcc", SUM), "twice")[0] == Optimisation.SEEMS_OFF


def test_the_flag_of_the_link_does_not_hide_unoptimised_objects(tmp_path):
    compiled(tmp_path, "gcc -g -flto -c", SUM, output="app.o")
    subprocess.run([need("gcc"), "-g", "-O2", "-flto", "app.o", "-o", "app"], check=True, cwd=tmp_path)
    assert level_of(tmp_path / "app")[0] == Optimisation.SEEMS_OFF


def test_a_pragma_overrules_the_flags(tmp_path):
    program = compiled(tmp_path, "gcc -g", '#pragma GCC optimize("O2")\n' + SUM)
    assert level_of(program) == (Optimisation.ON, "")


@pytest.mark.one_in(4)
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("level", ["-Os", "-Og", "-O2"])
def test_optimised_code_never_seems_unoptimised(tmp_path, compiler, level):
    command = f"{compiler} {level} -fno-omit-frame-pointer -shared -fPIC"
    functions = inspected(compiled(tmp_path, command, IN_MEMORY_ALTHOUGH_OPTIMISED), "f_").functions
    assert len(functions) == 6
    assert [function.name for function in functions if function.optimisation == Optimisation.SEEMS_OFF] == []


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("GNU C++14 8.5.0 20210514 (Red Hat 8.5.0-4) -mtune=generic -g", "-O0"),
        ("GNU AS 2.40", ""),
        ("Intel(R) Fortran 24.0 -g", ""),
        ("clang based Intel(R) oneAPI DPC++/C++ Compiler 2024.0 -g -O3", "-O3"),
    ],
)
def test_only_gcc_and_clang_are_unoptimised_without_a_flag(text, flag):
    assert parse_producer(text).optimisation_flag == flag
