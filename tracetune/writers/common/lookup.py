"""Finds the entries of a trace's tables that belong to one location, one series or one communicator."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.tables import Events
from tracetune.traces.trace import Trace


class CounterReadings(NamedTuple):
    time: Array
    row: Array
    value: Array


def span_on(events: Events, location: int) -> slice:
    """Where the location's events lie in the table."""
    return slice(*np.searchsorted(events.location, [location, location + 1]))


def events_on(events: Events, location: int, *columns: str) -> Iterator[tuple[int, ...]]:
    """For each of the location's events, its values in these columns."""
    span = span_on(events, location)
    return zip(*(getattr(events, column)[span].tolist() for column in columns), strict=True)


def readings_of(trace: Trace, series: int) -> CounterReadings:
    count = trace.series.count[series]
    first_moment = trace.series.first_moment[series]
    first_reading = trace.series.first_reading[series]
    moments = trace.reading_moments.take(slice(first_moment, first_moment + count))
    return CounterReadings(moments.time, moments.row, trace.readings.value[first_reading : first_reading + count])


def series_read_together(trace: Trace, location: int) -> list[list[int]]:
    """The location's series, in groups whose counters were read at the same moments."""
    groups: dict[int, list[int]] = defaultdict(list)
    first, stop = np.searchsorted(trace.series.location, [location, location + 1])
    for series in range(first, stop):
        groups[int(trace.series.first_moment[series])].append(series)
    return list(groups.values())


def members_of_communicators(trace: Trace) -> list[Array]:
    """For each communicator, its locations by rank. A member that the trace lacks is -1."""
    if len(trace.communicators) == 0:
        return []
    return np.split(trace.members.location, trace.communicators.first_member[1:])
