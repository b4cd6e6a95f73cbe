"""Defines the regions, labels and counters for Paraver's numbers, as the reader meets them.

A *burst* is a stretch in which a thread runs outside any call. It is named after the call that ends it. An argument
called `callers` is the hash by which the tokeniser identifies the callers of a record, or 0 for none.
"""

import re
import threading
from functools import cache
from typing import NamedTuple

from tracetune.readers.common.classify import activity_of
from tracetune.readers.paraver import extrae
from tracetune.readers.paraver.labels import Labels
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import COPY_ROLE, NOT_RECORDED, Activity, CounterMode, ThreadClock

NO_REGION = -1
UNNAMED_KERNEL = "[kernel]"
_MPI_BINDING = re.compile(r"p?mpi_", re.IGNORECASE)
_NUMBER = re.compile(rb"-?[0-9]+")
_FIELDS_BEFORE_EVENTS = 6  # 2:cpu:application:task:thread:time


class Frame(NamedTuple):
    """One level of a call stack. Either the function or the file and line may be unknown."""

    function: str = ""
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        if self.function and self.file:
            return f"{self.function} ({self.file}:{self.line})"
        return self.function or f"{self.file}:{self.line}"


class StateRegions(NamedTuple):
    activity: Activity
    region: int  # for the time in this state that no call covers, or NO_REGION
    burst_region: int  # for a burst that this state ends


class Naming:
    """Threads are read in parallel, so hold `lock` while calling anything here or changing the definitions."""

    def __init__(self, labels: Labels, caller_records: dict[int, bytes], definitions: Definitions) -> None:
        self.lock = threading.Lock()
        self.labels = labels
        self.definitions = definitions
        self._caller_records = caller_records
        self._frames = cache(self._parse_frames)

    def call_region(self, event_type: int, call_type: extrae.CallType, value: int, line_value: int) -> int:
        """Returns the region of a call. `line_value` is the value of the event that gives its source line."""
        file, line = self.labels.source_line(event_type + extrae.LINE_OF_FUNCTION, line_value)
        name = self._call_name(event_type, call_type, value)
        activity = activity_of(name) if call_type.is_switch else call_type.activity
        return self.definitions.region(name, activity, file=file, lines=(line, 0))

    def call_site_region(self, callers: int) -> int:
        """Returns the region that stands for the line from which a call was made, or NO_REGION.

        It is called "called from …", so that nobody takes it for the function itself or for a root of the program.
        """
        frames = self._frames(callers)
        if not frames:
            return NO_REGION
        caller = frames[0]
        return self.definitions.region(f"called from {caller}", file=caller.file, lines=(caller.line, 0))

    def burst_region(self, before: str, callers: int = 0) -> int:
        """Returns the region of a burst, with a name such as "compute before MPI_Send at halo.F90:71"."""
        frames = self._frames(callers)
        caller = frames[0] if frames else Frame()
        name = f"compute before {before}"
        if caller.file:
            name += f" at {caller.file}:{caller.line}"
        elif caller.function:
            name += f" in {caller.function}"
        return self.definitions.region(name, file=caller.file, lines=(caller.line, 0))

    def state_regions(self, state: int) -> StateRegions:
        activity = extrae.STATE_ACTIVITIES.get(state, Activity.OVERHEAD)
        if activity in (Activity.USEFUL, Activity.IDLE):
            return StateRegions(activity, NO_REGION, self.burst_region("idling"))
        name = self.labels.state_names.get(state, f"state {state}")
        if state == extrae.TRACING_DISABLED:
            name = NOT_RECORDED
        return StateRegions(activity, self.definitions.region(name, activity), self.burst_region(name))

    def stream_state_regions(self, state: int) -> StateRegions:
        """A stream works while it is running or copying. In any other state it only waits."""
        kernel = self.definitions.region(UNNAMED_KERNEL)
        if state == extrae.MEMORY_TRANSFER:
            copy = self.definitions.region(extrae.STATE_NAMES[state], Activity.DEVICE, role=COPY_ROLE)
            return StateRegions(Activity.DEVICE, copy, kernel)
        return StateRegions(Activity.USEFUL if state == extrae.RUNNING else Activity.IDLE, NO_REGION, kernel)

    def callers_label(self, callers: int) -> int:
        """Returns a label that lists the whole call stack, innermost first."""
        return self.definitions.label(" ← ".join(map(str, self._frames(callers))))

    def counter(self, event_type: int) -> int:
        name, description = self.labels.counter_name_and_description(event_type)
        # Paraver's values are whole numbers, so a clock that was exported in seconds is too coarse to serve as one.
        unit = "#" if name in tuple(ThreadClock) else ""
        return self.definitions.counter(name, CounterMode.CUMULATIVE, unit, description)

    def _call_name(self, event_type: int, call_type: extrae.CallType, value: int) -> str:
        if not call_type.named_by_value:
            return call_type.label
        if name := self.labels.function_name(event_type, value):
            return name
        if call_type.activity is Activity.MPI and value in extrae.MPI_NAMES:
            return extrae.MPI_NAMES[value]
        return f"{call_type.label} {value % 2**64}"

    def _parse_frames(self, callers: int) -> list[Frame]:
        """Returns the callers that could be resolved, innermost first, without the frames of MPI's own bindings."""
        record = self._caller_records.get(callers, b"")
        numbers = [int(field) for field in _NUMBER.findall(record)[_FIELDS_BEFORE_EVENTS:]]
        value_of_type = dict(zip(numbers[::2], numbers[1::2], strict=False))
        frames = []
        for level in range(1, extrae.CALLER_LEVELS):
            function_type = extrae.CALLER + level
            line_type = extrae.CALLER_LINE + level
            function = self.labels.function_name(function_type, value_of_type.get(function_type, 0))
            file, line = self.labels.source_line(line_type, value_of_type.get(line_type, 0))
            if file or (function and not _MPI_BINDING.match(function)):
                frames.append(Frame(function, file, line))
        return frames
