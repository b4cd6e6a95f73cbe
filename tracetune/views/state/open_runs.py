"""The runs that are open, and switching between them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from PySide6.QtCore import QObject, QTimer, Signal

from tracetune.analyses.selection.carrying import Carried, carried
from tracetune.analyses.selection.selection import Scope, Selection, Window
from tracetune.analyses.selection.windows import mpi_window
from tracetune.basics.memory import return_freed_memory
from tracetune.basics.units import show_interval
from tracetune.saved_views.binding import bind, usual_locations
from tracetune.saved_views.bound_view import metric_in
from tracetune.saved_views.view import View
from tracetune.traces.trace import Trace
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.run import Run
from tracetune.views.state.state import State, zoom_on_the_work

_CACHED_RANGES = 32


class OpenRuns(QObject):
    """A sequence of the open runs, in the order in which they were opened."""

    changed = Signal()  # a run was added or closed
    closed = Signal()

    def __init__(self, history: History, current_view: CurrentView, parent: QObject) -> None:
        super().__init__(parent)
        self._history = history
        self._current_view = current_view
        self._runs: list[Run] = []
        self._own_windows: dict[Run, Window] = {}  # the ranges that the user has filtered each run to
        self._carried = lru_cache(_CACHED_RANGES)(carried)
        history.moved.connect(self._note_own_window)

    def __iter__(self) -> Iterator[Run]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, index: int) -> Run:
        return self._runs[index]

    @property
    def traces(self) -> list[Trace]:
        return [run.trace for run in self._runs]

    @property
    def shown_index(self) -> int | None:
        """The position of the run that is shown."""
        state = self._history.state
        if state is None or state.run not in self._runs:
            return None
        return self._runs.index(state.run)

    def run_of(self, trace: Trace) -> Run:
        return next(run for run in self._runs if run.trace is trace)

    def add(self, run: Run) -> None:
        """Add a run and show it. It replaces any run of the same file, which is how a rewritten trace is reloaded."""
        source = run.trace.source.resolve()
        for earlier in list(self._runs):
            if earlier.trace.source.resolve() == source:
                self.close(earlier)
        self._current_view.colours.add(run.names_by_time)
        self._runs.append(run)
        self.changed.emit()
        self.show(run)

    def close(self, run: Run) -> None:
        self._runs.remove(run)
        self._own_windows.pop(run, None)
        self._carried.cache_clear()
        self.closed.emit()
        self._history.forget(run, fallback=self._state_in_last_run)
        self.changed.emit()
        self._history.changed.emit()  # even if another run is shown, Back and Forward may have lost their steps
        QTimer.singleShot(0, return_freed_memory)  # by then, the callers have let go of the run

    def show(self, run: Run) -> None:
        """Switch to a run, as a step of the history."""
        state = self._history.state
        if state is None or state.run is not run:
            self._history.push(self.state_in(run))

    def state_in(self, run: Run) -> State:
        """Return the state that switching to a run leads to: all of it in sight, with the selection carried over."""
        selection = _carried_over(self._history.state, self._current_view.view, run.trace)
        if like := self.like_window_in(run):
            selection = replace(selection, scope=replace(selection.scope, window=like.window))
        return State(run, selection, zoom_on_the_work(run.trace))

    def like_window_in(self, run: Run) -> Carried | None:
        """Return what corresponds in this run to the range that the shown one is filtered to, if it is filtered so."""
        state = self._history.state
        window = state.selection.scope.window if state else None
        if state is None or window is None or window.name != "range" or state.run is run:
            return None
        if own := self._own_windows.get(run):
            interval = show_interval(run.trace.seconds(own.start), run.trace.seconds(own.end))
            return Carried(own, f"is taken over its own filter, {interval}")
        return self._carried(window, state.run.trace, run.trace)

    def _note_own_window(self, previous: State | None) -> None:
        state = self._history.state
        if state is None or previous is None or state.run is not previous.run:
            return
        window = state.selection.scope.window
        if window is None or window.name != "range":
            self._own_windows.clear()
        elif window != previous.selection.scope.window:
            self._own_windows[state.run] = window

    def _state_in_last_run(self) -> State | None:
        return self.state_in(self._runs[-1]) if self._runs else None


def _carried_over(state: State | None, view: View, trace: Trace) -> Selection:
    """Return the selection to start with in `trace`, when coming from `state`.

    Each part that the user has left as the view set it is taken from the view. Of the parts that the user has changed,
    those that go by name carry over: the metric, the calls and the `mpi` window. Locations do not, since they mean
    something else in another run.
    """
    view_here = bind(view, trace).selection
    if state is None:
        present = view_there = Selection()
    else:
        present = state.selection
        view_there = bind(view, state.run.trace).selection

    if present.scope == view_there.scope:
        scope = view_here.scope
    elif present.scope.window and present.scope.window.name == "mpi":
        scope = Scope(mpi_window(trace), usual_locations(trace, view))
    else:
        scope = Scope(locations=usual_locations(trace, view))

    metric = metric_in(trace, view, view_here.metric if present.metric == view_there.metric else present.metric)
    metric_key = metric.key if metric.relevant and not metric.unavailable else "time"

    calls = view_here.calls if present.calls == view_there.calls else present.calls
    if calls and len(calls.paths(trace)) == 0:
        calls = None

    focus = view_here.focus if present.focus == view_there.focus else None
    code = view_here.code if present.code == view_there.code else None
    return Selection(scope, metric_key, calls, focus, code)
