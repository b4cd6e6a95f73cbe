"""Turns the progress of each step of a task into that of the whole, and into the time that is left."""

import math
import time
from collections.abc import Callable

ANALYSING = "Analysing"
# How much of an opening is usually done at the end of each step, on large traces. A step begins where the last ended.
_DONE_AFTER = {
    "Reading": 0.0,
    "Reading definitions": 0.02,
    "Reading records": 0.38,
    "Reading events": 0.5,
    "Nesting calls": 0.55,
    "Building call paths": 0.62,
    "Merging call trees": 0.64,
    "Writing the store": 0.72,
    "Summarising": 0.84,
    "Matching messages": 0.86,
    ANALYSING: 1.0,
}
_LEAST_DONE = 0.05  # before that, and in the first second, an estimate would be a guess
_LEAST_SECONDS = 1.0


class Forecast:
    """Any other step, such as writing an export, is taken for a task of its own."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.done = 0.0
        self._clock = clock
        self._step = ""
        self._began = clock()
        self._done_before_step = 0.0

    def note(self, step: str, fraction: float) -> None:
        if step != self._step:
            if step not in _DONE_AFTER or self._step not in _DONE_AFTER:
                self._began = self._clock()
                self.done = 0.0
            self._step = step
            self._done_before_step = self.done
        room = max(_DONE_AFTER.get(step, 1.0) - self._done_before_step, 0.0)
        self.done = max(self.done, self._done_before_step + room * fraction)

    def time_left(self) -> str:
        """Such as "about 20 s left", or nothing."""
        elapsed = self._clock() - self._began
        if self.done < _LEAST_DONE or elapsed < _LEAST_SECONDS:
            return ""
        seconds = math.ceil(elapsed * (1 - self.done) / self.done)
        if seconds > 90:
            return f"about {round(seconds / 60)} min left"
        return f"about {5 * round(seconds / 5) if seconds > 10 else max(seconds, 1)} s left"
