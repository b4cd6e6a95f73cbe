"""Finds the files that the baseline writes, and puts the folder back as it was before each run."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tracetune.tuning.build import source_copies


class _State(NamedTuple):
    modified_ns: int
    size: int


Listing = dict[Path, _State | None]  # by relative path; a folder has no state


class WrittenFiles:
    def __init__(self, exclude: Sequence[str]) -> None:
        self._exclude = exclude
        self._created: set[Path] = set()
        self._changed: set[Path] = set()  # those that were there before, and were then written or deleted

    def __bool__(self) -> bool:
        """Whether a run changes its folder at all."""
        return bool(self._created or self._changed)

    def listing(self, folder: Path) -> Listing:
        return {path: _state_of(folder / path) for path in source_copies.files_in(folder, self._exclude)}

    def learn(self, before: Listing, folder: Path) -> list[Path]:
        """Compares the folder with its listing from before a run. Returns the files that the run has written."""
        after = self.listing(folder)
        self._created |= after.keys() - before.keys()
        self._changed |= {path for path, state in before.items() if state and after.get(path) != state}
        return [path for path, state in after.items() if state and state != before.get(path)]

    def reset(self, folder: Path, originals: Path) -> None:
        """Undoes a run. Otherwise the next one might append to its output, miss its input, or pass with its results."""
        for path in self._created:
            if (folder / path).is_dir() and not (folder / path).is_symlink():
                shutil.rmtree(folder / path)
            else:
                (folder / path).unlink(missing_ok=True)
        for path in self._changed - self._created:
            if (originals / path).is_file():
                source_copies.copy_file(originals / path, folder / path)

    def is_left_over(self, path: Path, folder: Path, originals: Path) -> bool:
        """Whether a file is still the copy that `reset` made, and so no output of the latest run."""
        original = originals / path
        return path in self._changed and original.exists() and _state_of(folder / path) == _state_of(original)


def _state_of(file: Path) -> _State | None:
    if not file.is_file():
        return None
    status = file.stat()
    return _State(status.st_mtime_ns, status.st_size)
