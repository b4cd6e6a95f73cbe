"""Changes the selection of the run that is shown."""

from dataclasses import replace
from typing import Any

from tracetune.analyses.selection.selection import Scope, Selection, Window
from tracetune.saved_views.binding import usual_locations
from tracetune.saved_views.panes import TimelineOptions
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.state import Mark, State, fitted_zoom
from tracetune.views.state.stepper import Stepper


class Selector:
    """Each change is a step of the history. While no run is open, nothing happens."""

    def __init__(self, history: History, stepper: Stepper, current_view: CurrentView) -> None:
        self._current_view = current_view
        self._history = history
        self._stepper = stepper

    @property
    def selection(self) -> Selection | None:
        state = self._history.state
        return state.selection if state else None

    def select(
        self, selection: Selection, *, reveal: bool = False, mark: Mark | None = None, zoom: Window | None = None
    ) -> None:
        """Replace the selection and the mark, and the zoom if one is given.

        With `reveal`, the timeline then goes to the selection's worst instance. Back undoes both as one step.
        """
        state = self._history.state
        if state is None:
            return
        if selection.scope.locations is None:
            locations = usual_locations(state.run.trace, self._current_view.view)
            selection = replace(selection, scope=replace(selection.scope, locations=locations))
        before = state.selection
        if selection.code == before.code and (selection.calls, selection.metric) != (before.calls, before.metric):
            selection = replace(selection, code=None)  # or the timeline would go on lighting the line or loop
        new_zoom = fitted_zoom(zoom, state.run.trace) if zoom else state.zoom
        has_added_step = self._history.push(State(state.run, selection, new_zoom, mark))
        if reveal and selection.points_at_something:
            self._stepper.go_to(0, as_new_step=not has_added_step)

    def change(self, *, reveal: bool = False, **parts: Any) -> None:
        """Replace some parts of the selection, as in `change(metric="ipc")`, and keep the others."""
        if selection := self.selection:
            self.select(replace(selection, **parts), reveal=reveal)

    def filter(self, scope: Scope) -> None:
        """Replace the filter, and keep the selected metric, calls and locations."""
        selection = self.selection
        if selection and scope != selection.scope:
            self.select(replace(selection, scope=scope))

    def show_summary_rows(self, are_shown: bool) -> None:
        """They come into the timeline and the trees together, and into the filter too."""
        self._current_view.set_options(TimelineOptions, summary_rows=are_shown)
        if selection := self.selection:
            self.select(replace(selection, scope=replace(selection.scope, locations=None)))

    def clear_highlight(self) -> None:
        """Drop the selected metric, calls and locations, and keep the filter."""
        if selection := self.selection:
            self.select(Selection(selection.scope))

    def show_worst(self) -> None:
        """Go to the worst instance of the present selection."""
        # A search that is under way will end there anyway.
        if self.selection and self.selection.points_at_something and not self._stepper.is_searching:
            self._stepper.go_to(0)
