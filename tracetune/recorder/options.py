"""What to record, and the environment variables that tell the run-time so."""

import time
from dataclasses import dataclass

from tracetune.basics.errors import UsageError, unknown_name
from tracetune.recorder.counters import COUNTERS, HARDWARE_COUNTERS, RAW_COUNTER, perf_events

_MOST_COUNTERS = 16  # As in runtime/thread.h.
_PAGE_BYTES = 4096
_PAGES_PER_MB = 256
_BUFFERS_IN_LIMIT = 8
_LONGEST_S = 1e9


@dataclass(frozen=True)
class Options:
    rate: int = 250  # Samples in a second of CPU time.
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    throttle: bool = True
    counters: tuple[str, ...] = (*HARDWARE_COUNTERS, "task-clock")
    buffer_mb: float = 4.0
    trace: tuple[str, ...] = ()  # The functions that get probes.
    delay_s: float = 0.0
    duration_s: float | None = None
    paused: bool = False  # Until the program starts the recording.
    max_size_mb: float = 4096.0  # Of each process's raw files. 0 is no limit.

    def __post_init__(self) -> None:
        if not 0 <= self.rate <= 10_000:
            raise UsageError("the rate must lie between 0 and 10,000 samples a second")
        if not 0.01 <= self.buffer_mb <= 4096:
            raise UsageError("the buffer must have between 0.01 and 4,096 MB")
        if len(self.counters) > _MOST_COUNTERS:
            raise UsageError(f"at most {_MOST_COUNTERS} counters can be recorded")
        for name in self.counters:
            if name not in COUNTERS and not RAW_COUNTER.fullmatch(name):
                raise unknown_name("counter", name, COUNTERS)
        if not 0 <= self.delay_s < _LONGEST_S:
            raise UsageError("the delay must be a number of seconds, from 0 on")
        if self.duration_s is not None and not 0 < self.duration_s < _LONGEST_S:
            raise UsageError("the duration must be a number of seconds above 0")
        if self.max_size_mb != 0 and not 0.1 <= self.max_size_mb < 2**40:
            raise UsageError("the largest size must be at least 0.1 MB, or 0 for no limit")

    def variables(self) -> dict[str, str]:
        """Returns these options as runtime/startup.c and runtime/pausing.c expect them. The delay begins now."""
        buffer_mb = self.buffer_mb
        if self.max_size_mb:
            buffer_mb = min(buffer_mb, self.max_size_mb / _BUFFERS_IN_LIMIT)
        start_ns = time.time_ns() + round(self.delay_s * 1e9)
        return {
            "TRACETUNE_SAMPLING_HZ": str(self.rate),
            "TRACETUNE_INCLUDE": "\n".join(self.include),
            "TRACETUNE_EXCLUDE": "\n".join(self.exclude),
            "TRACETUNE_THROTTLE": "1" if self.throttle else "0",
            "TRACETUNE_COUNTERS": perf_events(self.counters),
            "TRACETUNE_BUFFER_BYTES": str(int(buffer_mb * _PAGES_PER_MB + 1) * _PAGE_BYTES),
            "TRACETUNE_MOST_BYTES": str(int(self.max_size_mb * 2**20)),
            "TRACETUNE_START_NS": str(start_ns if self.delay_s else 0),
            "TRACETUNE_STOP_NS": str(start_ns + round(self.duration_s * 1e9) if self.duration_s else 0),
            "TRACETUNE_PAUSED": "1" if self.paused else "0",
        }
