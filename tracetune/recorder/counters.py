"""The counters that can be asked for by name, and the events of perf_event_open(2) that count them."""

import re
from collections.abc import Sequence
from pathlib import Path

# Each counter's type and config.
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
HARDWARE_COUNTERS = [name for name, (kind, _) in COUNTERS.items() if kind == _HARDWARE]
RAW_COUNTER = re.compile("r[0-9a-fA-F]{1,16}")

# The two counters of a ratio form a group. One group of all would never run on a processor with too few registers.
_LEADER_OF = {"instructions": "cycles", "cache-misses": "cache-references", "branch-misses": "branches"}
_UNIT_SHIFT = 32  # A hardware event's config has the type of its kind of core above this bit.


def perf_events(names: Sequence[str], devices: Path = Path("/sys/bus/event_source/devices")) -> str:
    """Returns the list of events that runtime/perf.c reads."""
    follower_of = {_LEADER_OF[name]: name for name in names if _LEADER_OF.get(name) in names}
    core_types = _kinds_of_core(devices)
    events = []
    for name in names:
        if name in follower_of.values():
            continue
        group = [name, follower_of[name]] if name in follower_of else [name]
        for core_type in core_types if name in HARDWARE_COUNTERS else [0]:
            for position, member in enumerate(group):
                kind, config = COUNTERS[member] if member in COUNTERS else (_RAW, int(member[1:], 16))
                events.append(f"{names.index(member)}:{kind}:{config | core_type << _UNIT_SHIFT}:{position}")
    return " ".join(events)


def _kinds_of_core(devices: Path) -> list[int]:
    """On a hybrid processor, an event counts on one kind of core only. Each kind is a device that lists its cores."""
    types = sorted(int(cores.with_name("type").read_text()) for cores in devices.glob("*/cpus"))
    return types if len(types) > 1 else [0]
