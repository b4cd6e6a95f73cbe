"""Regions and labels for Paraver's numbers, defined as they are met."""

import re
import threading
from functools import cache

from tracetune.readers.paraver import extrae
from tracetune.readers.paraver.labels import Labels
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import Activity, CounterMode

_MPI_BINDING = re.compile(r"p?mpi_", re.IGNORECASE)

Frame = tuple[str, str, int]  # function, file, line


class Naming:
    def __init__(self, labels: Labels, callers: dict[int, bytes], definitions: Definitions) -> None:
        self.lock = threading.Lock()  # for whoever defines anything, since threads are read in parallel
        self.labels = labels
        self.definitions = definitions
        self._caller_lines = callers
        self.frames = cache(self._frames)

    def call(self, kind: int, value: int, line_value: int) -> int:
        call_type, labels = extrae.CALL_TYPES[kind], self.labels
        name = call_type.label
        if call_type.named_by_value:
            standard = extrae.MPI_NAMES.get(value) if call_type.activity is Activity.MPI else None
            name = labels.function(kind, value) or standard or f"{call_type.label} {value}"
        file, line = labels.source_line(kind + extrae.LINE_OF_FUNCTION, line_value)
        return self.definitions.region(name, call_type.activity, file=file, lines=(line, 0))

    def site(self, callers: int) -> int:
        """The region that stands for the calling line, or -1. Its name says that it is no root of anything."""
        if not (frames := self.frames(callers)):
            return -1
        return self.definitions.region(f"called from {_text(frames[0])}", file=frames[0][1], lines=(frames[0][2], 0))

    def burst(self, before: str, callers: int = 0) -> int:
        _, file, line = frame = (self.frames(callers) or [("", "", 0)])[0]
        where = f" at {file}:{line}" if file else f" in {frame[0]}" if frame[0] else ""
        return self.definitions.region(f"compute before {before}{where}", file=file, lines=(line, 0))

    def state(self, state: int) -> tuple[Activity, int, int]:
        """Its activity, its region (-1 for none), and the region of a burst that it ends."""
        activity, name = (
            extrae.STATE_ACTIVITIES.get(state, Activity.OVERHEAD),
            self.labels.states.get(state, f"state {state}"),
        )
        if activity in (Activity.USEFUL, Activity.IDLE):
            return activity, -1, self.burst("idling")
        return activity, self.definitions.region(name, activity), self.burst(name)

    def callers_label(self, callers: int) -> int:
        return self.definitions.label(" ← ".join(map(_text, self.frames(callers))))

    def counter(self, kind: int) -> int:
        name, description = self.labels.counter(kind)
        return self.definitions.counter(name, CounterMode.CUMULATIVE, description=description)

    def _frames(self, callers: int) -> list[Frame]:
        """Those that could be resolved, innermost first."""
        numbers = [int(field) for field in re.findall(rb"-?[0-9]+", self._caller_lines.get(callers, b""))[6:]]
        values, frames = dict(zip(numbers[::2], numbers[1::2], strict=False)), []
        for level in range(1, extrae.CALLER_LEVELS):
            function = self.labels.function(extrae.CALLER + level, values.get(extrae.CALLER + level, 0))
            file, line = self.labels.source_line(extrae.CALLER_LINE + level, values.get(extrae.CALLER_LINE + level, 0))
            if file or (function and not _MPI_BINDING.match(function)):
                frames.append((function, file, line))
        return frames


def _text(frame: Frame) -> str:
    function, file, line = frame
    return f"{function} ({file}:{line})" if function and file else function or f"{file}:{line}"
