"""A text file in blocks of UTF-8, whether or not it is gzipped, and as far as it can be read."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from isal import isal_zlib

from tracetune.readers.common.limits import check_expansion
from tracetune.readers.common.source import GZIP_SIGNATURE, encoding_of, head_of

_PACKED_BYTES = 1 << 16


class TextStream:
    def __init__(self, path: Path, block_bytes: int) -> None:
        self._path = path
        self._block_bytes = block_bytes
        self.fraction = 0.0
        self.problem = ""  # why it ended early, once it has

    def __iter__(self) -> Iterator[bytes]:
        size, decoder, is_first = max(self._path.stat().st_size, 1), None, True
        with self._path.open("rb") as file:
            is_packed = head_of(self._path).startswith(GZIP_SIGNATURE)
            for block in self._unpacked(file) if is_packed else iter(lambda: file.read(self._block_bytes), b""):
                if is_first and encoding_of(block) == "utf-16":
                    decoder = codecs.getincrementaldecoder("utf-16")(errors="replace")
                self.fraction = file.tell() / size
                yield decoder.decode(block).encode() if decoder else block.removeprefix(codecs.BOM_UTF8 * is_first)
                is_first = False

    def _unpacked(self, file: BinaryIO) -> Iterator[bytes]:
        """A gzip file may have several members, as from pigz or cat."""
        pieces: list[bytes] = []
        total = 0
        size, inflater, packed = 0, isal_zlib.decompressobj(isal_zlib.MAX_WBITS | 16), b""
        try:
            while True:
                packed = packed or file.read(_PACKED_BYTES)
                if inflater.eof:
                    if not packed.startswith(GZIP_SIGNATURE[: len(packed)]) or not packed:
                        break
                    inflater = isal_zlib.decompressobj(isal_zlib.MAX_WBITS | 16)
                piece = inflater.decompress(packed, self._block_bytes)
                if not (piece or packed or inflater.eof):
                    self.problem = "is cut off"
                    break
                pieces.append(piece)
                size, total = size + len(piece), total + len(piece)
                check_expansion(total, file.tell(), self._path.name)
                packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                if size >= self._block_bytes:
                    yield b"".join(pieces)
                    pieces, size = [], 0
        except isal_zlib.error:  # type: ignore[misc]
            self.problem = "is damaged"
        if size:
            yield b"".join(pieces)
