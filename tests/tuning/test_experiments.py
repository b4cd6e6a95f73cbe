"""Whole experiments, with real compilers."""

import shutil
import subprocess
from pathlib import Path

import pytest

import tracetune
from tests.support.command import as_json
from tests.support.needs import lacking, need
from tests.support.recording import EXAMPLES, MPI_ENVIRONMENT
from tests.support.tuning import VERSIONS, running_programs, statuses, tune
from tracetune.tuning.reporting import snippets
from tracetune.tuning.results.database import Results, find_trial
from tracetune.tuning.toolchain.compilers import find_compiler


def modification_times(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*")}


def test_failures_are_results_and_a_wrong_version_never_wins(program):
    versions = ["WRONG", "CRASH", "HANG", "GREEDY", "BROKEN", "FAST", "0"]
    summary = tune(program, *versions, timeout=1.5, memory_mb=50, budget=9, traces=True)
    assert statuses(summary) == {
        "": "measured",
        "-DV=WRONG": "wrong answer",
        "-DV=CRASH": "crash",
        "-DV=HANG": "time-out",
        "-DV=GREEDY": "out of memory",
        "-DV=BROKEN": "compile error",
        "-DV=FAST": "winner",
        "-DV=0": "same binary",
    }
    assert summary["improved"] is True
    assert summary["flags"] == ["-O3", "-DV=FAST"]
    low, high = summary["speedup_interval"]
    assert 1.5 < low <= summary["speedup"] <= high < 4

    logs = " ".join(tracetune.trials(summary["id"]).log.dropna())
    assert "broken on purpose" in logs
    assert "line 1 is 'result 2.0', not 'result 1.0'" in logs
    assert list(program.parent.iterdir()) == [program]
    assert not running_programs(summary["id"])

    best_trace = tracetune.open_trace(summary["traces"]["best"])
    assert len(best_trace.processes) == 1
    assert best_trace.header.about["Flags"] == "-O3 -DV=FAST"
    assert tracetune.compare(summary["traces"]["baseline"], best_trace).change[0] < 0

    repeated = tracetune.trial(summary["best"], program=program.with_name("kept"))
    assert repeated["status"] == "measured"
    assert repeated["same_binary"] is True
    assert subprocess.check_output("./kept") == b"result 1.0\n"

    program.write_text(VERSIONS + "\n")
    with pytest.raises(tracetune.FileError, match="sources have changed"):
        tracetune.trial(summary["best"])


def test_no_improvement_is_a_result(program):
    summary = as_json("tune", program, "-D", "V=SLOW,SLOWER", "--flags", "none", "--libs", "-lrt", "--no-traces")
    assert summary["improved"] is False
    assert summary["speedup"] == 1
    assert summary["flags"] == ["-O3", "-DV=SLOW"]
    assert summary["seconds"] < 30  # an exhausted space ends the search


@pytest.mark.parametrize(
    ("check", "wins"),
    [
        ({}, False),
        ({"tolerance": 1e-6}, True),
        ({"ignore": ["^result"]}, True),
        ({"command": "grep -q 'result 1.0' {output} && test -s {expected}"}, True),
    ],
)
def test_how_outputs_are_compared(program, check, wins):
    if "command" in check:
        need("grep")
    assert tune(program, "CLOSE", budget=1, **check)["improved"] == wins


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("nonsense", "does not build.*nonsense"),
        ('printf("%d", getpid());', "does not repeat its output.*--ignore"),
        ('fputs("no input", stderr); return 3;', "fails: It exited with 3; no input"),
    ],
)
def test_a_bad_baseline_stops_at_once(program, body, reason):
    program.write_text(f"#include <stdio.h>\n#include <unistd.h>\nint main(void) {{ {body} }}")
    with pytest.raises(tracetune.FileError, match=f"app.c: the baseline {reason}"):
        tune(program, budget=1000)


@pytest.mark.parametrize(
    ("tool", "build", "product", "build_with_snippet"),
    [
        ("make", "make", "app", "make -B -f tuned.mk app"),
        ("cmake", "cmake -B b && cmake --build b", "b/app", "cmake -B c && cmake --build c -v"),
    ],
    ids=["make", "cmake"],
)
def test_a_build_command_gets_the_flags_whatever_its_files_say(program, tool, build, product, build_with_snippet):
    need(tool)
    folder = program.parent
    (folder / "Makefile").write_text("app: app.o\n\tgcc app.o -o app\napp.o: app.c\n\tgcc -O0 -c app.c\n")
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(x C)\ninclude(tuned.cmake OPTIONAL)\nadd_executable(app app.c)"
    )
    (folder / "e.toml").write_text(f'build = "{build}"\nprogram = "{product}"')
    # The user's own build is up to date, and each trial must be built all the same.
    subprocess.run(build, shell=True, check=True, capture_output=True)
    before = modification_times(folder)

    summary = tune(folder / "e.toml", "FAST", "0", budget=20)
    assert statuses(summary) == {"": "measured", "-DV=FAST": "winner", "-DV=0": "same binary"}
    assert modification_times(folder) == before

    results, winner = find_trial(summary["best"])
    (folder / "tuned.cmake").write_text(snippets.cmake_snippet(results, winner))
    (folder / "tuned.mk").write_text(snippets.make_snippet(results, winner))
    assert b"-O3 -DV=FAST" in subprocess.check_output(build_with_snippet, shell=True)


def test_revisions_as_versions(program):
    def commit(text):
        program.write_text(text)
        subprocess.run(
            "git init -q; git add .; git -c user.name=t -c user.email=t@t commit -qm t", shell=True, check=True
        )

    need("git")
    commit(VERSIONS.replace("#define V SLOW", "#define V FAST"))
    commit(VERSIONS)
    assert tune(program, revisions=["HEAD", "HEAD~1"], budget=1)["settings"] == {"revision": "HEAD~1"}


def test_sources_as_versions_under_a_constraint(program):
    Path("quick.c").write_text(f"#define V 1\n{VERSIONS}")
    Path("e.toml").write_text(
        """sizes = [8, 12]
        [space]
        sources = {plain = ["app.c"], quick = ["quick.c"]}
        environment = {B = [4, 8]}
        constraints = ["n % B == 0 && sources != 'gone'"]"""
    )
    summary = tune("e.toml")
    assert set(statuses(summary)) == {"", "sources=quick"}
    assert summary["sources"] == ["quick.c"]
    assert [dataset["speedup"] > 1.5 for dataset in summary["datasets"].values()] == [True, True]


def test_ranks_as_a_parameter(program, monkeypatch):
    for name, value in MPI_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    summary = tune(
        EXAMPLES / "stencil.c",
        compiler=need("mpicc.mpich"),
        cflags="-DUSE_MPI",
        run=need("mpirun.mpich") + " -n {ranks} {program} 32 4",
        parameters={"ranks": [2, 1]},
        budget=8,
        traces=True,
    )
    assert statuses(summary)["ranks=1"] in ("measured", "dropped", "winner")
    assert len(tracetune.open_trace(summary["traces"]["baseline"]).processes) == 2


@pytest.mark.parametrize(("compiler", "warnings"), [("gcc", "-Werror=missing-profile"), ("clang", "-w")])
def test_discovered_flags_and_profiles_shrink_a_program(program, compiler, warnings):
    need(compiler)
    if compiler == "clang" and not find_compiler(compiler).tool("llvm-profdata"):
        lacking("llvm-profdata is missing")
    source = Path(shutil.copy(EXAMPLES / "matmul.c", "."))
    summary = tune(source, compiler=compiler, flags="all", args="20", objective="size", trials=6, budget=60)
    assert summary["gain"] > 1.1
    assert all(effect["gain"] >= 1.01 for effect in summary["effects"])

    trials = Results.find(summary["id"]).trials
    assert not [trial.log for trial in trials if trial.has_failed]
    profiled = next(trial for trial in trials if "-fprofile-use" in trial.settings)
    subprocess.run([compiler, *profiled.flags, warnings, source], check=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "name the program's sources"),
        ('sources = "nope.c"', "nope.c: no such source file"),
        ('sources = "app.c"\n[space]\nfast_math = true', "needs a tolerance"),
        ('sources = "app.c"\n[space]\nconstraints = "__import__(\'os\')"', "may use only"),
        ('sources = "app.c"\n[space]\ndefines = {BLOCK = 1}\nconstraints = "BLOK > 1"', "did you mean 'BLOCK'"),
        ('sources = "app.c"\n[search]\nbudjet = 3', "did you mean 'budget'"),
        ('build = "true"\nrun = "true"', "never called gcc"),
    ],
)
def test_a_bad_file_gets_one_message(program, text, message):
    Path("e.toml").write_text(text)
    with pytest.raises(tracetune.FileError, match=message):
        tune("e.toml")
