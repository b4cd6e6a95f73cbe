"""Runs a conversion in a child process, where a crash or a hang in a C library becomes a message."""

import dataclasses
import fcntl
import json
import os
import queue
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from tracetune.basics.progress import Progress
from tracetune.readers.cache import SCRATCH_PREFIX
from tracetune.readers.common.source import Source, Unreadable

STALL_LIMIT_S = 300.0
_POLL_S = 0.05


def convert(module: str, source: Source, store: Path, progress: Progress, meanwhile: Callable[[], None]) -> None:
    """The store appears only once it is whole. `meanwhile` runs while the child starts."""
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=store.parent) as folder:
        scratch = Path(folder)
        log_path, request, result = scratch / "log", scratch / "source.json", scratch / "store.h5"
        request.write_text(json.dumps(dataclasses.asdict(source), default=str))
        command = [sys.executable, "-P", "-m", "tracetune.readers.child", module, str(request), str(result)]
        # Our algebra is too small for BLAS threads, which only cost time to start.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(_import_path()), "OPENBLAS_NUM_THREADS": "1"}
        with log_path.open("wb") as log:
            with suppress(OSError):  # the child holds it from here on, which tells its folder from an abandoned one
                fcntl.flock(log, fcntl.LOCK_EX)
                (scratch / "host").write_text(socket.gethostname())
            # Its own session keeps Ctrl-C from it; it ends when its input closes, however we die.
            child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                start_new_session=True,
            )
        with child:
            try:
                assert child.stdout is not None
                lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
                threading.Thread(target=_forward, args=(child.stdout, lines), daemon=True).start()
                meanwhile()
                finished = _follow(lines, progress)
                if not finished:
                    raise Unreadable(_cause_of_death(child.wait(), log_path))
                result.replace(store)
            finally:
                child.kill()


def _import_path() -> list[str]:
    return [str(Path(__file__).parents[2]), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]


def _forward(output: Iterable[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    try:
        for line in output:
            lines.put(line)
    except ValueError:  # closed under us on a cancel
        pass
    lines.put(b"")


def _follow(lines: "queue.SimpleQueue[bytes]", progress: Progress) -> bool:
    """Pass the child's reports on until it is done (True) or gone (False)."""
    step, fraction, heard_at = "Reading", 0.0, time.monotonic()
    while True:
        progress(step, fraction)
        try:
            line = lines.get(timeout=_POLL_S)
        except queue.Empty:
            if time.monotonic() - heard_at > STALL_LIMIT_S:
                raise Unreadable(f"reading made no progress for {STALL_LIMIT_S:.0f} s and was stopped") from None
            continue
        if not line:
            return False
        heard_at = time.monotonic()
        report = json.loads(line)
        if "error" in report:
            raise Unreadable(report["error"], report.get("choices"))
        if "done" in report:
            return True
        step, fraction = report["step"], report["fraction"]


def _cause_of_death(status: int, log: Path) -> str:
    if status == -signal.SIGKILL:
        return "the reader was killed, most likely for lack of memory"
    if status < 0:
        return f"the trace is damaged: the reader crashed on it ({signal.strsignal(-status)})"
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    return f"the reader failed: {last_line or f'exit status {status}'}"
