"""Finds the entries of a trace's tables that belong to one location, one series or one communicator."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tracetune.basics.arrays import Array, latest_before, pick, sums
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


def arguments_of_calls(trace: Trace, rows: slice) -> dict[int, dict[int, tuple[float, int]]]:
    """By the row that enters a call, and then by the label of the name: the number, and the label of the text or -1."""
    enter_rows, order = _enters_of_arguments(trace)
    first, stop = np.searchsorted(enter_rows, [rows.start, rows.stop])
    arguments = trace.arguments.take(order[first:stop])
    by_row: dict[int, dict[int, tuple[float, int]]] = defaultdict(dict)
    columns = (enter_rows[first:stop], arguments.name, arguments.value, arguments.text)
    for row, name, value, text in zip(*(column.tolist() for column in columns), strict=True):
        by_row[row][name] = (value, text)
    return by_row


_enters: WeakKeyDictionary[Trace, tuple[Array, Array]] = WeakKeyDictionary()


def _enters_of_arguments(trace: Trace) -> tuple[Array, Array]:
    """The row that enters each argument's call, or -1, in ascending order; and the arguments in that order."""
    if trace in _enters:
        return _enters[trace]
    rows = trace.rows
    enter = trace.arguments.row.copy()
    later = np.flatnonzero(rows.flags[enter] & ENTER_FLAG == 0)
    for location in np.unique(trace.arguments.location[later]).tolist():
        own = later[trace.arguments.location[later] == location]
        first, stop = trace.row_offsets[location], enter[own].max()
        is_wanted = np.bincount(rows.path[enter[own]], minlength=len(trace.paths)) > 0
        candidates = first + np.flatnonzero(is_wanted[rows.path[first:stop]])
        candidates = candidates[rows.flags[candidates] & ENTER_FLAG != 0]
        both = np.concatenate([candidates, enter[own]])
        enter[own] = pick(both, latest_before([rows.path[both]], both, np.arange(len(both)) < len(candidates)))[
            len(candidates) :
        ]
    order = np.argsort(enter, kind="stable")
    _enters[trace] = (enter[order], order)
    return _enters[trace]
