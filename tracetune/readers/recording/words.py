"""A thread's file, as records. recorder/runtime/runtime.h has the same lists and layouts."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array


class Record(IntEnum):
    DATA = 0
    SKIP = 1
    ENTER = 2
    LEAVE = 3
    PUSH = 4
    DEFINE = 5
    SAMPLE = 6
    READING = 7
    THROTTLED = 8
    TRANSFER = 9
    END = 10
    FORK = 11
    JOIN = 12
    TEAM_BEGIN = 13
    TEAM_END = 14
    TASK = 15
    ACQUIRE = 16
    RELEASE = 17
    COMMUNICATOR = 18
    MEMBERS = 19
    SEND = 20
    RECEIVE = 21
    COLLECTIVE = 22
    POST = 23
    PREPARE = 24
    START = 25
    COMPLETE = 26


class Subject(IntEnum):
    FUNCTION = 0
    OWN_REGION = 1
    MPI_CALL = 2
    IO_CALL = 3
    THREAD_CALL = 4
    LOCK_CALL = 5
    FILE_NAME = 6
    PARALLEL = 7
    IMPLICIT_BARRIER = 8
    BARRIER = 9
    CRITICAL = 10
    CRITICAL_BODY = 11
    TASK_BODY = 12
    TASKWAIT = 13


FLUSH_ID, OVERFLOW_ID = range(2)
_HEADER, _HEADER_BYTES = struct.Struct("6Q"), 4096
_WORDS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Records:
    kind: Array
    value: Array
    ticks: Array
    first: Array  # of each one's data among the words
    stop: Array
    words: Array

    def take(self, index: Array) -> "Records":
        return Records(
            self.kind[index], self.value[index], self.ticks[index], self.first[index], self.stop[index], self.words
        )

    def of(self, *kinds: Record) -> "Records":
        return self.take(np.flatnonzero(np.isin(np.arange(64), kinds)[self.kind]))

    def data(self, count: int) -> Array:
        """[field, record]; 0 where a record has fewer."""
        places = self.first + np.arange(count)[:, None]
        return np.where(places < self.stop, self.words.take(places, mode="clip") << 6 >> 6, 0)

    def each(self) -> Iterator[tuple[int, int, Array]]:
        for kind, value, first, stop in zip(
            self.kind.tolist(), self.value.tolist(), self.first, self.stop, strict=True
        ):
            yield kind, value, self.words[first:stop] << 6 >> 6


class ThreadLog:
    def __init__(self, path: Path) -> None:
        self.path, size = path, path.stat().st_size
        with path.open("rb") as file:
            header = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
        total, flushed, capacity, self.began, is_lost, self.counters = _HEADER.unpack(header)
        held = max(size - _HEADER_BYTES, 0) // 8
        self._pieces = [(capacity, min(flushed, max(held - capacity, 0)))]
        self.is_incomplete = (
            bool(is_lost) or self._pieces[0][1] < flushed or not 0 <= total - flushed <= min(capacity, held)
        )
        if not self.is_incomplete:
            self._pieces.append((0, total - flushed))

    def batches(self) -> Iterator[Records]:
        now = self.began % 2**62
        for first, count in self._pieces:
            while count > 0:
                words = np.fromfile(self.path, np.int64, min(count, _WORDS_AT_ONCE), offset=_HEADER_BYTES + 8 * first)
                kinds = (words.view(np.uint64) >> np.uint64(58)).astype(np.uint8)
                heads = np.flatnonzero(kinds)
                if len(words) < count and len(heads) > 1:  # the last record may go on in the next batch
                    words, heads = words[: heads[-1]], heads[:-1]
                first, count = first + len(words), count - max(len(words), 1)
                kind, own = kinds[heads], words[heads]
                ticks = now + np.cumsum(np.where(kind == Record.SKIP, own & (2**58 - 1), own & (2**32 - 1)))
                now = int(ticks[-1]) if len(ticks) else now
                yield Records(kind, own >> 32 & (2**26 - 1), ticks, heads + 1, np.append(heads, len(words))[1:], words)
