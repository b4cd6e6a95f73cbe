"""What saving some work gains in a run that cannot be replayed, because the trace does not say who waits for whom."""

import numpy as np

from tracetune.analyses.aggregate.spans import ANY_PATH, Spans, rows_at, rows_wanted, ticks_by_span
from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import Array
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

_SLICES = 100


def ticks_gained(
    trace: Trace, window: Window, threads: Array, paths: Array, activities: tuple[int, ...], share: Array
) -> float:
    """Threads that work at the same time are taken to share their work, so a saving is divided among them.

    A second that is saved while one thread works gains a second, and while four work, a quarter of one. `threads` and
    `paths` are masks, and `share` is what each location saves of its time on those paths.
    """
    edges = np.linspace(window.start, window.end, _SLICES + 1).astype(np.int64)
    locations = np.flatnonzero(threads)
    location = np.repeat(locations, _SLICES)
    start = np.tile(edges[:-1], len(locations))
    end = np.tile(edges[1:], len(locations))
    spans = Spans.of(location=location, row=rows_at(trace, location, start), start=start, end=end, path=ANY_PATH)

    def ticks_by_thread_and_slice(wanted: Array) -> Array:
        return ticks_by_span(trace, spans, window, wanted).reshape(len(locations), _SLICES)

    work = ticks_by_thread_and_slice(rows_wanted(trace, activities=tuple({Activity.USEFUL, *activities})))
    saved = ticks_by_thread_and_slice(rows_wanted(trace, paths, activities)) * share[locations, np.newaxis]
    saved_share = saved.sum(axis=0) / np.maximum(work.sum(axis=0), 1)
    return float((work.max(axis=0, initial=0) * saved_share).sum())
