"""Results that depend only on the trace, kept for as long as it is open."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from tracetune.traces.trace import Trace

P = ParamSpec("P")
R = TypeVar("R")

_RECENT_BYTES = 400 << 20  # for each trace


def per_trace(function: Callable[[Trace], R]) -> Callable[[Trace], R]:
    """The result must not refer to the trace, or neither would ever be freed."""
    results: WeakKeyDictionary[Trace, R] = WeakKeyDictionary()

    @wraps(function)
    def remembered(trace: Trace) -> R:
        if trace not in results:
            results[trace] = function(trace)
        return results[trace]

    return remembered


class _Recent:
    def __init__(self) -> None:
        self.results: OrderedDict[object, Any] = OrderedDict()
        self.size = 0
        self.lock = threading.Lock()


@per_trace
def _recent_of(trace: Trace) -> _Recent:
    return _Recent()


def recent(function: Callable[Concatenate[Trace, P], R]) -> Callable[Concatenate[Trace, P], R]:
    """For large results, which have `nbytes`: they share a budget, and the least recently used go first."""

    def remembered(trace: Trace, /, *arguments: P.args, **options: P.kwargs) -> R:
        known, key = _recent_of(trace), (function, arguments)
        with known.lock:
            if key in known.results:
                known.results.move_to_end(key)
                result: R = known.results[key]
                return result
        result = function(trace, *arguments, **options)
        with known.lock:
            if key not in known.results:
                known.results[key] = result
                known.size += known.results[key].nbytes
            while known.size > _RECENT_BYTES and len(known.results) > 1:
                known.size -= known.results.popitem(last=False)[1].nbytes
        return result

    return remembered
