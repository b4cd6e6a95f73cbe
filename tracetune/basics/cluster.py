"""Work on other processes or machines, through dask.distributed. They must all see the same files.

Every command imports this module, so what only a cluster needs is imported where it is used.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from tracetune.basics.environment import new_variables_as_ours, set_for_ourselves
from tracetune.basics.errors import TracetuneError, UsageError

if TYPE_CHECKING:
    from concurrent.futures import Executor

_CONNECT_S = 10
_FIRST_WORKER_S = 3600


@contextmanager
def scheduler_for(address: str | None, workers: int | None) -> Iterator[str]:
    """Yields the scheduler's address for a command: the given one, that of new local workers, or "" for none."""
    if address and workers:
        raise UsageError("give either a scheduler or a number of workers")
    if not address and not workers:
        yield ""
        return
    import logging

    logging.disable()  # dask logs its failures with tracebacks, and they reach the command as errors too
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
    with ExitStack() as stack:
        # dask sets OMP_NUM_THREADS and others in this process too. A user's programs must not inherit them.
        with _interrupts_held_back(), new_variables_as_ours():
            cluster = stack.enter_context(_distributed().LocalCluster(n_workers=workers, host="127.0.0.1", **options))
        yield cluster.scheduler_address


@contextmanager
def _interrupts_held_back() -> Iterator[None]:
    """Blocks Ctrl-C, so that the threads and processes that start meanwhile never see it. This thread handles it."""
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it later would unblock the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yields a client once the scheduler has a worker. A batch system's workers may queue for a long time."""
    from concurrent.futures import CancelledError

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
        except (distributed.comm.CommClosedError, distributed.client.FutureCancelledError, CancelledError) as error:
            raise TracetuneError(f"{address}: the scheduler has gone ({type(error).__name__})") from None


@contextmanager
def executor_on(address: str) -> "Iterator[Executor]":
    """Yields an executor for the scheduler's workers. If one dies, another does its task again."""
    with connected(address) as client:
        yield client.get_executor(pure=False)


def in_folder(folder: str, work: Any, *arguments: Any) -> Any:
    """Runs `work` on a worker in the caller's folder, so that relative paths keep their meaning."""
    os.chdir(folder)
    return work(*arguments)


def _distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise TracetuneError("a scheduler or workers need dask: pip install 'tracetune[cluster]'") from None
    return distributed
