"""The rare paths of a loop, from samples that are placed where a processor takes them."""

import pytest

from tests.support.inspecting import compiled, inspected, instructions_of
from tests.support.needs import need
from tracetune.traces.codes import InstructionKind as Kind

SOURCE = """
#include <math.h>
void log_it(int);
// With calls around the loop, GCC makes no second copy of it that needs no frame.
void roots(float *a, int n) { log_it(n); for (int i = 0; i < n; i++) a[i] = sqrtf(a[i]); log_it(0); }
void divide(double *a, double d, int n) {
    for (int i = 0; i < n; i++) { double x = a[i]; if (x > 0) x /= d; a[i] = x; }
}
void report(int *a, int n) { for (int i = 0; i < n; i++) if (a[i] > 3) log_it(a[i]); }
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("paths"), "gcc -O2 -g -shared -fPIC", SOURCE)


def after(library, function, kind):
    """A sample lands on the instruction after the slow one."""
    instructions = instructions_of(library, function)
    return next(instructions[index + 1].address for index, item in enumerate(instructions) if item.kind == kind)


def test_the_call_that_sets_errno_is_rare_and_stays_in_its_loop(library):
    code = inspected(library, addresses=[after(library, "roots", Kind.SQUARE_ROOT)] * 100)
    (call,) = (instruction for instruction in code.instructions if instruction.callee == "sqrtf")
    (root,) = (instruction for instruction in code.instructions if instruction.kind == Kind.SQUARE_ROOT)
    assert call.is_rare
    assert not root.is_rare
    assert call.loop == root.loop >= 0


def test_the_prediction_is_for_the_usual_path(library):
    need("llvm-mca")
    (loop,) = inspected(library, addresses=[after(library, "roots", Kind.SQUARE_ROOT)] * 100).loops
    assert loop.cycles_predicted > 0


def test_a_division_whose_samples_land_in_the_next_block_is_not_rare(library):
    code = inspected(library, addresses=[after(library, "divide", Kind.FLOAT_DIVIDE)] * 500)
    assert [instruction.is_rare for instruction in code.instructions if instruction.kind == Kind.FLOAT_DIVIDE] == [
        False
    ]


@pytest.mark.parametrize(("samples", "in_callee", "expected"), [(50, 0, True), (50, 30, False), (5, 0, False)])
def test_a_call_is_rare_only_if_enough_samples_miss_it_and_its_callee(library, samples, in_callee, expected):
    load = next(item for item in instructions_of(library, "report") if item.memory and item.memory.loads)
    returns = [after(library, "report", Kind.CALL)] * in_callee
    code = inspected(library, addresses=[load.address] * samples, return_addresses=returns)
    assert [instruction.is_rare for instruction in code.instructions if instruction.callee == "log_it"] == [expected]


def test_a_function_that_spends_its_time_in_calls_has_its_loop(library):
    code = inspected(library, addresses=[], return_addresses=[after(library, "report", Kind.CALL)] * 30)
    assert [function.name for function in code.functions] == ["report"]
    assert code.loops
