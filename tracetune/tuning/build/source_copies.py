"""Copies of the user's folder, to build and run in. The folder itself is only ever read."""

import hashlib
import os
import shutil
import stat
import subprocess
from collections import deque
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.basics.folders import own_folders

CMAKE_CACHE = "CMakeCache.txt"

# These are never copied. Old objects would leave a build with nothing to do, and CMake's own files would make it write
# into the original folder. The rest is large and of no use to a build.
_NEVER_COPIED = (
    ".git",
    ".hg",
    ".svn",
    ".venv",
    "__pycache__",
    "CMakeFiles",
    "*.o",
    "*.lo",
    "*.gcda",
    "*.recording",
)
_PRODUCT_MAGIC = (b"\x7fELF", b"!<ar")  # the first bytes of a binary, and of a static library
_LONG_AGO = 1  # seconds after the epoch
_MOST_FILES = 100_000
_MOST_BYTES = 2 << 30
_MOST_NEARBY_FILES = 2000
_MOST_NEARBY_BYTES = 64 << 20
_MOST_HASHED_BYTES = 16 << 20  # of each file


def files_in(folder: Path, exclude: Sequence[str]) -> Iterator[Path]:
    """Yields the relative paths of the readable files and folders below a folder, breadth first.

    A folder comes before its files. Symbolic links are followed, but no folder is entered twice, and neither are
    the folder's parents or tracetune's own folders.
    """
    patterns = (*_NEVER_COPIED, *exclude)
    visited = {folder.resolve(), *own_folders()}
    waiting = deque([Path()])
    while waiting:
        parent = waiting.popleft()
        for name in _names_in(folder / parent):
            relative = parent / name
            if _matches_any(relative, patterns):
                continue
            absolute = folder / relative
            if absolute.is_dir():
                real = absolute.resolve()
                if real not in visited and not folder.is_relative_to(real):
                    visited.add(real)
                    waiting.append(relative)
                    yield relative
            elif absolute.is_file() and os.access(absolute, os.R_OK):
                yield relative


def _names_in(folder: Path) -> list[str]:
    if not os.access(folder, os.R_OK | os.X_OK):
        return []
    return sorted(path.name for path in folder.iterdir())


def _matches_any(path: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatch(path.name, pattern) or fnmatch(str(path), pattern.rstrip("/")) for pattern in patterns)


def whole_tree(folder: Path, exclude: Sequence[str]) -> list[Path]:
    """Lists all of `files_in`, and refuses a folder that is too large to copy for each build."""
    files = []
    total_bytes = 0
    for path in files_in(folder, exclude):
        files.append(path)
        total_bytes += (folder / path).stat().st_size
        if total_bytes > _MOST_BYTES or len(files) > _MOST_FILES:
            raise FileError(folder, "is copied for each build, but has over 2 GiB or 100,000 files; use `exclude`")
    return files


def nearby(folder: Path, named: Sequence[str], exclude: Sequence[str]) -> list[Path]:
    """Lists the files that a run may read: those `named` by its command, and as many others as are quick to copy."""
    files: list[Path] = []
    for word in named:
        path = Path(os.path.normpath(word))
        if _exists_below(folder, path):
            files.append(path)
            if (folder / path).is_dir():
                files.extend(path / inner for inner in whole_tree(folder / path, exclude))

    bytes_left = _MOST_NEARBY_BYTES
    for path in islice(files_in(folder, [".*", *exclude]), _MOST_NEARBY_FILES):
        size = (folder / path).stat().st_size
        if size <= bytes_left:
            files.append(path)
            bytes_left -= size
    return list(dict.fromkeys(files))


def _exists_below(folder: Path, path: Path) -> bool:
    if path.is_absolute() or not path.parts or path.parts[0] == "..":
        return False
    # Any word of a command is tried as a path, and `Path.exists` raises for one that is too long.
    return os.path.exists(folder / path)  # noqa: PTH110


def copy_files(folder: Path, files: Sequence[Path], target: Path) -> None:
    """Replaces `target` with a writable copy of these files.

    Sources keep their times. Binaries and libraries are dated long ago, so that make builds them anew.
    """
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for path in files:
        original = folder / path
        copy = target / path
        if original.is_dir():
            copy.mkdir(parents=True, exist_ok=True)
            continue
        copy_file(original, copy)
        if is_product(copy):
            os.utime(copy, (_LONG_AGO, _LONG_AGO))


def copy_file(original: Path, copy: Path) -> None:
    """Makes a writable copy with the same times."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.unlink(missing_ok=True)
    shutil.copy2(original, copy)
    permissions = original.stat().st_mode & 0o777
    copy.chmod(permissions | stat.S_IWUSR)


def is_product(file: Path) -> bool:
    """Tells whether a file is something that a build makes: a binary, an object or a library."""
    with file.open("rb") as stream:
        return stream.read(4) in _PRODUCT_MAGIC


def digest_of(folder: Path, files: Sequence[Path]) -> str:
    """Returns a digest of the files' names, sizes and contents. Only the beginning of a huge file is read."""
    digest = hashlib.sha256()
    for path in files:
        file = folder / path
        if file.is_file():
            digest.update(os.fsencode(path))
            with file.open("rb") as stream:
                digest.update(stream.read(_MOST_HASHED_BYTES))
            digest.update(str(file.stat().st_size).encode())
    return digest.hexdigest()[:16]


def commit_of(folder: Path, revision: str) -> str:
    """Returns the hash of the commit that a branch, a tag or another git revision stands for."""
    return _git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()


def check_out(folder: Path, commit: str, target: Path) -> Path:
    """Unpacks a commit of the folder's repository into `target`, and returns the folder's counterpart there."""
    repository, folder_in_repository = _git(folder, "rev-parse", "--show-toplevel", "--show-prefix").split("\n")[:2]
    if not target.exists():
        archive = target.with_suffix(".tar")
        partial = target.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        _git(Path(repository), "archive", "-o", str(archive), commit)
        subprocess.run(["tar", "-xf", archive, "-C", partial], check=True)
        partial.rename(target)
    return target / folder_in_repository


def _git(folder: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        raise FileError(folder, "revisions need git, which is not installed")
    result = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True, check=False)
    if result.returncode:
        cause = result.stderr.strip().removeprefix("fatal: ")
        raise FileError(folder, f"git {arguments[0]} {arguments[-1]}: {cause}")
    return result.stdout
