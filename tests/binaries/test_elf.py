"""Functions, lines and callees in files of every make, and in damaged ones."""

import random
import shutil
import subprocess

import pytest

from tests.support.inspecting import compiled, inspected, instructions_of
from tests.support.needs import need
from tracetune.binaries import hot_functions
from tracetune.binaries.debug_info import debug_file_of, open_elf

SOURCE = """#include <string.h>
static inline double total(double *a, int n) {
    double s = 0;
    for (int i = 0; i < n; i++) s += a[i];
    return s;
}
__attribute__((noinline)) double f(double *a, int n, char *text) { return total(a, n) + strlen(text); }
int main(int argc, char **argv) { double a[9] = {1}; return f(a, argc, argv[0]); }
"""


@pytest.fixture(params=["llvm-addr2line", "addr2line"])
def _either_addr2line(request, monkeypatch):
    need(request.param)
    which = shutil.which
    if request.param == "addr2line":
        monkeypatch.setattr(shutil, "which", lambda name, **more: None if "llvm" in name else which(name, **more))


def addresses_in(program):
    return [instruction.address for instruction in instructions_of(program, "f")] * 4


def place_of_loop(code):
    line = code.lines[code.loops[0].line]
    return line.file.rpartition("/")[2], line.line, line.function


def run(folder, command):
    subprocess.run(command.split(), check=True, cwd=folder)


@pytest.mark.usefixtures("_either_addr2line")
@pytest.mark.parametrize(
    "command", ["gcc -gdwarf-5", "gcc -gdwarf-4 -gz -no-pie", "gcc -g -flto", "clang -gdwarf-5 -fno-unroll-loops"]
)
def test_a_loop_has_its_place_in_the_inlined_function(tmp_path, command):
    code = inspected(compiled(tmp_path, f"{command} -O2", SOURCE), "f")
    assert code.warnings == []
    assert place_of_loop(code) == ("app.c", 4, "total")


@pytest.mark.usefixtures("_either_addr2line")
def test_a_function_from_a_header_is_not_placed_in_the_main_file(tmp_path):
    (tmp_path / "work.h").write_text(SOURCE.rpartition("int main")[0])
    program = compiled(tmp_path, "gcc -O2 -g -shared -fPIC", '#include "work.h"\nint last(void) { return 1; }')
    assert place_of_loop(inspected(program, "f")) == ("work.h", 4, "total")


def test_sections_compressed_with_zstd(tmp_path):
    program = compiled(tmp_path, "gcc -O2 -g", SOURCE)
    if subprocess.run(["objcopy", "--compress-debug-sections=zstd", program], check=False).returncode:
        pytest.skip("this objcopy has no zstd")
    code = inspected(program, "f")
    assert code.functions[0].optimisation_flag == "-O2"
    assert place_of_loop(code) == ("app.c", 4, "total")


@pytest.mark.one_in(2)
@pytest.mark.parametrize("flags", ["", "-fno-plt", "-fno-pie -no-pie", "-fcf-protection -Wl,-z,now", "-static"])
def test_imports_and_indirect_functions_are_named(tmp_path, flags):
    code = inspected(compiled(tmp_path, f"gcc -O2 {flags}", SOURCE), "f")
    assert [instruction.callee for instruction in code.instructions if instruction.callee] == ["strlen"]


def test_the_stubs_of_imports_are_no_function(tmp_path):
    program = compiled(tmp_path, "gcc -O2", SOURCE)
    stub = next(item.target for item in instructions_of(program, "f") if item.text.startswith("call"))
    code = inspected(program, addresses=[stub] * 20)
    assert (code.functions, code.warnings) == ([], [])


def test_cpp_names_are_demangled(tmp_path):
    source = "namespace n { void g(int); }\nvoid f(int k) { while (k--) n::g(k); }"
    code = inspected(compiled(tmp_path, "g++ -O2 -shared -fPIC", source, "app.cpp"), "f")
    assert code.functions[0].name == "f(int)"
    assert "n::g(int)" in [instruction.callee for instruction in code.instructions]


def test_the_loop_of_an_openmp_region(tmp_path):
    source = "void f(double *a, int n) {\n#pragma omp parallel for\nfor (int i = 0; i < n; i++)\na[i] /= i; }"
    code = inspected(compiled(tmp_path, "gcc -O2 -g -fopenmp -shared -fPIC", source), "f", may_compile=True)
    loop = code.loops[0]
    function = code.functions[loop.function]
    assert (function.name, function.is_system, function.no_remarks_because) == ("f._omp_fn.0", False, "")
    assert code.lines[loop.line].line <= 4 <= loop.last_line
    assert code.remarks


@pytest.mark.one_in(2)
@pytest.mark.parametrize("flags", ["", "-static"])
def test_a_stripped_file_has_its_loops(tmp_path, flags):
    program = compiled(tmp_path, f"gcc -O2 -g {flags}", SOURCE)
    addresses = addresses_in(program)
    run(tmp_path, "strip app")
    code = inspected(program, addresses=addresses)
    (function,) = code.functions
    assert function.name == f"[app+{addresses[0]:#x}]"
    assert "-g" in function.no_remarks_because
    assert [loop.line for loop in code.loops] == [-1]
    assert not code.modules[0].has_lines


def test_a_debug_link_is_followed_only_to_the_file_of_the_same_build(tmp_path):
    program = compiled(tmp_path, "gcc -O2 -g", SOURCE)
    addresses = addresses_in(program)
    run(tmp_path, "objcopy --only-keep-debug app app.debug")
    run(tmp_path, "objcopy --strip-all --add-gnu-debuglink=app.debug app")
    code = inspected(program, addresses=addresses)
    assert (code.functions[0].name, code.functions[0].optimisation_flag) == ("f", "-O2")
    assert place_of_loop(code) == ("app.c", 4, "total")

    compiled(tmp_path, "gcc -O0 -g", SOURCE, output="app.debug")
    assert inspected(program, addresses=addresses).functions[0].producer == ""


def test_a_debug_file_is_found_by_the_build_id(tmp_path):
    program = compiled(tmp_path, "gcc -s -Wl,--build-id=0xabcdef01", SOURCE)
    expected = tmp_path / ".build-id/ab/cdef01.debug"
    expected.parent.mkdir(parents=True)
    expected.touch()
    with program.open("rb") as stream:
        assert debug_file_of(program, open_elf(stream), tmp_path) == expected


def test_of_a_huge_function_the_sampled_part_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(hot_functions, "_LARGEST_FUNCTION_BYTES", 512)
    source = "volatile int v; void f(int n) {" + "v = n;" * 500 + "while (n--) v += n; }"
    program = compiled(tmp_path, "gcc -O1 -shared -fPIC", source)
    code = inspected(program, addresses=addresses_in(program)[-12:] * 4)
    assert len(code.loops) == 1
    assert len(code.instructions) < 200


@pytest.mark.parametrize("kept", [0, 40, 5000])
def test_a_truncated_file_gives_a_warning(tmp_path, kept):
    program = compiled(tmp_path, "gcc -O2 -g", SOURCE)
    addresses = addresses_in(program)
    program.write_bytes(program.read_bytes()[:kept])
    code = inspected(program, addresses=addresses)
    assert [str(program) in warning for warning in code.warnings] == [True]
    assert set(code.places.instruction) == {-1}


def test_damaged_debug_information_leaves_the_loops(tmp_path):
    program = compiled(tmp_path, "gcc -O2 -g", SOURCE)
    (tmp_path / "noise").write_bytes(random.Random(1).randbytes(300))
    run(tmp_path, "objcopy --update-section .debug_info=noise app")
    code = inspected(program, "f", may_compile=True)
    assert ["debug information" in warning for warning in code.warnings] == [True]
    assert len(code.loops) == 1
