"""Work on other processes or machines, through dask.distributed. They must all see the same files."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from typing import Any

from tracetune.basics.environment import set_for_ourselves
from tracetune.basics.errors import TracetuneError, UsageError

_CONNECT_S, _FIRST_WORKER_S = 10, 3600


@contextmanager
def scheduler_for(address: str | None, workers: int | None) -> Iterator[str]:
    """The address to use: the given one, that of so many new local workers, or none."""
    if address and workers:
        raise UsageError("give either a scheduler or a number of workers")
    if not workers:
        yield address or ""
        return
    if workers < 0:
        raise UsageError("the number of workers must be positive")
    set_for_ourselves("OPENBLAS_NUM_THREADS", "1")
    options = {
        "threads_per_worker": 1,
        "memory_limit": 0,
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": logging.CRITICAL,
    }
    with _distributed().LocalCluster(n_workers=workers, host="127.0.0.1", **options) as cluster:
        yield cluster.scheduler_address


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client, once there is a worker: those of a batch system may still be queueing."""
    distributed = _distributed()
    with ExitStack() as stack:
        try:
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_S, set_as_default=False))
            client.wait_for_workers(1, _FIRST_WORKER_S)
        except (OSError, ValueError) as error:
            raise TracetuneError(f"{address}: no scheduler with a worker answers there ({error})") from None
        try:
            yield client
        except distributed.KilledWorker as error:
            raise TracetuneError(f"{address}: the same task has killed several workers ({error.task})") from None


@contextmanager
def executor_on(address: str) -> Iterator[Executor]:
    """What a worker was doing when it died is done again by another."""
    with connected(address) as client:
        yield client.get_executor(pure=False)


def in_folder(folder: str, work: Any, *arguments: Any) -> Any:
    """Relative paths mean what they meant to the caller."""
    os.chdir(folder)
    return work(*arguments)


def _distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise TracetuneError("a scheduler or workers need dask: pip install 'tracetune[cluster]'") from None
    return distributed
