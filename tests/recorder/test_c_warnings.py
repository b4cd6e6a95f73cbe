"""The recorder's C compiles without a warning, with the GCC and the Clang that come first on PATH.

What one compiler warns about, its successor may refuse. So CI runs these tests again with the newest compilers.
"""

import shlex
import subprocess
from functools import partial

import pytest

from tests.support.needs import need
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.recorder import building
from tracetune.recorder.building import COMPILER_FLAGS, INCLUDE, SOURCES

STRICT = ("-Wall", "-Wextra", "-Werror")

USES_BOTH_HEADERS = """
#include <tracetune.h>
#include <tracetune_live.h>

void kernel(int *total) { ++*total; }

int main(void) {
    int total = 0;
    tracetune_begin("outer");
    {
        TRACETUNE_SCOPE("inner");
        TRACETUNE_LIVE(kernel, 0.5, kernel(&total));
    }
    tracetune_end();
    tracetune_stop();
    tracetune_start();
    return total - 1;
}
"""


@pytest.fixture(params=["gcc", "clang"])
def compiler(request):
    return need(request.param)


@pytest.fixture(params=["openmpi", "mpich"])
def mpi_include_flags(request):
    command = subprocess.run([need(f"mpicc.{request.param}"), "-show"], check=True, capture_output=True, text=True)
    return [word for word in shlex.split(command.stdout) if word.startswith("-I")]


def compile_strictly(folder, command):
    result = subprocess.run([*command, *STRICT], cwd=folder, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr


def test_the_runtime(tmp_path, compiler):
    building.compile_runtime(compiler, partial(compile_strictly, tmp_path), tmp_path / "runtime.so")


def test_the_runtime_for_aarch64(tmp_path):
    building.compile_runtime(
        need("aarch64-linux-gnu-gcc"), partial(compile_strictly, tmp_path), tmp_path / "runtime.so"
    )


def test_the_mpi_wrappers(tmp_path, compiler, mpi_include_flags):
    building.compile_mpi_wrappers([compiler, *mpi_include_flags], partial(compile_strictly, tmp_path), tmp_path)


def test_the_stub(tmp_path, compiler):
    (tmp_path / "filters.h").write_text(building.filters_header(["solve*"], []))
    compile_strictly(tmp_path, [compiler, *COMPILER_FLAGS, "-I.", "-c", SOURCES / "stub.c"])


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_public_headers(tmp_path, compiler, language):
    if (compiler, language) == ("gcc", "c++"):
        compiler = need("g++")
    command = [compiler, "-O2", f"-I{INCLUDE}", "-x", language, "-c"]
    (tmp_path / "user.c").write_text(USES_BOTH_HEADERS)
    compile_strictly(tmp_path, [*command, "user.c"])

    # Each header must also stand alone, in a file that uses nothing of it.
    for header in INCLUDE.glob("*.h"):
        (tmp_path / "unused.c").write_text(f"#include <{header.name}>\n")
        compile_strictly(tmp_path, [*command, "unused.c"])


@pytest.mark.parametrize("mpi_include_flags", ["openmpi"], indirect=True)
def test_the_demo(tmp_path, compiler, mpi_include_flags):
    """Not with MPICH, whose MPI_STATUSES_IGNORE makes GCC warn falsely in every program that uses it."""
    compile_strictly(tmp_path, [compiler, "-O2", *mpi_include_flags, "-c", DEMO_RUNS[0].with_name("jacobi.c")])
