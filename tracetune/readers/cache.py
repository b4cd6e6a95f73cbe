"""The cache of converted traces: where stores and results belong, and how the folder is kept small."""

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

# Each conversion works in a scratch folder beside the stores, which holds these two files among others.
SCRATCH_PREFIX = "converting-"
SCRATCH_LOG = "log"
SCRATCH_HOST = "host"

_DEFAULT_GIGABYTES = 20.0
_ABANDONED_AFTER_S = 24 * 3600
_CONVERTING_PACKAGES = ("basics", "traces", "readers")
_ANALYSING_PACKAGES = ("analyses", "writers", "app/cli")
_RESULT_ENDING = ".result"


def store_path(source: Source) -> Path:
    """Returns where the store of this trace belongs. Any change to its files or to the readers gives another path."""
    digest = hashlib.sha256(code_version(*_CONVERTING_PACKAGES))
    digest.update(repr(sorted(source.columns.items())).encode())
    for file in (source.path, *source.files):
        status = file.stat()
        digest.update(os.fsencode(f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}\0"))
    return cache_folder("traces") / f"{digest.hexdigest()[:32]}.h5"


def result_path(name: str, facts: object) -> Path:
    """Returns where a result of the analyses belongs. `facts` is all that it depends on, apart from their code."""
    code = code_version(*_CONVERTING_PACKAGES) + code_version(*_ANALYSING_PACKAGES)
    digest = hashlib.sha256(code + repr(facts).encode())
    return cache_folder("traces") / f"{name}-{digest.hexdigest()[:32]}{_RESULT_ENDING}"


def mark_used(store: Path) -> None:
    """Notes that the store was used just now.

    The time is kept in a file beside the store, because touching the store itself would have it checked again.
    """
    with contextlib.suppress(OSError):
        _usage_file(store).touch()


def trim(keep: Path) -> None:
    """Deletes the least recently used files beyond the size limit, and what killed conversions left behind.

    The store `keep` stays even if it exceeds the limit.
    """
    bytes_left = _limit_in_bytes()
    with contextlib.suppress(OSError):  # another process may be trimming too
        files = [*keep.parent.glob("*.h5"), *keep.parent.glob(f"*{_RESULT_ENDING}")]
        for store in sorted(files, key=_last_used, reverse=True):
            bytes_left -= store.stat().st_size
            if bytes_left < 0 and store != keep:
                store.unlink()
                _usage_file(store).unlink(missing_ok=True)
        for scratch in keep.parent.glob(f"{SCRATCH_PREFIX}*"):
            if _is_abandoned(scratch):
                shutil.rmtree(scratch)


def _usage_file(store: Path) -> Path:
    return store.with_suffix(".used")


def _last_used(store: Path) -> float:
    written = store.stat().st_mtime
    usage_file = _usage_file(store)
    if usage_file.exists():
        return max(written, usage_file.stat().st_mtime)
    return written


def _is_abandoned(scratch: Path) -> bool:
    """Tells whether the conversion that made this scratch folder has died.

    A running conversion keeps its log locked, so a log that we can lock has no owner. Locks may not reach other
    hosts, so a folder that was made on another host is judged by its age alone.
    """
    with contextlib.suppress(OSError), (scratch / SCRATCH_LOG).open("r+b") as log:
        if (scratch / SCRATCH_HOST).read_text() == socket.gethostname():
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return time.time() - scratch.stat().st_mtime > _ABANDONED_AFTER_S


def _limit_in_bytes() -> float:
    gigabytes = os.environ.get("TRACETUNE_CACHE_GB") or _DEFAULT_GIGABYTES
    try:
        return float(gigabytes) * 1e9
    except ValueError:
        raise UsageError(f"TRACETUNE_CACHE_GB must be a number, not '{gigabytes}'") from None


@cache
def code_version(*packages: str) -> bytes:
    """Returns a hash of the code in these packages. Unlike a version number, nobody can forget to raise it."""
    root = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for package in packages:
        for folder, folders, names in os.walk(root / package):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for name in sorted(names):
                if name.endswith(".py"):
                    digest.update(Path(folder, name).read_bytes())
    return digest.digest()
