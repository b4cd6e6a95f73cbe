"""Counts work, where a test of speed would depend on the machine."""

import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from tracetune.traces.trace import TABLES
from tracetune.writers.common.lookup import readings_of


@dataclass
class Count:
    calls: int = 0


@contextmanager
def python_calls():
    """Of Python's and C's functions, on this thread and on those that start meanwhile."""
    count = Count()

    def note(_frame, event, _argument):
        count.calls += event in ("call", "c_call")

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        yield count
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


def assert_same_contents(trace, other):
    """Where in the store a counter's readings lie, and how labels and regions are numbered, may differ."""
    assert trace.header == other.header
    for name, kind in TABLES.items():
        if name in ("readings", "reading_moments", "labels", "regions"):
            continue
        for column in kind.columns():
            if column.name not in ("first_moment", "first_reading"):
                np.testing.assert_array_equal(_meant(trace, name, column), _meant(other, name, column), name)
    for series in range(len(trace.series)):
        np.testing.assert_array_equal(readings_of(trace, series), readings_of(other, series))


def _meant(trace, table, column):
    values = getattr(getattr(trace, table), column.name)
    texts = {"labels": trace.labels.text, "regions": trace.regions.name}.get(column.into and column.into.table)
    return values if texts is None else np.array([*texts, None], object)[values]
