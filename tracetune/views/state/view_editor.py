"""The two changes of the view that also change the selection."""

from dataclasses import replace

from tracetune.analyses.formulas.rewriting import with_definitions
from tracetune.analyses.selection.selection import whole
from tracetune.saved_views.binding import bind
from tracetune.saved_views.view import View
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.selector import Selector


class ViewEditor:
    def __init__(self, current_view: CurrentView, history: History, selector: Selector) -> None:
        self._current_view = current_view
        self._history = history
        self._selector = selector

    def apply(self, view: View, *, keep_filter: bool = False) -> None:
        """Make this the current view, and go to its selection and its zoom."""
        self._current_view.set_view(view)
        state = self._history.state
        if state is None:
            return
        bound = bind(view, state.run.trace)
        selection = bound.selection
        if keep_filter:
            selection = replace(selection, scope=state.selection.scope)
        self._selector.select(selection, zoom=bound.zoom or whole(bound.trace))

    def define_formulas(self, formulas: dict[str, str]) -> None:
        """Replace the named formulas. Whatever shows one follows its new text, or its default if it was removed."""
        old_view = self._current_view.view
        self._current_view.set_view(old_view.with_formulas(formulas))
        selection = self._selector.selection
        if selection is None:
            return
        # The selected metric's key spells out the formula's old text, so it has to be made anew.
        for name in old_view.formulas:
            if selection.metric == with_definitions(name, old_view.formulas):
                metric = with_definitions(name, formulas) if name in formulas else "time"
                self._selector.select(replace(selection, metric=metric))
                return
