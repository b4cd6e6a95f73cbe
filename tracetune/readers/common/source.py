"""What a reader is given, what it raises, and the helpers with which it recognises its files."""

import codecs
import contextlib
import json
import lzma
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, cast

GZIP_SIGNATURE = b"\x1f\x8b"
GZIP_WBITS = zlib.MAX_WBITS | 16  # makes zlib expect a gzip header
_COMPRESSION_ENDINGS = (".gz", ".xz", ".bz2", ".zst")
_HEAD_BYTES = 4096
_TEXT_HEAD_BYTES = 1 << 16


@dataclass(frozen=True)
class Source:
    """A trace that a format has recognised."""

    path: Path  # its main file
    name: str  # what it is called in the window and in reports
    files: tuple[Path, ...] = ()  # its other files; a change to any of them calls for a new conversion
    columns: Mapping[str, str] = field(default_factory=dict)  # the user's mapping, for a table of unknown layout
    scheduler: str = ""  # the address of a dask scheduler whose workers may share the reading
    is_doubtful: bool = False  # it may well be no trace, so in a folder it gives way to the others

    def to_json(self) -> str:
        return json.dumps(vars(self), default=str)

    @classmethod
    def from_json(cls, text: str) -> "Source":
        fields = json.loads(text)
        return cls(
            path=Path(fields["path"]),
            name=fields["name"],
            files=tuple(map(Path, fields["files"])),
            columns=fields["columns"],
            scheduler=fields["scheduler"],
        )


class Unreadable(Exception):
    """Says why a reader cannot read its input. The caller adds the name of the file to the message.

    `choices` is set if a mapping of columns from the user would help; ColumnsNeeded describes it.
    """

    def __init__(self, cause: str, choices: dict[str, Any] | None = None) -> None:
        super().__init__(cause)
        self.choices = choices


class SeveralTraces(Unreadable):
    def __init__(self, folder: Path, traces: list[Path]) -> None:
        self.names = [str(trace.relative_to(folder)) for trace in traces]
        super().__init__(f"this folder holds several traces; name one of {', '.join(self.names)}")


def head_of(path: Path, size: int = _HEAD_BYTES) -> bytes:
    """Returns the first bytes of a regular file. Anything else gives no bytes, since opening a pipe could block."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def entries_of(folder: Path) -> list[Path]:
    """Without hidden files, among which are the `._` files that macOS puts beside each file that it copies."""
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))


def unpacked(file: BinaryIO) -> BinaryIO:
    """The content of a file, whether that is plain or compressed with gzip, xz, bzip2 or Zstandard."""
    import xopen

    # Given a file without a name, xopen goes by the content. Browsers unpack a download and leave its ending.
    return xopen.xopen(os.fdopen(file.fileno(), "rb", closefd=False), "rb", threads=0)


def unpacking_errors() -> tuple[type[Exception], ...]:
    from isal import isal_zlib
    from xopen import zstd  # type: ignore[attr-defined]

    return (EOFError, OSError, lzma.LZMAError, zlib.error, cast(Any, isal_zlib.error), zstd.ZstdError)


def text_head(path: Path, size: int = _TEXT_HEAD_BYTES) -> str:
    """Returns the beginning of a text file, which may be compressed, without a byte-order mark or leading blanks."""
    head = head_of(path, size)
    if head.startswith(GZIP_SIGNATURE):  # zlib gives what there is of a file that is cut off
        with contextlib.suppress(zlib.error):
            head = zlib.decompressobj(GZIP_WBITS).decompress(head, size)
    elif not head[:_HEAD_BYTES].isascii():
        with contextlib.suppress(*unpacking_errors()), path.open("rb") as file:
            head = unpacked(file).read(size)
    return head.decode(encoding_of(head), errors="replace").lstrip()


def encoding_of(head: bytes) -> str:
    """Returns the encoding of a text that begins so.

    Windows tools save UTF-16 with a byte-order mark. Everything else is taken as UTF-8.
    """
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig"


def decoded(text: bytes) -> str:
    """Decodes a text of unknown encoding. This never fails: what is not valid Unicode is taken as Latin-1."""
    try:
        return text.decode(encoding_of(text))
    except UnicodeDecodeError:
        return text.decode("latin-1")


def stem_of(path: Path) -> str:
    """Returns the file's name without its ending and that of a compression, so `run.prv.gz` gives `run`."""
    return Path(path.stem if path.suffix in _COMPRESSION_ENDINGS else path.name).stem
