"""Where tracetune keeps its own files, and how it writes a file safely."""

import atexit
import fcntl
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import platformdirs

from tracetune.basics.errors import FileError


def cache_folder(name: str) -> Path:
    home = os.environ.get("TRACETUNE_HOME")
    return _writable((Path(home, "cache") if home else platformdirs.user_cache_path("tracetune")) / name)


def settings_folder() -> Path:
    home = os.environ.get("TRACETUNE_HOME")
    return _writable(Path(home, "settings") if home else platformdirs.user_config_path("tracetune"))


def results_folder() -> Path:
    home = os.environ.get("TRACETUNE_HOME")
    return _writable(Path(home, "results") if home else platformdirs.user_data_path("tracetune") / "results")


def own_folders() -> set[Path]:
    return {results_folder().resolve(), cache_folder("locks").parent.resolve()}


def is_temporary(folder: Path) -> bool:
    return bool(_temporary_home.cache_info().currsize) and folder.is_relative_to(_temporary_home())


def _writable(folder: Path) -> Path:
    """The folder, or a temporary stand-in: compute nodes often have a read-only home."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder.absolute()
    except OSError:
        pass
    stand_in = _temporary_home() / folder.name
    stand_in.mkdir(exist_ok=True)
    return stand_in


@cache
def _temporary_home() -> Path:
    home = tempfile.mkdtemp(prefix="tracetune-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    return Path(home)


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Against other processes, where the file system has locks."""
    with file.open("a") as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write; it takes the target's place only once it is whole."""
    if target.is_dir():
        raise FileError(target, "cannot be written: it is a folder")
    partial = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        partial.touch()
        try:
            yield partial
            with partial.open("rb") as written:  # a full disk may say so only now
                os.fsync(written.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(target, f"cannot be written: {error.strerror or error}") from error
