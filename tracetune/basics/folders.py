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
    return _writable(_folder("cache", usual=platformdirs.user_cache_path("tracetune")) / name)


def settings_folder() -> Path:
    return _writable(_folder("settings", usual=platformdirs.user_config_path("tracetune")))


def results_folder() -> Path:
    return _writable(_folder("results", usual=platformdirs.user_data_path("tracetune") / "results"))


def own_folders() -> set[Path]:
    """The folders of the results and of the whole cache."""
    return {results_folder().resolve(), cache_folder("locks").parent.resolve()}


def is_temporary(folder: Path) -> bool:
    """Whether the folder is a stand-in that is removed when this process ends."""
    has_temporary_home = _temporary_home.cache_info().currsize > 0
    return has_temporary_home and folder.is_relative_to(_temporary_home())


def _folder(name: str, usual: Path) -> Path:
    home = os.environ.get("TRACETUNE_HOME")
    return Path(home, name) if home else usual


def _writable(folder: Path) -> Path:
    """Creates the folder and returns it, or else a temporary stand-in: compute nodes often have a read-only home."""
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
    """Holds a lock against other processes, if the file system has locks."""
    with file.open("a") as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def replacing(target: Path, to_disk: bool = True) -> Iterator[Path]:
    """Yields a path to write to. That file takes the target's place only once it is whole.

    Without `to_disk` it does not wait for the disk, which suits a file that has a checksum and can be made again.
    """
    if target.is_dir():
        raise FileError(target, "cannot be written: it is a folder")
    partial = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        partial.touch()
        try:
            yield partial
            if to_disk:
                with partial.open("rb") as written:  # a full disk may say so only now
                    os.fsync(written.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(target, f"cannot be written: {error.strerror or error}") from error
