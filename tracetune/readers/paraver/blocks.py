"""Turns a block of lines into arrays, and spills those by thread. Blocks share nothing, so any core can take one."""

import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, run_starts
from tracetune.readers.paraver.header import Header
from tracetune.readers.paraver.labels import Labels
from tracetune.readers.paraver.tokens import (
    ABSENT,
    FIRST_COUNTER_COLUMN,
    FIRST_STATE,
    KEY,
    OVERFLOWED,
    THREAD,
    TIME,
    Tokeniser,
    Tokens,
)
from tracetune.traces.spill import Spill, Spilled

MESSAGE_NUMBER = 1  # the column of a send or a receive that ties it to its other end


@dataclass(frozen=True)
class Piece:
    """The rows that one block of text has for one thread, in the order of the file and without the thread's column."""

    spilled: Spilled
    earliest_time: int
    counter_types: tuple[int, ...] = ()  # if the rows are readings, the event type of each column of values


@dataclass(frozen=True)
class Scanned:
    """What some consecutive lines hold. The pieces are by thread, and messages are numbered from 0."""

    items: dict[int, Piece]
    readings: dict[int, Piece]
    counter_types: dict[int, set[int]]  # those that each thread has read
    sends: dict[int, Piece]
    receives: dict[int, Piece]
    threads_with_states: Array
    record_counts: Array
    other_lines: list[tuple[int, bytes]]
    caller_records: dict[int, bytes]
    line_count: int
    latest_time: int
    state_count: int
    event_count: int
    message_count: int
    overflow_count: int


class BlockScanner:
    """Several threads may use it at once. Each gets a scratch file of its own."""

    def __init__(self, header: Header, labels: Labels, scratch: Path) -> None:
        self._thread_count = header.thread_count
        self._tokeniser = Tokeniser(header, labels)
        self._scratch = scratch
        self._spills: dict[int, Spill] = {}

    def scan(self, block: bytes) -> list[Scanned]:
        """The block must end with a line break."""
        if threading.get_ident() not in self._spills:
            self._spills[threading.get_ident()] = Spill(self._scratch / f"tokens-{uuid.uuid4().hex}")
        spill = self._spills[threading.get_ident()]
        return [self._spilled(tokens, spill) for tokens in self._tokeniser.tokenise(block)]

    def close(self) -> None:
        for spill in self._spills.values():
            spill.close()

    def _spilled(self, tokens: Tokens, spill: Spill) -> Scanned:
        def by_thread(rows: Array) -> dict[int, Piece]:
            return {thread: piece for thread, piece, _ in self._spill_by_thread(rows, spill)}

        readings = {}
        counter_types = {}
        for thread, piece, rows in self._spill_by_thread(tokens.readings, spill):
            readings[thread] = replace(piece, counter_types=tuple(tokens.counter_types))
            # ABSENT is the smallest integer, so it is the maximum only of a counter that the thread never read.
            maxima = rows[:, FIRST_COUNTER_COLUMN:].max(axis=0).tolist()
            counter_types[thread] = {
                kind for kind, most in zip(tokens.counter_types, maxima, strict=True) if most != ABSENT
            }

        sender, send_time, receiver, post_time, receive_time, size, tag = tokens.messages.T
        number = np.arange(len(sender))
        state_threads = tokens.items[tokens.items[:, KEY] <= FIRST_STATE, THREAD]
        return Scanned(
            items=by_thread(tokens.items),
            readings=readings,
            counter_types=counter_types,
            sends=by_thread(np.column_stack([sender, send_time, number, receiver, size, tag])),
            receives=by_thread(np.column_stack([receiver, receive_time, number, sender, size, tag, post_time])),
            threads_with_states=np.flatnonzero(np.bincount(state_threads)),
            record_counts=tokens.record_counts,
            other_lines=tokens.other_lines,
            caller_records=tokens.caller_records,
            line_count=tokens.line_count,
            latest_time=tokens.latest_time,
            state_count=len(state_threads),
            event_count=len(tokens.items) - len(state_threads),
            message_count=len(number),
            overflow_count=int(np.count_nonzero(tokens.readings == OVERFLOWED)),
        )

    def _spill_by_thread(self, rows: Array, spill: Spill) -> Iterator[tuple[int, Piece, Array]]:
        """Yields each thread with its piece and its rows."""
        # numpy uses its fast radix sort only for small integer types.
        threads = rows[:, THREAD].astype(np.min_scalar_type(self._thread_count))
        rows = rows.take(np.argsort(threads, kind="stable"), axis=0)
        without_thread = rows[:, THREAD + 1 :]
        width = without_thread.shape[1]
        spilled = spill.put(without_thread.ravel())
        firsts = np.flatnonzero(run_starts(rows[:, THREAD]))
        earliest_times = np.minimum.reduceat(rows[:, TIME], firsts).tolist() if len(rows) else []
        for (first, stop), earliest in zip(pairwise([*firsts.tolist(), len(rows)]), earliest_times, strict=True):
            yield int(rows[first, THREAD]), Piece(spilled.part(first * width, stop * width), earliest), rows[first:stop]
