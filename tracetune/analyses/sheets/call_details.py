"""What is known of one call beyond its times: its arguments, and what it launched or was launched by."""

import numpy as np

from tracetune.analyses.aggregate.arguments import argument_names, arguments_on, shown_value
from tracetune.analyses.devices.launches import launch_of_operations, launches_of
from tracetune.analyses.devices.work import operations_of
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.sheets.details import Section, path_text
from tracetune.basics.arrays import Array
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import ENTER_FLAG
from tracetune.traces.trace import Trace

_MOST_ARGUMENTS = 40
_LONGEST_VALUE = 200


def call_sections(trace: Trace, location: int, path: int, call: Window) -> list[Section]:
    rows = _own_rows(trace, location, path, call)
    sections = []
    if facts := _arguments(trace, location, rows):
        sections.append(Section("Arguments", facts=facts))
    launches = np.union1d(
        np.flatnonzero(np.isin(launches_of(trace).row, rows)),
        launch_of_operations(trace)[np.isin(operations_of(trace).row, rows)],
    )
    return sections + [launch_section(trace, launch) for launch in launches[launches >= 0][:1].tolist()]


def launch_section(trace: Trace, launch: int) -> Section:
    launches = launches_of(trace)
    work = operations_of(trace)
    operation = launches.operation[launch]
    facts = [
        ("From", trace.location_name(launches.location[launch])),
        ("On", trace.location_name(work.location[operation])),
        ("Begins after", show(trace.seconds(work.start[operation] - launches.start[launch]), Unit.SECONDS)),
        ("Runs for", show(trace.seconds(work.end[operation] - work.start[operation]), Unit.SECONDS)),
    ]
    kernel = trace.path_name(work.path[operation])[:_LONGEST_VALUE]
    return Section("Launch", [kernel, f"by {path_text(trace.path_names(launches.path[launch]))}"], facts)


def _own_rows(trace: Trace, location: int, path: int, call: Window) -> Array:
    """The rows that the call has to itself. The next call of the same path may begin as it ends."""
    first, stop = trace.row_offsets[location : location + 2]
    time = trace.rows.time[first:stop]
    running_row = max(int(np.searchsorted(time, call.start, "right")) - 1, 0)
    start = min(int(np.searchsorted(time, call.start)), running_row)
    rows = first + np.arange(start, np.searchsorted(time, call.end, "right"))
    rows = rows[trace.rows.path[rows] == path]
    is_enter = trace.rows.flags[rows] & ENTER_FLAG != 0
    own: Array = rows[(np.cumsum(is_enter) == min(is_enter.sum(), 1))]
    return own


def _arguments(trace: Trace, location: int, rows: Array) -> list[tuple[str, str]]:
    arguments = arguments_on(trace, location)
    arguments = arguments.take(np.flatnonzero(np.isin(arguments.row, rows))[:_MOST_ARGUMENTS])
    marks = trace.marks.take(slice(*np.searchsorted(trace.marks.location, [location, location + 1])))
    is_shown = np.isin(marks.row, rows) & np.isin(marks.kind, list(argument_names(trace).values()))
    marks = marks.take(np.flatnonzero(is_shown)[:_MOST_ARGUMENTS])
    entries = [
        *zip(marks.kind.tolist(), map(float, marks.value), marks.value_label.tolist(), strict=True),
        *zip(arguments.name.tolist(), arguments.value.tolist(), arguments.text.tolist(), strict=True),
    ]
    facts = {
        trace.labels.text[name]: str(shown_value(trace, value, text))[:_LONGEST_VALUE] for name, value, text in entries
    }
    return list(facts.items())
