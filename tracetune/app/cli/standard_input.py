"""Keeps the standard input of `tune` as a file, so that every run of the program can read the same."""

import hashlib
import os
import select
import shutil
import stat
import sys
import tempfile
from pathlib import Path
from typing import IO

from tracetune.app import terminal
from tracetune.basics.folders import results_folder

_PATIENCE_S = 1.0


def keep() -> str:
    """Returns the path of the copy, or "" if there is no input. A terminal counts as none."""
    if sys.stdin is None or sys.stdin.closed or stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):
        return ""
    # Whatever started this process may have left it a pipe that it never writes to or closes.
    if not select.select([sys.stdin], [], [], _PATIENCE_S)[0]:
        terminal.warn("standard input is silent, so the program gets none; name a file with --stdin")
        return ""

    folder = results_folder() / "inputs"
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, Path(scratch, "input").open("w+b") as copy:
        _copy_input(copy)
        if not copy.tell():
            return ""
        copy.seek(0)
        # It is named by its contents, so that the same command with the same input resumes the same experiment.
        return str(Path(copy.name).replace(folder / hashlib.file_digest(copy, "sha256").hexdigest()[:16]))


def _copy_input(copy: IO[bytes]) -> None:
    """A file is left where it was, as a shell's loop around this command may be reading from it too."""
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as original:
        start = original.tell() if original.seekable() else None
        shutil.copyfileobj(original, copy)
        if start is not None:
            original.seek(start)
