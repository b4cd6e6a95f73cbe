"""The first pass: turns the text into arrays and spills them to disk by thread, so that memory does not grow."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, run_starts
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.basics.workers import worker_count
from tracetune.readers.common.messages import RECEIVE_COLUMNS, SEND_COLUMNS, MessageEnds
from tracetune.readers.common.source import Unreadable, decoded
from tracetune.readers.common.text_stream import TextStream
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
from tracetune.traces.building.ledger import Ledger
from tracetune.traces.spill import Spill, Spilled

BLOCK_BYTES = 1 << 21
_LONGEST_LINE_BYTES = 1 << 26
_COMMUNICATOR_LINE = re.compile(rb"\s*[cC](\s*:\s*[0-9]+){3,}\s*")
_IGNORED_PREFIXES = (b"#", b"i:", b"I:", b"\x1a")  # comments, inter-communicators, and DOS's end of file


@dataclass(frozen=True)
class Piece:
    """The rows that one block of text has for one thread, in the order of the file and without the thread's column."""

    spilled: Spilled
    earliest_time: int
    counter_types: tuple[int, ...] = ()  # if the rows are readings, the event type of each column of values


class Scan:
    """Making one reads the whole file. `tokens.py` describes the items and readings that it keeps for each thread."""

    def __init__(self, path: Path, labels: Labels, scratch: Path, progress: Progress) -> None:
        self.warnings: list[str] = []
        self.ledger = Ledger()
        self.has_events = False
        self.caller_records: dict[int, bytes] = {}  # an example record for each hash of callers
        self.communicator_lines: list[str] = []

        # These are by thread.
        self.items: dict[int, list[Piece]] = defaultdict(list)
        self.readings: dict[int, list[Piece]] = defaultdict(list)
        self.counter_types: dict[int, set[int]] = defaultdict(set)
        self._sends: dict[int, list[Piece]] = defaultdict(list)
        self._receives: dict[int, list[Piece]] = defaultdict(list)

        self._message_count = 0
        self._state_count = 0
        self._line_count = 0
        self._latest_time = 0
        self._malformed_count = 0
        self._first_malformed_line = 0
        self._overflow_count = 0
        self._unfinished_line = b""  # what has been read after the last line break
        self._spill = Spill(scratch / "tokens")

        stream = TextStream(path, BLOCK_BYTES)
        blocks = self._blocks_of_whole_lines(stream)
        header_line, first_block = self._split_off_header(blocks)
        self.header = Header.parse(decoded(header_line))
        self.record_counts = np.zeros(self.header.thread_count, np.int64)
        self.has_states = np.zeros(self.header.thread_count, bool)
        self._tokeniser = Tokeniser(self.header, labels)

        self._scan_blocks(first_block, blocks, stream, progress)
        self._finish(stream.problem)
        self._spill.close()

    def messages_of(self, thread: int) -> MessageEnds:
        return MessageEnds(
            sends=_load_rows(self._sends[thread], SEND_COLUMNS),
            receives=_load_rows(self._receives[thread], RECEIVE_COLUMNS),
        )

    def _blocks_of_whole_lines(self, stream: TextStream) -> Iterator[bytes]:
        for block in stream:
            if b"\n" not in block:
                block = block.replace(b"\r", b"\n")  # the lines may end in carriage returns alone
            end_of_lines = block.rfind(b"\n") + 1
            if end_of_lines:
                yield self._unfinished_line + block[:end_of_lines]
                self._unfinished_line = block[end_of_lines:]
            else:
                self._unfinished_line += block
            if len(self._unfinished_line) > _LONGEST_LINE_BYTES:
                raise Unreadable(f"a line is longer than {_LONGEST_LINE_BYTES >> 20} MiB")

    def _split_off_header(self, blocks: Iterator[bytes]) -> tuple[bytes, bytes]:
        """Returns the first line that is not blank, and the rest of the block in which it is."""
        for block in blocks:
            if block.strip():
                break
            self._line_count += block.count(b"\n")
        else:
            block = self._unfinished_line  # the header has no line break after it
        text = block.lstrip()
        leading_blanks = block[: len(block) - len(text)]
        self._line_count += leading_blanks.count(b"\n") + 1
        header_line, _, rest = text.partition(b"\n")
        return header_line, rest

    def _scan_blocks(self, first_block: bytes, blocks: Iterator[bytes], stream: TextStream, progress: Progress) -> None:
        """Tokenises a few blocks at a time in parallel, and keeps their results in the order of the file."""
        with ThreadPoolExecutor(worker_count()) as executor:
            running: deque[Future[list[Tokens]]] = deque([executor.submit(self._tokenise, first_block)])
            for block in blocks:
                progress("Reading records", stream.fraction)
                running.append(executor.submit(self._tokenise, block))
                while len(running) > worker_count():
                    self._keep(running.popleft().result())
            for future in running:
                self._keep(future.result())

    def _tokenise(self, block: bytes) -> list[Tokens]:
        """Returns the block's tokens, with the items and the readings sorted by thread. This runs in a worker."""
        thread_count = self.header.thread_count
        parts = []
        for tokens in self._tokeniser.tokenise(block):
            items = _sorted_by_thread(tokens.items, thread_count)
            readings = _sorted_by_thread(tokens.readings, thread_count)
            parts.append(replace(tokens, items=items, readings=readings))
        return parts

    def _keep(self, parts: list[Tokens]) -> None:
        for tokens in parts:
            self._keep_other_lines(tokens.other_lines)
            self._line_count += tokens.line_count
            self._latest_time = max(self._latest_time, tokens.latest_time)
            self.record_counts += tokens.record_counts
            self.caller_records |= tokens.caller_records
            self._keep_messages(tokens.messages)
            self._keep_items(tokens.items)
            self._keep_readings(tokens.readings, tokens.counter_types)

    def _keep_other_lines(self, other_lines: list[tuple[int, bytes]]) -> None:
        for index, text in other_lines:
            if _COMMUNICATOR_LINE.fullmatch(text):
                self.communicator_lines.append(text.decode())
                self.ledger.used["communicators"] += 1
            elif text.lstrip().lower().startswith(b"i:"):
                self.ledger.left["inter-communicators"] += 1
            elif not _is_ignored(text):
                if self._malformed_count == 0:
                    self._first_malformed_line = self._line_count + index + 1
                self._malformed_count += 1

    def _keep_items(self, items: Array) -> None:
        is_state = items[:, KEY] <= FIRST_STATE
        self.has_states[items[is_state, THREAD]] = True
        self._state_count += int(np.count_nonzero(is_state))
        if not is_state.all():
            self.has_events = True
        for thread, piece, _ in self._spill_by_thread(items):
            self.items[thread].append(piece)

    def _keep_readings(self, readings: Array, counter_types: list[int]) -> None:
        for thread, piece, rows in self._spill_by_thread(readings):
            self.readings[thread].append(replace(piece, counter_types=tuple(counter_types)))
            # ABSENT is the smallest integer, so it is the maximum only of a counter that the thread never read.
            maxima = rows[:, FIRST_COUNTER_COLUMN:].max(axis=0).tolist()
            for counter_type, maximum in zip(counter_types, maxima, strict=True):
                if maximum != ABSENT:
                    self.counter_types[thread].add(counter_type)
        self._overflow_count += int(np.count_nonzero(readings == OVERFLOWED))

    def _keep_messages(self, messages: Array) -> None:
        """Splits each message into a send and a receive, which have the same number."""
        sender, send_time, receiver, post_time, receive_time, size, tag = messages.T
        number = np.arange(len(messages)) + self._message_count
        self._message_count += len(messages)
        self._keep_message_ends(self._sends, sender, [send_time, number, receiver, size, tag])
        self._keep_message_ends(self._receives, receiver, [receive_time, number, sender, size, tag, post_time])

    def _keep_message_ends(self, pieces: dict[int, list[Piece]], threads: Array, columns: list[Array]) -> None:
        rows = np.column_stack([threads, *columns])
        for thread, piece, _ in self._spill_by_thread(rows[np.argsort(threads, kind="stable")]):
            pieces[thread].append(piece)

    def _spill_by_thread(self, rows: Array) -> Iterator[tuple[int, Piece, Array]]:
        """Spills rows that are sorted by thread, and yields each thread with its piece and its rows."""
        without_thread = rows[:, THREAD + 1 :]
        width = without_thread.shape[1]
        spilled = self._spill.put(without_thread.ravel())
        firsts = np.flatnonzero(run_starts(rows[:, THREAD])).tolist()
        for first, stop in pairwise([*firsts, len(rows)]):
            thread_rows = rows[first:stop]
            piece = Piece(spilled.part(first * width, stop * width), earliest_time=int(thread_rows[:, TIME].min()))
            yield int(rows[first, THREAD]), piece, thread_rows

    def _finish(self, problem: str) -> None:
        """Deals with a last line that has no line break, and writes the warnings. `problem` is that of the stream."""
        is_after_header = self._line_count > 1
        if self._unfinished_line.strip() and is_after_header and not problem:
            last_line = self._tokenise(self._unfinished_line + b"\n")
            if self._looks_cut_off(last_line):
                problem = "is cut off"
            else:
                self._keep(last_line)
        self.ledger.left["lines that are cut off"] += bool(problem and self._unfinished_line.strip())
        self.ledger.used["communications"] += self._message_count
        self.ledger.used["states"] += self._state_count
        self.ledger.used["event records"] += int(self.record_counts.sum()) - self._state_count - self._message_count
        self.ledger.left["lines of an unknown type or a wrong form"] += self._malformed_count
        self._write_warnings(problem)

    def _looks_cut_off(self, last_line: list[Tokens]) -> bool:
        """A line that has lost digits may still be a valid record, so it is trusted only if the run is complete."""
        if _is_ignored(self._unfinished_line):
            return False
        is_malformed = any(tokens.other_lines for tokens in last_line)
        latest_time = max(self._latest_time, *(tokens.latest_time for tokens in last_line))
        return is_malformed or latest_time < self.header.duration

    def _write_warnings(self, problem: str) -> None:
        lines = self._line_count
        share = f"{self._latest_time / max(self.header.duration, 1):.1%} of the run that its header declares"
        if problem:
            self.warnings.append(f"The file {problem} at line {lines + 1:,}; what lies before covers {share}")
        elif self._latest_time < self.header.duration:
            self.warnings.append(f"The file ends at line {lines:,}, after {share}; it may be cut off")
        if self._malformed_count:
            self.warnings.append(
                f"Skipped {counted(self._malformed_count, 'line')} of an unknown type or a wrong form, "
                f"first line {self._first_malformed_line:,}"
            )
        if self._overflow_count:
            self.warnings.append(f"Took {counted(self._overflow_count, 'overflowed counter value')} as 0")


def _is_ignored(line: bytes) -> bool:
    return line.lstrip().startswith(_IGNORED_PREFIXES)


def _sorted_by_thread(rows: Array, thread_count: int) -> Array:
    # numpy uses its fast radix sort only for small integer types.
    threads = rows[:, THREAD].astype(np.min_scalar_type(thread_count))
    return rows.take(np.argsort(threads, kind="stable"), axis=0)


def _load_rows(pieces: list[Piece], width: int) -> Array:
    arrays = [piece.spilled.load() for piece in pieces]
    return np.concatenate([np.zeros(0, np.int64), *arrays]).reshape(-1, width)
