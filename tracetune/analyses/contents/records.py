"""Which kinds of records a trace has, whatever tool wrote it."""

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.basics.errors import FileError
from tracetune.traces.codes import Activity, Op
from tracetune.traces.tables import Marks
from tracetune.traces.trace import Trace

FILE_ACTIVITIES = (Activity.IO, Activity.MPI_IO)
NO_TIME_AXIS = "a profile has no time axis"


def require_time_axis(trace: Trace, what: str) -> None:
    if not trace.header.has_time_axis:
        raise FileError(trace.source, f"{NO_TIME_AXIS}, and so no {what}; a trace of the same program has")


def has_time_in(trace: Trace, activities: tuple[Activity, ...]) -> bool:
    return not trace.activities.isdisjoint(activities)


def has_messages(trace: Trace) -> bool:
    return len(trace.sends) > 0 or len(trace.receives) > 0


def has_collectives(trace: Trace) -> bool:
    return len(trace.collectives) > 0


def has_file_transfers(trace: Trace) -> bool:
    return len(trace.file_transfers) > 0


def has_only_samples(trace: Trace) -> bool:
    """Whether all call paths come from samples, so that no call has a known start and end."""
    return trace.header.sampled and not trace.slots.entered.any()


@per_trace
def has_task_switches(trace: Trace) -> bool:
    return bool(np.any(trace.thread_events.op == Op.TASK_SWITCH))


def marks_of_kind(trace: Trace, kind: str) -> Marks:
    """The marks of a kind such as MARKER or SAMPLED_LINE. The table is empty if the trace has none."""
    if kind not in trace.labels.text:
        return trace.marks.take(slice(0))
    return trace.marks.take(trace.marks.kind == trace.labels.text.index(kind))
