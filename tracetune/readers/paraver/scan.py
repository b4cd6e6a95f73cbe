"""The first pass: the text becomes arrays, spilled by thread, so that memory does not grow with it."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, run_starts
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.basics.workers import worker_count
from tracetune.readers.common.rows import MessageEnds
from tracetune.readers.common.source import Unreadable, decoded
from tracetune.readers.common.text_stream import TextStream
from tracetune.readers.paraver.labels import Labels
from tracetune.readers.paraver.system import Header
from tracetune.readers.paraver.tokens import ABSENT, FIRST_STATE, KEY, THREAD, TIME, Tokeniser, Tokens
from tracetune.traces.spill import Spill, Spilled

BLOCK_BYTES = 1 << 21
_LONGEST_LINE = 1 << 26
_COMMUNICATOR = re.compile(rb"\s*[cC](\s*:\s*[0-9]+){3,}\s*")
_SKIPPED = (b"#", b"i:", b"I:", b"\x1a")  # comments, inter-communicators, and DOS's end of file


@dataclass(frozen=True)
class Piece:
    """Rows of one thread, without the thread's column, in the order of the file."""

    spilled: Spilled
    earliest: int
    counter_types: tuple[int, ...] = ()


class Scan:
    def __init__(self, path: Path, labels: Labels, scratch: Path, progress: Progress) -> None:
        self.warnings: list[str] = []
        self.items: dict[int, list[Piece]] = defaultdict(list)
        self.readings: dict[int, list[Piece]] = defaultdict(list)
        self.counters_of: dict[int, set[int]] = defaultdict(set)
        self.callers: dict[int, bytes] = {}
        self.communicator_lines: list[str] = []
        self._sends: dict[int, list[Piece]] = defaultdict(list)
        self._receives: dict[int, list[Piece]] = defaultdict(list)
        self._message_count = 0
        self._lines = self._latest = self._unsound = self._first_unsound = self._overflows = 0
        self.has_events = False
        self._rest = b""
        self._spill = Spill(scratch / "tokens")

        stream = TextStream(path, BLOCK_BYTES)
        blocks = self._whole_lines(stream)
        first_block = next(filter(self._has_text, blocks), b"")
        blank, header, first_block = re.match(rb"(\s*)([^\n]*)\n?(.*)", first_block or self._rest, re.DOTALL).groups()  # type: ignore[union-attr]
        self._lines += blank.count(b"\n") + 1
        self.header = Header.parse(decoded(header))
        self.records = np.zeros(self.header.first_thread[-1], np.int64)
        self.has_states = np.zeros(len(self.records), bool)
        tokeniser = Tokeniser(self.header, labels)
        with ThreadPoolExecutor(worker_count()) as executor:
            running: deque[Future[list[Tokens]]] = deque([executor.submit(_sorted_tokens, tokeniser, first_block)])
            for block in blocks:
                progress("Reading records", stream.fraction)
                running.append(executor.submit(_sorted_tokens, tokeniser, block))
                while len(running) > worker_count():
                    self._keep(running.popleft().result())
            for future in running:
                self._keep(future.result())
        self._finish(tokeniser, stream.problem)
        self._spill.close()

    def messages_of(self, thread: int) -> MessageEnds:
        def loaded(pieces: list[Piece], width: int) -> Array:
            return np.concatenate([np.zeros(0, np.int64), *(each.spilled.load() for each in pieces)]).reshape(-1, width)

        return MessageEnds(loaded(self._sends[thread], 5), loaded(self._receives[thread], 6))

    def _has_text(self, block: bytes) -> bool:
        self._lines += 0 if block.strip() else block.count(b"\n")
        return bool(block.strip())

    def _whole_lines(self, stream: TextStream) -> Iterator[bytes]:
        for block in stream:
            if b"\n" not in block:
                block = block.replace(b"\r", b"\n")
            end = block.rfind(b"\n") + 1
            if end:
                yield self._rest + block[:end]
            self._rest = block[end:] if end else self._rest + block
            if len(self._rest) > _LONGEST_LINE:
                raise Unreadable(f"a line is longer than {_LONGEST_LINE >> 20} MiB")

    def _keep(self, pieces: list[Tokens]) -> None:
        for tokens in pieces:
            for line, text in tokens.other_lines:
                if _COMMUNICATOR.fullmatch(text):
                    self.communicator_lines.append(text.decode())
                elif not text.lstrip().startswith(_SKIPPED):
                    self._unsound += 1
                    self._first_unsound = self._first_unsound or self._lines + line + 1
            self._lines += tokens.lines
            self._latest = max(self._latest, tokens.latest)
            self.records += tokens.records
            self.callers |= tokens.callers
            self._keep_messages(tokens.messages)
            self.has_states[tokens.items[tokens.items[:, KEY] <= FIRST_STATE, THREAD]] = True
            self.has_events |= bool(np.any(tokens.items[:, KEY] > FIRST_STATE))
            for thread, piece, _ in self._by_thread(tokens.items):
                self.items[thread].append(piece)
            for thread, piece, rows in self._by_thread(tokens.readings):
                self.readings[thread].append(replace(piece, counter_types=tuple(tokens.counter_types)))
                largest = rows[:, 2:].max(axis=0).tolist()
                self.counters_of[thread] |= {
                    kind for kind, value in zip(tokens.counter_types, largest, strict=True) if value != ABSENT
                }
            self._overflows += int(np.count_nonzero(tokens.readings == -1))

    def _keep_messages(self, messages: Array) -> None:
        sender, sent, receiver, posted, received, size, tag = messages.T
        number = np.arange(len(messages)) + self._message_count
        self._message_count += len(messages)
        for pieces, columns in [
            (self._sends, [sender, sent, number, receiver, size, tag]),
            (self._receives, [receiver, received, number, sender, size, tag, posted]),
        ]:
            for thread, piece, _ in self._by_thread(np.column_stack(columns)[np.argsort(columns[0], kind="stable")]):
                pieces[thread].append(piece)

    def _by_thread(self, rows: Array) -> Iterator[tuple[int, Piece, Array]]:
        spilled, width = self._spill.put(rows[:, 1:].ravel()), rows.shape[1] - 1
        starts = np.flatnonzero(run_starts(rows[:, THREAD])).tolist()
        for first, stop in zip(starts, [*starts[1:], len(rows)], strict=False):
            piece = Piece(spilled.part(first * width, stop * width), int(rows[first:stop, TIME].min()))
            yield int(rows[first, THREAD]), piece, rows[first:stop]

    def _finish(self, tokeniser: Tokeniser, problem: str) -> None:
        """A last line without its line break is kept if it is a whole record and nothing else says that it was cut."""
        is_open = bool(self._rest.strip())
        if is_open and not problem and self._lines > 1:
            last = _sorted_tokens(tokeniser, self._rest + b"\n")
            is_short = max(self._latest, *(tokens.latest for tokens in last)) < self.header.duration
            is_unsound = any(tokens.other_lines for tokens in last)
            if (is_short or is_unsound) and not self._rest.lstrip().startswith(_SKIPPED):
                problem = "is cut off"
            else:
                self._keep(last)
        share = f"{self._latest / max(self.header.duration, 1):.1%} of the run that its header declares"
        if problem:
            self.warnings.append(f"The file {problem} at line {self._lines + 1:,}; what lies before covers {share}")
        elif self._latest < self.header.duration:
            self.warnings.append(f"The file ends at line {self._lines:,}, after {share}; it may be cut off")
        if self._unsound:
            self.warnings.append(
                f"Skipped {counted(self._unsound, 'line')} of an unknown type or a wrong form, "
                f"first line {self._first_unsound:,}"
            )
        if self._overflows:
            self.warnings.append(f"Took {counted(self._overflows, 'overflowed counter value')} as 0")


def _sorted_tokens(tokeniser: Tokeniser, block: bytes) -> list[Tokens]:
    def by_thread(rows: Array, threads: int) -> Array:
        # numpy sorts small integers by radix.
        return rows.take(np.argsort(rows[:, THREAD].astype(np.min_scalar_type(threads)), kind="stable"), axis=0)

    return [
        replace(
            each, items=by_thread(each.items, len(each.records)), readings=by_thread(each.readings, len(each.records))
        )
        for each in tokeniser(block)
    ]
