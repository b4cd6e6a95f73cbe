"""The events of a JSON file, one at a time, as far as the file is whole."""

import codecs
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from tracetune.readers.common.text_stream import TextStream

BLOCK_BYTES = 1 << 20
_LARGEST_VALUE = 1 << 28
_GAP = re.compile(r"[\s,]*")


class _Broken(Exception):
    pass


class EventStream:
    """Takes a list of events, an object with `traceEvents`, or one event after another."""

    def __init__(self, path: Path) -> None:
        self.text = TextStream(path, BLOCK_BYTES)
        self.facts: dict[str, Any] = {}  # the object's other members
        self.problem = ""
        self._blocks = iter(self.text)
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        # As floats, microseconds since 1970 would lose their fractions.
        self._decode = json.JSONDecoder(parse_float=Decimal, strict=False).raw_decode
        self._buffer, self._position, self._lines = "", 0, 1

    def __iter__(self) -> Iterator[Any]:
        try:
            if self._peek() == "[":
                yield from self._list(may_stay_open=True)
            else:
                yield from self._object()
        except _Broken as broken:
            self._report(str(broken))
        else:
            if self.text.problem:
                self._report(self.text.problem)

    def _report(self, problem: str) -> None:
        line = self._lines + self._buffer.count("\n", 0, self._position)
        self.problem = f"{self.text.problem or problem} at line {line:,}"

    def _object(self) -> Iterator[Any]:
        self._position += 1
        while (next_up := self._peek()) != "}":
            key = self._value() if next_up else None
            if not isinstance(key, str) or self._peek() != ":":
                raise _Broken("is damaged" if self._peek() else "is cut off")
            self._position += 1
            if key == "traceEvents" and self._peek() == "[":
                yield from self._list(may_stay_open=False)
            else:
                self.facts[key] = self._value()
        self._position += 1
        if "ph" in self.facts:
            yield self.facts
            while self._peek():
                yield self._value()

    def _list(self, may_stay_open: bool) -> Iterator[Any]:
        """The format lets a writer that could not finish leave out the closing bracket of a bare list."""
        self._position += 1
        while (next_up := self._peek()) != "]":
            if not next_up:
                if may_stay_open:
                    return
                raise _Broken("is cut off")
            yield self._value()
        self._position += 1

    def _peek(self) -> str:
        """The next character that is no space or comma; empty at the end."""
        while True:
            self._position = _GAP.match(self._buffer, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self._decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                # An error near the end of what was read, or in an open string, may just be the block's end.
                may_go_on = error.pos > len(self._buffer) - 32 or error.msg.startswith("Unterminated")
                if not may_go_on or len(self._buffer) > _LARGEST_VALUE:
                    raise _Broken("is damaged") from None
                if not self._read_more():
                    raise _Broken("is cut off") from None
            except (RecursionError, ValueError, ArithmeticError):
                raise _Broken("is damaged") from None
            else:
                if isinstance(value, dict) or end < len(self._buffer) - 32 or not self._read_more():
                    self._position = end
                    return value

    def _read_more(self) -> bool:
        """At least as much again as is held, so that a huge value is not parsed over and over."""
        rest, pieces, size = self._buffer[self._position :], [], 0
        while size <= len(rest) and (block := next(self._blocks, None)) is not None:
            pieces.append(self._utf8.decode(block))
            size += len(block)
        if pieces:
            self._lines += self._buffer.count("\n", 0, self._position)
            self._buffer, self._position = rest + "".join(pieces), 0
        return bool(pieces)
