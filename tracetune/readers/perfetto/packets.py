"""Yields a file's packets, as far as they are whole."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from perfetto.protos.perfetto.trace import perfetto_trace_pb2

from tracetune.readers.common.limits import ALWAYS_UNPACKED_BYTES
from tracetune.readers.common.text_stream import TextStream
from tracetune.readers.perfetto.files import packet_end

_BLOCK_BYTES = 1 << 20
_LONGEST_HEADER = 6


class Packets:
    def __init__(self, path: Path) -> None:
        self.blocks = TextStream(path, _BLOCK_BYTES)
        self.problem = ""

    def __iter__(self) -> Iterator[Any]:
        data = b""
        for block in self.blocks:
            data += block
            offset = 0
            while offset < len(data) and (end := packet_end(data, offset)) and end <= len(data):
                try:
                    yield from _unpacked(data[offset:end])
                except (DecodeError, zlib.error):
                    self.problem = "is damaged"
                    return
                offset = end
            data = data[offset:]
            if len(data) > _LONGEST_HEADER and packet_end(data, 0) is None:
                self.problem = "is damaged"
                return
        self.problem = self.blocks.problem or ("is cut off" if data else "")


def _unpacked(framed: bytes) -> Iterator[Any]:
    for packet in perfetto_trace_pb2.Trace.FromString(framed).packet:
        if packet.compressed_packets:
            inner = zlib.decompressobj().decompress(packet.compressed_packets, ALWAYS_UNPACKED_BYTES)
            yield from perfetto_trace_pb2.Trace.FromString(inner).packet
        else:
            yield packet
