"""The curve that the timeline draws for a location that holds only counters."""

import numpy as np

from tracetune.analyses.contents.roles import counter_label
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.tracks import Curve
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import CounterMode
from tracetune.traces.trace import Trace


def counter_curve(trace: Trace, location: int, view: Window, width: int, preferred: str) -> Curve | None:
    """The curve of the counter named `preferred`, or else of the location's first counter."""
    series = _series_to_draw(trace, location, preferred)
    if series is None:
        return None
    counter = int(trace.series.counter[series])
    count = trace.series.count[series]
    times = trace.reading_moments.time[trace.series.first_moment[series] :][:count]
    readings = trace.readings.value[trace.series.first_reading[series] :][:count]

    edges = np.linspace(view.start, view.end, width + 1)
    middles = (edges[1:] + edges[:-1]) / 2
    mode = trace.counters.mode[counter]
    if mode == CounterMode.CUMULATIVE:
        values = np.diff(np.interp(edges, times, readings)) / trace.seconds(view.length / width)
    elif mode == CounterMode.LEVEL_AT_POINT:
        values = np.interp(middles, times, readings)
    elif mode == CounterMode.LEVEL_SINCE_LAST:
        values = readings.take(np.searchsorted(times, middles, "right"), mode="clip")
    else:
        values = readings.take(np.searchsorted(times, middles, "right") - 1, mode="clip")
    is_measured = (edges[1:] >= times[0]) & (edges[:-1] <= times[-1])
    unit = trace.counters.unit[counter].strip("#") + ("/s" if mode == CounterMode.CUMULATIVE else "")

    def with_unit(value: float) -> str:
        return f"{show(value, Unit.COUNT)} {unit}".strip().replace(" /", "/")

    label = counter_label(trace.counters.name[counter])
    return Curve(label, np.where(is_measured, values, np.nan), with_unit, counters=(counter,))


def _series_to_draw(trace: Trace, location: int, preferred: str) -> int | None:
    candidates: list[int] = np.flatnonzero(trace.series.location == location).tolist()
    for series in candidates:
        if trace.counters.name[trace.series.counter[series]] == preferred:
            return series
    return candidates[0] if candidates else None
