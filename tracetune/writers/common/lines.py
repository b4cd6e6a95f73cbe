"""Formats millions of lines that differ only in their numbers.

A template is a line's text, with `integer(n)` or `microseconds(n)` where its n-th number belongs.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tracetune.basics.arrays import I32, I64, U8, Array, OutU8, offsets_of
from tracetune.basics.kernels import helper, kernel

# JSON and Paraver's records have no control characters of their own.
_MARK = "\0"
_MICROSECONDS = "µ"
# A template is compiled into parts, each some text and then perhaps a number. These are their columns.
_TEXT_START, _TEXT_STOP, _NUMBER, _IS_MICROSECONDS = range(4)
_PART_WORDS = 4
_NO_NUMBER = -1
_LONGEST_NUMBER = 21
_MINUS, _POINT, _ZERO = b"-.0"


def integer(index: int) -> str:
    return f"{_MARK}{index}{_MARK}"


def microseconds(index: int) -> str:
    """The number is in nanoseconds, and is written with three decimals."""
    return f"{_MARK}{index}{_MICROSECONDS}{_MARK}"


@dataclass(frozen=True)
class Lines:
    templates: list[str]
    template: Array  # these two have an entry for each line
    first_number: Array
    numbers: Array

    @classmethod
    def of(cls, templates: list[str], template: Array | int, *columns: Array) -> Self:
        """Each column has one number for each line."""
        count = len(columns[0])
        numbers = np.empty((count, len(columns)), np.int64)
        for index, column in enumerate(columns):
            numbers[:, index] = column
        return cls(templates, np.full(count, template, np.int32), np.arange(count) * len(columns), numbers.ravel())

    @classmethod
    def joined(cls, pieces: list[Self]) -> Self:
        first_templates = offsets_of([len(piece.templates) for piece in pieces]).tolist()
        first_numbers = offsets_of([len(piece.numbers) for piece in pieces]).tolist()
        return cls(
            [template for piece in pieces for template in piece.templates],
            np.concatenate([piece.template + first for piece, first in zip(pieces, first_templates, strict=False)]),
            np.concatenate([piece.first_number + first for piece, first in zip(pieces, first_numbers, strict=False)]),
            np.concatenate([piece.numbers for piece in pieces]),
        )

    def take(self, lines: Array) -> Self:
        return type(self)(self.templates, self.template[lines], self.first_number[lines], self.numbers)

    def text(self) -> memoryview:
        """In UTF-8."""
        literals, parts, first_part, most_bytes = _compiled(self.templates)
        text = np.empty(int(np.bincount(self.template, minlength=len(most_bytes)) @ most_bytes), np.uint8)
        return text[: _format(literals, parts, first_part, self.template, self.first_number, self.numbers, text)].data


def _compiled(templates: Iterable[str]) -> tuple[Array, Array, Array, Array]:
    """Returns all their text, their parts, where each one's parts begin, and how long each one's line can get."""
    literals = bytearray()
    parts: list[int] = []
    part_counts = []
    most_bytes = []
    for template in templates:
        pieces = [*template.split(_MARK), str(_NO_NUMBER)]
        start = len(literals)
        for literal, number in zip(pieces[::2], pieces[1::2], strict=True):
            literal_start = len(literals)
            literals += literal.encode()
            parts += (literal_start, len(literals), int(number.rstrip(_MICROSECONDS)), number.endswith(_MICROSECONDS))
        part_counts.append(len(pieces) // 2)
        most_bytes.append(len(literals) - start + _LONGEST_NUMBER * (part_counts[-1] - 1))
    return (
        np.frombuffer(literals, np.uint8),
        np.array(parts, np.int64),
        offsets_of(part_counts),
        np.array(most_bytes, np.int64),
    )


@helper
def _write_digits(text: Array, position: int, value: Any, fewest: int) -> int:
    """`value` is unsigned. Returns the position after the digits."""
    count = 1
    limit = np.uint64(10)
    while value >= limit and count < 19:
        limit *= np.uint64(10)
        count += 1
    count = max(count, fewest)
    for digit in range(count - 1, -1, -1):
        text[np.uint64(position + digit)] = np.uint64(_ZERO) + value % np.uint64(10)
        value //= np.uint64(10)
    return position + count


@kernel
def _format(
    literals: U8, parts: I64, first_part: I64, template: I32, first_number: I64, numbers: I64, text: OutU8
) -> int:
    """Returns the length of the text. An unsigned index spares numba's check for a negative one."""
    position = 0
    for line in range(len(template)):
        for part in range(first_part[template[line]], first_part[template[line] + 1]):
            words = parts[_PART_WORDS * part :]
            start = words[_TEXT_START]
            length = words[_TEXT_STOP] - start
            for letter in range(length):
                text[np.uint64(position + letter)] = literals[np.uint64(start + letter)]
            position += length
            if words[_NUMBER] == _NO_NUMBER:
                continue
            number = numbers[first_number[line] + words[_NUMBER]]
            if number < 0:
                text[position] = _MINUS
                position += 1
            value = np.uint64(abs(number))
            if words[_IS_MICROSECONDS]:
                position = _write_digits(text, position, value // np.uint64(1000), 1)
                text[position] = _POINT
                position = _write_digits(text, position + 1, value % np.uint64(1000), 3)
            else:
                position = _write_digits(text, position, value, 1)
    return position
