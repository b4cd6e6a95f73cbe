"""The calls in which things happen."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.spans import Spans
from tracetune.analyses.contents.call_kinds import MPI_ACTIVITIES
from tracetune.analyses.selection.rows import calls_of
from tracetune.basics.arrays import I32, I64, U8, Array, Bools, OutGridI64
from tracetune.basics.kernels import kernel
from tracetune.traces.codes import ENTER_FLAG, BuiltIn
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Sites(Spans):
    """Whole calls. Unlike other spans they come in the order in which they were asked for."""

    last_row: I64  # the call's last stretch of its own


def mpi_sites(trace: Trace, location: Array, rows: Array, time: Array | None = None) -> Sites:
    """The MPI call around each row. Outside of one there is nothing to wait in: just the moment `time`, if given."""
    is_mpi = np.isin(trace.regions.activity[trace.paths.region], MPI_ACTIVITIES)
    sites = sites_around(trace, location, rows, is_mpi)
    outside = np.flatnonzero(~is_mpi[sites.path])
    sites.start[outside] = sites.end[outside] = (sites.start if time is None else time)[outside]
    return sites


def sites_around(trace: Trace, location: Array, rows: Array, extended: Array) -> Sites:
    """A row on one of the `extended` paths stands for its whole call, with any flush or task in it."""
    columns, paths = trace.rows, trace.paths
    tasks = [path for path in trace.children(0) if paths.region[path] == BuiltIn.TASKS]
    task_paths = (tasks[0], int(paths.subtree_end[tasks[0]])) if tasks else (0, 0)
    found = np.empty((3, len(rows)), np.int64)
    _find_sites(
        columns.path, columns.flags, paths.subtree_end, trace.row_offsets, extended, *task_paths,
        np.ascontiguousarray(location, np.int32), np.ascontiguousarray(rows), found,
    )  # fmt: skip
    first, last, stop = found
    return Sites.of(
        location=location,
        row=first,
        start=columns.time[first],
        end=columns.time[stop],
        path=columns.path[first],
        last_row=last,
    )


def sites_of_paths(trace: Trace, wanted: Array) -> Sites:
    """Every call of these paths, in the order of the rows."""
    rows = np.sort(np.concatenate([np.zeros(0, np.int64), *(first for first, _ in calls_of(trace, wanted))]))
    rows = rows[trace.rows.flags[rows] & ENTER_FLAG != 0]
    return sites_around(trace, trace.location_of_row(rows), rows, wanted)


@kernel
def _find_sites(
    path: I32,
    flags: U8,
    subtree_end: I32,
    row_offsets: I64,
    extended: Bools,
    first_task: int,
    stop_task: int,
    location: I32,
    rows: I64,
    found: OutGridI64,
) -> None:
    for index in range(len(rows)):
        first = last = rows[index]
        lowest, highest, own = row_offsets[location[index]], row_offsets[location[index] + 1] - 1, path[first]
        stop = min(last + 1, highest)
        if extended[own]:
            # Tasks interrupt a call of the implicit task; a call inside a task ends when the task is left.
            tasks_end = first_task if first_task <= own < stop_task else stop_task
            row = first
            while not (path[row] == own and flags[row] & ENTER_FLAG) and row > lowest:
                row -= 1
                if not (own <= path[row] < subtree_end[own] or first_task <= path[row] < tasks_end):
                    break
                first = row if path[row] == own else first
            while stop < highest and not (path[stop] == own and flags[stop] & ENTER_FLAG):
                if not (own <= path[stop] < subtree_end[own] or first_task <= path[stop] < tasks_end):
                    break
                last = stop if path[stop] == own else last
                stop += 1
        found[0, index], found[1, index], found[2, index] = first, last, stop
