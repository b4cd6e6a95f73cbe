"""The memory that tracetune shares with a program which calls its kernel through `tracetune_live.h`."""

import ctypes
from pathlib import Path

_REMEMBERED_CALLS = 64
_PATH_BYTES = 4096
_TEXT_BYTES = 512


class Link(ctypes.Structure):
    """The same layout as `struct tracetune_link` in that header.

    Swaps are numbered from 1. tracetune asks for one by raising `wanted`, and the program answers, just before its
    next call of the kernel, by setting `active` to the same number.
    """

    _fields_ = (
        ("wanted", ctypes.c_int64),
        ("active", ctypes.c_int64),
        ("failed", ctypes.c_int64),  # the number of the latest swap that failed, or 0
        ("calls", ctypes.c_int64),  # of the kernel, so far
        ("calls_at_swap", ctypes.c_int64),
        ("progress", ctypes.c_double),  # the share of the run that is done, or 0 if the program does not say
        ("kernel_seconds", ctypes.c_double),  # of all calls together
        ("seconds", ctypes.c_double * _REMEMBERED_CALLS),  # of each of the latest calls, as a ring
        ("library", ctypes.c_char * _PATH_BYTES),  # to load; empty for the program's own kernel
        ("variable", ctypes.c_char * _TEXT_BYTES),  # see `require_variable`
        ("problem", ctypes.c_char * _TEXT_BYTES),  # why a swap failed
        ("can_compare", ctypes.c_int64),
        ("compare_wanted", ctypes.c_int64),  # comparisons are numbered like swaps
        ("compare_begun", ctypes.c_int64),
        ("comparer", ctypes.c_char * _PATH_BYTES),  # the library that compares
    )

    def ask_to_compare(self, library: Path, comparer: Path) -> None:
        self.library = bytes(library)
        self.comparer = bytes(comparer)
        self.problem = b""
        self.compare_wanted: int = self.compare_wanted + 1

    def ask_for(self, library: Path | None) -> None:
        """Asks the program to call the kernel in this library from now on, or with None its own."""
        self.library = bytes(library) if library else b""
        self.wanted: int = self.wanted + 1

    def require_variable(self, name: str) -> None:
        """Makes a swap fail unless the program exports this global, of which a library would else use its own copy."""
        self.variable = name.encode()[: _TEXT_BYTES - 1]

    def is_swap_pending(self) -> bool:
        return bool(self.active != self.wanted)

    def calls_since_swap(self) -> list[float]:
        """Returns the seconds of the latest calls of the kernel that was last asked for, the oldest first."""
        if self.is_swap_pending():
            return []
        calls = self.calls
        # The oldest slot of the ring is left out, since the program may be overwriting it.
        first = max(self.calls_at_swap, calls - _REMEMBERED_CALLS + 1)
        return [self.seconds[call % _REMEMBERED_CALLS] for call in range(first, calls)]
