"""Copies of the user's folder, which is itself only ever read."""

import hashlib
import os
import shutil
import subprocess
from collections import deque
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.basics.folders import own_folders

# With these, a build would find nothing to do, or write into the folder that they name.
_LEFT_OUT = (
    ".git",
    ".hg",
    ".svn",
    ".venv",
    "__pycache__",
    "CMakeCache.txt",
    "CMakeFiles",
    "*.o",
    "*.gcda",
    "*.recording",
)
_PRODUCTS = (b"\x7fELF", b"!<ar")
_MOST_FILES, _MOST_BYTES = 100_000, 2 << 30
_NEARBY_FILES, _NEARBY_BYTES = 2000, 64 << 20
_HASHED_BYTES = 16 << 20


def files_in(folder: Path, exclude: Sequence[str]) -> Iterator[Path]:
    """Relative, the nearest first, and with each folder before its files. Links are followed, once."""
    waiting, seen = deque([Path()]), {folder.resolve(), *own_folders()}
    while waiting:
        here = waiting.popleft()
        for name in sorted(os.listdir(folder / here)) if os.access(folder / here, os.R_OK | os.X_OK) else ():  # noqa: PTH208
            path, whole = here / name, folder / here / name
            if any(fnmatch(name, each) or fnmatch(str(path), each.rstrip("/")) for each in (*_LEFT_OUT, *exclude)):
                continue
            if whole.is_dir() and whole.resolve() not in seen and not folder.is_relative_to(whole.resolve()):
                seen.add(whole.resolve())
                waiting.append(path)
                yield path
            elif whole.is_file() and os.access(whole, os.R_OK):
                yield path


def whole_tree(folder: Path, exclude: Sequence[str]) -> list[Path]:
    files, size = [], 0
    for path in files_in(folder, exclude):
        files.append(path)
        if (size := size + (folder / path).stat().st_size) > _MOST_BYTES or len(files) > _MOST_FILES:
            raise FileError(folder, "is copied for each build, but has over 2 GiB or 100,000 files; use `exclude`")
    return files


def nearby(folder: Path, named: Sequence[str], exclude: Sequence[str]) -> list[Path]:
    """What a run may read: whatever its command names, and as much else as is quick to copy."""
    files: list[Path] = []
    for word in filter(None, named):
        path = Path(os.path.normpath(word))
        if not path.is_absolute() and path.parts[:1] not in ((), ("..",)) and os.path.exists(folder / path):  # noqa: PTH110
            below = whole_tree(folder / path, exclude) if (folder / path).is_dir() else []
            files += [path, *(path / each for each in below)]
    room = _NEARBY_BYTES
    for _, path in zip(range(_NEARBY_FILES), files_in(folder, [".*", *exclude]), strict=False):
        if (size := (folder / path).stat().st_size) <= room:
            files.append(path)
            room -= size
    return list(dict.fromkeys(files))


def copy_files(folder: Path, files: Sequence[Path], target: Path) -> None:
    """Sources keep their times. What was built from them becomes old, so that make builds it anew."""
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for path in files:
        is_folder = (folder / path).is_dir()
        (target / path if is_folder else (target / path).parent).mkdir(parents=True, exist_ok=True)
        if not is_folder:
            shutil.copy2(folder / path, target / path)
            (target / path).chmod((folder / path).stat().st_mode & 0o777 | 0o200)
            if is_product(target / path):
                os.utime(target / path, (1, 1))


def is_product(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(4) in _PRODUCTS


def digest_of(folder: Path, files: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        if (file := folder / path).is_file():
            with file.open("rb") as opened:
                digest.update(os.fsencode(path) + opened.read(_HASHED_BYTES) + str(file.stat().st_size).encode())
    return digest.hexdigest()[:16]


def commit_of(folder: Path, revision: str) -> str:
    return _git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()


def check_out(folder: Path, commit: str, target: Path) -> Path:
    """Returns the folder's counterpart in that commit."""
    top, prefix = _git(folder, "rev-parse", "--show-toplevel", "--show-prefix").split("\n")[:2]
    if not target.exists():
        partial = target.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        _git(Path(top), "archive", "-o", str(target.with_suffix(".tar")), commit)
        subprocess.run(["tar", "-xf", target.with_suffix(".tar"), "-C", partial], check=True)
        partial.rename(target)
    return target / prefix


def _git(folder: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        raise FileError(folder, "revisions need git, which is not installed")
    result = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True, check=False)
    if result.returncode:
        raise FileError(folder, f"git {arguments[0]} {arguments[-1]}: {result.stderr.strip().removeprefix('fatal: ')}")
    return result.stdout
