"""How much of the machine parallel work may take."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tracetune.basics.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")


def worker_count() -> int:
    """All the cores that this process may use, unless TRACETUNE_THREADS says otherwise."""
    if wanted := os.environ.get("TRACETUNE_THREADS"):
        if not wanted.isdecimal() or int(wanted) == 0:
            raise UsageError(f"TRACETUNE_THREADS must be a positive whole number, not '{wanted}'")
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on all cores. Only a few results wait at a time, so they may be large."""
    workers = worker_count()
    with ThreadPoolExecutor(workers) as executor:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(executor.submit(work, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
