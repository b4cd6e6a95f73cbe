"""Describes this machine's processor, as Linux tells of it."""

import os
import platform
from pathlib import Path
from typing import Any

# The first of these features that a processor has gives the width of its vectors.
_VECTOR_BITS = (("avx512f", 512), ("avx", 256), ("sse2", 128), ("asimd", 128))
_UNITS = {"K": 1 << 10, "M": 1 << 20}


def describe_processor(root: Path = Path("/")) -> dict[str, Any]:
    """Returns a value for each column of the table `Processors`. `root` is the folder that holds proc and sys."""
    fields: dict[str, str] = {}
    for line in _text_of(root / "proc/cpuinfo").splitlines():
        name, _, value = line.partition(":")
        fields.setdefault(name.strip(), value.strip())
    allowed = os.sched_getaffinity(0)
    caches = _cache_bytes(root / f"sys/devices/system/cpu/cpu{min(allowed)}/cache")
    return {
        "name": _name(fields),
        "architecture": platform.machine(),
        "vector_bits": _vector_bits(fields, root),
        "cores": len(allowed),
        "first_cache_bytes": caches.get(1, 0),
        "second_cache_bytes": caches.get(2, 0),
        "last_cache_bytes": caches[max(caches)] if caches else 0,
    }


def scalable_vector_bits(root: Path = Path("/")) -> int:
    """The length of SVE's vectors, or 0."""
    length = _text_of(root / "proc/sys/abi/sve_default_vector_length")
    return 8 * int(length) if length.isdigit() else 0


def _name(fields: dict[str, str]) -> str:
    if "CPU part" in fields:
        return f"Arm processor {fields['CPU part']} of maker {fields.get('CPU implementer', 'unknown')}"
    return fields.get("model name", "")


def _vector_bits(fields: dict[str, str], root: Path) -> int:
    features = fields.get("flags", fields.get("Features", "")).split()
    if "sve" in features and (bits := scalable_vector_bits(root)):
        return bits
    return next((bits for feature, bits in _VECTOR_BITS if feature in features), 0)


def _cache_bytes(folder: Path) -> dict[int, int]:
    """The sizes of the caches for data, by their level."""
    sizes = {}
    for cache in folder.glob("index*"):
        level = _text_of(cache / "level")
        size = _text_of(cache / "size")
        if _text_of(cache / "type") != "Instruction" and level.isdigit() and size[:-1].isdigit():
            sizes[int(level)] = int(size[:-1]) * _UNITS.get(size[-1], 0)
    return sizes


def _text_of(path: Path) -> str:
    """Containers and virtual machines leave some of these files out."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
