"""Recognises a Perfetto trace by its framing: each packet is the tag of field 1, a length, and so many bytes."""

import contextlib
import zlib
from pathlib import Path

from tracetune.readers.common.source import GZIP_SIGNATURE, GZIP_WBITS, Source, head_of, stem_of

_PACKET_TAG = 0x0A
_HEAD_BYTES = 1 << 16
_MOST_LENGTH_BYTES = 5
_PACKETS_TO_BE_SURE = 3
_ENDINGS = (".pftrace", ".perfetto-trace", ".perfetto")


def packet_end(data: bytes, offset: int) -> int | None:
    """Where the packet that begins here ends, which may be beyond the data. None if no packet begins here."""
    if data[offset] != _PACKET_TAG:
        return None
    length = 0
    for index, byte in enumerate(data[offset + 1 : offset + 1 + _MOST_LENGTH_BYTES]):
        length |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return offset + 2 + index + length
    return None


def locate_perfetto(path: Path) -> Source | None:
    head = head_of(path, _HEAD_BYTES)
    if head.startswith(GZIP_SIGNATURE):
        with contextlib.suppress(zlib.error):
            head = zlib.decompressobj(GZIP_WBITS).decompress(head, _HEAD_BYTES)
    count = 0
    offset: int | None = 0
    while offset is not None and offset < len(head):
        offset = packet_end(head, offset)
        count += offset is not None
    # Text may begin with a line break too, which is the tag.
    is_binary = any(byte < 9 for byte in head)
    is_framed = count >= _PACKETS_TO_BE_SURE or (count > 0 and (offset == len(head) or path.suffix in _ENDINGS))
    return Source(path, stem_of(path), is_doubtful=".xplane" in path.suffixes) if is_binary and is_framed else None
