"""The loops of code that jumps in unusual ways."""

import pytest

from tests.support.inspecting import compiled, inspected, loops_of
from tests.support.needs import need

CASES = "".join(f"case {number}: g{number % 3}(s); s += {number * number}; break; " for number in range(40))
SWITCHES = f"""void g0(long), g1(long), g2(long);
long f(unsigned char *a, int n, int m) {{
    long s = 0;
    for (int i = 0; i < n; i++) switch (a[i]) {{ {CASES} }}
    for (int i = 0; i < m; i++) switch (a[i]) {{ {CASES.replace("+=", "^=")} }}
    return s;
}}
int main(void) {{ }}
"""
COMPUTED_GOTO = """void work(int), done(void);
void f(unsigned char *code) {
    static void *const labels[] = {&&one, &&two, &&stop};
    goto *labels[*code++];
    one: work(1); goto *labels[*code++];
    two: work(*code++); goto *labels[*code++];
    stop: done();
}
"""
TWO_ENTRIES = """int first(void), second(void);
void f(int in_the_middle) {
    if (in_the_middle) goto middle;
    while (first()) { middle: if (!second()) break; }
}
"""
THROUGH_A_COLD_PART = """__attribute__((cold)) void rarely(int);
void f(int *a, int n) { for (int i = 0; i < n; i++) if (a[i]) rarely(i); }
"""
ABORTS = """#include <stdlib.h>
void g(int);
void f(int a, int b) { if (a > 3) abort(); g(a); if (b) exit(1); g(b); if (a) abort(); }
"""
LIBRARY = "-g -shared -fPIC"


def outermost_loop_of(code, instruction):
    loop = instruction.loop
    while loop >= 0 and code.loops[loop].parent >= 0:
        loop = code.loops[loop].parent
    return loop


def loops_of_calls(code, *callees):
    return [outermost_loop_of(code, item) for item in code.instructions if item.callee in callees]


@pytest.mark.one_in(2)
@pytest.mark.parametrize(
    "command",
    [
        f"gcc -O2 {LIBRARY}",
        f"gcc -O0 {LIBRARY}",
        "gcc -O2 -g -fno-pie -no-pie -Wl,--defsym=g0=main,--defsym=g1=main,--defsym=g2=main",
        f"clang -O2 {LIBRARY}",
        f"aarch64-linux-gnu-gcc -O2 {LIBRARY}",
        f"clang --target=aarch64-linux-gnu -O2 {LIBRARY}",
    ],
)
def test_two_loops_with_a_switch_each_stay_apart(tmp_path, command):
    if "aarch64" in command:
        need("aarch64-linux-gnu-gcc")
    code = inspected(compiled(tmp_path, command, SWITCHES), "f")
    calls = [
        item for item in code.instructions if item.callee and item.line >= 0 and code.lines[item.line].line in (4, 5)
    ]
    loops_by_line = {(code.lines[call.line].line, outermost_loop_of(code, call)) for call in calls}
    assert len(loops_by_line) == len({loop for _, loop in loops_by_line} - {-1}) == 2


@pytest.mark.one_in(2)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_computed_gotos_make_a_loop(tmp_path, compiler):
    code = inspected(compiled(tmp_path, f"{compiler} -O2 {LIBRARY}", COMPUTED_GOTO), "f")
    assert code.warnings == []
    assert set(loops_of_calls(code, "work")) == {0}


def test_a_loop_with_two_entries_is_found(tmp_path):
    code = inspected(compiled(tmp_path, f"gcc -O0 {LIBRARY}", TWO_ENTRIES), "f")
    assert code.warnings == []
    assert loops_of_calls(code, "first", "second") == [0, 0]


def test_a_sampled_cold_part_belongs_to_its_function_and_loop(tmp_path):
    code = inspected(compiled(tmp_path, f"gcc -O2 {LIBRARY}", THROUGH_A_COLD_PART), "f")
    assert "f.cold" not in [function.name for function in code.functions]
    assert loops_of_calls(code, "rarely") == [loops_of(code, "f")[0].id]


@pytest.mark.one_in(2)
@pytest.mark.parametrize("compiler", ["gcc -Os", "clang -O2"])
def test_calls_that_never_return_make_no_loop(tmp_path, compiler):
    code = inspected(compiled(tmp_path, f"{compiler} {LIBRARY}", ABORTS), "f")
    assert "abort" in [instruction.callee for instruction in code.instructions]
    assert code.loops == []
