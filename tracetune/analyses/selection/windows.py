"""The windows of a run."""

from tracetune.analyses.contents.call_kinds import FINALIZE, INIT, mpi_calls
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import calls_of
from tracetune.analyses.selection.selection import Window, whole
from tracetune.basics.errors import FileError
from tracetune.basics.ranges import parse_window
from tracetune.basics.units import Unit, show
from tracetune.traces.trace import Trace


@per_trace
def mpi_window(trace: Trace) -> Window | None:
    """From the last exit of MPI_Init to the last entry of MPI_Finalize."""
    exits = [trace.rows.time[stop].max() for _, stop in calls_of(trace, mpi_calls(trace, INIT))]
    entries = [trace.rows.time[first].max() for first, _ in calls_of(trace, mpi_calls(trace, FINALIZE))]
    if not exits or not entries or max(exits) >= max(entries):
        return None
    return Window(float(max(exits)), float(max(entries)), "mpi")


def efficiency_window(trace: Trace) -> Window:
    """Start-up dominates short runs, so efficiencies leave it out where they can."""
    return mpi_window(trace) or whole(trace)


def window_of(trace: Trace, given: str | tuple[float, float]) -> Window:
    """A range that reaches beyond the run is cut to it."""
    if not isinstance(given, str):
        given = ":".join("" if end is None else str(float(end)) for end in given)
    parsed = parse_window(given)
    if isinstance(parsed, str):
        if named := whole(trace) if parsed == "whole" else mpi_window(trace):
            return named
        raise FileError(trace.source, "has no mpi window, which needs MPI_Init and a later MPI_Finalize")
    start, end = (None if each is None else float(each * trace.header.ticks_per_second) for each in parsed)
    window = Window(start or 0.0, float(trace.duration) if end is None else min(end, float(trace.duration)))
    if window.length <= 0:
        length = show(trace.seconds(trace.duration), Unit.SECONDS)
        raise FileError(trace.source, f"the window {given} begins after the run, which lasts {length}")
    return window
