"""Reads a text file in blocks of UTF-8, whether or not it is compressed, and as far as it can be read."""

import codecs
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO, cast

from isal import isal_zlib

from tracetune.readers.common.limits import check_expansion
from tracetune.readers.common.source import (
    GZIP_SIGNATURE,
    GZIP_WBITS,
    decoded,
    encoding_of,
    head_of,
    unpacked,
    unpacking_errors,
)

_PACKED_READ_BYTES = 1 << 16
_ENDING_BYTES = 8


class TextStream:
    """Iterating over it yields blocks of about `block_bytes`. A block may end in the middle of a line."""

    def __init__(self, path: Path, block_bytes: int) -> None:
        self._path = path
        self._block_bytes = block_bytes
        self.fraction = 0.0  # how much of the file has been read
        self.ending = b""  # the last few bytes, once `lines` has yielded them
        self.problem = ""  # "is cut off" or "is damaged", once the stream has ended early

    def __iter__(self) -> Iterator[bytes]:
        file_size = max(self._path.stat().st_size, 1)
        is_gzipped = head_of(self._path).startswith(GZIP_SIGNATURE)
        utf16_decoder = None
        with self._path.open("rb") as file:
            # gzip is the usual compression, and has a way of its own that loses nothing of a file that is cut off.
            blocks = self._in_blocks(self._gzipped_pieces(file) if is_gzipped else self._pieces(file))
            for number, block in enumerate(blocks):
                self.fraction = file.tell() / file_size
                if number == 0 and encoding_of(block) == "utf-16":
                    utf16_decoder = codecs.getincrementaldecoder("utf-16")(errors="replace")
                if utf16_decoder:
                    yield utf16_decoder.decode(block).encode()
                elif number == 0:
                    yield block.removeprefix(codecs.BOM_UTF8)
                else:
                    yield block

    def lines(self) -> Iterator[str]:
        """Those that are not empty."""
        rest = b""
        for block in self:
            self.ending = (self.ending + block[-_ENDING_BYTES:])[-_ENDING_BYTES:]
            *whole_lines, rest = (rest + block).replace(b"\r", b"\n").split(b"\n")
            yield from map(decoded, filter(None, whole_lines))
        if rest:
            yield decoded(rest)

    def _pieces(self, file: BinaryIO) -> Iterator[bytes]:
        content = cast(BufferedIOBase, unpacked(file))
        unpacked_bytes = 0
        try:
            while piece := content.read1(self._block_bytes):
                unpacked_bytes += len(piece)
                check_expansion(unpacked_bytes, file.tell(), self._path.name)
                yield piece
        except unpacking_errors() as error:
            self.problem = "is cut off" if isinstance(error, EOFError) else "is damaged"

    def _in_blocks(self, small_pieces: Iterator[bytes]) -> Iterator[bytes]:
        pieces: list[bytes] = []
        size = 0
        for piece in small_pieces:
            pieces.append(piece)
            size += len(piece)
            if size >= self._block_bytes:
                yield b"".join(pieces)
                pieces = []
                size = 0
        if size:
            yield b"".join(pieces)

    def _gzipped_pieces(self, file: BinaryIO) -> Iterator[bytes]:
        """Unpacks all the members of a gzip file. There are several if it was made by pigz or joined with cat."""
        inflater = isal_zlib.decompressobj(GZIP_WBITS)
        packed = b""
        unpacked_bytes = 0
        while True:
            if not packed:
                packed = file.read(_PACKED_READ_BYTES)
            if inflater.eof:
                if not _begins_gzip_member(packed):
                    return
                inflater = isal_zlib.decompressobj(GZIP_WBITS)
            try:
                piece = inflater.decompress(packed, self._block_bytes)
            except isal_zlib.error:  # type: ignore[misc]
                self.problem = "is damaged"
                return
            if not piece and not packed and not inflater.eof:
                self.problem = "is cut off"
                return
            unpacked_bytes += len(piece)
            check_expansion(unpacked_bytes, file.tell(), self._path.name)
            packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            yield piece


def _begins_gzip_member(packed: bytes) -> bool:
    """The bytes at hand may hold only the first half of the signature."""
    return len(packed) > 0 and packed.startswith(GZIP_SIGNATURE[: len(packed)])
