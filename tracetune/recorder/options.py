"""What to record, and the environment that tells the run-time."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tracetune.basics.errors import UsageError, unknown_name

_HARDWARE = ("cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses")
_SOFTWARE = {"task-clock": 1, "minor-faults": 5, "major-faults": 6}
# perf's type and config
COUNTERS = {name: (0, config) for config, name in enumerate(_HARDWARE)} | {
    name: (1, config) for name, config in _SOFTWARE.items()
}
_RAW = re.compile("r([0-9a-fA-F]{1,16})")
_MOST_COUNTERS = 16


@dataclass(frozen=True)
class Options:
    rate: int = 250  # samples in a second of CPU time
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    throttle: bool = True
    counters: tuple[str, ...] = (*_HARDWARE, "task-clock")
    buffer_mb: float = 4.0

    def __post_init__(self) -> None:
        if not 0 <= self.rate <= 10_000:
            raise UsageError("the rate must lie between 0 and 10,000 samples a second")
        if not 0.01 <= self.buffer_mb <= 4096:
            raise UsageError("the buffer must have between 0.01 and 4,096 MB")
        if len(self.counters) > _MOST_COUNTERS:
            raise UsageError(f"at most {_MOST_COUNTERS} counters can be recorded")
        for name in self.counters:
            if name not in COUNTERS and not _RAW.fullmatch(name):
                raise unknown_name("counter", name, COUNTERS)

    def variables(
        self, folder: Path, runtime: Path, mpi: Mapping[str, Path], environment: Mapping[str, str]
    ) -> dict[str, str]:
        events = [COUNTERS.get(name) or (4, int(name[1:], 16)) for name in self.counters]
        # The loader splits LD_PRELOAD at spaces, but not the search path.
        by_name = " " in str(runtime)

        def added(name: str, value: str) -> dict[str, str]:
            return {name: os.pathsep.join(filter(None, [environment.get(name), value]))}

        return {
            **added("LD_PRELOAD", runtime.name if by_name else str(runtime)),
            **(added("LD_LIBRARY_PATH", str(runtime.parent)) if by_name else {}),
            **added("ASAN_OPTIONS", "verify_asan_link_order=0"),
            **{f"TRACETUNE_{kind}": library.name if by_name else str(library) for kind, library in mpi.items()},
            "TRACETUNE_RECORDING": str(folder.absolute()),
            "TRACETUNE_SAMPLING_HZ": str(self.rate),
            "TRACETUNE_INCLUDE": "\n".join(self.include),
            "TRACETUNE_EXCLUDE": "\n".join(self.exclude),
            "TRACETUNE_THROTTLE": str(int(self.throttle)),
            "TRACETUNE_COUNTERS": " ".join(f"{kind}:{config}" for kind, config in events),
            "TRACETUNE_BUFFER_BYTES": str(int(self.buffer_mb * 256 + 1) * 4096),
        }
