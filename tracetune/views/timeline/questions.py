"""What the timeline asks the user to type: a range, a bookmark's note, a track, groups and a range of colours."""

import math
from dataclasses import replace

from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from tracetune.analyses.selection.selection import Window
from tracetune.analyses.selection.windows import window_of
from tracetune.basics.errors import UsageError
from tracetune.saved_views.binding import window_text
from tracetune.saved_views.bound_view import metric_in
from tracetune.saved_views.panes import Track
from tracetune.saved_views.view import Bookmark
from tracetune.views.state.selector import Selector
from tracetune.views.state.state import with_context
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.widgets.formula_edit import FormulaEdit
from tracetune.views.widgets.pane import make_action
from tracetune.views.widgets.text_question import TextQuestion


class Questions:
    def __init__(self, canvas: Canvas, selector: Selector) -> None:
        self._canvas = canvas
        self._selector = selector
        self.range_action = make_action(canvas, "Filter to a typed range…", self._ask_for_range, "R")
        self.bookmark_action = make_action(canvas, "Add a bookmark…", self._bookmark_what_is_meant, "B")

    def add_bookmark(self, window: Window, note: str = "") -> None:
        trace, current_view = self._canvas.history.trace, self._canvas.current_view
        if trace is None:
            return

        def add(text: str) -> None:
            bookmark = Bookmark(
                window_text(trace, Window(window.start, max(window.end, window.start + 1))), text, trace.name
            )
            current_view.set_view(replace(current_view.view, bookmarks=(*current_view.view.bookmarks, bookmark)))

        TextQuestion(self._canvas, "Add a bookmark", "Its note, which figures show too:", QLineEdit(note), add)

    def add_track(self, under: str, value: str) -> None:
        trace = self._canvas.history.trace
        if trace and (problem := metric_in(trace, self._canvas.current_view.view, value, over_time=True).unavailable):
            raise UsageError(problem)
        self._canvas.set_options(tracks=tuple(dict.fromkeys([*self._canvas.options.tracks, Track(value, under)])))

    def ask_for_track(self, under: str) -> None:
        field = FormulaEdit(self._canvas.history, self._canvas.current_view)
        hint = "A metric or a formula, such as instructions / cycles:"
        TextQuestion(self._canvas, "Add a track", hint, field, lambda value: self.add_track(under, value))

    def add_to_group(self, region: str) -> None:
        groups = self._canvas.options.groups

        def add(group: str) -> None:
            if not group:
                raise UsageError("Give the group a name.")
            self._canvas.set_options(groups=groups | {group: (*groups.get(group, ()), region)}, colour="groups")

        hint = "The name of a new group, or of one that exists:"
        TextQuestion(self._canvas, "Add to a group", hint, QLineEdit(next(reversed(groups), "")), add)

    def edit_groups(self) -> None:
        def take(text: str) -> None:
            groups = {}
            for line in filter(str.strip, text.splitlines()):
                name, equals, patterns = line.partition("=")
                if not (name.strip() and equals):
                    raise UsageError(f"“{line}” needs a name and an equals sign.")
                groups[name.strip()] = tuple(filter(None, map(str.strip, patterns.split(";"))))
            self._canvas.set_options(groups=groups, colour="groups" if groups else "regions")

        lines = [f"{name} = {'; '.join(patterns)}" for name, patterns in self._canvas.options.groups.items()]
        hint = (
            "A line for each group, such as\n    Solver = cg_*; precondition\nA region takes the first that it matches."
        )
        TextQuestion(self._canvas, "My groups", hint, QPlainTextEdit("\n".join(lines)), take)

    def set_colour_range(self) -> None:
        def take(text: str) -> None:
            try:
                ends = tuple(float(end) for end in text.split(":")) if text else ()
            except ValueError:
                ends = (math.nan,)
            if ends and not (len(ends) == 2 and -math.inf < ends[0] < ends[1] < math.inf):
                raise UsageError("Give a low and a high number, such as 0.5:2.")
            self._canvas.set_options(colour_range=ends, colour="metric")

        gradient = self._canvas.scene.gradient if self._canvas.scene else None
        present = f"{gradient.low:.3g}:{gradient.high:.3g}" if gradient else ""
        hint = "LOW:HIGH, for all open runs. Leave it empty to fit their values."
        TextQuestion(self._canvas, "The range of the colours", hint, QLineEdit(present), take)

    def _ask_for_range(self) -> None:
        state = self._canvas.history.state
        if state is None:
            return
        trace = state.run.trace

        def take(text: str) -> None:
            window = window_of(trace, text)
            scope = replace(state.selection.scope, window=window)
            self._selector.select(replace(state.selection, scope=scope), zoom=with_context(window))

        shown = state.selection.scope.window or state.zoom
        present = f"{trace.seconds(shown.start):.6g}:{trace.seconds(shown.end):.6g}"
        hint = "START:END in seconds or with units, such as 20ms:35ms; or mpi, or whole:"
        TextQuestion(self._canvas, "Filter to a range", hint, QLineEdit(present), take)

    def _bookmark_what_is_meant(self) -> None:
        """The measured span, the marked call, the filter, or failing those all that is in sight."""
        if state := self._canvas.history.state:
            marked = state.mark.call if state.mark else None
            self.add_bookmark(self._canvas.measurement or marked or state.selection.scope.window or state.zoom)
