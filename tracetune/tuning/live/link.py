"""The memory that is shared with a program which uses tracetune_live.h."""

import ctypes
import mmap
from pathlib import Path

_REMEMBERED = 64


class Link(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("wanted", "active", "failed", "calls", "calls_at_swap")),
        ("progress", ctypes.c_double),
        ("kernel_seconds", ctypes.c_double),
        ("seconds", ctypes.c_double * _REMEMBERED),
        ("library", ctypes.c_char * 4096),
        *((name, ctypes.c_char * 512) for name in ("variable", "problem")),
    )

    @classmethod
    def create(cls, path: Path) -> "Link":
        path.write_bytes(bytes(ctypes.sizeof(cls)))
        with path.open("r+b") as file:
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))

    def ask_for(self, library: Path | None) -> None:
        self.library = bytes(library) if library else b""
        self.wanted: int = self.wanted + 1

    def since_swap(self) -> list[float]:
        """The seconds of the latest calls of the kernel that was last asked for."""
        if self.active != self.wanted:
            return []
        calls = self.calls
        return [
            self.seconds[each % _REMEMBERED] for each in range(max(self.calls_at_swap, calls - _REMEMBERED + 1), calls)
        ]
