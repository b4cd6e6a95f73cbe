"""Which value of an argument holds in which row.

A call's argument holds for that call and all that it calls, unless a callee has its own. A mark, such as an event of
Paraver, holds until the next of its kind.
"""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.quantities import Stretch
from tracetune.analyses.aggregate.sites import sites_around
from tracetune.analyses.memo import per_trace, recent
from tracetune.basics.arrays import F64, I32, I64, OutI64, pick
from tracetune.basics.errors import UsageError, unknown_name
from tracetune.basics.kernels import kernel
from tracetune.traces.codes import CALL_SITE, MARKER, SAMPLED_LINE
from tracetune.traces.schema import Table
from tracetune.traces.tables import Arguments
from tracetune.traces.trace import Trace

_MARKS_OF_OUR_OWN = (MARKER, SAMPLED_LINE, CALL_SITE)


@dataclass(frozen=True, eq=False)
class RowValues(Table):
    value: F64  # NaN where there is no number
    text: I32  # a label, or -1


@per_trace
def argument_names(trace: Trace) -> dict[str, int]:
    """The labels of the arguments and of the kinds of marks, by their texts."""
    labels = np.union1d(np.unique(trace.arguments.name), np.unique(trace.marks.kind)).tolist()
    return {trace.labels.text[label]: label for label in labels if trace.labels.text[label] not in _MARKS_OF_OUR_OWN}


def find_argument(trace: Trace, name: str) -> int:
    names = argument_names(trace)
    if not names:
        raise UsageError("the calls of this trace have no arguments")
    label = names.get(name, names.get(f"event type {name}"))
    if label is None:
        raise unknown_name("argument", name, names)
    return label


def arguments_named(trace: Trace, *names: str) -> Arguments:
    labels = [label for name, label in argument_names(trace).items() if name in names]
    return trace.arguments.take(np.isin(trace.arguments.name, labels))


def arguments_on(trace: Trace, location: int) -> Arguments:
    return trace.arguments.take(slice(*np.searchsorted(trace.arguments.location, [location, location + 1])))


def values_of_rows(rows: Stretch, name: int) -> RowValues:
    offset = rows.trace.row_offsets[rows.location]
    return _values_on_location(rows.trace, rows.location, name).take(slice(rows.first - offset, rows.stop - offset))


def shown_value(trace: Trace, value: float, text: int) -> str | int | float | None:
    if text >= 0:
        return trace.labels.text[text]
    if np.isnan(value):
        return None
    return int(value) if value.is_integer() else value


@per_trace
def _names_of_calls(trace: Trace) -> set[int]:
    return set(np.unique(trace.arguments.name).tolist())


@recent
def _values_on_location(trace: Trace, location: int, name: int) -> RowValues:
    first, stop = trace.row_offsets[location : location + 2].tolist()
    if name in _names_of_calls(trace):
        arguments = arguments_on(trace, location)
        arguments = arguments.take(arguments.name == name)
        calls = sites_around(trace, arguments.location, arguments.row, np.ones(len(trace.paths), bool))
        outer_first = np.argsort(calls.row, kind="stable")
        entry = np.full(stop - first, -1)
        _paint(outer_first, calls.row - first, calls.last_row + 1 - first, entry)
        values, texts = arguments.value, arguments.text
    else:
        marks = trace.marks.take(slice(*np.searchsorted(trace.marks.location, [location, location + 1])))
        marks = marks.take(marks.kind == name)
        edges = trace.rows.time[first:stop]
        middles = edges + np.diff(edges, append=edges[-1:]) // 2
        entry = np.searchsorted(marks.time, middles, "right") - 1
        values, texts = marks.value.astype(np.float64), marks.value_label
    return RowValues.of(value=np.where(entry >= 0, pick(values, entry), np.nan), text=pick(texts, entry))


@kernel
def _paint(order: I64, first: I64, stop: I64, entry_of_row: OutI64) -> None:
    for entry in order:
        entry_of_row[first[entry] : stop[entry]] = entry


def arguments_of_region(trace: Trace, name: str) -> list[str]:
    """The names of the arguments that the calls of this region have."""
    is_of_region = trace.name_of_path[trace.rows.path[trace.arguments.row]] == trace.name_ids.get(name, -1)
    return [trace.labels.text[label] for label in np.unique(trace.arguments.name[is_of_region]).tolist()]
