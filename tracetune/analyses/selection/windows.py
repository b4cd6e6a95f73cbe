"""The named windows of a run, and windows as users write them."""

from tracetune.analyses.contents.call_kinds import FINALIZE, INIT, mpi_calls
from tracetune.analyses.contents.records import require_time_axis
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
    if not trace.header.has_time_axis:
        return None
    time = trace.rows.time
    init_exits = [time[stop].max() for _, stop in calls_of(trace, mpi_calls(trace, INIT))]
    finalize_entries = [time[first].max() for first, _ in calls_of(trace, mpi_calls(trace, FINALIZE))]
    if not init_exits or not finalize_entries:
        return None
    start = max(init_exits)
    end = max(finalize_entries)
    if start >= end:
        return None
    return Window(float(start), float(end), "mpi")


def efficiency_window(trace: Trace) -> Window:
    """Start-up dominates short runs, so efficiencies leave it out where they can."""
    return mpi_window(trace) or whole(trace)


def window_of(trace: Trace, given: str | tuple[float, float]) -> Window:
    """From `whole`, `mpi`, `START:END` or a pair of seconds. A range that reaches beyond the run is cut to it."""
    if not isinstance(given, str):
        given = ":".join("" if seconds is None else str(float(seconds)) for seconds in given)
    parsed = parse_window(given)
    if parsed != "whole":
        require_time_axis(trace, "windows")
    if isinstance(parsed, str):
        return _named_window(trace, parsed)

    start_s, end_s = parsed
    start = 0.0
    end = float(trace.duration)
    if start_s:
        start = float(start_s * trace.header.ticks_per_second)
    if end_s is not None:
        end = min(float(end_s * trace.header.ticks_per_second), end)
    if end <= start:
        length = show(trace.seconds(trace.duration), Unit.SECONDS)
        raise FileError(trace.source, f"the window {given} begins after the run, which lasts {length}")
    return Window(start, end)


def _named_window(trace: Trace, name: str) -> Window:
    if name == "whole":
        return whole(trace)
    window = mpi_window(trace)
    if window is None:
        raise FileError(trace.source, "has no mpi window, which needs MPI_Init and a later MPI_Finalize")
    return window
