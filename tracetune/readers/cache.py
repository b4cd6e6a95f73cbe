"""The folder of converted traces."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import socket
import time
from functools import cache
from pathlib import Path

from tracetune.basics.errors import UsageError
from tracetune.basics.folders import cache_folder
from tracetune.readers.common.source import Source

SCRATCH_PREFIX = "converting-"
_DEFAULT_GIGABYTES = 20.0
_ABANDONED_AFTER_S = 24 * 3600


def store_path(source: Source) -> Path:
    """Where the store of this input belongs. Any change to its files or to the readers gives another place."""
    digest = hashlib.sha256(_converter_version())
    digest.update(repr(sorted(source.columns.items())).encode())
    for file in (source.path, *source.files):
        status = file.stat()
        digest.update(repr((str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    return cache_folder("traces") / f"{digest.hexdigest()[:32]}.h5"


def mark_used(store: Path) -> None:
    """In a file beside it, since touching the store would have it checked again."""
    with contextlib.suppress(OSError):
        store.with_suffix(".used").touch()


def _last_used(store: Path) -> float:
    mark = store.with_suffix(".used")
    return max(store.stat().st_mtime, mark.stat().st_mtime if mark.exists() else 0)


def trim(keep: Path) -> None:
    """Drop the least recently used stores beyond the size limit, and what killed conversions left behind."""
    room = _limit_in_bytes()
    with contextlib.suppress(OSError):  # another process may be trimming too
        for store in sorted(keep.parent.glob("*.h5"), key=_last_used, reverse=True):
            room -= store.stat().st_size
            if room < 0 and store != keep:
                store.unlink()
                store.with_suffix(".used").unlink(missing_ok=True)
        for scratch in keep.parent.glob(f"{SCRATCH_PREFIX}*"):
            if _is_abandoned(scratch):
                shutil.rmtree(scratch)


def _is_abandoned(scratch: Path) -> bool:
    """A conversion writes its host's name, and keeps its log locked. Locks may not reach other hosts."""
    with contextlib.suppress(OSError), (scratch / "log").open("r+b") as log:
        if (scratch / "host").read_text() == socket.gethostname():
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return time.time() - scratch.stat().st_mtime > _ABANDONED_AFTER_S


def _limit_in_bytes() -> float:
    text = os.environ.get("TRACETUNE_CACHE_GB") or _DEFAULT_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError:
        raise UsageError(f"TRACETUNE_CACHE_GB must be a number, not '{text}'") from None


@cache
def _converter_version() -> bytes:
    """A hash of the converting code, so that nobody can forget to raise a version number."""
    package = Path(__file__).parent.parent
    files = sorted(file for layer in ("basics", "traces", "readers") for file in (package / layer).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()
