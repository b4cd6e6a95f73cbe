"""A real window in another process, steered over its socket."""

import json
import socket
import stat
import subprocess
import sys

import pytest

import tracetune
from tests.support.command import run
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.remote.client import socket_path


@pytest.fixture(scope="module")
def listening():
    with socket.socket(socket.AF_UNIX) as killed:
        killed.bind(str(socket_path()))
    with subprocess.Popen([sys.executable, "-m", "tracetune", "--listen"], stderr=subprocess.PIPE, text=True) as window:
        try:
            assert any("listening on" in line for line in window.stderr)
            yield socket_path()
        finally:
            window.kill()
            socket_path().unlink()


def test_steering(listening):
    assert tracetune.control("state")["trace"] is None
    assert tracetune.control("open", traces=DEMO_RUNS[2:])["trace"] == str(DEMO_RUNS[3])
    assert json.loads(run("control", "zoom", "300ms:400ms").stdout)["zoom_s"] == pytest.approx([0.3, 0.4])
    assert tracetune.control("view", view="ipc")["notes"][0].startswith("Useful IPC: no instruction counter")
    state = tracetune.control("select", run="jacobi_4", callpath="boundary_source", window=(0.2, 0.5))
    assert state["trace"] == str(DEMO_RUNS[2])
    assert state["mark"]["process"] == 3
    assert state["window_s"] == [0.2, 0.5]
    failed = run("control", "select", "-m", "tme")
    assert failed.returncode == 1
    assert "did you mean 'time'" in failed.stderr
    assert tracetune.control("state") == state


def test_nonsense_gets_a_reply_each(listening):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(listening))
        client.sendall(
            b'nonsense\n[]\n{"command": "zom"}\n{"command": "open", "traces": ["none"]}\n{"command": "state"}\n'
        )
        with client.makefile() as replies:
            assert [json.loads(replies.readline())["ok"] for _ in range(5)] == [False, False, False, False, True]


def test_only_its_user_can_open_it_and_only_one_window_has_it(listening):
    assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (listening, listening.parent)] == [0, 0]
    assert "another window is listening" in run("--listen").stderr
    assert "no window is listening" in run("control", "state", "--socket", listening.with_name("other")).stderr
