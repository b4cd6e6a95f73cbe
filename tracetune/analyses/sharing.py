"""Shares the parts of an analysis that read rows among this machine's cores, or among the workers of a cluster.

Their inputs come in the order of the locations, so a piece is a range of ranks, and reads that part of the store.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from tracetune.basics.cluster import connected
from tracetune.basics.folders import cache_folder
from tracetune.basics.workers import worker_count
from tracetune.traces.store.reading import open_store
from tracetune.traces.trace import Trace

Result = TypeVar("Result")

FEWEST_ROWS_FOR_THREADS = 1 << 21  # of the trace; a smaller one is done before threads would help
_FEWEST_ENTRIES_IN_A_PIECE = 1 << 12


class _Cluster(NamedTuple):
    executor: Executor
    workers: int


_clusters: WeakKeyDictionary[Trace, _Cluster] = WeakKeyDictionary()


@contextmanager
def on_cluster(trace: Trace, scheduler: str) -> Iterator[None]:
    """Meanwhile, the scheduler's workers take this trace's pieces."""
    with connected(scheduler) as client:
        _clusters[trace] = _Cluster(client.get_executor(pure=False), sum(client.nthreads().values()))
        try:
            yield
        finally:
            del _clusters[trace]


@contextmanager
def meanwhile(work: Callable[[Trace], object], traces: Sequence[Trace]) -> Iterator[None]:
    """Has another core compute a `per_trace` result that will be asked for soon. An error shows when it is."""
    with ThreadPoolExecutor(1) as executor:
        for trace in traces:
            if len(trace.rows) >= FEWEST_ROWS_FOR_THREADS and worker_count() > 1:
                executor.submit(work, trace)
        yield


def pieces_of(trace: Trace, count: int, least: int = _FEWEST_ENTRIES_IN_A_PIECE) -> list[slice]:
    """Cuts so many entries into a piece for each worker. There is always one, and threads get `least` entries."""
    if cluster := _clusters.get(trace):
        piece_count = min(cluster.workers, count)
    elif len(trace.rows) >= FEWEST_ROWS_FOR_THREADS:
        piece_count = min(worker_count(), count // least)
    else:
        piece_count = 1
    piece_count = max(piece_count, 1)
    return [slice(*ends) for ends in pairwise(count * piece // piece_count for piece in range(piece_count + 1))]


def shared(trace: Trace, work: Callable[..., Result], pieces: Sequence[tuple[Any, ...]]) -> list[Result]:
    """Returns work(trace, *piece) for each piece. `work` must be a function of a module, so that it can travel."""
    if len(pieces) == 1:
        return [work(trace, *pieces[0])]
    if cluster := _clusters.get(trace):
        return _shared_on(cluster, trace.store.absolute(), work, pieces)
    with ThreadPoolExecutor(worker_count()) as executor:
        return list(executor.map(lambda piece: work(trace, *piece), pieces))


def _shared_on(cluster: _Cluster, store: Path, work: Callable[..., Result], pieces: Sequence[Any]) -> list[Result]:
    """The pieces are too large to go through the scheduler, so they lie in the cache, which all workers see."""
    with TemporaryDirectory(dir=cache_folder("pieces")) as folder:
        futures = []
        for number, piece in enumerate(pieces):
            file = Path(folder, str(number))
            file.write_bytes(pickle.dumps(piece))
            futures.append(cluster.executor.submit(_on_worker, store, work, file))
        return [future.result() for future in futures]


def _on_worker(store: Path, work: Callable[..., Result], piece_file: Path) -> Result:
    return work(_opened(store, store.stat().st_ctime_ns), *pickle.loads(piece_file.read_bytes()))


@lru_cache(maxsize=1)
def _opened(store: Path, _changed_at: int) -> Trace:
    return open_store(store)
