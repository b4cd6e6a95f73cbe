"""The time of loops, on a trace whose numbers are known."""

import dataclasses
import math

import pytest

import tracetune
from tests.support.sampled import sampled_trace
from tests.support.sketch import two_ranks
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.code.loops import hot_loops
from tracetune.analyses.code.samples import sampled_time
from tracetune.analyses.selection.selection import Scope
from tracetune.basics.names import shortened


@pytest.fixture(scope="module")
def trace():
    return sampled_trace()


def loops(trace, **scope):
    return tracetune.loops(trace, **scope).to_dict("records")


def test_the_innermost_loop_comes_first_and_its_copies_are_one(trace):
    inner, outer = loops(trace)
    assert (inner["function"], inner["file"], inner["first_line"], inner["last_line"]) == ("scale", "/gone/app.c", 2, 3)
    assert (inner["time"], inner["share"], inner["copies"]) == (14, 0.7, 2)
    assert (inner["vector_bits"], inner["bound"], inner["cycles_predicted"]) == (128, "loads", 1.5)
    assert (inner["depth"], inner["parent"], inner["inlined_at"]) == (2, outer["id"], ["/gone/app.c:7"])
    assert (inner["strides"], inner["trip_count"]) == ([16], 64)
    assert inner["instruction_mix"] == {"float_multiply": 1, "branch": 1, "loads": 1, "stores": 0}
    assert (outer["time"], outer["time_with_nested"], outer["time_in_calls"]) == (2, 16, 4)
    assert outer["unavailable"]["cycles_predicted"] == "it has loops inside"


def test_each_remark_goes_to_its_own_loop(trace):
    remarks = [loop["remarks"] for loop in loops(trace)]
    assert remarks == [["app.c:2: loop vectorized"], ["app.c:6: not vectorised (call): it calls pow"]]


def test_the_hottest_copy_in_the_scope_describes_the_loop(trace):
    inner, _ = loops(trace, window=(6, 8), locations="0")
    assert (inner["time"], inner["share"], inner["vector_bits"]) == (2, 1, 0)
    assert math.isnan(inner["cycles_predicted"])


def test_a_function_that_is_also_called_elsewhere_is_not_charged_to_the_loop():
    inner, outer = loops(sampled_trace(calls_pow_elsewhere=True))
    assert inner["time_in_calls"] == 0
    assert math.isnan(outer["time_in_calls"])
    assert "time_in_calls" in outer["unavailable"]


def test_the_clones_of_a_function_share_its_name_its_loops_and_its_calls(trace):
    # The remainder loop moves into a clone of main.
    functions = trace.functions.of(**{name: [*column, *column] for name, column in vars(trace.functions).items()})
    functions.name[1] = "main.constprop.0"
    instructions = dataclasses.replace(trace.instructions, function=(trace.instructions.loop == 2).astype("int32"))
    names = [f"{name}.part.0" for name in trace.lines.function]
    lines = dataclasses.replace(trace.lines, function=names)
    inner, outer = loops(dataclasses.replace(trace, functions=functions, instructions=instructions, lines=lines))
    assert (inner["function"], inner["time"], outer["function"], outer["time_in_calls"]) == ("scale", 14, "main", 4)


def test_time_without_a_core_is_in_no_loop():
    inner, _ = loops(sampled_trace(descheduled=0.5), locations="0")
    assert inner["time"] == pytest.approx(4)
    assert inner["share"] == pytest.approx(8 / 14)


def test_a_loop_whose_test_is_at_its_end_begins_with_its_body(trace):
    # The outer loop's statement moves from line 6 to line 9, as if it were the end of a do-while.
    lines = dataclasses.replace(trace.lines, line=trace.lines.line + 3 * (trace.lines.line == 6))
    _, outer = hot_loops(sampled_time(Profile(dataclasses.replace(trace, lines=lines), Scope())))
    assert (outer.first_line, outer.last_line) == (7, 9)


def test_without_debug_information_each_machine_loop_stands_alone():
    table = tracetune.loops(sampled_trace(has_lines=False))
    assert table.time.tolist() == [12, 2, 2]
    assert table.function.tolist() == ["main"] * 3
    assert table.first_line.isna().all()
    assert "build it with -g" in table.attrs["unavailable"]["file"]


def test_a_trace_without_samples_says_how_to_get_them():
    table = tracetune.loops(two_ranks())
    assert table.empty
    assert "tracetune record" in table.attrs["unavailable"]["loops"]


def test_a_store_whose_loops_and_lines_form_circles_is_still_summed(trace):
    circular_loops = dataclasses.replace(trace.loops, parent=trace.loops.parent * 0 + 1)
    circular_lines = dataclasses.replace(trace.lines, inlined_at=trace.lines.inlined_at * 0 + 4)
    damaged = dataclasses.replace(trace, loops=circular_loops, lines=circular_lines)
    assert tracetune.loops(damaged).time.sum() == 16


def test_a_copy_and_a_part_keep_the_code(trace, tmp_path):
    tracetune.convert(trace, tmp_path / "copy.h5", compress=True)
    assert tracetune.loops(tmp_path / "copy.h5").equals(tracetune.loops(trace))
    tracetune.convert(trace, tmp_path / "part.h5", window=(4, 14), locations="0")
    assert tracetune.loops(tmp_path / "part.h5").equals(tracetune.loops(trace, window=(4, 14), locations="0"))


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("solve", "solve"),
        ("Grid::at(int, int) const", "Grid::at"),
        ("void std::sort<double*, less<double> >(double*, double*) (.isra.0)", "std::sort"),
        ("(anonymous namespace)::Cell::operator<(Cell const&)", "Cell::operator<"),
        ("main::{lambda(int)#1}::operator()(int) const", "main::{lambda#1}::operator()"),
    ],
)
def test_names_are_shortened(name, short):
    assert shortened(name) == short
