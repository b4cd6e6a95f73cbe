"""Arrays parked in a scratch file between the two phases of a conversion."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array


@dataclass(frozen=True)
class Spilled:
    file: Path
    offset: int
    dtype: str
    count: int

    def part(self, first: int, stop: int) -> "Spilled":
        return Spilled(self.file, self.offset + first * np.dtype(self.dtype).itemsize, self.dtype, stop - first)

    def load(self) -> Array:
        return np.fromfile(self.file, self.dtype, self.count, offset=self.offset)


class Spill:
    def __init__(self, file: Path) -> None:
        self._path = file
        self._file = file.open("wb")

    def put(self, array: Array) -> Spilled:
        spilled = Spilled(self._path, self._file.tell(), array.dtype.str, len(array))
        self._file.write(np.ascontiguousarray(array).data)
        return spilled

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()
