"""The facts of this machine that constraints, models and generators can use by name."""

import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

_CACHES = Path("/sys/devices/system/cpu/cpu0/cache")
# Where the system does not tell, these are small enough for any recent processor.
_USUAL = {"l1_bytes": 32 << 10, "l2_bytes": 256 << 10, "l3_bytes": 2 << 20, "cache_line_bytes": 64}
_BYTES_IN = {"K": 1 << 10, "M": 1 << 20}


@cache
def machine_facts() -> dict[str, int]:
    vector_bytes, vector_registers = _vectors()
    vectors = {"vector_bytes": vector_bytes, "vector_registers": vector_registers}
    return _USUAL | _caches() | vectors | {"cores": len(os.sched_getaffinity(0))}


def _caches() -> dict[str, int]:
    facts = {}
    for folder in _CACHES.glob("index*"):
        with suppress(OSError, KeyError, ValueError):
            kind, level, size, line = (
                (folder / name).read_text().strip() for name in ("type", "level", "size", "coherency_line_size")
            )
            if kind != "Instruction" and f"l{level}_bytes" in _USUAL:
                facts[f"l{level}_bytes"] = int(size[:-1]) * _BYTES_IN[size[-1]]
                facts["cache_line_bytes"] = int(line)
    return facts


def _vectors() -> tuple[int, int]:
    """The widest that `-march=native` can use, and how many registers it has of those."""
    if platform.machine() != "x86_64":
        return 16, 32
    abilities = Path("/proc/cpuinfo").read_text().split()
    if "avx512f" in abilities:
        return 64, 32
    return (32 if "avx" in abilities else 16), 16
