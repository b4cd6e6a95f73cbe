"""All C of tuning, and all that it generates, compiles without a warning: new compilers turn warnings into errors."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import tracetune
from tests.support.needs import need
from tracetune.recorder.building import INCLUDE, IS_X86
from tracetune.tuning.build.generating import Generators
from tracetune.tuning.build.steps import Steps
from tracetune.tuning.codelets.capturing import DRIVER_SOURCE
from tracetune.tuning.dispatch import writing
from tracetune.tuning.dispatch.dispatcher import NO_VERSION, Dispatcher, Guard, Split
from tracetune.tuning.dispatch.features import Feature
from tracetune.tuning.dispatch.survey import Survey, Version
from tracetune.tuning.experiments.constraints import Constraint
from tracetune.tuning.experiments.experiment import EXAMPLES, Check, load_experiment
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.planning.graph import Choice, Graph, Node
from tracetune.tuning.planning.trees import header_of, learn_trees
from tracetune.tuning.replay.order import HEADERS
from tracetune.tuning.running.commands import Control
from tracetune.tuning.toolchain.compilers import PROBE_SOURCE
from tracetune.tuning.versions.cloning import CHOOSER_SOURCE, Clone, versions_header
from tracetune.tuning.versions.signature import Signature

TUNING = Path(tracetune.__file__).parent / "tuning"
BENCHMARK_PROGRAMS = Path(__file__).parents[2] / "benchmarks" / "programs"

# The files are found by their ending, so that a new one is tested without being named here.
SOURCES = sorted([*TUNING.rglob("*.c"), *EXAMPLES.glob("*.c"), *BENCHMARK_PROGRAMS.glob("*.c")])
# For a file that has several forms or needs a definition: the flags of each build.
BUILDS = {
    "dft.c": [f"-DMETHOD={method}" for method in ("mixed_radix", "direct", "radix_2", "bluestein")],
    "kernels.c": [f"-DKERNEL={number}" for number in range(1, 13)],
    "planted.c": ["-DTAG=1 -DFAST=2"],
    "power_kernel.c": ["", "-fopenmp"],
    "stencil.c": ["", "-fopenmp"],
}
MPI_BUILDS = {BENCHMARK_PROGRAMS / "ping_pong.c": "", EXAMPLES / "stencil.c": "-DUSE_MPI"}
GENERATED_FOR = ("blocked.c", "fft.c", "gemm.c")
NEED_MORE = ("chooser.c", "driver.c", "fftw.c", "ping_pong.c", *GENERATED_FOR)
PLAIN_SOURCES = [source for source in SOURCES if source.name not in NEED_MORE]


@pytest.fixture(params=["gcc", "clang"])
def compile_strictly(request, tmp_path):
    compiler = need(request.param)

    def compile_source(source, *flags):
        # Some warnings come only from the optimiser.
        command = [compiler, "-O2", "-Wall", "-Wextra", "-Werror", f"-I{INCLUDE}", f"-I{HEADERS}", *flags, "-c", source]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    return compile_source


@pytest.mark.parametrize("source", PLAIN_SOURCES, ids=lambda source: source.name)
def test_a_source_file(compile_strictly, source):
    for flags in BUILDS.get(source.name, [""]):
        compile_strictly(source, *flags.split())


@pytest.mark.parametrize("source", MPI_BUILDS, ids=lambda source: source.name)
def test_a_source_file_with_mpi(compile_strictly, source):
    folders = subprocess.check_output([need("mpicc.openmpi"), "--showme:incdirs"], text=True).split()
    includes = [f"-isystem{folder}" for folder in folders]
    compile_strictly(source, *includes, *MPI_BUILDS[source].split())


@pytest.mark.skipif(not IS_X86, reason="multiversioning works only on x86-64")
@pytest.mark.parametrize("driver", [CHOOSER_SOURCE, DRIVER_SOURCE], ids=lambda source: source.name)
@pytest.mark.parametrize("linked", [1, 2])
def test_a_driver_with_its_generated_header(compile_strictly, tmp_path, driver, linked):
    clones = [Clone("clone_0", "-O3"), Clone("clone_1", '-O2 -DTEXT="a\\b"')]
    (tmp_path / "versions.h").write_text(
        versions_header("sweep", clones, Check(), Signature(True, 32), late=clones[linked:])
    )
    compile_strictly(driver, "-fPIC", f"-I{tmp_path}", f"-I{CHOOSER_SOURCE.parent}")


@pytest.mark.parametrize("name", GENERATED_FOR)
def test_an_example_with_what_it_generates(compile_strictly, tmp_path, name):
    experiment = load_experiment((EXAMPLES / name).with_suffix(".toml"))
    generators = Generators(experiment, Steps(Control()), tmp_path)
    generated = generators.folder_for(Space(experiment).recipe({}), EXAMPLES)
    compile_strictly(EXAMPLES / name, "-O1", "-march=native", f"-I{generated}", f"-I{EXAMPLES}")


def test_the_program_that_flags_are_tried_on(compile_strictly, tmp_path):
    (tmp_path / "probe.c").write_text(PROBE_SOURCE)
    compile_strictly("probe.c")


def test_a_dispatcher_with_every_kind_of_node_and_an_unused_feature(compile_strictly, tmp_path):
    conditions = [Constraint("n % BLOCK == 0"), Constraint("not n < 8 and n / 2 < 99 or 1 < density < 2")]
    versions = [
        Version(0, "plain */ /*", ["-O3"], {}, []),
        Version(1, "blocked", ["-O3", "-DBLOCK=4"], {"BLOCK": 4}, conditions),
    ]
    survey = Survey(versions, [{"n": 8, "density": 0.5, "unused": 3}], np.ones((1, 2)))
    by_largest_prime = Split(Feature("n", "largest_prime"), 7, yes=0, no=Guard(1, no=NO_VERSION))
    by_exponent = Split(Feature("n", "exponent", (2,)), 1, yes=by_largest_prime, no=Guard(1, no=0))
    root = Split(Feature("density", is_whole=False), 0.25, yes=by_exponent, no=0)
    dispatcher = Dispatcher(survey, root, loss=0, cross_validated_loss=0, best_single=0, best_single_loss=0)
    (tmp_path / "dispatch.h").write_text(writing.as_c(dispatcher, "2d-fft", "a machine"))
    (tmp_path / "user.c").write_text(
        '#include "dispatch.h"\n'
        "int f_0(void), f_1(void);\n"
        "int call(long n) { return _2D_FFT_CHOOSE(f, n, 0.5, 3)(); }\n"
    )
    compile_strictly("user.c")


@pytest.mark.parametrize(("name", "standard"), [("user.c", "-std=c99"), ("user.cpp", "-std=c++11")])
@pytest.mark.parametrize("is_learnt", [False, True])
def test_the_header_of_choices_in_strict_c_and_cpp(compile_strictly, tmp_path, name, standard, is_learnt):
    need("g++")
    graph = Graph({Choice("way", (n,)): Node(("n",), (1, 2), {1: n, 2: 4.0}) for n in range(1, 9)})
    learnt = header_of(learn_trees(graph), "library", "a machine")
    (tmp_path / "choice.h").write_text(learnt if is_learnt else "#include <tracetune_choice.h>\n")
    call = "long way(size_t n) { const long options[] = {1, 2}; return TRACETUNE_CHOOSE(way, options, 2, n); }"
    (tmp_path / name).write_text(f'#include "choice.h"\n{call}\n')
    compile_strictly(name, standard)
