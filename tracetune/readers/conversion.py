"""Runs a conversion in a child process, so that a crash or a hang in a C library becomes an error message."""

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

from tracetune.basics.progress import Preview, Progress
from tracetune.readers.cache import SCRATCH_HOST, SCRATCH_LOG, SCRATCH_PREFIX
from tracetune.readers.common.source import Source, Unreadable

STALL_LIMIT_S = 300.0
_POLL_S = 0.05
_END_OF_OUTPUT = b""


def convert(
    module: str,
    source: Source,
    store: Path,
    progress: Progress,
    meanwhile: Callable[[], None],
    on_preview: Callable[[Preview], None] | None = None,
) -> None:
    """Converts `source` into the file `store`, with the reader in `module`.

    The store appears only once it is whole. `meanwhile` is called while the child process starts up.
    """
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=store.parent) as folder:
        scratch = Path(folder)
        new_store = scratch / "store.h5"
        with _start_child(module, source, scratch, new_store, with_previews=bool(on_preview)) as child:
            try:
                assert child.stdout is not None
                lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
                threading.Thread(target=_forward_lines, args=(child.stdout, lines), daemon=True).start()
                meanwhile()
                has_finished = _follow_reports(lines, progress, on_preview)
                if not has_finished:
                    raise Unreadable(_cause_of_death(child.wait(), scratch / SCRATCH_LOG))
                new_store.replace(store)
            finally:
                child.kill()


def _start_child(
    module: str, source: Source, scratch: Path, new_store: Path, with_previews: bool
) -> "subprocess.Popen[bytes]":
    request = scratch / "source.json"
    request.write_text(source.to_json())
    command = [sys.executable, "-P", "-m", "tracetune.readers.child", module, str(request), str(new_store)]
    if with_previews:
        command.append("preview")
    environment = os.environ | {
        "PYTHONPATH": import_path(),
        "OPENBLAS_NUM_THREADS": "1",  # our algebra is too small for BLAS threads, which only take time to start
        # The GNU allocator would give each batch's arrays back to the system, and fault their pages in again.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    }
    with (scratch / SCRATCH_LOG).open("wb") as log:
        # The child inherits this lock with the file. It is how the cache tells a folder in use from an abandoned one.
        with suppress(OSError):
            fcntl.flock(log, fcntl.LOCK_EX)
            (scratch / SCRATCH_HOST).write_text(socket.gethostname())
        # In a session of its own the child gets no Ctrl-C. It ends when its input closes, however this process dies.
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            start_new_session=True,
        )


def import_path() -> str:
    """Returns the child's PYTHONPATH, under which it imports the same tracetune as this process."""
    package_parent = str(Path(__file__).parents[2])
    inherited = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    return os.pathsep.join([package_parent, *inherited])


def _forward_lines(output: Iterable[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    with suppress(ValueError):  # cancelling closes the pipe while this thread reads it
        for line in output:
            lines.put(line)
    lines.put(_END_OF_OUTPUT)


def _follow_reports(
    lines: "queue.SimpleQueue[bytes]", progress: Progress, on_preview: Callable[[Preview], None] | None
) -> bool:
    """Passes the child's reports on to `progress`. Returns True when the child is done, and False if it died.

    `progress` is also called while the child is silent, because raising from it is how the caller cancels.
    """
    step = "Reading"
    fraction = 0.0
    last_heard = time.monotonic()
    while True:
        progress(step, fraction)
        if time.monotonic() - last_heard > STALL_LIMIT_S:
            raise Unreadable(f"reading made no progress for {STALL_LIMIT_S:.0f} s and was stopped")
        try:
            line = lines.get(timeout=_POLL_S)
        except queue.Empty:
            continue
        if line == _END_OF_OUTPUT:
            return False
        report = json.loads(line)
        if on_preview and "preview" in report:  # these come even if the reading hangs
            on_preview(Preview(*report["preview"]))
            continue
        last_heard = time.monotonic()
        if "error" in report:
            raise Unreadable(report["error"], report.get("choices"))
        if "done" in report:
            return True
        step = report["step"]
        fraction = report["fraction"]


def _cause_of_death(status: int, log: Path) -> str:
    if status == -signal.SIGKILL:
        return "the reader was killed, most likely for lack of memory"
    if status < 0:
        return f"the trace is damaged: the reader crashed on it ({signal.strsignal(-status)})"
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    reason = last_line or f"exit status {status}"
    return f"the reader failed: {reason}"
