"""Changes the range of time that the timeline shows. Unlike the filter, the zoom does not affect the tables."""

from dataclasses import replace

from tracetune.analyses.selection.selection import Window, whole
from tracetune.views.state.history import History
from tracetune.views.state.state import fitted_zoom, with_context, zoom_on_the_work
from tracetune.views.state.stepper import Stepper


class Zoomer:
    """Each change is a step of the history. While no run is open, nothing happens."""

    def __init__(self, history: History, stepper: Stepper) -> None:
        self._history = history
        self._stepper = stepper

    def zoom_to(self, window: Window, *, gesture: bool = False) -> None:
        """Show a window. Pass `gesture` for the many small moves of a wheel or a drag, which undo as one step."""
        state = self._history.state
        if state is None:
            return
        self._stepper.cancel_search()  # its result would zoom away from where the user has just gone
        zoomed = replace(state, zoom=fitted_zoom(window, state.run.trace))
        if gesture:
            self._history.push_gesture(zoomed)
        else:
            self._history.push(zoomed)

    def zoom_by(self, factor: float, about: float = 0.5) -> None:
        """Zoom in, or out if the factor is below 1. `about` is the point that stays put, as a share of the width."""
        state = self._history.state
        if state is None:
            return
        length = fitted_zoom(Window(0, state.zoom.length / factor), state.run.trace).length
        start = state.zoom.start + about * (state.zoom.length - length)
        self.zoom_to(Window(start, start + length), gesture=True)

    def pan_by(self, widths: float) -> None:
        """Move to later times by this many widths of the timeline, or to earlier times if it is negative."""
        if state := self._history.state:
            shift = widths * state.zoom.length
            self.zoom_to(Window(state.zoom.start + shift, state.zoom.end + shift), gesture=True)

    def fit(self) -> None:
        """Show all the work, or if that is shown already, the whole run."""
        if state := self._history.state:
            work = zoom_on_the_work(state.run.trace)
            self.zoom_to(whole(state.run.trace) if state.zoom == work else work)

    def zoom_to_selection(self) -> None:
        """Show the marked call, or else the filter's window."""
        state = self._history.state
        if state is None:
            return
        if state.mark:
            self.zoom_to(with_context(state.mark.call))
        elif state.selection.scope.window:
            self.zoom_to(state.selection.scope.window)
