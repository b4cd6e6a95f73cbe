"""Parses a JSON file one event at a time, so that a huge file needs little memory and a cut one is still read."""

import codecs
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from tracetune.readers.common.text_stream import TextStream

BLOCK_BYTES = 1 << 20
_MOST_VALUE_CHARACTERS = 1 << 28
_NEAR_END_CHARACTERS = 32  # a token this close to the end of the buffer may go on in the next block
_SPACES_AND_COMMAS = re.compile(r"[\s,]*")


class _BrokenJson(Exception):
    """Its message is "is cut off" or "is damaged"."""


class EventStream:
    """Iterating over it yields the file's events, as far as the file is whole.

    The file may hold a list of events, an object with `traceEvents`, or one event after another.
    """

    def __init__(self, path: Path) -> None:
        self.text = TextStream(path, BLOCK_BYTES)
        self.properties: dict[str, Any] = {}  # the members beside `traceEvents`, as far as they have been read
        self.problem = ""  # such as "is cut off at line 7", once the stream has ended early
        self._blocks = iter(self.text)
        self._utf8_decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        # Fractions are parsed as Decimal, because a float of microseconds since 1970 would lose its nanoseconds.
        self._decode = json.JSONDecoder(parse_float=Decimal, strict=False).raw_decode
        self._buffer = ""
        self._position = 0  # in the buffer
        self._first_line = 1  # the line of the file in which the buffer begins

    def __iter__(self) -> Iterator[Any]:
        try:
            if self._peek() == "[":
                # The format lets a writer that could not finish leave out the closing bracket of a bare list.
                yield from self._events_of_list(may_stay_open=True)
            else:
                yield from self._events_of_object()
        except _BrokenJson as error:
            # A fault of the gzip file is what broke the JSON, so that is the one to report.
            self._note_problem(self.text.problem or str(error))
        else:
            if self.text.problem:
                self._note_problem(self.text.problem)

    def _note_problem(self, problem: str) -> None:
        self.problem = f"{problem} at line {self._current_line():,}"

    def _current_line(self) -> int:
        return self._first_line + self._buffer.count("\n", 0, self._position)

    def _events_of_object(self) -> Iterator[Any]:
        self._position += 1  # the opening brace
        while (character := self._peek()) != "}":
            key = self._parse_value() if character else None
            if not isinstance(key, str) or self._peek() != ":":
                raise _BrokenJson("is damaged" if self._peek() else "is cut off")
            self._position += 1  # the colon
            if key == "traceEvents" and self._peek() == "[":
                yield from self._events_of_list(may_stay_open=False)
            else:
                self.properties[key] = self._parse_value()
        self._position += 1  # the closing brace

        if "ph" in self.properties:
            # The object was itself an event, so the file holds one event after another.
            yield self.properties
            while self._peek():
                yield self._parse_value()

    def _events_of_list(self, *, may_stay_open: bool) -> Iterator[Any]:
        self._position += 1  # the opening bracket
        while (character := self._peek()) != "]":
            if not character:
                if may_stay_open:
                    return
                raise _BrokenJson("is cut off")
            yield self._parse_value()
        self._position += 1  # the closing bracket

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
        for block in self._blocks:
            new_texts.append(self._utf8_decoder.decode(block))
            new_bytes += len(block)
            if new_bytes > len(unparsed):
                break
        if not new_texts:
            return False
        self._first_line = self._current_line()
        self._buffer = unparsed + "".join(new_texts)
        self._position = 0
        return True
