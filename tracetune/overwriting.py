"""Decides whether an output may take the place of a file that exists. All commands and dialogs ask here.

Our own earlier output may be replaced, unless it is also an input. It is known by a note that was kept when it was
written, or else by the mark that its format has.
"""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.basics.folders import cache_folder, replacing
from tracetune.readers.common.source import head_of, stem_of, text_head

_FINGERPRINTED_BYTES = 1 << 24
_OTF2_OR_PICTURE_MARK = re.compile(rb"(?s)\x03[\x42\x23]OTF2\0.*tracetune\0|.{0,200}Software(\0|: )tracetune")
_TEXT_MARK = re.compile(
    r"""
    \# \s A \s tracetune \s (view|experiment):
    | /\* \s Chooses \s a \s version \s of \s .* Learned \s by \s tracetune
    | <!doctype \s html> (?s:.*) >Written \s by \s tracetune
    | \{"displayTimeUnit":"ns","traceEvents":\[\n\{"ph":"M","name":"thread_name","pid":\d+,"tid":
    | DEFAULT_OPTIONS \n\n LEVEL \s THREAD \n UNITS \s NANOSEC \n\n DEFAULT_SEMANTIC \n\n THREAD_FUNC \s State
    """,
    re.VERBOSE,
)


class WouldOverwrite(FileError):
    """The user's consent would lift this refusal. `objection` is its cause, without the advice for a command line."""

    def __init__(self, path: Path, objection: str) -> None:
        super().__init__(path, f"{objection}; give another name, or --force to replace it")
        self.args = (path, objection)
        self.objection = objection


def require_replaceable(
    targets: Iterable[Path | None], inputs: Iterable[Path] = (), force: bool = False, heading: str = ""
) -> None:
    """Raises WouldOverwrite if writing one of the targets would destroy something of the user's.

    `heading` is the text that our own output begins with, for a format that has no room for a mark.
    """
    existing = [target for target in targets if target is not None and target.exists()]
    for target in existing:
        if not target.is_file():
            kind = "a folder" if target.is_dir() else "not a regular file"
            raise FileError(target, f"cannot be written: it is {kind}")
    if force or not existing:
        return
    read_files = {_identity(file) for file in inputs if file.exists()}
    for target in existing:
        status = target.stat()
        if _identity(target) in read_files:
            raise WouldOverwrite(target, "is one of the inputs")
        if status.st_size and not _is_our_output(target, heading):
            was_ours = _note_on(target).exists()
            objection = "has changed since tracetune wrote it" if was_ours else "was not written by tracetune"
            raise WouldOverwrite(target, objection)
        if not status.st_mode & stat.S_IWUSR:
            raise WouldOverwrite(target, "is read-only")


@contextmanager
def writing_output(target: Path) -> Iterator[Path]:
    """As `replacing`, for an output that the user has named."""
    with replacing(target) as partial:
        yield partial
    note_as_ours(target)


def note_as_ours(file: Path) -> None:
    with suppress(OSError):  # without the note, the user is only asked once more
        _note_on(file).write_text(_fingerprint(file))


def _is_our_output(file: Path, heading: str = "") -> bool:
    try:
        if _has_binary_mark(file):
            return True
        note = _note_on(file)
        if note.exists():  # a text keeps its mark when the user edits it
            return note.read_text() == _fingerprint(file)
        text = text_head(file)
        return bool(_TEXT_MARK.match(text) or (heading and text.startswith(heading)) or _is_vouched_for(file))
    except OSError:
        return False


def _has_binary_mark(file: Path) -> bool:
    if _OTF2_OR_PICTURE_MARK.match(head_of(file)):
        return True
    if file.suffix.lower() not in (".h5", ".hdf5"):
        return False
    import h5py

    from tracetune.traces.store.layout import is_store

    with suppress(OSError), h5py.File(file, "r", locking=False) as opened:
        return is_store(opened)
    return False


def _is_vouched_for(file: Path) -> bool:
    """Of the files of an OTF2 or a Paraver trace, only one has a mark."""
    if file.suffix == ".def":
        return _has_binary_mark(file.with_suffix(".otf2"))
    if not file.name.endswith((".prv", ".prv.gz", ".row")):
        return False
    labels = file.with_name(f"{stem_of(file)}.pcf")
    # If the labels have a note, so has every file that was written with them.
    return not _note_on(labels).exists() and _is_our_output(labels)


def _note_on(file: Path) -> Path:
    return cache_folder("written") / hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:32]


def _fingerprint(file: Path) -> str:
    return f"{file.stat().st_size} {hashlib.sha256(head_of(file, _FINGERPRINTED_BYTES)).hexdigest()}"


def _identity(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino
