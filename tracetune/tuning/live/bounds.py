"""Judges whether a running program is bound by computing, by memory or by I/O, and says on what grounds."""

import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.units import Unit, show
from tracetune.recorder.building import Run, built_once, c_compiler
from tracetune.tuning.live.monitor import Sample
from tracetune.tuning.remedies.remedy import Bound

_CACHE_LINE_BYTES = 64
_USUAL_CACHE_BYTES = 32 << 20
_BUSY_SHARE = 0.5  # of the time, on a core
_IDLE_SHARE = 0.1
_FEWEST_SLEEPS_A_SECOND = 2
_SHORTEST_CPU_S = 1e-3


@dataclass(frozen=True)
class Ceilings:
    """The most that one core can do in a second: the two roofs of the roofline model."""

    instructions: float
    bytes: float  # read from memory


class Classification(NamedTuple):
    bound: Bound
    grounds: str


@cache
def ceilings() -> Ceilings:
    """Returns this machine's ceilings. They are measured once, and then cached for its processors."""
    source = Path(__file__).with_name("ceilings.c")

    def measure(run: Run, target: Path) -> None:
        run([c_compiler(), "-O2", source, "-o", "ceilings"])
        result = subprocess.run([target.with_name("ceilings")], capture_output=True, check=True)
        target.write_bytes(result.stdout)

    processors = re.findall("model name.*", Path("/proc/cpuinfo").read_text())
    measured = built_once("ceilings", ".txt", (source.read_bytes(), processors), measure)
    instructions, memory_bytes = measured.read_text().split()
    return Ceilings(float(instructions), float(memory_bytes))


def classify(first: Sample, last: Sample, roof: Ceilings | None) -> Classification:
    """Classifies the program between two samples. Without a roof and hardware counters, it has to guess."""
    return _by_waiting(first, last) or _by_roofline(first, last, roof) or _by_memory_size(first, last)


def _by_waiting(first: Sample, last: Sample) -> Classification | None:
    seconds = last.at_s - first.at_s
    busy_share = (last.cpu_s - first.cpu_s) / seconds
    # A program may also be off its core because others crowd it out. So it must be nearly idle, or ask to sleep.
    sleeps_often = last.sleeps - first.sleeps >= _FEWEST_SLEEPS_A_SECOND * seconds
    is_waiting = busy_share < _IDLE_SHARE or (busy_share < _BUSY_SHARE and sleeps_often)
    if not is_waiting:
        return None
    io_rate = show((last.io_bytes - first.io_bytes) / seconds, Unit.BYTES)
    return Classification(Bound.IO, f"it waits for {1 - busy_share:.0%} of the time, and reads and writes {io_rate}/s")


def _by_roofline(first: Sample, last: Sample, roof: Ceilings | None) -> Classification | None:
    if not (roof and first.counts and last.counts):
        return None
    cycles, instructions, misses = (after - before for before, after in zip(first.counts, last.counts, strict=True))
    if not (cycles and instructions):
        return None
    intensity = instructions / max(misses * _CACHE_LINE_BYTES, 1)
    ridge = roof.instructions / roof.bytes
    ceiling = min(roof.instructions, intensity * roof.bytes)
    instruction_rate = instructions / max(last.cpu_s - first.cpu_s, _SHORTEST_CPU_S)
    grounds = (
        f"on the roofline it runs {intensity:.3g} instructions for each byte from memory, where the ridge is at "
        f"{ridge:.3g}; it reaches {instruction_rate / ceiling:.0%} of its ceiling, "
        f"at an IPC of {instructions / cycles:.2f}"
    )
    return Classification(Bound.MEMORY if intensity < ridge else Bound.COMPUTE, grounds)


def _by_memory_size(first: Sample, last: Sample) -> Classification:
    busy_cores = (last.cpu_s - first.cpu_s) / (last.at_s - first.at_s)
    cache_bytes = _largest_cache_bytes()
    grounds = (
        f"a guess, for lack of counters: it keeps {busy_cores:.1f} cores busy, and holds "
        f"{show(last.memory, Unit.BYTES)} against a cache of {show(cache_bytes, Unit.BYTES)}"
    )
    return Classification(Bound.MEMORY if last.memory > 2 * cache_bytes else Bound.COMPUTE, grounds)


@cache
def _largest_cache_bytes() -> int:
    sizes = []
    for file in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
        text = file.read_text().strip()
        if text.endswith("K"):
            sizes.append(int(text.removesuffix("K")) * 1024)
    return max(sizes, default=_USUAL_CACHE_BYTES)
