"""Pictures and pages can be made from a thread and from a forked child, where Qt cannot run."""

import subprocess
import sys

SCRIPT = """
import multiprocessing, sys, tracetune
from concurrent.futures import ThreadPoolExecutor

trace = sys.argv[1]
with ThreadPoolExecutor(1) as threads:
    threads.submit(tracetune.snapshot, trace, "thread.png").result()
    assert "cannot be written" in str(threads.submit(tracetune.snapshot, trace, "missing/x.png").exception())
tracetune.snapshot(trace, "main.png")
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply(tracetune.report, (trace, "fork.html"))
"""


def test_from_a_thread_and_from_a_fork(jacobi, tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT, jacobi[1].source], cwd=tmp_path, timeout=120, check=True)
    assert (tmp_path / "thread.png").read_bytes() == (tmp_path / "main.png").read_bytes()
    assert "Findings" in (tmp_path / "fork.html").read_text()
