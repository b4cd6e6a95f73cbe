"""`record` stands in for the program: its output, status and signals pass through, however it ends."""

import os
import signal
import subprocess
import sys
import time

import pytest

import tracetune
from tests.support.command import run
from tests.support.needs import need
from tests.support.recording import PROGRAMS, build, visits
from tests.support.sketch import table


@pytest.mark.parametrize(("how", "status"), [("exit", 7), ("kill", -9), ("crash", -11), ("wait", -15)])
def test_output_status_and_signals_pass_through(tmp_path, how, status):
    program = build(tmp_path, "gcc", PROGRAMS / "ends.c")
    command = [sys.executable, "-m", "tracetune", "record", "-o", "t.h5", "--", program, how]
    environment = {key: value for key, value in os.environ.items() if key != "OPENBLAS_NUM_THREADS"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes) as child:
        assert child.stdout.readline() == b"out\n"
        if how == "wait":
            time.sleep(0.1)
            child.send_signal(signal.SIGTERM)
        output, errors = child.communicate(timeout=100)

    assert (child.returncode, output) == (status, b"")
    assert b"err\n" in errors
    assert (b"did not exit normally" in errors) == (how != "exit")
    calls = visits(tracetune.open_trace(tmp_path / "t.h5"))
    calls.pop("main/last/pause", None)  # The signal may come before the program waits for it.
    assert calls == {"main": 1, "main/spin": 1, "main/last": 1}
    assert not list(tmp_path.glob("*.recording"))


def test_a_killed_program_shows_where_it_hung(tmp_path):
    program = build(tmp_path, "gcc", PROGRAMS / "hangs.c")
    assert tracetune.record([need("timeout"), "1", program], tmp_path / "t.h5") == 124
    assert table(tracetune.open_trace(tmp_path / "t.h5"), "inclusive_time")["main/hang"] > 0.5


def test_what_is_missing_is_named(tmp_path):
    assert "nope: no such program" in run("record", "--", "nope", cwd=tmp_path).stderr
    assert "needs a C compiler" in run("record", "--", sys.executable, cwd=tmp_path, PATH="/nowhere").stderr
    static = run("record", "--", build(tmp_path, "gcc", "int main(void) {}", "-static", exact=False), cwd=tmp_path)
    assert static.returncode == 1
    assert "statically linked" in static.stderr


REPORTS_DLERROR = r"""
#include <dlfcn.h>
#include <stdio.h>
int main(void) {
    dlopen("libnone.so", RTLD_NOW);
    puts("failed");
    printf("%s %d\n", dlerror(), (int)fwrite("", 1, 0, stdout));
}
"""


def test_the_loaders_error_text_survives(tmp_path):
    program = build(tmp_path, "gcc", REPORTS_DLERROR, "-ldl", exact=False)
    assert run("record", "--", program, cwd=tmp_path).stdout == subprocess.check_output([program], text=True)
