"""Parses a JSON file a block at a time, so that a huge file needs little memory and a cut one is still read."""

import codecs
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from tracetune.readers.chrome.batches import BatchParser, EventBatch
from tracetune.readers.common.text_stream import TextStream

BLOCK_BYTES = 1 << 19
_MOST_VALUE_CHARACTERS = 1 << 28
_SEARCHED_CHARACTERS = 1 << 14  # at the end of the buffer, for the end of an event
_NEAR_END_CHARACTERS = 32  # a token this close to the end of the buffer may go on in the next block
_MOST_MENDED_CHARACTERS = 1 << 24
_SPACES_AND_COMMAS = re.compile(r"[\s,\0\x1a]*")  # a killed writer may leave zeros, and DOS its end of file
_BEFORE_EVENTS = re.compile(r'(?="traceEvents"\s*:\s*\[)')
_AFTER_EVENT = re.compile(
    r"""\}(?= \s* ,? \s* \{ \s* "(ph|name|cat|pid|tid|ts|dur|args|id)" | \s* \] \s* (,\s*"\w+"\s*:|\}?\s*\Z))""",
    re.VERBOSE,
)
_BETWEEN_EVENTS = re.compile(r'\}\s*,?\s*(?=\{\s*"(ph|name|cat|pid|tid|ts|dur|args|id)")')
_LINE_BREAK_BETWEEN_EVENTS = re.compile(r"\}\r?\n\{")
_STRING_VALUE = re.compile(r'(?<=")(\s*:\s*)"(.*?)"(?=\s*(,\s*"[^"\\]*"\s*:|\}\s*(,\s*"|\}|\Z)))', re.DOTALL)


class _BrokenJson(Exception):
    """Its message is "is cut off" or "is damaged"."""


class NewDocument:
    """Stands in a stream before the events of each document. Files that were joined with cat have several."""

    def __init__(self) -> None:
        self.properties: dict[str, Any] = {}  # the members beside `traceEvents`, as far as they have been read


class EventStream:
    """Iterating over it yields the file's events, singly or in batches, as far as the file is whole.

    A document may be a list of events, an object with `traceEvents`, or one event after another.
    """

    def __init__(self, path: Path) -> None:
        self.text = TextStream(path, BLOCK_BYTES)
        self.problem = ""  # such as "is cut off at line 7", once the stream has ended early
        self.mended_lines: list[int] = []  # of the events with a badly escaped string
        self.skipped_lines: list[int] = []  # of the events that are damaged in another way
        self._blocks = iter(self.text)
        self._utf8_decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        # Fractions are parsed as Decimal, because a float of microseconds since 1970 would lose its nanoseconds.
        self._decode = json.JSONDecoder(parse_float=Decimal, strict=False).raw_decode
        self._batch_parser = BatchParser()
        self._buffer = ""
        self._position = 0  # in the buffer
        self._singly_until = 0  # the position up to which events are parsed one at a time
        self._counted_until = 0  # the position up to which lines have been counted
        self._line = 1  # at that position
        self._line_at_end = 1  # of the buffer

    @property
    def fraction(self) -> float:
        return self.text.fraction

    def __iter__(self) -> Iterator[Any]:
        try:
            yield from self._events_of_documents()
        except _BrokenJson as error:
            # A fault of the gzip file is what broke the JSON, so that is the one to report.
            self._note_problem(self.text.problem or str(error))
        else:
            if self.text.problem:
                self._note_problem(self.text.problem)

    def _events_of_documents(self) -> Iterator[Any]:
        while character := self._peek():
            if character not in "[{":
                raise _BrokenJson("is damaged")
            document = NewDocument()
            yield document
            if character == "[":
                # The format lets a writer that could not finish leave out the closing bracket of a bare list.
                yield from self._events_of_list(may_stay_open=True)
            else:
                yield from self._events_of_object(document.properties)

    def _note_problem(self, problem: str) -> None:
        self.problem = f"{problem} at line {self._current_line():,}"

    def _current_line(self) -> int:
        self._line += self._buffer.count("\n", self._counted_until, self._position)
        self._counted_until = self._position
        return self._line

    def _events_of_object(self, properties: dict[str, Any]) -> Iterator[Any]:
        self._position += 1  # the opening brace
        while (character := self._peek()) != "}":
            key = self._parse_value() if character else None
            if not isinstance(key, str) or self._peek() != ":":
                raise _BrokenJson("is damaged" if self._peek() else "is cut off")
            self._position += 1  # the colon
            if key == "traceEvents" and self._peek() == "[":
                yield from self._events_of_list(may_stay_open=False)
                continue
            try:
                properties[key] = self._parse_value()
            except _BrokenJson as fault:  # such as a path on Windows among the properties
                line = self._current_line()
                self._skip_to(_BEFORE_EVENTS, fault)
                self.skipped_lines.append(line)
        self._position += 1  # the closing brace

        if "ph" in properties:
            # The object was itself an event, so the file holds one event after another.
            yield dict(properties)
            properties.clear()
            yield from self._events_until("", may_stay_open=True)

    def _events_of_list(self, *, may_stay_open: bool) -> Iterator[Any]:
        self._position += 1  # the opening bracket
        yield from self._events_until("]", may_stay_open=may_stay_open)

    def _events_until(self, closing: str, *, may_stay_open: bool) -> Iterator[Any]:
        while (character := self._peek()) != closing:
            if may_stay_open and character in ("", "["):  # the file ends, or the next document begins
                return
            if not character:
                raise _BrokenJson("is cut off")
            if batch := self._parse_batch():
                yield batch
                continue
            try:
                yield self._parse_value()
            except _BrokenJson as fault:
                yield from self._mended_event(fault)
        self._position += len(closing)

    def _parse_batch(self) -> EventBatch | None:
        """Parses up to the last end of an event in the buffer, if all of that is sound."""
        if self._position < self._singly_until:
            return None
        self._singly_until = len(self._buffer)
        tail = max(self._position, len(self._buffer) - _SEARCHED_CHARACTERS)
        gaps = list(_BETWEEN_EVENTS.finditer(self._buffer, tail))
        if not gaps:
            return None
        text = self._buffer[self._position : gaps[-1].start()]
        if "," not in gaps[-1][0]:  # one event a line; a string cannot hold a line break
            text = _LINE_BREAK_BETWEEN_EVENTS.sub("},{", text)
        batch = self._batch_parser.parse(f"[{text}}}]")
        if batch:
            self._position = gaps[-1].start() + 1
        return batch

    def _mended_event(self, fault: _BrokenJson) -> Iterator[Any]:
        """Yields the event that could not be parsed, if escaping its strings is all that it needs."""
        line = self._current_line()
        text = self._skip_to(_AFTER_EVENT, fault)
        try:
            yield self._decode(_STRING_VALUE.sub(_escaped, text))[0]
        except (RecursionError, ValueError, ArithmeticError):
            self.skipped_lines.append(line)
        else:
            self.mended_lines.append(line)

    def _skip_to(self, pattern: re.Pattern[str], fault: _BrokenJson) -> str:
        """Returns the text up to the pattern's end. If there is none, the fault stands."""
        while not (match := pattern.search(self._buffer, self._position)):
            if len(self._buffer) > _MOST_MENDED_CHARACTERS or not self._read_more():
                raise fault
        text = self._buffer[self._position : match.end()]
        self._position = match.end()
        return text

    def _peek(self) -> str:
        """Skips spaces and commas, and returns the next character. At the end of the file that is an empty string."""
        while True:
            gap = _SPACES_AND_COMMAS.match(self._buffer, self._position)
            self._position = gap.end()  # type: ignore[union-attr]
            if self._position < len(self._buffer):
                return self._buffer[self._position]
            if not self._read_more():
                return ""

    def _parse_value(self) -> Any:
        """Parses the next JSON value, and reads more blocks for as long as it may be incomplete."""
        self._peek()
        while True:
            try:
                value, end = self._decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                if not self._may_be_end_of_block(error) or len(self._buffer) > _MOST_VALUE_CHARACTERS:
                    raise _BrokenJson("is damaged") from None
                if not self._read_more():
                    raise _BrokenJson("is cut off") from None
            except (RecursionError, ValueError, ArithmeticError):
                raise _BrokenJson("is damaged") from None
            else:
                # An object has its closing brace, but a number may have more digits in the next block.
                is_complete = isinstance(value, dict) or end < len(self._buffer) - _NEAR_END_CHARACTERS
                if is_complete or not self._read_more():
                    self._position = end
                    return value

    def _may_be_end_of_block(self, error: json.JSONDecodeError) -> bool:
        """An error near the end of the buffer, or in a string that is still open, may vanish with the next block."""
        return error.pos > len(self._buffer) - _NEAR_END_CHARACTERS or error.msg.startswith("Unterminated")

    def _read_more(self) -> bool:
        """Extends the buffer, and returns False at the end of the file.

        The unparsed text is at least doubled, so that a huge value is not parsed again after every block.
        """
        unparsed = self._buffer[self._position :]
        new_texts = []
        new_bytes = 0
        line = self._line_at_end - unparsed.count("\n")
        for block in self._blocks:
            new_texts.append(self._utf8_decoder.decode(block))
            new_bytes += len(block)
            self._line_at_end += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))  # faster than count
            if new_bytes > len(unparsed):
                break
        if not new_texts:
            return False
        self._line = line
        self._counted_until = 0
        self._buffer = unparsed + "".join(new_texts)
        self._position = 0
        self._singly_until = 0
        return True


def _escaped(match: re.Match[str]) -> str:
    """A string that is no valid JSON is taken letter by letter."""
    try:
        json.loads(f'"{match[2]}"', strict=False)
    except ValueError:
        return match[1] + json.dumps(match[2])
    return match[0]
