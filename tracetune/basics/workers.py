"""How much of the machine parallel work may take."""

import os

# Beyond this the disk limits a conversion, and a shared login node would notice.
_MOST_WORKERS = 8


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS)
