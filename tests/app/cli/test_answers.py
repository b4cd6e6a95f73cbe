"""`metrics` repeats its answer for a large trace without loading the analyses, and only while that answer is right."""

import os

import pytest

from benchmarks.generate import generate
from tests.support.command import run


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    anchor = generate(tmp_path_factory.mktemp("large"), ranks=4, steps=1800)
    (anchor.parent / "traces" / "3.evt").write_bytes((anchor.parent / "traces" / "3.evt").read_bytes()[:-999])
    return anchor


def asked(*arguments):
    """Returns the output, the warnings, and the modules that were imported."""
    said = run("metrics", *arguments, PYTHONPROFILEIMPORTTIME="1")
    assert said.returncode == 0, said.stderr
    lines = said.stderr.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time")}
    return said.stdout, [line for line in lines if "warning: " in line], modules


def test_the_same_question_needs_no_numpy(large):
    *first, first_modules = asked(large)
    *again, modules = asked(large)
    assert again == first
    assert any("3.evt is cut off" in warning for warning in again[1])
    assert "numpy" in first_modules
    assert not {"numpy", "h5py", "llvmlite", "multiprocessing"} & modules
    assert sum(module.startswith("tracetune") for module in modules) < 50
    assert not {"pandas", "numba", "pyarrow", "PySide6"} & asked(large, "--locations", "0")[2]


def test_another_question_or_a_changed_file_gets_a_new_answer(large):
    output, _, _ = asked(large)
    assert asked(large, "--locations", "0-1")[0] != output
    os.utime(large.parent / "traces" / "0.evt")
    assert "numpy" in asked(large)[2]
