"""What a format says about an input that it recognises."""

import codecs
import contextlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

GZIP_SIGNATURE = b"\x1f\x8b"
_HEAD_BYTES = 4096
_TEXT_HEAD_BYTES = 1 << 16


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    files: tuple[Path, ...] = ()  # the others that the conversion depends on
    columns: Mapping[str, str] = field(default_factory=dict)  # the user's mapping, for a table of unknown layout
    scheduler: str = ""  # whose workers may share the reading


class Unreadable(Exception):
    """A reader's verdict on its input. The caller adds the name of the file.

    With `choices`, a mapping of columns from the user would help; see ColumnsNeeded.
    """

    def __init__(self, cause: str, choices: dict[str, Any] | None = None) -> None:
        super().__init__(cause)
        self.choices = choices


def head_of(path: Path, size: int = _HEAD_BYTES) -> bytes:
    """The first bytes of a regular file. Opening anything else, such as a pipe, could block."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def text_head(path: Path) -> str:
    """How a text file begins, whether or not it is gzipped, without a byte-order mark or blank space."""
    head = head_of(path, _TEXT_HEAD_BYTES)
    if head.startswith(GZIP_SIGNATURE):
        with contextlib.suppress(zlib.error):
            head = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, _TEXT_HEAD_BYTES)
    return head.decode(encoding_of(head), errors="replace").lstrip()


def encoding_of(head: bytes) -> str:
    """Windows tools save UTF-16 with a mark; all else is taken as UTF-8."""
    return "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def decoded(text: bytes) -> str:
    try:
        return text.decode(encoding_of(text))
    except UnicodeDecodeError:
        return text.decode("latin-1")


def stem_of(path: Path) -> str:
    """The name without its ending, and without .gz."""
    return Path(path.name.removesuffix(".gz")).stem
