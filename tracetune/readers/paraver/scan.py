"""The first pass: turns the text into arrays and spills them to disk by thread, so that memory does not grow."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.basics.workers import in_order
from tracetune.readers.common.messages import RECEIVE_COLUMNS, SEND_COLUMNS, MessageEnds
from tracetune.readers.common.source import Unreadable, decoded
from tracetune.readers.common.text_stream import TextStream
from tracetune.readers.paraver.blocks import MESSAGE_NUMBER, BlockScanner, Piece, Scanned
from tracetune.readers.paraver.header import Header
from tracetune.readers.paraver.labels import Labels
from tracetune.readers.paraver.on_cluster import scanned_on
from tracetune.traces.building.ledger import Ledger

BLOCK_BYTES = 1 << 21
_LONGEST_LINE_BYTES = 1 << 26
_COMMUNICATOR_LINE = re.compile(rb"\s*[cC](\s*:\s*[0-9]+){3,}\s*")
_IGNORED_PREFIXES = (b"#", b"i:", b"I:", b"\x1a")  # comments, inter-communicators, and DOS's end of file
_Ends = list[tuple[int, Piece]]  # each with the number of its block's first message


class Scan:
    """Making one reads the whole file. `tokens.py` describes the items and readings that it keeps for each thread."""

    def __init__(self, path: Path, labels: Labels, scratch: Path, progress: Progress, scheduler: str = "") -> None:
        self.warnings: list[str] = []
        self.ledger = Ledger()
        self.has_events = False
        self.caller_records: dict[int, bytes] = {}  # an example record for each hash of callers
        self.communicator_lines: list[str] = []

        # These are by thread.
        self.items: dict[int, list[Piece]] = defaultdict(list)
        self.readings: dict[int, list[Piece]] = defaultdict(list)
        self.counter_types: dict[int, set[int]] = defaultdict(set)
        self._sends: dict[int, _Ends] = defaultdict(list)
        self._receives: dict[int, _Ends] = defaultdict(list)

        self._message_count = 0
        self._state_count = 0
        self._line_count = 0
        self._latest_time = 0
        self._malformed_count = 0
        self._first_malformed_line = 0
        self._overflow_count = 0
        self._unfinished_line = b""  # what has been read after the last line break

        stream = TextStream(path, BLOCK_BYTES)
        blocks = self._blocks_of_whole_lines(stream)
        header_line, first_block = self._split_off_header(blocks)
        self.header = Header.parse(decoded(header_line))
        self.record_counts = np.zeros(self.header.thread_count, np.int64)
        self.has_states = np.zeros(self.header.thread_count, bool)

        def report() -> None:
            progress("Reading records", stream.fraction)

        all_blocks = chain([first_block], blocks)
        with closing(BlockScanner(self.header, labels, scratch)) as scanner:
            if scheduler:
                results = scanned_on(scheduler, all_blocks, self.header, labels, scratch, report)
            else:
                results = in_order(scanner.scan, all_blocks)
            for parts in results:
                report()
                self._keep(parts)
            self._finish(scanner, stream.problem)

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
                yield self._unfinished_line + memoryview(block)[:end_of_lines]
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

    def _keep(self, parts: list[Scanned]) -> None:
        for part in parts:
            self._keep_other_lines(part.other_lines)
            for kept, pieces in ((self.items, part.items), (self.readings, part.readings)):
                for thread, piece in pieces.items():
                    kept[thread].append(piece)
            for ends, pieces in ((self._sends, part.sends), (self._receives, part.receives)):
                for thread, piece in pieces.items():
                    ends[thread].append((self._message_count, piece))
            for thread, types in part.counter_types.items():
                self.counter_types[thread] |= types
            self.has_states[part.threads_with_states] = True
            self.has_events |= part.event_count > 0
            self.record_counts += part.record_counts
            self.caller_records |= part.caller_records
            self._line_count += part.line_count
            self._latest_time = max(self._latest_time, part.latest_time)
            self._state_count += part.state_count
            self._message_count += part.message_count
            self._overflow_count += part.overflow_count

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

    def _finish(self, scanner: BlockScanner, problem: str) -> None:
        """Deals with a last line that has no line break, and writes the warnings. `problem` is that of the stream."""
        is_after_header = self._line_count > 1
        if self._unfinished_line.strip() and is_after_header and not problem:
            last_line = scanner.scan(self._unfinished_line + b"\n")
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

    def _looks_cut_off(self, last_line: list[Scanned]) -> bool:
        """A line that has lost digits may still be a valid record, so it is trusted only if the run is complete."""
        if _is_ignored(self._unfinished_line):
            return False
        is_malformed = any(part.other_lines for part in last_line)
        latest_time = max(self._latest_time, *(part.latest_time for part in last_line))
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


def _load_rows(ends: _Ends, width: int) -> Array:
    arrays = [np.zeros((0, width), np.int64)]
    for first_number, piece in ends:
        arrays.append(piece.spilled.load().reshape(-1, width))
        arrays[-1][:, MESSAGE_NUMBER] += first_number
    return np.concatenate(arrays)
