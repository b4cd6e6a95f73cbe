"""A real scheduler and workers on the loopback interface."""

import logging
import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import tracetune
from tests.support.archives import copy_of_demo
from tests.support.command import run
from tests.support.tuning import statuses, tune
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.traces.trace import TABLES
from tracetune.tuning.measure.placement import Placement
from tracetune.tuning.results.database import Results, stored_ids


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
        Client(cluster, set_as_default=False) as own,
    ):
        yield own


@pytest.fixture
def killing(client):
    """Kills the first worker that is seen at work, once `when` holds. Its nanny starts another."""
    client.wait_for_workers(2)
    processes, killed, done = client.run(os.getpid), [], threading.Event()

    def watch(when):
        while not (done.wait(0.002) or killed):
            for worker in (worker for worker, tasks in client.processing().items() if tasks and when() and not killed):
                killed.append(worker)
                os.kill(processes[worker], signal.SIGKILL)

    def start(when=lambda: True):
        threading.Thread(target=watch, args=(when,), daemon=True).start()
        return client.scheduler.address

    yield start
    done.set()
    assert killed
    while killed[0] in client.nthreads():
        time.sleep(0.05)


def test_a_conversion_equals_the_local_one(tmp_path, jacobi, killing):
    shared = tracetune.open_trace(copy_of_demo(tmp_path, 8), scheduler=killing())
    for name, kind in TABLES.items():
        for column in kind.columns():
            assert np.array_equal(*(getattr(getattr(each, name), column.name) for each in (shared, jacobi[8]))), name


def test_extracted_tables_equal_the_local_ones(killing):
    runs = [*DEMO_RUNS, "missing"]
    shared, local = (
        tracetune.extract(runs, view="comparison", scheduler=killing()),
        tracetune.extract(runs, view="comparison"),
    )
    for name, frame in local.items():
        pd.testing.assert_frame_equal(shared[name], frame)
        assert shared[name].attrs["failures"] == frame.attrs["failures"] != []


def test_each_trial_has_a_baseline_on_its_worker(program, killing):
    earlier = set(stored_ids())

    def both_have_timed():
        return any(len({run.worker for run in Results.find(each).runs}) > 1 for each in set(stored_ids()) - earlier)

    found = tune(program, "FAST", "WRONG", "SLOWER", "BROKEN", budget=12, scheduler=killing(both_have_timed))
    assert [statuses(found)[f"-DV={each}"] for each in ("FAST", "WRONG", "BROKEN")] == [
        "winner",
        "wrong answer",
        "compile error",
    ]
    runs = pd.DataFrame(Results.find(found["id"]).runs)
    assert runs.worker.nunique() > 1 and (runs.groupby("round").worker.nunique() == 1).all()
    assert (runs[runs.phase == "search"].groupby("round").trial.min() == 0).all()


def test_workers_run_a_program_in_the_callers_environment(program, client, monkeypatch):
    program.write_text('#include <stdlib.h>\nint main(void) { return !getenv("WANTED"); }')
    monkeypatch.setenv("WANTED", "1")
    found = tracetune.tune(program, trials=1, budget=1, traces=False, scheduler=client.scheduler.address)
    workers = {run.worker for run in Results.find(found["id"]).runs}
    assert workers and workers <= set(client.nthreads())


def test_work_goes_where_it_ends_first():
    placement = Placement()
    for worker, seconds in (("quick", 1), ("slow", 3.1)):
        placement.learn(worker, [], 1, seconds)
    queued = {"quick": 0, "slow": 0}
    assert [placement.place(queued, [], 1) for _ in range(4)] == ["quick", "quick", "quick", "slow"]
    assert placement.place({"quick": 10, "slow": 0}, [], 1) == "slow"


def test_local_workers_from_the_command_line(tmp_path):
    result = run("extract", *DEMO_RUNS[:2], "--view", "overview", "-o", tmp_path, "--workers", "1")
    assert (result.returncode, result.stderr, pd.read_csv(tmp_path / "efficiency.csv").shape[0]) == (0, "", 2)
