"""What is asked of a replay, and what it found."""

import ctypes
import enum
import mmap
from pathlib import Path
from typing import TypeVar

from tracetune.tuning.experiments.experiment import Check

HEADERS = Path(__file__).parent
MOST_VERSIONS = 64
MOST_ROUNDS = 16

_Layout = TypeVar("_Layout", bound=ctypes.Structure)


class Replayed(enum.IntEnum):
    """`enum verdict` of order.h."""

    UNAVAILABLE = 0
    SAME = 1
    DIFFERS = 2
    CRASHES = 3
    TAKES_TOO_LONG = 4
    USES_THE_SYSTEM = 5

    @property
    def text(self) -> str:
        """Completes the sentence "A replay of it …"."""
        return _TEXTS[self]

    @property
    def is_wrong(self) -> bool:
        """For a version whose reference could be replayed. If it is neither wrong nor the same, nothing is known."""
        return self in (Replayed.DIFFERS, Replayed.CRASHES, Replayed.TAKES_TOO_LONG)


_TEXTS = (
    "is not possible here",
    "gives the same results",
    "gives other results",
    "crashes",
    "does not end",
    "reads or writes files",
)


class Order(ctypes.Structure):
    """The same layout as `struct order` in order.h."""

    _fields_ = (
        ("versions", ctypes.c_int64),
        ("timed_rounds", ctypes.c_int64),
        ("runs_on_one_thread", ctypes.c_int64),
        ("tolerance", ctypes.c_double),
        ("absolute_tolerance", ctypes.c_double),
        ("limit_s", ctypes.c_double),
        ("is_done", ctypes.c_int64),
        ("verdicts", ctypes.c_int64 * MOST_VERSIONS),
        ("seconds", ctypes.c_double * MOST_ROUNDS * MOST_VERSIONS),
        ("spent_s", ctypes.c_double * MOST_VERSIONS),
    )

    def ask(self, versions: int, check: Check, call_s: float) -> None:
        """`call_s` is about how long the call takes."""
        self.versions = versions
        self.tolerance = check.tolerance
        self.absolute_tolerance = check.absolute_tolerance
        self.limit_s = 20 * call_s + 1


def shared_through(path: Path, layout: type[_Layout]) -> _Layout:
    """Makes a file of zeros that a program will map, and maps it here too."""
    with path.open("w+b") as file:
        file.truncate(ctypes.sizeof(layout))
        return layout.from_buffer(mmap.mmap(file.fileno(), 0))
