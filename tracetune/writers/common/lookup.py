"""Finds the entries of a trace's tables that belong to one location, one series or one communicator."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import Array, latest_before, sums
from tracetune.traces.codes import ENTER_FLAG, ROOT, Activity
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


def ticks_of_slots(trace: Trace) -> Array:
    """A worker's idle time outside all regions does not count."""
    slots = trace.slots
    ticks: Array = sums(trace.cells.slot, trace.cells.ticks, len(slots))
    ticks[(slots.path == ROOT) & (slots.activity == Activity.IDLE)] = 0
    return ticks


def arguments_of_calls(trace: Trace, location: int) -> dict[int, dict[int, tuple[float, int]]]:
    """By the row that enters a call, and then by the label of the name: the number, and the label of the text or -1."""
    arguments = trace.arguments.take(span_on(trace.arguments, location))
    if len(arguments) == 0:
        return {}
    first, stop = trace.row_offsets[location : location + 2]
    rows = trace.rows.take(slice(first, stop))
    enter = latest_before([rows.path], np.arange(len(rows)), rows.flags & ENTER_FLAG != 0)[arguments.row - first]
    by_row: dict[int, dict[int, tuple[float, int]]] = defaultdict(dict)
    for row, name, value, text in zip(
        enter.tolist(), arguments.name.tolist(), arguments.value.tolist(), arguments.text.tolist(), strict=True
    ):
        if row >= 0:
            by_row[first + row][name] = (value, text)
    return by_row
