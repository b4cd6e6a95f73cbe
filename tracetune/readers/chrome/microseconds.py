"""Parses many times in microseconds at once, as exactly as Decimal would."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tracetune.basics.arrays import U8, Array, OutI64
from tracetune.basics.kernels import helper, kernel

# In the place of the nanoseconds.
ABSENT = -1
ODD = -2  # negative, huge, with an exponent, or no number at all

_MOST_MICROSECONDS = 4 * 10**15  # in the year 2096; twice that in nanoseconds still fits 64 bits
_FRACTION_DIGITS = 18
_PARTS_IN_A_NANOSECOND = 10 ** (_FRACTION_DIGITS - 3)
_END, _POINT, _ZERO = b"\0.0"


@dataclass(frozen=True)
class Microseconds:
    nanoseconds: Array
    parts: Array  # of a nanosecond

    @classmethod
    def parse(cls, text: bytes, count: int) -> Self:
        """A zero byte stands between the numbers."""
        nanoseconds, parts = np.empty((2, count), np.int64)
        _parse(np.frombuffer(text + b"\0", np.uint8), nanoseconds, parts)
        return cls(nanoseconds, parts)

    def __add__(self, other: Self) -> Self:
        carry, parts = np.divmod(self.parts + other.parts, _PARTS_IN_A_NANOSECOND)
        return type(self)(self.nanoseconds + other.nanoseconds + carry, parts)

    def rounded(self) -> Array:
        """To the nearest nanosecond, and from a half to an even one."""
        nearest: Array = self.nanoseconds + (2 * self.parts + (self.nanoseconds & 1) > _PARTS_IN_A_NANOSECOND)
        return nearest


@helper
def _digit(text: Array, position: int) -> int:
    return int(np.int64(text[np.uint64(position)]) - _ZERO)


@kernel
def _parse(text: U8, nanoseconds: OutI64, parts: OutI64) -> None:
    position = 0
    for number in range(len(nanoseconds)):
        first = position
        whole = 0
        while 0 <= _digit(text, position) <= 9 and whole < _MOST_MICROSECONDS:
            whole = 10 * whole + _digit(text, position)
            position += 1
        has_digits = position > first
        fraction = 0
        if text[position] == _POINT:
            position += 1
            unit = 10**_FRACTION_DIGITS
            while 0 <= _digit(text, position) <= 9 and unit > 1:
                unit //= 10
                fraction += unit * _digit(text, position)
                position += 1

        nanoseconds[number] = 1000 * whole + fraction // _PARTS_IN_A_NANOSECOND
        parts[number] = fraction % _PARTS_IN_A_NANOSECOND
        if text[position] != _END or whole >= _MOST_MICROSECONDS or not has_digits:
            nanoseconds[number] = ABSENT if text[first] == _END else ODD
        while text[position] != _END:
            position += 1
        position += 1
