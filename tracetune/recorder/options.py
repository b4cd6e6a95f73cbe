"""What to record, and the environment variables that tell the run-time so."""

import re
from dataclasses import dataclass

from tracetune.basics.errors import UsageError, unknown_name

# Each counter's type and config, as perf_event_open(2) has them.
_HARDWARE = 0
_SOFTWARE = 1
_RAW = 4
COUNTERS = {
    "cycles": (_HARDWARE, 0),
    "instructions": (_HARDWARE, 1),
    "cache-references": (_HARDWARE, 2),
    "cache-misses": (_HARDWARE, 3),
    "branches": (_HARDWARE, 4),
    "branch-misses": (_HARDWARE, 5),
    "task-clock": (_SOFTWARE, 1),
    "minor-faults": (_SOFTWARE, 5),
    "major-faults": (_SOFTWARE, 6),
}
_HARDWARE_COUNTERS = [name for name, (kind, _) in COUNTERS.items() if kind == _HARDWARE]
_RAW_COUNTER = re.compile("r[0-9a-fA-F]{1,16}")
_MOST_COUNTERS = 16  # As in runtime/runtime.h.

_PAGE_BYTES = 4096
_PAGES_PER_MB = 256


@dataclass(frozen=True)
class Options:
    rate: int = 250  # Samples in a second of CPU time.
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    throttle: bool = True
    counters: tuple[str, ...] = (*_HARDWARE_COUNTERS, "task-clock")
    buffer_mb: float = 4.0

    def __post_init__(self) -> None:
        if not 0 <= self.rate <= 10_000:
            raise UsageError("the rate must lie between 0 and 10,000 samples a second")
        if not 0.01 <= self.buffer_mb <= 4096:
            raise UsageError("the buffer must have between 0.01 and 4,096 MB")
        if len(self.counters) > _MOST_COUNTERS:
            raise UsageError(f"at most {_MOST_COUNTERS} counters can be recorded")
        for name in self.counters:
            if name not in COUNTERS and not _RAW_COUNTER.fullmatch(name):
                raise unknown_name("counter", name, COUNTERS)

    def variables(self) -> dict[str, str]:
        """Returns these options as `read_settings` in runtime/startup.c expects them."""
        buffer_pages = int(self.buffer_mb * _PAGES_PER_MB + 1)
        return {
            "TRACETUNE_SAMPLING_HZ": str(self.rate),
            "TRACETUNE_INCLUDE": "\n".join(self.include),
            "TRACETUNE_EXCLUDE": "\n".join(self.exclude),
            "TRACETUNE_THROTTLE": "1" if self.throttle else "0",
            "TRACETUNE_COUNTERS": " ".join(_perf_event(name) for name in self.counters),
            "TRACETUNE_BUFFER_BYTES": str(buffer_pages * _PAGE_BYTES),
        }


def _perf_event(name: str) -> str:
    """Returns "TYPE:CONFIG" for a counter's name, or for rHEX."""
    kind, config = COUNTERS[name] if name in COUNTERS else (_RAW, int(name[1:], 16))
    return f"{kind}:{config}"
