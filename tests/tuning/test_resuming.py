"""An experiment that was interrupted goes on when the same command is given again."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import psutil

from tests.support.command import run
from tests.support.tuning import FROZEN, running_programs
from tracetune.basics.folders import results_folder
from tracetune.tuning.results.database import DATABASE, Results, machine, stored_ids
from tracetune.tuning.toolchain.compilers import find_compiler


def assert_resumes(command, before):
    """Runs the command, and returns the results that it has carried on."""
    completed = run(*command, "-f", "json")
    assert "resuming" in completed.stderr
    summary = json.loads(completed.stdout)
    assert summary["id"] == before.id
    assert summary["settings"] == {"V": "FAST"}
    after = Results.find(before.id)
    assert after.runs[: len(before.runs)] == before.runs
    return after


def wait_until_the_last_trial_runs(child, name):
    """Returns the experiment's id."""
    while True:
        assert child.poll() is None
        for experiment_id in stored_ids():
            if (
                name in experiment_id
                and len(Results.find(experiment_id).trials) == 6
                and running_programs(experiment_id)
            ):
                return experiment_id
        time.sleep(0.05)


def test_after_a_kill_nothing_is_lost_or_left_running(program):
    program.rename("killed.c")
    versions = "V=SLOW,FAST,WRONG,CRASH,BROKEN,HANG"
    command = ["tune", "killed.c", "-D", versions, "--flags", "none", "--no-traces", "--budget", "12"]
    with subprocess.Popen([sys.executable, "-m", "tracetune", *command]) as child:
        experiment_id = wait_until_the_last_trial_runs(child, "killed")
        child.kill()
    psutil.wait_procs(running_programs(experiment_id), timeout=5)
    assert not running_programs(experiment_id)
    before = Results.find(experiment_id)
    assert before.verdict is None

    after = assert_resumes(command, before)
    assert after.trials[:5] == before.trials[:5]

    with closing(sqlite3.connect(after.folder / DATABASE)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer tracetune" in run("trials", experiment_id).stderr


def move_to_this_machine(results_file, source_folder):
    """Changes what names the frozen results' machine. It uses plain SQL, so that the file is not migrated."""
    with closing(sqlite3.connect(results_file)) as database, database:
        (stored,) = database.execute("SELECT value FROM facts WHERE key = 'experiment'").fetchone()
        facts = {
            "machine": machine(),
            "compiler": find_compiler("").version,
            "experiment": json.loads(stored) | {"folder": str(source_folder)},
        }
        for key, value in facts.items():
            database.execute("UPDATE facts SET value = ? WHERE key = ?", (json.dumps(value), key))


def test_an_experiment_that_the_first_release_left_unfinished_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(FROZEN / "solver.c", tmp_path)
    folder = shutil.copytree(
        FROZEN / "unfinished", results_folder() / "solver-7cca84"
    )  # the id that the release gave it
    move_to_this_machine(folder / DATABASE, tmp_path)
    before = Results(folder)
    assert before.runs
    assert before.verdict is None

    versions = "V=SLOW,WRONG,SLOWER,CRASH,FAST,BROKEN"
    after = assert_resumes(
        ["tune", "solver.c", "-D", versions, "--flags", "none", "--no-traces", "--budget", "8"], before
    )
    for earlier, later in zip(before.trials, after.trials, strict=False):
        assert later.settings == earlier.settings
        assert later.status != "running"
