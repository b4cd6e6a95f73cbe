"""Caches for results that depend only on the trace. They are freed with it."""

import copy
import dataclasses
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from tracetune.basics.memory import mapped_copy
from tracetune.traces.trace import Trace

P = ParamSpec("P")
R = TypeVar("R")

MOST_RECORDS_IN_MEMORY = 2_000_000  # the analyses hold about 700 bytes for each
FEWEST_MAPPED_BYTES = 1 << 22  # each map holds a file open
_RECENT_BYTES = 400 << 20  # for each trace


def set_aside(trace: Trace, result: R) -> R:
    """For a result that is held for long. If the trace has very much communication, its arrays move to mapped files."""
    records = len(trace.sends) + len(trace.collectives) + len(trace.thread_events) + len(trace.partners)
    return _with_mapped_arrays(result) if records > MOST_RECORDS_IN_MEMORY else result


def _with_mapped_arrays(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        is_worthwhile = value.nbytes >= FEWEST_MAPPED_BYTES and value.flags.owndata and not value.dtype.hasobject
        return mapped_copy(value) if is_worthwhile else value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        vars(value).update({name: _with_mapped_arrays(part) for name, part in vars(value).items()})
    elif isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_with_mapped_arrays, value))
    return value


def per_trace(function: Callable[[Trace], R]) -> Callable[[Trace], R]:
    """Compute the result once for each trace. It must not refer to the trace, or neither would ever be freed."""
    results: WeakKeyDictionary[Trace, R] = WeakKeyDictionary()
    locks: WeakKeyDictionary[Trace, threading.RLock] = WeakKeyDictionary()

    @wraps(function)
    def cached(trace: Trace) -> R:
        if trace not in results:
            with locks.setdefault(trace, threading.RLock()):  # a second thread waits for the first one's result
                if trace not in results:
                    results[trace] = set_aside(trace, function(trace))
        return results[trace]

    return cached


def recent(function: Callable[Concatenate[Trace, P], R]) -> Callable[Concatenate[Trace, P], R]:
    """Cache large results, which must have `nbytes`. All such functions share one budget for each trace."""

    def cached(trace: Trace, /, *arguments: P.args, **options: P.kwargs) -> R:
        cache = _recent_results(trace)
        key = (function, arguments, tuple(options.items()))
        result: R | None = cache.get(key)
        if result is None:
            # No lock is held here: the function may be slow, and may use the cache itself.
            result = function(trace, *arguments, **options)
            cache.put(key, result)
        return result

    return cached


class _RecentResults:
    """Drops the least recently used results when over budget, but always keeps the newest."""

    def __init__(self) -> None:
        self._results: OrderedDict[Hashable, Any] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            result = self._results.get(key)
            if result is not None:
                self._results.move_to_end(key)
            return result

    def put(self, key: Hashable, result: Any) -> None:
        with self._lock:
            if key not in self._results:
                self._results[key] = result
                self._bytes += result.nbytes
            while self._bytes > _RECENT_BYTES and len(self._results) > 1:
                _, oldest = self._results.popitem(last=False)
                self._bytes -= oldest.nbytes


@per_trace
def _recent_results(trace: Trace) -> _RecentResults:
    return _RecentResults()
