"""Keeps arrays in a scratch file between the two phases of a conversion, so that memory does not grow with a trace."""

import errno
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array

# So small an array stays in memory: noting where it lies in the file would take about as much.
_MOST_HELD_BYTES = 512
_FEWEST_NARROWED_ITEMS = 2048


@dataclass(frozen=True, slots=True)
class Spilled:
    """An array that has been put aside, and how to get it back."""

    place: Path | bytes  # the file, or the data itself
    offset: int
    dtype: np.dtype[Any]
    count: int
    stored_as: np.dtype[Any]
    base: int = 0  # subtracted from integers, so that they fit the narrower type `stored_as`

    def part(self, first: int, stop: int) -> "Spilled":
        return replace(self, offset=self.offset + first * self.stored_as.itemsize, count=stop - first)

    def load(self, less: int = 0) -> Array:
        """`less` is subtracted from each value."""
        values = self._stored()
        if self.stored_as == self.dtype and not less:
            return values
        return np.add(values, np.int64(self.base) - less, dtype=self.dtype, casting="unsafe")

    def looked_up(self, table: Array) -> Array:
        """The same as table[self.load()]."""
        entries: Array = table[self.base :].take(self._stored())
        return entries

    def _stored(self) -> Array:
        if isinstance(self.place, bytes):
            return np.frombuffer(bytearray(self.place), self.dtype, self.count, self.offset)
        values = np.empty(self.count, self.stored_as)
        with self.place.open("rb") as file:
            file.seek(self.offset)
            if file.readinto(values.data) != values.nbytes:
                raise OSError(errno.EIO, "a scratch file is cut off", str(self.place))
        return values


class Spill:
    """A scratch file. Its arrays can be loaded once it has been flushed or closed."""

    def __init__(self, file: Path) -> None:
        self._path = file
        self._file = file.open("wb", buffering=1 << 18)
        self._size = 0

    def put(self, array: Array) -> Spilled:
        if array.nbytes <= _MOST_HELD_BYTES:
            return Spilled(array.tobytes(), 0, array.dtype, len(array), array.dtype)
        stored, base = _narrowed(array)
        spilled = Spilled(self._path, self._size, array.dtype, len(array), stored.dtype, base)
        self._size += self._file.write(stored.data)
        return spilled

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def _narrowed(array: Array) -> tuple[Array, int]:
    """Returns the integers less their minimum, in the smallest type that holds them, and that minimum.

    These passes over the array cost less than writing the bytes that they save.
    """
    if array.dtype.kind == "i" and len(array) >= _FEWEST_NARROWED_ITEMS:
        base = int(array.min())
        narrow = np.min_scalar_type(int(array.max()) - base)
        if narrow.itemsize < array.itemsize:
            return np.subtract(array, base, out=np.empty(len(array), narrow), casting="unsafe"), base
    return np.ascontiguousarray(array), 0
