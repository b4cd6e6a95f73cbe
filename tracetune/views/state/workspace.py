"""The open runs, the selection and its history. Views talk to this, and never to each other."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from tracetune.analyses.aggregate.instances import count_instances, worst_instances
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.aggregate.quantities import Instances
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.formulas.syntax import with_definitions
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window, whole
from tracetune.analyses.selection.windows import mpi_window
from tracetune.analyses.sheets.results import Results, results_for
from tracetune.analyses.waits.causes import Hop, hop_of, next_hop, wait_within
from tracetune.analyses.waits.patterns import OMP_WAITS
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.memory import return_freed_memory
from tracetune.saved_views.binding import Binding, bind, described, formula_metrics, metric_in
from tracetune.saved_views.view import SelectionOptions, View, with_formulas
from tracetune.traces.trace import Trace
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.run import Run
from tracetune.views.style.colours import RegionColours

_CONTEXT = 0.75  # of an instance's length, shown on each side of it
_NARROWEST_TICKS = 8
_GESTURE_PAUSE_S = 0.6
_FIRST_INSTANCES = 64
_HISTORY = 500


@dataclass(frozen=True)
class Mark:
    """The one call that the timeline points at."""

    location: int
    path: int
    call: Window
    rank: int | None = None  # among the selection's instances, worst first
    count: int = 0
    value: float = field(default=float("nan"), compare=False)
    hops: tuple[Hop, ...] = ()  # the way from a wait to this call

    def unranked(self) -> "Mark":
        """The same call, under a selection that ranks differently."""
        return Mark(self.location, self.path, self.call)


@dataclass(frozen=True)
class State:
    run: Run
    selection: Selection
    zoom: Window
    mark: Mark | None = None


class Workspace(QObject):
    runs_changed = Signal()
    state_changed = Signal()
    results_changed = Signal()
    view_changed = Signal()
    notice = Signal(str)
    pane_wanted = Signal(str)  # beside the others
    trees_wanted = Signal()  # and the timeline, since something is about to be selected
    experiment_wanted = Signal(object)  # on a call path, or on a Finding
    panes_wanted = Signal(object)  # the keys of those to show

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.runs: list[Run] = []
        self.colours = RegionColours()
        self.view = View()  # its selection is the one that was last applied; `state` has the present one
        self.state: State | None = None
        self.results: Results | None = None  # of the current run, but maybe of an earlier selection
        self._past: list[State] = []
        self._future: list[State] = []
        self._gesture_at = -_GESTURE_PAUSE_S
        self._instances: tuple[tuple[Run, Selection], Instances, int] | None = None
        self._results_job = LatestJob(self)
        self._instances_job = LatestJob(self)

    @property
    def trace(self) -> Trace | None:
        return self.state.run.trace if self.state else None

    @property
    def is_computing(self) -> bool:
        return self._results_job.busy or self._instances_job.busy

    # Runs

    def add_run(self, run: Run) -> None:
        """A trace that is open already is replaced, which is how a rewritten one is reloaded."""
        for same in [each for each in self.runs if each.trace.source.resolve() == run.trace.source.resolve()]:
            self.close_run(same)
        self.colours.add(run.names_by_time)
        self.runs.append(run)
        self.runs_changed.emit()
        self.show_run(run)

    def close_run(self, run: Run) -> None:
        self.runs.remove(run)
        self._past = [state for state in self._past if state.run is not run]
        self._future = [state for state in self._future if state.run is not run]
        self._instances = None
        if self.state and self.state.run is run:
            self._enter(self._past.pop() if self._past else self._opened(self.runs[-1]) if self.runs else None)
        self.runs_changed.emit()
        self.state_changed.emit()
        QTimer.singleShot(0, return_freed_memory)  # once the callers have let go of the run

    def show_run(self, run: Run) -> None:
        if self.state is None or self.state.run is not run:
            self._commit(self._opened(run))

    # The view

    @property
    def call_mode(self) -> str:
        return self.view.calls.mode.capitalize()

    def set_call_mode(self, mode: str) -> None:
        self.set_options("calls", mode=mode.lower())

    def set_options(self, pane: str, **changes: Any) -> None:
        self.configure(**{pane: replace(getattr(self.view, pane), **changes)})

    def configure(self, **changes: Any) -> None:
        self._set_view(replace(self.view, **changes))

    def apply_view(self, view: View, keep_filter: bool = False) -> None:
        self._set_view(view)
        if self.state:
            bound = bind(view, self.state.run.trace)
            scope = (self.state if keep_filter else bound).selection.scope
            self.select(replace(bound.selection, scope=scope), zoom=bound.zoom or whole(bound.trace))

    def define_formulas(self, formulas: dict[str, str]) -> None:
        """What shows a formula follows its new text, or falls back to its default once the formula is gone."""
        before = self.view
        self._set_view(with_formulas(before, formulas))
        for name in before.formulas:
            if self.state and self.state.selection.metric == with_definitions(name, before.formulas):
                key = with_definitions(name, formulas) if name in formulas else "time"
                self.select(replace(self.state.selection, metric=key))
                return

    def binding(self) -> Binding | None:
        state = self.state
        return Binding(state.run.trace, self.view, state.selection, state.zoom) if state else None

    def bindings(self) -> list[Binding]:
        """For every run, under the same filter, with what else of the selection carries over to it."""
        if (shown := self.binding()) is None:
            return []
        now = described(shown.trace, self.view, shown.selection, None)
        same_filter = View(selection=SelectionOptions(window=now.window, locations=now.locations))

        def of_other(run: Run) -> Binding:
            state, bound = self._opened(run), bind(same_filter, run.trace)
            selection = replace(state.selection, scope=bound.selection.scope)
            return Binding(run.trace, self.view, selection, state.zoom, bound.notes)

        only = self.view.comparison.only
        runs = [run for run in self.runs if run.trace.name in only or shown.trace.name not in only]
        return [shown if run.trace is shown.trace else of_other(run) for run in runs]

    def _set_view(self, view: View) -> None:
        before, self.view = self.view, view
        self.colours.chosen = {name: int(colour[1:], 16) for name, colour in view.colours.items()}
        if (before.calls, before.formulas) != (view.calls, view.formulas):
            self._compute()
        self.view_changed.emit()

    # The selection

    def select(
        self, selection: Selection, *, reveal: bool = False, mark: Mark | None = None, zoom: Window | None = None
    ) -> None:
        """With `reveal`, the timeline then goes to the worst instance; both undo as one step."""
        if self.state is None:
            return
        zoom = _fitted(zoom, self.state.run.trace) if zoom else self.state.zoom
        is_step = self._commit(State(self.state.run, selection, zoom, mark))
        if reveal and selection.points_at_something:
            self._go_to(0, is_step=not is_step)

    def filter(self, scope: Scope) -> None:
        if self.state and scope != self.state.selection.scope:
            self.select(replace(self.state.selection, scope=scope))

    def clear_highlight(self) -> None:
        if self.state:
            self.select(Selection(self.state.selection.scope))

    def show_worst(self) -> None:
        """A search that is under way ends there anyway."""
        if self.state and self.state.selection.points_at_something and not self._instances_job.busy:
            self._go_to(0, is_step=True)

    def step(self, by: int) -> None:
        """To a less bad instance (1) or a worse one (-1)."""
        if self.state and self.state.selection.points_at_something:
            mark = self.state.mark
            self._go_to(0 if mark is None or mark.rank is None else (mark.rank + by), is_step=True)

    @property
    def marked_wait(self) -> int | None:
        """The waits are known once the run has results."""
        if not (self.state and self.results and (mark := self.state.mark)):
            return None
        if mark.hops:
            return mark.hops[-1].wait
        trace = self.state.run.trace
        wait = wait_within(trace, mark.location, mark.call)
        return wait if wait is not None and waits_of(trace).path[wait] == mark.path else None

    def follow_cause(self) -> None:
        """One hop, from the marked wait to what the late side was doing."""
        if (wait := self.marked_wait) is None or self.state is None or self.state.mark is None:
            return
        state, trace = self.state, self.state.run.trace
        before = self.state.mark.hops or (hop_of(trace, wait),)

        def arrive(hop: Hop | None) -> None:
            if hop is None:
                self.notice.emit("The late side did nothing that the waiting side did not do too.")
                return
            pattern, last = hop.pattern(trace), before[-1].span
            metric = "time" if pattern is None else "omp_wait" if pattern in OMP_WAITS else "mpi_wait"
            selection = Selection(
                state.selection.scope, metric, Calls.of_path(trace, hop.path) if pattern is None else None
            )
            both = Window(min(hop.span.start, last.start), max(hop.span.end, last.end))
            mark = Mark(hop.location, hop.path, hop.span, hops=(*before, hop))
            self._commit(State(state.run, selection, _fitted(with_context(both), trace), mark))

        self._instances_job.submit(lambda: next_hop(trace, wait), arrive)

    # The zoom, which filters nothing

    def zoom_to(self, view: Window, *, gesture: bool = False) -> None:
        """The moves of one gesture, such as a turn of the wheel, undo as one step."""
        if self.state is None:
            return
        self._instances_job.cancel()
        state, now = replace(self.state, zoom=_fitted(view, self.state.run.trace)), time.monotonic()
        if state != self.state:
            if gesture and now - self._gesture_at < _GESTURE_PAUSE_S:
                self._enter(state)
            else:
                self._commit(state)
            self._gesture_at = now if gesture else self._gesture_at

    def zoom_by(self, factor: float, about: float = 0.5) -> None:
        """`about` is the point that stays put, as a fraction of the width."""
        if self.state:
            view = self.state.zoom
            length = _fitted(Window(0, view.length / factor), self.state.run.trace).length
            start = view.start + about * (view.length - length)
            self.zoom_to(Window(start, start + length), gesture=True)

    def pan_by(self, widths: float) -> None:
        if self.state:
            view = self.state.zoom
            self.zoom_to(Window(view.start + widths * view.length, view.end + widths * view.length), gesture=True)

    def fit(self) -> None:
        if self.trace:
            self.zoom_to(whole(self.trace))

    def zoom_to_selection(self) -> None:
        if self.state and (window := self.state.mark.call if self.state.mark else self.state.selection.scope.window):
            self.zoom_to(with_context(window) if self.state.mark else window)

    # History

    @property
    def can_go_back(self) -> bool:
        return bool(self._past)

    @property
    def can_go_forward(self) -> bool:
        return bool(self._future)

    def back(self) -> None:
        self._travel(self._past, self._future)

    def forward(self) -> None:
        self._travel(self._future, self._past)

    def _travel(self, source: list[State], target: list[State]) -> None:
        if source and self.state:
            target.append(self.state)
            self._gesture_at = -_GESTURE_PAUSE_S
            self._enter(source.pop())

    def _commit(self, state: State) -> bool:
        if state == self.state:
            return False
        if self.state:
            self._past = [*self._past[-_HISTORY:], self.state]
        self._future.clear()
        self._gesture_at = -_GESTURE_PAUSE_S
        self._enter(state)
        return True

    def _enter(self, state: State | None) -> None:
        before, self.state = self.state, state
        self._instances_job.cancel()
        is_same_run = before is not None and state is not None and before.run is state.run
        if not is_same_run:
            self.results = None
        if not (is_same_run and before and state and before.selection == state.selection):
            self._compute()
        self.state_changed.emit()
        if not is_same_run:
            self.results_changed.emit()

    def _opened(self, run: Run) -> State:
        """What has a name carries over from run to run; times and locations do only as part of the view."""
        before, bound = self.state.selection if self.state else Selection(), bind(self.view, run.trace).selection
        applied = bind(self.view, self.state.run.trace).selection if self.state else before
        window = mpi_window(run.trace) if before.scope.window and before.scope.window.name == "mpi" else None
        metric = metric_in(run.trace, self.view, bound.metric if before.metric == applied.metric else before.metric)
        calls = bound.calls if before.calls == applied.calls else before.calls
        selection = Selection(
            bound.scope if before.scope == applied.scope else Scope(window),
            metric.key if metric.relevant and not metric.unavailable else "time",
            calls if calls and len(calls.paths(run.trace)) else None,
            bound.focus if before.focus == applied.focus else None,
        )
        return State(run, selection, _fitted(whole(run.trace), run.trace))

    # Background work

    def _compute(self) -> None:
        if self.state is None:
            self._results_job.cancel()
            return
        run = self.state.run
        trees, selection, earlier = (
            run.trees(self.call_mode, formula_metrics(run.trace, self.view)),
            self.state.selection,
            self.results,
        )
        self._results_job.submit(lambda: results_for(trees, selection, earlier), self._take_results)

    def _take_results(self, results: Results) -> None:
        self.results = results
        self.results_changed.emit()

    def _go_to(self, rank: int, is_step: bool) -> None:
        assert self.state is not None
        run, selection = key = self.state.run, self.state.selection
        if rank < 0:
            return
        if self._instances and self._instances[0] == key:
            _, known, count = self._instances
            if rank < len(known) or len(known) == count:
                self._mark(known, count, rank, is_step)
                return

        def search() -> tuple[Instances, int]:
            profile, metric = (Profile(run.trace, selection.focused_scope), find_metric(run.trace, selection.metric))
            top = max(_FIRST_INSTANCES, 4 * rank)
            found = worst_instances(profile, metric, selection.calls, top)
            return found, len(found) if len(found) < top else max(
                count_instances(profile, metric, selection.calls), top
            )

        def arrive(result: tuple[Instances, int]) -> None:
            self._instances = (key, *result)
            self._mark(*result, rank, is_step)

        self._instances_job.submit(search, arrive)

    def _mark(self, found: Instances, count: int, rank: int, is_step: bool) -> None:
        assert self.state is not None
        if rank >= len(found):
            self.notice.emit("That was the last instance." if len(found) else "The selection has no instances here.")
            return
        call = Window(float(found.start[rank]), float(found.end[rank]))
        mark = Mark(int(found.location[rank]), int(found.path[rank]), call, rank, count, float(found.value[rank]))
        state = replace(self.state, mark=mark, zoom=_fitted(with_context(call), self.state.run.trace))
        if is_step:
            self._commit(state)
        else:
            self._enter(state)


def with_context(call: Window) -> Window:
    return Window(call.start - _CONTEXT * call.length, call.end + _CONTEXT * call.length)


def _fitted(view: Window, trace: Trace) -> Window:
    """Moved into the run, and no narrower than a few ticks."""
    duration = max(trace.duration, 1)
    length = min(max(view.length, _NARROWEST_TICKS), duration)
    start = min(max(view.start - (length - view.length) / 2, 0.0), duration - length)
    return Window(float(start), float(start + length))
