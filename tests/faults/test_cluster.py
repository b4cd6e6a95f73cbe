"""A real scheduler and workers on the loopback interface."""

import importlib
import logging
import os
import signal
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream

import tracetune
from tests.support.archives import converted, copy_of_demo
from tests.support.command import run
from tests.support.tuning import statuses, tune
from tests.support.work import assert_same_contents
from tracetune.analyses.waits.blame.delay_costs import delay_charges
from tracetune.analyses.waits.search import waits_of
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.basics.progress import silent
from tracetune.readers.formats import recognise
from tracetune.readers.paraver import scan
from tracetune.traces.building.merge import merge
from tracetune.traces.store.reading import open_store
from tracetune.traces.trace import TABLES
from tracetune.tuning.results.database import Results, stored_ids


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
        Client(cluster, set_as_default=False) as cluster_client,
    ):
        yield cluster_client


@pytest.fixture
def scheduler_losing_a_worker(client):
    """Gives a function that returns the scheduler's address, and has the first busy worker killed once `when` holds.

    The worker's nanny then starts another.
    """
    client.wait_for_workers(2)
    process_ids = client.run(os.getpid)
    killed_workers = []
    test_ended = threading.Event()

    def kill_a_busy_worker(when):
        while not test_ended.wait(0.002):
            busy_workers = [worker for worker, tasks in client.processing().items() if tasks]
            if busy_workers and when():
                killed_workers.append(busy_workers[0])
                os.kill(process_ids[busy_workers[0]], signal.SIGKILL)
                return

    def start(when=lambda: True):
        threading.Thread(target=kill_a_busy_worker, args=(when,), daemon=True).start()
        return client.scheduler.address

    yield start
    test_ended.set()
    assert killed_workers
    while killed_workers[0] in client.nthreads():
        time.sleep(0.05)


def test_a_conversion_equals_the_local_one(tmp_path, jacobi, scheduler_losing_a_worker):
    from_cluster = tracetune.open_trace(copy_of_demo(tmp_path, 8), scheduler=scheduler_losing_a_worker())
    for name, table_type in TABLES.items():
        cluster_table = getattr(from_cluster, name)
        local_table = getattr(jacobi[8], name)
        for column in table_type.columns():
            assert np.array_equal(getattr(cluster_table, column.name), getattr(local_table, column.name)), name


def test_extracted_tables_equal_the_local_ones(scheduler_losing_a_worker):
    traces = [*DEMO_RUNS, "missing"]
    cluster_tables = tracetune.extract(traces, view="comparison", scheduler=scheduler_losing_a_worker())
    local_tables = tracetune.extract(traces, view="comparison")
    for name, local_table in local_tables.items():
        pd.testing.assert_frame_equal(cluster_tables[name], local_table)
        assert cluster_tables[name].attrs["failures"] == local_table.attrs["failures"] != []


def test_each_trial_has_a_baseline_on_its_worker(program, scheduler_losing_a_worker):
    earlier_ids = set(stored_ids())

    def both_workers_have_timed():
        new_ids = set(stored_ids()) - earlier_ids
        workers = {timed.worker for new_id in new_ids for timed in Results.find(new_id).runs}
        return len(workers) > 1

    scheduler = scheduler_losing_a_worker(when=both_workers_have_timed)
    summary = tune(program, "FAST", "WRONG", "SLOWER", "BROKEN", budget=12, scheduler=scheduler)
    status_of = statuses(summary)
    assert status_of["-DV=FAST"] == "winner"
    assert status_of["-DV=WRONG"] == "wrong answer"
    assert status_of["-DV=BROKEN"] == "compile error"

    runs = pd.DataFrame(Results.find(summary["id"]).runs)
    assert runs.worker.nunique() > 1
    assert (runs.groupby("round").worker.nunique() == 1).all()
    assert (runs[runs.phase == "search"].groupby("round").trial.min() == 0).all()


def test_workers_run_a_program_in_the_callers_environment(program, client, monkeypatch):
    program.write_text('#include <stdlib.h>\nint main(void) { return !getenv("WANTED"); }')
    monkeypatch.setenv("WANTED", "1")
    summary = tracetune.tune(program, trials=1, budget=1, traces=False, scheduler=client.scheduler.address)
    workers = {timed.worker for timed in Results.find(summary["id"]).runs}
    assert workers
    assert workers <= set(client.nthreads())


def test_local_workers_from_the_command_line(tmp_path):
    completed = run("extract", *DEMO_RUNS[:2], "--view", "overview", "-o", tmp_path, "--workers", "1")
    assert (completed.returncode, completed.stderr) == (0, "")
    assert len(pd.read_csv(tmp_path / "efficiency.csv")) == 2


@pytest.mark.parametrize("name", ["paraver/pypop-epoch-4/epoch_4proc.prv.gz", "chrome/pytorch-2ranks"])
def test_text_formats_equal_the_local_ones(corpus, name, client, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_BYTES", 20_000)
    trace_format, source = recognise(corpus / "public" / name)
    with get_task_stream(client) as tasks:
        read = importlib.import_module(trace_format.module).read
        merge(*read(replace(source, scheduler=client.scheduler.address), tmp_path, silent), tmp_path / "store.h5")
    assert len(tasks.data) > 1
    assert_same_contents(open_store(tmp_path / "store.h5"), converted(corpus / "public" / name))


def test_waits_and_their_causes_equal_the_local_ones(jacobi, client):
    with get_task_stream(client) as tasks:
        trace = tracetune.open_trace(open_store(jacobi[8].store), scheduler=client.scheduler.address)
    assert any("on_worker" in task["key"] for task in tasks.data)
    for table_of in (waits_of, delay_charges):
        for name, column in vars(table_of(jacobi[8])).items():
            assert np.array_equal(getattr(table_of(trace), name), column), name
