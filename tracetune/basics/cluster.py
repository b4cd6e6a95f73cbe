"""Work on other processes or machines, through dask.distributed. They must all see the same files."""

import logging
import os
import signal
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

from tracetune.basics.environment import new_variables_as_ours, set_for_ourselves
from tracetune.basics.errors import TracetuneError, UsageError

_CONNECT_S, _FIRST_WORKER_S = 10, 3600


@contextmanager
def scheduler_for(address: str | None, workers: int | None) -> Iterator[str]:
    """For a command, the address to use: the given one, that of so many new local workers, or none."""
    if address and workers:
        raise UsageError("give either a scheduler or a number of workers")
    if address or workers:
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
        # dask sets OMP_NUM_THREADS and others in this process too.
        with _interrupts_held_back(), new_variables_as_ours():
            cluster = stack.enter_context(_distributed().LocalCluster(n_workers=workers, host="127.0.0.1", **options))
        yield cluster.scheduler_address


@contextmanager
def _interrupts_held_back() -> Iterator[None]:
    """Threads and processes that start meanwhile never see a Ctrl-C, which is this thread's to act on."""
    resource_tracker.ensure_running()  # its start would let them through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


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
        except (distributed.comm.CommClosedError, distributed.client.FutureCancelledError, CancelledError) as error:
            raise TracetuneError(f"{address}: the scheduler has gone ({type(error).__name__})") from None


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
