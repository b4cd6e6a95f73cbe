"""A thread's file: a header page, then the buffer, then the words that were flushed out of the buffer."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tracetune.readers.recording.layout import THREAD_HEADER_BYTES, THREAD_HEADER_FIELDS, unpack
from tracetune.readers.recording.records import Records
from tracetune.readers.recording.upgrades import upgrades_from

TICKS_MODULUS = 2**62  # Ticks are taken modulo this, so that even those of a damaged file fit into signed integers.
_WORD_BYTES = 8
_WORDS_PER_BATCH = 1 << 20


class ThreadLog:
    def __init__(self, path: Path, version: int) -> None:
        """`version` is that of the thread's process."""
        self._path = path
        self._version = version
        with path.open("rb") as file:
            page = file.read(THREAD_HEADER_BYTES).ljust(THREAD_HEADER_BYTES, b"\0")
        header = unpack(THREAD_HEADER_FIELDS, version, page)
        self._began: int = header["began"]
        self.counter_bits: int = header["counters"]
        self.routine: int = header["routine"]
        self.ends_in_pause = bool(header["is_paused"])
        self.cpu_bits = int.from_bytes(header["cpus"], "little")

        capacity = header["capacity"]
        in_file = max(path.stat().st_size - THREAD_HEADER_BYTES, 0) // _WORD_BYTES
        flushed = min(header["flushed"], max(in_file - capacity, 0))
        buffered = header["total"] - header["flushed"]
        is_cut = flushed < header["flushed"] or not 0 <= buffered <= min(capacity, in_file)
        self.is_incomplete: bool = bool(header["is_lost"]) or is_cut

        # The first word and the length of each piece, in the order of time. After a gap, the buffer is of no use.
        self._pieces = [(capacity, flushed)]
        if not self.is_incomplete:
            self._pieces.append((0, buffered))

    def batches(self) -> Iterator[Records]:
        upgrades = upgrades_from(self._version, self._path)
        for batch in self._stored_batches():
            for upgrade in upgrades:
                batch = upgrade.records(batch)
            yield batch

    def _stored_batches(self) -> Iterator[Records]:
        ticks = self._began % TICKS_MODULUS
        for position, remaining in self._pieces:
            while remaining > 0:
                offset = THREAD_HEADER_BYTES + position * _WORD_BYTES
                words = np.fromfile(self._path, np.int64, min(remaining, _WORDS_PER_BATCH), offset=offset)
                batch = Records.decode(self._version, words, ticks)
                used = len(words)
                if used < remaining and len(batch) > 1:
                    # The last record may have more words, so the next batch reads it again.
                    used = int(batch.data_start[-1]) - 1
                    batch = batch.take(slice(-1))
                position += used
                remaining -= max(used, 1)  # The loop must end even if the file has shrunk.
                if len(batch):
                    ticks = int(batch.ticks[-1])
                yield batch
