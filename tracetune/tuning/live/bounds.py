"""What holds a program back, and what that judgement rests on."""

import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tracetune.basics.units import Unit, show
from tracetune.recorder.building import Run, built_once, c_compiler
from tracetune.tuning.live.monitor import Sample

COMPUTE, MEMORY, IO = "compute-bound", "memory-bound", "I/O-bound"
_LINE_BYTES = 64
_BUSY, _SLEEPS_A_SECOND = 0.5, 2
_USUAL_CACHE = 32 << 20


@dataclass(frozen=True)
class Ceilings:
    """Of one core, in a second."""

    instructions: float
    bytes: float


@cache
def ceilings() -> Ceilings:
    """Measured once on each machine."""
    source = Path(__file__).with_name("ceilings.c")

    def measure(run: Run, target: Path) -> None:
        run([c_compiler(), "-O2", source, "-o", "ceilings"])
        target.write_bytes(subprocess.run([target.with_name("ceilings")], capture_output=True, check=True).stdout)

    processor = re.findall("model name.*", Path("/proc/cpuinfo").read_text())
    return Ceilings(
        *map(float, built_once("ceilings", ".txt", (source.read_bytes(), processor), measure).read_text().split())
    )


def classify(first: Sample, last: Sample, roof: Ceilings | None) -> tuple[str, str]:
    """The class between two samples, and its grounds."""
    seconds, cpu = last.at_s - first.at_s, last.cpu_s - first.cpu_s
    if cpu < _BUSY * seconds and (
        cpu < _BUSY * seconds / 5 or last.sleeps - first.sleeps >= _SLEEPS_A_SECOND * seconds
    ):
        moved = show((last.io_bytes - first.io_bytes) / seconds, Unit.BYTES)
        return IO, f"it waits for {1 - cpu / seconds:.0%} of the time, and reads and writes {moved}/s"
    cycles, instructions, misses = [b - a for a, b in zip(first.counts, last.counts, strict=False)] or (0, 0, 0)
    if roof and cycles and instructions:
        intensity, ridge = instructions / max(misses * _LINE_BYTES, 1), roof.instructions / roof.bytes
        reached = instructions / max(cpu, 1e-3) / min(roof.instructions, intensity * roof.bytes)
        return MEMORY if intensity < ridge else COMPUTE, (
            f"on the roofline it runs {intensity:.3g} instructions for each byte from memory, where the ridge is at "
            f"{ridge:.3g}; it reaches {reached:.0%} of its ceiling, at an IPC of {instructions / cycles:.2f}"
        )
    size = largest_cache()
    return MEMORY if last.memory > 2 * size else COMPUTE, (
        f"a guess, for lack of counters: it keeps {cpu / seconds:.1f} cores busy, and holds "
        f"{show(last.memory, Unit.BYTES)} against a cache of {show(size, Unit.BYTES)}"
    )


@cache
def largest_cache() -> int:
    sizes = [file.read_text().strip() for file in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")]
    return max((int(each[:-1]) << 10 for each in sizes if each.endswith("K")), default=_USUAL_CACHE)
