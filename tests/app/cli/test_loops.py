"""From a plainly built program to its loops and lines, once the program and its source are gone."""

import pytest

from tests.support.command import as_json, run
from tests.support.recording import build, record

PROGRAM = """\
#define N 512
double a[N][N];
static inline double column_sum(int column) {
    double sum = 0;
    for (int row = 0; row < N; row++)
        sum += a[row][column];
    return sum;
}
int main(int count, char **words) {
    for (int round = 0; round < 200; round++)
        for (int column = 0; column < N; column++)
            a[round][column] = column_sum(column) * count;
    return a[1][1] > 0;
}
"""


@pytest.fixture(scope="module", params=["gcc", "clang"])
def store(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("loops")
    program = build(folder, request.param, PROGRAM, "-g", "-fno-tree-vectorize", "-fno-unroll-loops", exact=False)
    trace = record(program, rate=1000)
    program.unlink()
    (folder / "app.c").unlink()
    return str(trace.source)


def test_the_first_loop_is_the_innermost(store):
    first = as_json("loops", store)[0]
    documented = ["function", "file", "first_line", "last_line", "time", "share", "vector_bits", "bound"]
    assert list(first)[:10] == [*documented, "cycles_predicted", "remarks"]
    assert (first["function"], first["first_line"], first["last_line"]) == ("column_sum", 5, 6)
    assert first["file"].endswith("app.c")
    assert first["share"] > 0.6
    assert (first["vector_bits"], first["depth"], first["strides"]) == (0, 3, [4096])


@pytest.mark.one_in(2)
def test_the_table_names_the_loop_and_its_stride(store):
    text = run("loops", store, "--top", "1").stdout
    assert "app.c:5-6  column_sum (inlined)" in text.splitlines()[1]
    assert "stride 4.00 KiB" in text


@pytest.mark.one_in(2)
def test_the_hottest_line_is_in_that_loop(store):
    first = as_json("profile", store, "--by", "line")[0]
    assert first["file"].endswith("app.c")
    assert first["line"] in (5, 6)
