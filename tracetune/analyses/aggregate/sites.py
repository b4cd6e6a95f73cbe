"""Finds the call around an event, such as the MPI_Recv in which a message arrived."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.spans import Spans
from tracetune.analyses.contents.call_kinds import COMMUNICATION_ACTIVITIES, paths_in
from tracetune.analyses.selection.rows import calls_of
from tracetune.analyses.sharing import pieces_of, shared
from tracetune.basics.arrays import I32, I64, U8, Array, Bools, OutI64
from tracetune.basics.kernels import kernel
from tracetune.traces.codes import ENTER_FLAG, BuiltIn
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Sites(Spans):
    """Whole calls, from enter to leave. Unlike other spans, they come in the order in which they were asked for."""

    last_row: I64  # the last row on the call's own path; it differs from `row` if a flush or a task interrupts

    def sites(self) -> "Sites":
        """Without the further columns of a subclass."""
        return Sites(self.location, self.row, self.start, self.end, self.path, self.last_row)

    def hold(self, rows: Array) -> Array:
        """A mask of the calls in which any of these rows lies."""
        rows = np.sort(rows)
        holds_one: Array = np.searchsorted(rows, self.last_row, "right") > np.searchsorted(rows, self.row)
        return holds_one


def mpi_sites(trace: Trace, location: Array, rows: Array, time: Array | None = None) -> Sites:
    """The MPI or SHMEM call around each of these rows.

    A record that lies outside any MPI call has no call to wait in. It gets a site of no length: at its `time` if
    that is given, and otherwise at the start of its row.
    """
    is_mpi_path = paths_in(trace, COMMUNICATION_ACTIVITIES)
    sites = sites_around(trace, location, rows, is_mpi_path)
    outside = np.flatnonzero(~is_mpi_path[sites.path])
    if time is not None:
        sites.start[outside] = time[outside]
    sites.end[outside] = sites.start[outside]
    return sites


def sites_around(trace: Trace, location: Array, rows: Array, is_call_path: Array) -> Sites:
    """The call around each row, including any flush or task that interrupts it.

    Only rows on the paths of the mask `is_call_path` are widened like that. Any other row is a site by itself.
    """
    pieces = [(location[piece], rows[piece], is_call_path) for piece in pieces_of(trace, len(rows))]
    parts = shared(trace, _sites_around, pieces)
    return parts[0] if len(parts) == 1 else Sites.joined(parts)


def _sites_around(trace: Trace, location: Array, rows: Array, is_call_path: Array) -> Sites:
    first_task, stop_task = _task_paths(trace)
    first_row = np.empty(len(rows), np.int64)
    last_row = np.empty(len(rows), np.int64)
    stop_row = np.empty(len(rows), np.int64)
    _find_sites(
        trace.rows.path, trace.rows.flags, trace.paths.subtree_end, trace.row_offsets,
        is_call_path, first_task, stop_task,
        np.ascontiguousarray(location, np.int32), np.ascontiguousarray(rows),
        first_row, last_row, stop_row,
    )  # fmt: skip
    return Sites.of(
        location=location,
        row=first_row,
        start=trace.rows.time[first_row],
        end=trace.rows.time[stop_row],
        path=trace.rows.path[first_row],
        last_row=last_row,
    )


def sites_of_paths(trace: Trace, is_wanted: Array) -> Sites:
    """Every call of the paths in this mask, in the order of the rows."""
    batches = [first_rows for first_rows, _ in calls_of(trace, is_wanted)]
    rows = np.sort(np.concatenate([np.zeros(0, np.int64), *batches]))
    enter_rows = rows[trace.rows.flags[rows] & ENTER_FLAG != 0]
    return sites_around(trace, trace.location_of_row(enter_rows), enter_rows, is_wanted)


def _task_paths(trace: Trace) -> tuple[int, int]:
    """The range of the path ids under TASKS, which is empty if the trace has no tasks."""
    for path in trace.children(0):
        if trace.paths.region[path] == BuiltIn.TASKS:
            return path, int(trace.paths.subtree_end[path])
    return 0, 0


@kernel
def _find_sites(
    path: I32,
    flags: U8,
    subtree_end: I32,
    row_offsets: I64,
    is_call_path: Bools,
    first_task: int,
    stop_task: int,
    location: I32,
    rows: I64,
    first_row: OutI64,
    last_row: OutI64,
    stop_row: OutI64,
) -> None:
    """Widens each row to its call: backwards to the call's enter, and forwards to the first row after its leave."""
    for index in range(len(rows)):
        first = last = rows[index]
        call_path = path[first]
        location_first = row_offsets[location[index]]
        location_last = row_offsets[location[index] + 1] - 1
        stop = min(last + 1, location_last)
        if is_call_path[call_path]:
            # Tasks may interrupt a call of the implicit task. A call inside a task ends when that task is left, so
            # for such a call the range of interrupting paths is empty.
            is_in_task = first_task <= call_path < stop_task
            tasks_end = first_task if is_in_task else stop_task
            callees_end = subtree_end[call_path]

            row = first
            while not (path[row] == call_path and flags[row] & ENTER_FLAG) and row > location_first:
                row -= 1
                if not (call_path <= path[row] < callees_end or first_task <= path[row] < tasks_end):
                    break
                if path[row] == call_path:
                    first = row

            while stop < location_last and not (path[stop] == call_path and flags[stop] & ENTER_FLAG):
                if not (call_path <= path[stop] < callees_end or first_task <= path[stop] < tasks_end):
                    break
                if path[stop] == call_path:
                    last = stop
                stop += 1
        first_row[index] = first
        last_row[index] = last
        stop_row[index] = stop
