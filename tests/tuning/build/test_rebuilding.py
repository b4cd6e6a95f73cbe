"""Only what a trial changes is compiled again, and the winner can be built again without tracetune."""

import os
import shutil
import subprocess
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import tracetune
from tests.support.needs import lacking, need
from tracetune.recorder.building import IS_X86
from tracetune.tuning import session
from tracetune.tuning.experiments.experiment import Experiment, with_changes
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.reporting import snippets
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import Trial
from tracetune.tuning.running.commands import Control
from tracetune.tuning.toolchain.bolt import find_bolt
from tracetune.tuning.toolchain.compilers import NATIVE, NO_FMA, find_compiler

FILES = {
    "main.c": """#include <stdio.h>
float roots(int rounds);
int cold(int), other_cold(int);
int main(int argc, char **argv) { printf("%g %d\\n", roots(ROUNDS), cold(argc) + other_cold(argc)); }""",
    "lib/hot.c": """#include <math.h>
#include "hot.h"
static float in[SIZE], out[SIZE];
static __attribute__((noinline)) void once(void) { for (int i = 0; i < SIZE; i++) out[i] = sqrtf(in[i]); }
float roots(int rounds) {
    for (int i = 0; i < SIZE; i++) in[i] = i;
    for (int i = 0; i < rounds; i++) { once(); __asm__ volatile("" ::: "memory"); }
    return out[9];
}""",
    "lib/hot.h": "#define SIZE 4096\n",
    "lib/cold.c": "".join(
        f"int f{n}(int x) {{ int s = 0; while (x--) s += x % {n + 3}; return s; }}\n" for n in range(60)
    )
    + "int cold(int x) { return f7(x); }",
    "cold.c": "int other_cold(int x) { return x + 1; }",
    "Makefile": """CFLAGS = -O2
app: main.o lib/hot.o lib/cold.o cold.o
\t$(CC) $(LDFLAGS) $^ -o $@ -lm
%.o: %.c
\t$(CC) $(CFLAGS) -MMD -c $< -o $@
-include tuned.mk
""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.13)
project(app C)
include(tuned.cmake OPTIONAL)
add_library(parts STATIC lib/hot.c lib/cold.c cold.c)
add_executable(app main.c)
target_link_libraries(app parts m)
""",
    "meson.build": """project('app', 'c')
executable('app', 'main.c', 'lib/hot.c', 'lib/cold.c', 'cold.c', link_args: '-lm')
""",
    "configure.ac": """AC_INIT([app], [1])
AM_INIT_AUTOMAKE([foreign subdir-objects])
AC_PROG_CC
AC_CONFIG_FILES([GNUmakefile])
AC_OUTPUT
""",
    "GNUmakefile.am": "bin_PROGRAMS = app\napp_SOURCES = main.c lib/hot.c lib/cold.c cold.c\napp_LDADD = -lm\n",
}
SOURCES = ("main.c", "lib/hot.c", "lib/cold.c", "cold.c")
# By the tool that it needs: the keys of the experiment, and what the user has run beforehand.
BUILDS = {
    "gcc": ({"sources": SOURCES}, ""),
    "make": ({"build": "make", "program": "app"}, ""),
    "cmake": ({"build": "cmake --build b", "program": "b/app"}, "cmake -B b"),
    "meson": ({"build": "meson setup b && meson compile -C b", "program": "b/app"}, ""),
    "automake": ({"build": "make", "program": "app"}, "autoreconf -i && ./configure"),
}
ON_HOT_FILE = {"hot files": "lib/hot.c", "-fno-math-errno": "-fno-math-errno"}
WITH_PROFILE = ON_HOT_FILE | {"-fprofile-use": "-fprofile-use"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("ROUNDS", "30000"))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Puts a gcc on the PATH that notes its arguments. Returns a function that takes the notes on the sources."""
    log = tmp_path / "compiled"
    spy = tmp_path / "spy" / "gcc"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$*" >> {log}\nexec {shutil.which("gcc")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}{os.pathsep}{os.environ['PATH']}")

    def take():
        calls = [line.split() for line in log.read_text().splitlines() if "-c" in line.split()]
        log.write_text("")
        return [(source, call) for call in calls for source in SOURCES if {source, f"../{source}"} & set(call)]

    return take


def experiment_for(tool, folder, **changes):
    need(tool)
    keys, preparation = BUILDS[tool]
    subprocess.run(preparation, shell=True, check=True, capture_output=True)
    return with_changes(Experiment("app", str(folder)), keys | changes)


def has_vector_root(program):
    return b"sqrtps" in subprocess.check_output(["objdump", "-d", program]) or not IS_X86


@pytest.mark.parametrize("tool", BUILDS)
def test_only_the_hot_file_is_compiled_again_and_a_profile_is_trained_once(project, compilations, tmp_path, tool):
    experiment = experiment_for(tool, project)
    before = {file: file.stat().st_mtime_ns for file in project.rglob("*")}
    with closing(Runner(Space(experiment), tmp_path, Control())) as runner:
        runner.learn_baseline()
        assert set(runner.build({}).effort.by_file) == set(SOURCES)
        compilations()

        assert has_vector_root(runner.build(ON_HOT_FILE).program)
        assert [source for source, _ in compilations()] == ["lib/hot.c"]

        with_own_flag = WITH_PROFILE | {"lib/hot.c: -Werror": "-Werror=missing-profile -Werror=coverage-mismatch"}
        runner.build_all([WITH_PROFILE, with_own_flag])
        calls = compilations()
        assert Counter(source for source, _ in calls) == {"lib/hot.c": 3}
        assert sum("-fprofile-generate" in call for _, call in calls) == 1
        assert sum("-Werror=missing-profile" in call for _, call in calls) == 1
        assert runner.measure(with_own_flag, "default").time > 0
    assert {file: file.stat().st_mtime_ns for file in project.rglob("*")} == before


@pytest.mark.parametrize("tool", ["gcc", "make"])
def test_a_define_rebuilds_the_files_that_use_it(project, compilations, tmp_path, tool):
    (project / "lib/hot.h").write_text("")
    experiment = experiment_for(tool, project, defines={"SIZE": [4096, 2048]})
    with closing(Runner(Space(experiment), tmp_path, Control())) as runner:
        baseline = runner.build({})
        compilations()
        assert runner.build({"SIZE": "2048"}).digest != baseline.digest
        assert [source for source, _ in compilations()] == ["lib/hot.c"]


@pytest.mark.parametrize("tool", ["gcc", "make"])
def test_the_trace_tells_which_files_are_hot(project, tool):
    summary = tracetune.tune(experiment_for(tool, project), budget=200, trials=2)
    assert summary["hot_files"] == ["lib/hot.c"]
    assert "-fno-math-errno" in summary["flags"]
    assert summary["why"][0]["file"] == str(project / "lib/hot.c")


def test_the_blind_search_gives_hot_files_their_own_flags_and_skips_unchanged_code(project):
    # The flag changes the cold function of the hot file, and so the binary.
    with (project / "lib/hot.c").open("a") as file:
        file.write('\n#include <stdio.h>\nvoid unused(void) { puts("never"); }')
    experiment = experiment_for("gcc", project, baseline="-O3 -fno-math-errno", compiler="gcc", pgo=False)
    summary = tracetune.tune(experiment, budget=300, trials=22, traces=False)
    own = [trial for trial in Results.find(summary["id"]).trials if "lib/hot.c: " in " ".join(trial.labels)]
    assert len(own) > 5
    assert all(not trial.costs for trial in own if trial.status == "same hot code")
    assert {"same hot code", "same binary"} & {trial.status for trial in own}


def test_a_configured_cmake_folder_keeps_its_options(project):
    need("cmake")
    subprocess.run(["cmake", "-B", "b", "-DCMAKE_C_FLAGS=-DSIZE=64"], check=True, capture_output=True)
    (project / "lib/hot.h").write_text("")
    experiment = Experiment("app", str(project), build="cmake -B b && cmake --build b", program="b/app")
    with closing(Runner(Space(experiment), project.parent, Control())) as runner:
        assert has_vector_root(runner.build(ON_HOT_FILE).program)


@pytest.mark.skipif(not IS_X86, reason="elsewhere every processor has fused multiply-add")
@pytest.mark.parametrize(("own_flags", "native"), [("-O3", f"{NATIVE} {NO_FMA}"), ("-mfma", NATIVE), (NATIVE, "")])
def test_candidates_keep_the_contraction_of_the_users_build(project, own_flags, native):
    Path("Makefile").write_text(FILES["Makefile"].replace("-O2", own_flags))
    space = Space(experiment_for("make", project, baseline=""))
    with closing(Runner(space, project.parent, Control())) as runner:
        runner.build({})
    assert space.native_flags == native
    assert [name for name in space.dimensions if "native" in name] == ([native] if native else [])


def test_fortran_modules_are_found_when_only_their_user_is_rebuilt(project):
    need("gfortran")
    Path("sizes.f90").write_text("module sizes\ninteger, parameter :: n = 7\nend module\n")
    Path("solver.f90").write_text("program solver\nuse sizes\nprint *, n\nend program\n")
    Path("Makefile").write_text("app:\n\tgfortran -c sizes.f90\n\tgfortran solver.f90 sizes.o -o app\n")
    for keys in ({"sources": ("sizes.f90", "solver.f90")}, {"build": "make", "program": "app"}):
        with closing(Runner(Space(Experiment("app", str(project), **keys)), project.parent, Control())) as runner:
            runner.learn_baseline()
            assert runner.measure({"hot files": "solver.f90", "-O2": "-O2"}, "default").time > 0
    assert not list(project.glob("*.mod"))


def test_a_fortran_object_is_not_kept_across_what_it_includes(project):
    need("gfortran")
    Path("solver.f90").write_text("program solver\ninclude 'n.inc'\nprint *, n\nend program\n")
    build = "echo 'parameter (n = {n})' > n.inc && gfortran -c solver.f90 && gfortran solver.o -o app"
    experiment = with_changes(
        Experiment("app", str(project), build=build, program="app"), {"parameters": {"n": [1, 2]}}
    )
    with closing(Runner(Space(experiment), project.parent, Control())) as runner:
        assert runner.build({}).digest != runner.build({"n": "2"}).digest


@pytest.mark.parametrize(
    "build",
    [
        "gcc -iquotelib -c main.c && gcc main.o cold.c lib/cold.c lib/hot.c -o app -lm",
        "gcc -B lib -MMD main.c cold.c lib/cold.c lib/hot.c -o app -lm && test -f app.d",
        "gcc -include lib/hot.h -x c - < main.c -x none cold.c lib/cold.c lib/hot.c -oapp -lm",
    ],
)
def test_a_stand_in_takes_what_the_compiler_takes(project, build):
    with closing(
        Runner(Space(Experiment("app", str(project), build=build, program="app")), project.parent, Control())
    ) as runner:
        assert has_vector_root(runner.build(ON_HOT_FILE).program)


def test_a_kept_program_brings_the_libraries_that_were_built_with_it(project):
    Path("CMakeLists.txt").write_text(FILES["CMakeLists.txt"].replace("STATIC", "SHARED"))
    summary = tracetune.tune(experiment_for("cmake", project), flags="none", remedies=["-fno-math-errno"], traces=False)
    kept = project.parent / "kept"
    assert tracetune.trial(summary["best"], program=kept)["environment"] == {}
    assert subprocess.check_output([kept]).startswith(b"3 ")
    assert has_vector_root(project.parent / "kept.libs/libparts.so")


@pytest.mark.parametrize(
    ("tool", "snippet", "file", "command", "further"),
    [
        ("gcc", snippets.shell_snippet, "tuned.sh", "sh -ex tuned.sh", {}),
        ("gcc", snippets.shell_snippet, "tuned.sh", "sh -ex tuned.sh", {"compiler": "clang", "post-link": "bolt"}),
        ("make", snippets.make_snippet, "tuned.mk", "make tuned", {}),
        ("make", snippets.make_snippet, "tuned.mk", "make tuned", {"compiler": "clang"}),
        (
            "cmake",
            snippets.cmake_snippet,
            "tuned.cmake",
            "cmake b -DPROFILE=generate && make -C b && b/app && cmake b -DPROFILE=use && make -C b VERBOSE=1",
            {},
        ),
    ],
    ids=["shell", "shell with Clang and BOLT", "make", "make with Clang", "cmake"],
)
def test_a_snippet_builds_the_trial_again_with_its_profile(project, tool, snippet, file, command, further):
    need("sh")
    need("rm")
    if further:
        need("clang")
        if not find_compiler("clang").tool("llvm-profdata"):
            lacking("llvm-profdata is missing")
    if "post-link" in further and not find_bolt():
        lacking("llvm-bolt is missing")
    results = session.prepare(experiment_for(tool, project), resume=False)
    settings = WITH_PROFILE | {"lib/hot.c: -fno-plt": "-fno-plt", "$LD_BIND_NOW": "1"} | further
    trial = replace(Trial(0, settings, [], "usual"), compiler="a compiler")
    with session.runner_for(results, Control()) as runner:
        runner.learn_baseline()
        assert runner.measure(settings, "default").time > 0

    text = snippet(results, trial)
    assert "LD_BIND_NOW=1" in text
    Path(file).write_text(text)
    built = subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    using = [line for line in built.stdout.splitlines() if "-fprofile-use" in line and " -c " in line]
    assert ["hot.c" in line for line in using if "-fno-plt" in line] == [True]
    assert len(using) == len(SOURCES)
    assert list(project.glob("tuned-profile/*"))
    program = project / (results.experiment.program or "app")
    assert subprocess.check_output([program]).startswith(b"3 ")
    assert has_vector_root(program)
