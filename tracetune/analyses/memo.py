"""Results that depend only on the trace, kept for as long as it is open."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from tracetune.traces.trace import Trace

R = TypeVar("R")


def per_trace(function: Callable[[Trace], R]) -> Callable[[Trace], R]:
    """The result must not refer to the trace, or neither would ever be freed."""
    results: WeakKeyDictionary[Trace, R] = WeakKeyDictionary()

    @wraps(function)
    def remembered(trace: Trace) -> R:
        if trace not in results:
            results[trace] = function(trace)
        return results[trace]

    return remembered
