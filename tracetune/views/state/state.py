"""What the window shows at one moment, as frozen values. The history is a list of these."""

from dataclasses import dataclass, field

from tracetune.analyses.contents.roles import MOSTLY_WORK, working_span
from tracetune.analyses.selection.selection import Selection, Window
from tracetune.analyses.selection.windows import mpi_window
from tracetune.analyses.waits.causes import Hop
from tracetune.traces.trace import Trace
from tracetune.views.state.run import Run

_CONTEXT = 0.75  # the room on each side of a call that is zoomed to, as a share of the call's length
_NARROWEST_ZOOM_TICKS = 8
_MOSTLY_START_UP = 0.25


@dataclass(frozen=True)
class Mark:
    """The one call that the timeline points at."""

    location: int
    path: int
    call: Window
    # The next three are set if the call was reached as an instance of the selection.
    rank: int | None = None  # 0 for the worst instance
    count: int = 0  # how many instances there are
    value: float = field(default=float("nan"), compare=False)  # of the selected metric
    hops: tuple[Hop, ...] = ()  # the chain of causes that led from a wait to this call, if the user followed one

    def unranked(self) -> "Mark":
        """Return a mark of the same call without its rank, for a selection that orders its instances differently."""
        return Mark(self.location, self.path, self.call)


@dataclass(frozen=True)
class State:
    run: Run
    selection: Selection
    zoom: Window
    mark: Mark | None = None


def with_context(call: Window) -> Window:
    """Return a zoom that shows a call with some room before and after it."""
    margin = _CONTEXT * call.length
    return Window(call.start - margin, call.end + margin)


def zoom_on_the_work(trace: Trace) -> Window:
    """Return the run without the ends that only a summary row reaches, or without MPI's start if that dwarfs it."""
    work = Window(*working_span(trace))
    if (mpi := mpi_window(trace)) and mpi.length < _MOSTLY_START_UP * work.length:
        work = mpi
    if work.length >= MOSTLY_WORK * trace.duration:
        return fitted_zoom(Window(0, trace.duration), trace)
    margin = work.length / 100
    return fitted_zoom(Window(work.start - margin, work.end + margin), trace)


def fitted_zoom(zoom: Window, trace: Trace) -> Window:
    """Return the nearest zoom that lies within the run and is at least a few ticks wide."""
    duration = max(trace.duration, 1)
    length = min(max(zoom.length, _NARROWEST_ZOOM_TICKS), duration)
    centred_start = zoom.start - (length - zoom.length) / 2
    start = min(max(centred_start, 0.0), duration - length)
    return Window(float(start), float(start + length))
