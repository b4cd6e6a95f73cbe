"""What the hot code of a build tells before it runs."""

import subprocess

import pytest

from tests.support.needs import need
from tracetune.recorder.building import IS_X86
from tracetune.tuning.diagnosis.hot_code import HotCode, HotLoopLines
from tracetune.tuning.diagnosis.predicting import Predictor

SOURCE = """#include <stdio.h>
float x[1024], y[1024];
void cold(void) { MORE; }
__attribute__((noinline)) void hot(void) {
    for (int i = 0; i < 1024; i++) y[i] += 3 * x[i];
}
int main(void) { cold(); hot(); }
"""


@pytest.fixture
def read(tmp_path):
    loop = HotLoopLines("hot", frozenset({("app.c", 5)}), share=0.8)
    predictor = Predictor(HotCode({}, frozenset({"hot"}), 1.0, [loop]))
    (tmp_path / "app.c").write_text(SOURCE)

    def read(*flags):
        program = tmp_path / f"app{len(list(tmp_path.iterdir()))}"
        subprocess.run(["gcc", "-g1", "-O3", "-DMORE=", "-w", *flags, tmp_path / "app.c", "-o", program], check=True)
        return predictor.read(program)

    read.speedup = predictor.speedup
    return read


@pytest.mark.skipif(not IS_X86, reason="elsewhere the addresses of data are part of the code")
def test_hot_code_that_has_only_moved_is_the_same(read):
    baseline = read()
    assert read('-DMORE=for (int i = 0; i < 9; i++) printf("%d", i)').digest == baseline.digest
    assert read("-fno-tree-vectorize").digest != baseline.digest


def test_a_prediction_counts_cycles_by_the_element_and_by_the_loops_share(read):
    need("llvm-mca")
    vectors = read()
    scalar = read("-fno-tree-vectorize")
    assert 1.8 < read.speedup(scalar, vectors) < 5  # a loop of 80% cannot gain more
    assert read.speedup(vectors, scalar) < 0.5
    assert 0.8 < read.speedup(vectors, read("-funroll-loops")) < 2
