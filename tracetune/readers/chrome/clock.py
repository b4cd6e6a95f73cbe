"""Turns the times of events, which are in microseconds, into nanoseconds."""

from decimal import Decimal
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array

LARGEST_NUMBER = 2**62  # leaves room to add two of them in 64 bits
NANOSECONDS_PER_MICROSECOND = 1000


class Clock:
    def __init__(self) -> None:
        self.rounding_ns = NANOSECONDS_PER_MICROSECOND  # the largest unit of which all times are multiples
        self.extents: list[list[int]] = []  # the first and the last time of each document
        self._file_properties: dict[str, Any] = {}

    def begin_document(self, properties: dict[str, Any]) -> None:
        self._file_properties = properties
        self.extents.append([LARGEST_NUMBER, -LARGEST_NUMBER])

    def can_take(self, since_base: Array) -> bool:
        base_time = self._file_properties.get("baseTimeNanoseconds", 0)
        return type(base_time) is int and abs(base_time) + int(since_base.max(initial=0)) <= LARGEST_NUMBER

    def times(self, since_base: Array) -> Array:
        """As `time`, for nanoseconds that it `can_take`."""
        while np.any(since_base % self.rounding_ns):
            self.rounding_ns //= 10
        nanoseconds: Array = since_base + self._file_properties.get("baseTimeNanoseconds", 0)
        first, last = self.extents[-1]
        self.extents[-1] = [int(nanoseconds.min(initial=first)), int(nanoseconds.max(initial=last))]
        return nanoseconds

    def time(self, event: dict[str, Any], duration: Any = 0) -> int:
        """Returns the event's time plus a duration, in nanoseconds. Either may be an integer, a Decimal or a string."""
        start = event["ts"]
        if not (type(start) is int and type(duration) is int):
            start = Decimal(start)
            duration = Decimal(duration)
        base_time = int(self._file_properties.get("baseTimeNanoseconds", 0))
        since_base = round((start + duration) * NANOSECONDS_PER_MICROSECOND)
        nanoseconds: int = base_time + since_base
        if duration < 0 or abs(nanoseconds) > LARGEST_NUMBER:
            raise ValueError
        if since_base % self.rounding_ns:
            self.rounding_ns = next(unit for unit in (100, 10, 1) if since_base % unit == 0)
        extent = self.extents[-1]
        if nanoseconds < extent[0]:
            extent[0] = nanoseconds
        if nanoseconds > extent[1]:
            extent[1] = nanoseconds
        return nanoseconds


def thread_nanoseconds(microseconds: Any) -> int | None:
    """A time of the thread's own clock. An unsound one is None, which leaves the rest of its event usable."""
    if type(microseconds) in (int, Decimal) and 0 <= microseconds < LARGEST_NUMBER // NANOSECONDS_PER_MICROSECOND:
        return round(Decimal(microseconds) * NANOSECONDS_PER_MICROSECOND)
    return None
