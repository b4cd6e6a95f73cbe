"""The window's state in the form that `saved_views.panes` computes from."""

from collections.abc import Callable
from dataclasses import replace

from tracetune.saved_views.binding import bind, selection_as_text
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.panes import ComparisonOptions, TimelineOptions
from tracetune.saved_views.view import SelectionOptions, View
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.open_runs import OpenRuns


class ChartInputs:
    """Binds the current view to the open runs. The results are frozen, so they can be handed to another thread."""

    def __init__(self, history: History, runs: OpenRuns, current_view: CurrentView) -> None:
        self.history = history
        self._runs = runs
        self.current_view = current_view

    def on_change(self, slot: Callable[[], None]) -> None:
        """Call `slot` whenever the other methods may return something new."""
        self.history.changed.connect(slot)
        self._runs.changed.connect(slot)
        self.current_view.changed.connect(slot)

    def run_names(self) -> list[str]:
        return [trace.name for trace in self._runs.traces]

    def shown_run(self) -> BoundView | None:
        """Return the run that is shown, with the present selection and zoom."""
        state = self.history.state
        if state is None:
            return None
        return BoundView(state.run.trace, self.current_view.view, state.selection, state.zoom)

    def compared_runs(self) -> list[BoundView]:
        """Return all open runs, or those to which the view limits a comparison, in the order of their opening.

        Each gets the shown run's filter, by its calls and process numbers, and as much of the rest of the selection
        as would carry over if the user switched to it.
        """
        shown = self.shown_run()
        if shown is None:
            return []
        selection_text = selection_as_text(shown.trace, shown.view, shown.selection)
        named_window = "" if ":" in selection_text.window else selection_text.window
        wanted = SelectionOptions(window=named_window, locations=selection_text.locations)
        filter_only = View(selection=wanted).with_options(shown.view.options(TimelineOptions))

        runs = list(self._runs)
        only = shown.view.options(ComparisonOptions).only
        if shown.trace.name in only:
            runs = [run for run in runs if run.trace.name in only]

        bound_views = []
        for run in runs:
            if run.trace is shown.trace:
                bound_views.append(shown)
                continue
            state = self._runs.state_in(run)
            filtered = bind(filter_only, run.trace)
            scope, notes = filtered.selection.scope, filtered.notes
            if like := self._runs.like_window_in(run):
                scope, notes = replace(scope, window=like.window), (*notes, like.note)
            bound_views.append(
                BoundView(run.trace, shown.view, replace(state.selection, scope=scope), state.zoom, notes)
            )
        return bound_views
