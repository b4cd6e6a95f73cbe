"""How much of the machine parallel work may take."""

import os

from tracetune.basics.errors import UsageError


def worker_count() -> int:
    """All the cores that this process may use, unless TRACETUNE_THREADS says otherwise."""
    if wanted := os.environ.get("TRACETUNE_THREADS"):
        if not wanted.isdecimal() or int(wanted) == 0:
            raise UsageError(f"TRACETUNE_THREADS must be a positive whole number, not '{wanted}'")
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
