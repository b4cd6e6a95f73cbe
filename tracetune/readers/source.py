"""What a format says about an input that it recognises."""

from dataclasses import dataclass
from pathlib import Path

HEAD_BYTES = 4096


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    files: tuple[Path, ...]  # all that the conversion depends on


class Unreadable(Exception):
    """A reader's verdict on its input. The caller adds the name of the file."""


def head_of(path: Path) -> bytes:
    """The first bytes of a regular file. Opening anything else, such as a pipe, could block."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)
