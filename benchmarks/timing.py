"""Times an action in turn with its reference, so that a busy machine slows both."""

import statistics
import time
from collections.abc import Callable

from benchmarks.figures import Figure

Action = Callable[[], object]


def seconds_of(action: Action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_ratio(
    name: str, action: Action, reference: Action, rounds: int, limit: float | None, between: Action = lambda: None
) -> Figure:
    """The median time of the action over that of the reference. `between` runs after each round, and is not timed."""
    times = []
    reference_times = []
    for _ in range(rounds):
        times.append(seconds_of(action))
        reference_times.append(seconds_of(reference))
        between()
    ours = statistics.median(times)
    theirs = statistics.median(reference_times)
    return Figure(name, ours / theirs, "×", limit, f"{ours * 1e3:.1f} ms / {theirs * 1e3:.1f} ms")
