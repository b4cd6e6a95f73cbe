"""Whole experiments, with real compilers."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import tracetune
from tests.support.command import as_json, run
from tests.support.needs import need
from tests.support.recording import EXAMPLES, MPI_ENVIRONMENT
from tests.support.tuning import VERSIONS, statuses, tune
from tracetune.tuning.reporting import snippets
from tracetune.tuning.results.database import Results, find_trial, stored_ids


def survivors(experiment_id):
    return [each for each in psutil.process_iter(["exe"]) if experiment_id in (each.info["exe"] or "")]


def test_failures_are_results_and_a_wrong_version_never_wins(program):
    found = tune(
        program,
        "WRONG",
        "CRASH",
        "HANG",
        "GREEDY",
        "BROKEN",
        "FAST",
        "0",
        timeout=1.5,
        memory_mb=50,
        budget=9,
        traces=True,
    )
    assert statuses(found) == {
        "": "measured",
        "-DV=WRONG": "wrong answer",
        "-DV=CRASH": "crash",
        "-DV=HANG": "time-out",
        "-DV=GREEDY": "out of memory",
        "-DV=BROKEN": "compile error",
        "-DV=FAST": "winner",
        "-DV=0": "same binary",
    }
    assert (found["improved"], found["flags"]) == (True, ["-O3", "-DV=FAST"])
    assert 1.5 < found["speedup_interval"][0] <= found["speedup"] <= found["speedup_interval"][1] < 4
    logs = " ".join(tracetune.trials(found["id"]).log.dropna())
    assert "broken on purpose" in logs and "line 1 is 'result 2.0', not 'result 1.0'" in logs
    assert list(program.parent.iterdir()) == [program] and not survivors(found["id"])
    best = tracetune.open_trace(found["traces"]["best"])
    assert (len(best.processes), best.header.about["Flags"]) == (1, "-O3 -DV=FAST")
    assert tracetune.compare(found["traces"]["baseline"], best).change[0] < 0
    again = tracetune.trial(found["best"], program=program.with_name("kept"))
    assert (again["status"], again["same_binary"]) == ("measured", True)
    assert subprocess.check_output("./kept") == b"result 1.0\n"
    program.write_text(VERSIONS + "\n")
    with pytest.raises(tracetune.FileError, match="sources have changed"):
        tracetune.trial(found["best"])


def test_no_improvement_is_a_result(program):
    found = as_json("tune", program, "-D", "V=SLOW,SLOWER", "--flags", "none", "--libs", "-lrt", "--no-traces")
    assert (found["improved"], found["speedup"], found["flags"]) == (False, 1, ["-O3", "-DV=SLOW"])
    assert found["seconds"] < 30  # an exhausted space ends the search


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


@pytest.mark.parametrize("tool", ["make", "cmake"])
def test_a_build_command_gets_the_flags_whatever_its_files_say(program, tool):
    folder = program.parent
    (folder / "Makefile").write_text("app: app.o\n\tgcc app.o -o app\napp.o: app.c\n\tgcc -O0 -c app.c\n")
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(x C)\ninclude(tuned.cmake OPTIONAL)\nadd_executable(app app.c)"
    )
    build, made = {"make": ("make", "app"), "cmake": ("cmake -B b && cmake --build b", "b/app")}[need(tool)]
    subprocess.run(build, shell=True, check=True, capture_output=True)  # up to date, which must not fool it
    (folder / "e.toml").write_text(f'build = "{build}"\nprogram = "{made}"')
    before = {file: file.stat().st_mtime_ns for file in folder.rglob("*")}
    found = tune(folder / "e.toml", "FAST", "0", budget=20)
    assert statuses(found) == {"": "measured", "-DV=FAST": "winner", "-DV=0": "same binary"}
    assert before == {file: file.stat().st_mtime_ns for file in folder.rglob("*")}
    (folder / "tuned.cmake").write_text(snippets.cmake_snippet(*find_trial(found["best"])))
    (folder / "tuned.mk").write_text(snippets.make_snippet(*find_trial(found["best"])))
    own = {"make": "make -B -f tuned.mk app", "cmake": "cmake -B c && cmake --build c -v"}[tool]
    assert b"-O3 -DV=FAST" in subprocess.check_output(own, shell=True)


def test_revisions_sources_and_constraints(program):
    def commit(text):
        program.write_text(text)
        subprocess.run(
            "git init -q; git add .; git -c user.name=t -c user.email=t@t commit -qm t", shell=True, check=True
        )

    need("git")
    commit(VERSIONS.replace("#define V SLOW", "#define V FAST"))
    commit(VERSIONS)
    assert tune(program, revisions=["HEAD", "HEAD~1"], budget=1)["settings"] == {"revision": "HEAD~1"}
    Path("quick.c").write_text(f"#define V 1\n{VERSIONS}")
    Path("e.toml").write_text(
        """sizes = [8, 12]
        [space]
        sources = {plain = ["app.c"], quick = ["quick.c"]}
        environment = {B = [4, 8]}
        constraints = ["n % B == 0 && sources != 'gone'"]"""
    )
    found = tune("e.toml")
    assert set(statuses(found)) == {"", "sources=quick"} and found["sources"] == ["quick.c"]
    assert [each["speedup"] > 1.5 for each in found["datasets"].values()] == [True, True]


def test_one_disturbed_run_does_not_drop_an_early_favourite(program, tmp_path):
    once = f'if (V == FAST && fopen("{tmp_path}/disturbed", "wx")) usleep(45000);'
    program.write_text(VERSIONS.replace("if (V == CRASH)", f"{once} if (V == CRASH)"))
    favourite = Results.find(tune(program, "FAST", trials=1, budget=6)["id"]).trials[1]
    assert favourite.costs[0] > favourite.cost and favourite.cost < 0.7


def test_ranks_as_a_parameter(program, monkeypatch):
    for name, value in MPI_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    changes = {"compiler": need("mpicc.mpich"), "cflags": "-DUSE_MPI", "run": "mpirun.mpich -n {ranks} {program} 32 4"}
    found = tune(EXAMPLES / "stencil.c", parameters={"ranks": [2, 1]}, budget=1, traces=True, **changes)
    assert statuses(found)["ranks=1"] in ("measured", "dropped", "winner")
    assert len(tracetune.open_trace(found["traces"]["baseline"]).processes) == 2


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_discovered_flags_and_profiles_shrink_a_program(program, compiler):
    source = Path(shutil.copy(EXAMPLES / "matmul.c", "."))
    found = tune(source, compiler=need(compiler), flags="all", args="20", objective="size", trials=6, budget=60)
    trials = Results.find(found["id"]).trials
    assert found["gain"] > 1.1 and all(each["gain"] >= 1.01 for each in found["effects"])
    assert not [each.log for each in trials if each.has_failed]
    profiled = next(each for each in trials if "-fprofile-use" in each.settings)
    subprocess.run(
        [compiler, *profiled.flags, "-Werror=missing-profile" if compiler == "gcc" else "-w", source], check=True
    )


def test_after_a_kill_nothing_is_lost_or_left_running(program):
    program.rename("killed.c")
    call = [
        "tune",
        "killed.c",
        "-D",
        "V=SLOW,FAST,WRONG,CRASH,BROKEN,HANG",
        "--flags",
        "none",
        "--no-traces",
        "--budget",
        "12",
    ]
    with subprocess.Popen([sys.executable, "-m", "tracetune", *call]) as child:
        while not (
            (ids := [each for each in stored_ids() if "killed" in each])
            and len(Results.find(ids[0]).trials) == 6
            and survivors(ids[0])
        ):
            assert child.poll() is None
            time.sleep(0.05)
        child.send_signal(signal.SIGKILL)
    psutil.wait_procs(survivors(ids[0]), timeout=5)
    before = Results.find(ids[0])
    assert not survivors(ids[0]) and before.verdict is None
    result = run(*call, "-f", "json")
    found, after = json.loads(result.stdout), Results.find(ids[0])
    assert (found["id"], found["settings"], "resuming" in result.stderr) == (ids[0], {"V": "FAST"}, True)
    assert after.trials[:5] == before.trials[:5] and after.runs[: len(before.runs)] == before.runs
    with sqlite3.connect(after.folder / "results.sqlite") as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer tracetune" in run("trials", ids[0]).stderr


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
