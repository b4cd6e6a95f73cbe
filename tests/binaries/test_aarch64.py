"""Cross-compiled code for aarch64, which is never run."""

import pytest

from tests.support.inspecting import compiled, inspected, instructions_of, loops_of
from tests.support.needs import need
from tracetune.binaries.instruction import LOADED
from tracetune.binaries.polynomial import constant, symbol
from tracetune.traces.codes import AccessPattern, ChainKind
from tracetune.traces.codes import InstructionKind as Kind

SOURCE = """#include <math.h>
struct node { struct node *next; long value; };
void f_scale(float *restrict a, float *restrict b, int n) { for (int i = 0; i < n; i++) a[i] += 2.5f * b[i]; }
double f_column(double *a, long n) { double s = 0; for (long i = 0; i < n; i++) s += a[i * 100]; return s; }
long f_list(struct node *p) { long s = 0; for (; p; p = p->next) s += p->value; return s; }
void f_gather(double *restrict a, double *b, int *x, int n) { for (int i = 0; i < n; i++) a[i] = b[x[i]]; }
void f_call(double *a, int n) { for (int i = 0; i < n; i++) a[i] = exp(a[i]); }
"""
GCC = "aarch64-linux-gnu-gcc"
COMMANDS = {
    "gcc": f"{GCC} -O3",
    "clang": "clang --target=aarch64-linux-gnu -O2 -fno-unroll-loops",
    "sve": f"{GCC} -O3 -march=armv8.2-a+sve",
}


@pytest.fixture(scope="module", params=COMMANDS)
def code(request, tmp_path_factory):
    need(GCC)  # Clang links with its libraries
    library = compiled(tmp_path_factory.mktemp("arm"), f"{COMMANDS[request.param]} -g -shared -fPIC", SOURCE)
    code = inspected(library, "f_")
    assert code.warnings == []
    return code


def accesses_in(code, name):
    ids = {loop.id for loop in loops_of(code, name)}
    return [access for access in code.accesses if code.instructions[access.instruction].loop in ids]


def decoded(folder, *lines):
    text = "\n".join([".arch armv8.2-a+sve", ".type f, %function", "f:", *lines, ".size f, .-f", ""])
    return instructions_of(compiled(folder, f"{GCC} -shared", text, "app.s"), "f")[-len(lines) :]


def test_loops_have_their_lines_and_widths(code):
    assert code.modules[0].architecture == "aarch64"
    assert {code.lines[loop.line].line for loop in loops_of(code, "f_scale")} == {3}
    assert max(loop.vector_bits for loop in loops_of(code, "f_scale")) >= 128
    assert {loop.vector_bits for loop in loops_of(code, "f_list")} == {0}


def test_accesses_have_their_patterns(code):
    assert {(access.pattern, access.stride) for access in accesses_in(code, "f_column")} == {
        (AccessPattern.STRIDED, 800)
    }
    assert AccessPattern.INDIRECT in {access.pattern for access in accesses_in(code, "f_gather")}
    assert AccessPattern.CHASING in {access.pattern for access in accesses_in(code, "f_list")}


def test_chains_have_their_kinds(code):
    assert {loop.chain_kind for loop in loops_of(code, "f_column")} == {ChainKind.FLOAT_REDUCTION}
    assert {loop.chain_kind for loop in loops_of(code, "f_list")} == {ChainKind.POINTER_CHASE}
    assert {loop.chain_kind for loop in loops_of(code, "f_scale")} == {ChainKind.NONE}


def test_an_import_is_named_through_its_stub(code):
    assert {instruction.callee for instruction in code.instructions if instruction.kind == Kind.CALL} == {"exp"}


def test_llvm_mca_reads_the_loops(code):
    need("llvm-mca")
    assert all(loop.cycles_predicted > 0 for loop in loops_of(code, "f_scale") + loops_of(code, "f_column"))


def test_forms_of_loads_and_stores(tmp_path):
    lines = {
        "ldr x1, [x0], #8": (symbol("x0"), 8, {"x0", "x1"}),
        "ldr d1, [x0, #-16]!": (symbol("x0") - constant(16), 8, {"x0", "v1"}),
        "ldp q1, q2, [x0, #32]": (symbol("x0") + constant(32), 32, {"v1", "v2"}),
        "ldrsw x1, [x0, w2, sxtw #2]": (symbol("x0") + symbol("x2") * constant(4), 4, {"x1"}),
        "ld2 {v0.2d, v1.2d}, [x0], x3": (symbol("x0"), 32, {"v0", "v1", "x0"}),
        "ld1 {v0.s}[1], [x0]": (symbol("x0"), 4, {"v0"}),
        "strb wzr, [sp, #3]": (symbol("sp") + constant(3), 1, set()),
        "ldadd w1, w2, [x0]": (symbol("x0"), 4, {"x2"}),
    }
    instructions = decoded(tmp_path, *lines)
    assert [(item.memory.address, item.memory.bytes, item.writes) for item in instructions] == list(lines.values())
    assert instructions[0].results == {"x0": symbol("x0") + constant(8), "x1": symbol(LOADED)}
    assert instructions[4].results == {"x0": symbol("x0") + symbol("x3")}


def test_operands_of_arithmetic(tmp_path):
    lines = (
        "cmp x1, #4",
        "fmla v0.2d, v1.2d, v2.d[0]",
        "fdiv s0, s1, s2",
        "madd x0, x1, x2, x3",
        "fadd v0.2s, v1.2s, v1.2s",
    )
    compare, accumulate, divide, index, half = decoded(tmp_path, *lines)
    assert compare.results == {"nzcv": symbol("x1") - constant(4)}
    assert (accumulate.reads, accumulate.addend, accumulate.vector_bits) == ({"v0", "v1", "v2"}, "v0", 128)
    assert (divide.kind, divide.divisor, divide.vector_bits) == (Kind.FLOAT_DIVIDE, "v2", 0)
    assert index.results == {"x0": symbol("x1") * symbol("x2") + symbol("x3")}
    assert half.vector_bits == 64
