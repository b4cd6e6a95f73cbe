"""Limits, full disks, kills and races."""

import gzip
import resource
import signal
import subprocess
import sys
import time

import h5py
import psutil
import pytest

import tracetune
from tests.support.archives import copy_of_demo
from tests.support.command import as_json, run
from tracetune.basics.folders import cache_folder

COMMAND = [sys.executable, "-m", "tracetune"]
EVENT = b'{"ph": "X", "pid": 1, "name": "f", "ts": %d, "dur": 1},\n'


def json_bomb(file):
    file.write_bytes(gzip.compress(b"[" + EVENT % 0) + gzip.compress(b" " * (1 << 26)) * 200)


def paraver_bomb(file):
    file.write_bytes(gzip.compress(b"#Paraver (x):9_ns:0:1:1(1:1)\n") + gzip.compress(b"1" * (1 << 26)) * 200)


def hdf5_bomb(file):
    with h5py.File(file, "w") as opened:
        opened.create_dataset(
            "log", (10**11,), [("rank", "i4"), ("name", "S8"), ("start_us", "u8"), ("end_us", "u8")], chunks=(1000,)
        )


def too_many_threads(file):
    file.write_text("#Paraver (x):9_ns:0:1:1(999999999:1)\n1:0:1:1:1:0:9:1\n")


def too_deep_json(file):
    file.write_bytes(b'[{"ph": "X", "args": ' + b"[" * 10**6)


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (json_bomb, "500 times"),
        (paraver_bomb, "500 times|line"),
        (hdf5_bomb, "500 times"),
        (too_many_threads, "the limit is"),
        (too_deep_json, "damaged"),
    ],
)
def test_what_exceeds_a_limit_is_refused_under_a_memory_cap(write, said, tmp_path, monkeypatch):
    monkeypatch.setenv("TRACETUNE_MEMORY_GB", "1.5")
    write(tmp_path / "trace")
    with pytest.raises(tracetune.FileError, match=f"trace: .*({said})"):
        tracetune.open_trace(tmp_path / "trace")


@pytest.fixture
def slow_trace(tmp_path):
    (tmp_path / "slow.json").write_bytes(b"[" + b"".join(EVENT % (2 * call) for call in range(150_000)))
    return tmp_path / "slow.json"


def converting(trace):
    child = subprocess.Popen([*COMMAND, "info", trace, "-f", "json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    while not any(cache_folder("traces").glob("converting-*/log")):
        assert child.poll() is None
        time.sleep(0.01)
    return child


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_conversion_leaves_nothing_that_is_used(slow_trace, how):
    with converting(slow_trace) as child:
        time.sleep(0.3)
        converters = psutil.Process(child.pid).children()
        child.send_signal(how)
        assert b"Traceback" not in child.communicate()[1]
    _, survivors = psutil.wait_procs(converters, timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in survivors)
    assert as_json("info", slow_trace)["events"] == 150_000
    assert not any(cache_folder("traces").glob("converting-*"))


def test_two_processes_open_one_trace(slow_trace):
    with converting(slow_trace) as first:
        assert as_json("info", slow_trace)["events"] == 150_000
        assert b'"events": 150000' in first.communicate()[0]


def test_a_trace_that_grows_while_it_is_read_is_not_kept(slow_trace):
    with converting(slow_trace) as child, slow_trace.open("ab", buffering=0) as file:
        file.write(EVENT % 10**6)
        assert b"changed while it was read" in child.communicate()[1]


def test_a_full_disk_spoils_no_earlier_file(tmp_path):
    demo = copy_of_demo(tmp_path)
    target = tmp_path / "out.h5"

    def on_a_full_disk(*arguments):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

        return subprocess.run([*COMMAND, *arguments], preexec_fn=limit, capture_output=True, text=True)

    tracetune.open_trace(copy_of_demo(tmp_path, 1))  # so that the kernels are compiled
    failed = on_a_full_disk("info", demo)
    assert (failed.returncode, failed.stderr.count("\n"), "too large" in failed.stderr) == (1, 1, True), failed.stderr
    tracetune.convert(demo, target)
    before = target.read_bytes()
    failed = on_a_full_disk("convert", demo, target)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1), failed.stderr
    assert target.read_bytes() == before
    assert not list(tmp_path.glob(".*"))


def test_without_a_home_it_works_and_says_that_results_are_not_kept(program):
    result = run("tune", program, "--flags", "none", "--no-traces", TRACETUNE_HOME="/proc/nowhere")
    assert result.returncode == 0 and "will not be kept" in result.stderr
