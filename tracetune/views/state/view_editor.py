"""The two changes of the view that also change the selection."""

from dataclasses import replace

from tracetune.analyses.formulas.rewriting import with_definitions
from tracetune.analyses.selection.scopes import locations_text, present_locations
from tracetune.analyses.selection.selection import Calls, Window
from tracetune.analyses.selection.windows import window_of
from tracetune.basics.errors import TracetuneError
from tracetune.saved_views.binding import bind, window_text
from tracetune.saved_views.view import MarkOptions, View
from tracetune.traces.trace import Trace
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.selector import Selector
from tracetune.views.state.state import Mark, zoom_on_the_work


class ViewEditor:
    def __init__(self, current_view: CurrentView, history: History, selector: Selector) -> None:
        self._current_view = current_view
        self._history = history
        self._selector = selector

    def apply(self, view: View, *, keep_filter: bool = False) -> None:
        """Make this the current view, and go to its selection, mark and zoom. `keep_filter` keeps the zoom too."""
        self._current_view.set_view(view)
        state = self._history.state
        if state is None:
            return
        bound = bind(view, state.run.trace)
        selection = bound.selection
        if keep_filter:
            selection = replace(selection, scope=state.selection.scope)
        zoom = state.zoom if keep_filter else bound.zoom or zoom_on_the_work(bound.trace)
        self._selector.select(selection, zoom=zoom, mark=_mark_in(bound.trace, view.selection.mark))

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


def mark_as_text(trace: Trace, mark: Mark | None) -> MarkOptions | None:
    if mark is None:
        return None
    location = locations_text(trace, frozenset([mark.location]))
    instance = 0 if mark.rank is None else mark.rank + 1
    return MarkOptions(location, trace.path_names(mark.path), window_text(trace, mark.call), instance, mark.count)


def _mark_in(trace: Trace, text: MarkOptions | None) -> Mark | None:
    if text is None:
        return None
    locations = present_locations(trace, text.location)
    paths = Calls(text.callpath).paths(trace)
    try:
        call = window_of(trace, text.window)
    except TracetuneError:
        return None
    if not locations or len(paths) == 0:
        return None
    call = Window(round(call.start), round(call.end))
    return Mark(locations[0], int(paths[0]), call, text.instance - 1 if text.instance else None, text.instances)
