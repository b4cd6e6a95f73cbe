"""Reads a thread's spilled pieces back in the order of time, although the file may have its records in any order."""

from collections.abc import Callable

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.common.rows import END_OF_TIME
from tracetune.readers.paraver.blocks import Piece


class TimeOrderedRows:
    """Hands out the rows of some pieces by time, which is their first column.

    A row is held in memory only while a piece that is still on disk may have an earlier one. So a file that is nearly
    sorted needs little memory.
    """

    def __init__(self, pieces: list[Piece], load_piece: Callable[[Piece], Array], width: int) -> None:
        self._pieces = pieces
        self._load_piece = load_piece
        self._next_piece = 0
        # For each piece, the earliest time in it or in any later piece.
        earliest_times = [*(piece.earliest_time for piece in pieces), END_OF_TIME]
        self._earliest_from = np.minimum.accumulate(earliest_times[::-1])[::-1]
        self.loaded = np.zeros((0, width), np.int64)  # the rows that have not been taken yet, sorted by time

    @property
    def complete_before(self) -> int:
        """All rows before this time have been loaded. It is END_OF_TIME once no piece is left."""
        return int(self._earliest_from[self._next_piece])

    def load_rows(self, count: int) -> None:
        """Loads pieces until at least this many more rows are in memory, or no piece is left."""
        new_pieces = []
        while count > 0 and self._next_piece < len(self._pieces):
            new_pieces.append(self._load_next_piece())
            count -= len(new_pieces[-1])
        self._merge(new_pieces)

    def load_until(self, time: int) -> None:
        """Loads pieces until all rows before this time are in memory."""
        new_pieces = []
        while self.complete_before < time:
            new_pieces.append(self._load_next_piece())
        self._merge(new_pieces)

    def take_before(self, time: int) -> Array:
        """Removes and returns the loaded rows that are earlier than this time."""
        count = np.searchsorted(self.loaded[:, 0], time)
        taken = self.loaded[:count]
        self.loaded = self.loaded[count:]
        return taken

    def _load_next_piece(self) -> Array:
        piece = self._pieces[self._next_piece]
        self._next_piece += 1
        return self._load_piece(piece)

    def _merge(self, new_pieces: list[Array]) -> None:
        rows = np.concatenate([self.loaded, *new_pieces])
        time = rows[:, 0]
        is_sorted = np.all(time[1:] >= time[:-1])
        self.loaded = rows if is_sorted else rows.take(np.argsort(time, kind="stable"), axis=0)
