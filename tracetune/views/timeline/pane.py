"""The timeline's pane: overview, lanes and legend, and the actions that move them."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QVBoxLayout, QWidget

from tracetune.analyses.aggregate import groups
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.selection.selection import Calls
from tracetune.basics.units import counted
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import TimelineOptions
from tracetune.views.state.current_results import CurrentResults
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.requests import WindowRequests
from tracetune.views.state.selector import Selector
from tracetune.views.state.stepper import Stepper
from tracetune.views.state.zoomer import Zoomer
from tracetune.views.style.text import plain_label
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.timeline.legend import Legend
from tracetune.views.timeline.menus import Menus
from tracetune.views.timeline.overview import Overview
from tracetune.views.timeline.pointer import Pointer
from tracetune.views.timeline.profile_note import ProfileNote
from tracetune.views.timeline.questions import Questions
from tracetune.views.widgets.pane import Pane, make_action, menu_button, search_field, tool_button

_ZOOM_STEP = 1.5
_PAN_STEP = 0.2


class TimelinePane(Pane):
    has_table = False

    def __init__(
        self,
        kind: PaneKind,
        history: History,
        current_view: CurrentView,
        results: CurrentResults,
        selector: Selector,
        zoomer: Zoomer,
        stepper: Stepper,
        runs: OpenRuns,
        requests: WindowRequests,
    ) -> None:
        super().__init__(kind)
        self._history = history
        self._current_view = current_view
        self._selector = selector
        self._zoomer = zoomer
        self._stepper = stepper
        self._results = results
        self.canvas = Canvas(history, current_view, results, runs)
        self.overview = Overview(self.canvas, history, zoomer)
        self.legend = Legend(self.canvas, selector)
        self.profile_note = ProfileNote(stepper)
        self._lay_out_content()

        # The right button pans, so the menu waits for a release without a drag.
        self.canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.canvas.viewport().setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.pointer = Pointer(self.canvas, history, selector, zoomer)
        self.pointer.menu_wanted.connect(self._show_menu)
        self.questions = Questions(self.canvas, selector)
        self.menus = Menus(self.canvas, self.questions, selector, zoomer, requests)
        self.legend.range_wanted.connect(self.questions.set_colour_range)
        self.search = search_field(self, "Search calls")
        self.search.textEdited.connect(self._light_matches)
        self.search.returnPressed.connect(lambda: stepper.step(1))
        self.find_rows = search_field(self, "Find rows")
        self.find_rows.textChanged.connect(lambda text: self.canvas.set_options(find=text))

        moves = self._make_moves()
        toggles = self._make_toggles()
        submenus = (self.menus.tracks, self.menus.colours, self.menus.rows, self.menus.bookmarks)
        typed = [self.questions.range_action, self.questions.bookmark_action]
        self.commands = [*moves, *typed, *toggles, *(submenu.menuAction() for submenu in submenus)]
        self._fill_title_bar()

        self._history.changed.connect(self._refresh)
        self._current_view.changed.connect(self._refresh)
        results.changed.connect(self._refresh)
        self.canvas.layout_changed.connect(lambda: self.stacks.setChecked(bool(self.canvas.expanded)))
        self._refresh()

    def prepare_figure(self, ratio: float) -> None:
        self.canvas.figure_ratio = ratio
        self.overview.setVisible(not ratio and self.canvas.isVisible())

    def _show_menu(self, position: QPointF) -> None:
        menu = self.menus.at(position)
        menu.addSeparator()
        menu.addMenu(self.menus.rows)
        menu.addActions(self.menu.actions())
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(self.canvas.viewport().mapToGlobal(position.toPoint()))

    def _light_matches(self, text: str) -> None:
        self._selector.change(calls=Calls((text,), rooted=False, inclusive=True, is_search=True) if text else None)

    def _lay_out_content(self) -> None:
        content = QWidget()
        layout = QVBoxLayout(content)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for part in (self.overview, self.canvas, self.legend, self.profile_note):
            layout.addWidget(part)
        self.set_content(content)

    def _make_moves(self) -> list[QAction]:
        """The actions that move to another call or another time, in the order of the menu."""
        stepper = self._stepper
        zoomer = self._zoomer
        self.next = make_action(self, "Next instance", lambda: stepper.step(1), "N ]", "next")
        self.previous = make_action(self, "Previous instance", lambda: stepper.step(-1), "P [", "previous")
        self.follow = make_action(self, "Follow the cause", stepper.follow_cause, "C")
        self._zoom_in = make_action(self, "Zoom in", lambda: zoomer.zoom_by(_ZOOM_STEP), "W + =", "zoom-in")
        self._zoom_out = make_action(self, "Zoom out", lambda: zoomer.zoom_by(1 / _ZOOM_STEP), "S -", "zoom-out")
        self._fit = make_action(self, "Fit the whole run", zoomer.fit, "F", "fit")
        return [
            self.next,
            self.previous,
            self.follow,
            self._zoom_in,
            self._zoom_out,
            make_action(self, "Pan left", lambda: zoomer.pan_by(-_PAN_STEP), "A"),
            make_action(self, "Pan right", lambda: zoomer.pan_by(_PAN_STEP), "D"),
            self._fit,
            make_action(self, "Zoom to the marked call or the filter", zoomer.zoom_to_selection, "Z"),
        ]

    def _make_toggles(self) -> list[QAction]:
        """The actions that switch something on or off, in the order of the menu."""
        self.sort = make_action(self, "Sort the rows by the selected metric", self._toggle_sort, "O", "sort")
        self.stacks = make_action(self, "Expand call stacks", self._toggle_stacks, "E", "stacks")
        self.arrows = make_action(self, "Show messages", self._toggle_arrows, "M", "arrows")
        self.patterns = make_action(self, "Colour by wait pattern", lambda: self._toggle_colour("waits"), "T")
        self.gradient = make_action(self, "Colour by the selected metric", lambda: self._toggle_colour("metric"), "G")
        self.critical_path = make_action(self, "Show the critical path", self._toggle_critical_path, "K", "path")
        toggles = [self.sort, self.stacks, self.arrows, self.patterns, self.gradient, self.critical_path]
        for action in toggles:
            action.setCheckable(True)
        return toggles

    def _fill_title_bar(self) -> None:
        self.position = plain_label(role="muted")
        self._follow_button = tool_button(self.follow)
        self._follow_button.setProperty("role", "chip")
        self.tools.addWidget(self.find_rows, 10)
        self.tools.addWidget(self.search, 14)
        self.tools.addStretch(1)
        self.tools.addWidget(self._follow_button)
        self.tools.addSpacing(8)
        for widget in (self.position, tool_button(self.previous), tool_button(self.next)):
            self.tools.addWidget(widget)
        self.tools.addSpacing(14)
        for action in (
            self._zoom_out,
            self._zoom_in,
            self._fit,
            self.sort,
            self.stacks,
            self.arrows,
            self.critical_path,
        ):
            self.tools.addWidget(tool_button(action))
        self.tools.addWidget(menu_button("Colour ▾", self.menus.colours))
        self.tools.addWidget(menu_button("Tracks ▾", self.menus.tracks))

    def _toggle_sort(self) -> None:
        self._current_view.set_options(TimelineOptions, sort=self.sort.isChecked())

    def _toggle_arrows(self) -> None:
        self._current_view.set_options(TimelineOptions, messages=self.arrows.isChecked())

    def _toggle_critical_path(self) -> None:
        self._current_view.set_options(TimelineOptions, critical_path=self.critical_path.isChecked())

    def _toggle_colour(self, colouring: str) -> None:
        is_on = self._current_view.options(TimelineOptions).colour == colouring
        self._current_view.set_options(TimelineOptions, colour="regions" if is_on else colouring)

    def _toggle_stacks(self) -> None:
        """Expands all call stacks, or collapses them all if any is expanded."""
        trace = self._history.trace
        if trace and not self.canvas.expanded:
            self.canvas.set_expanded(set(range(len(trace.locations))))
        else:
            self.canvas.set_expanded(set())

    def _show_lanes_or_note(self) -> None:
        trace = self._history.trace
        is_profile = trace is not None and not trace.header.has_time_axis
        for part in (self.canvas, self.legend):
            part.setVisible(not is_profile)
        self.overview.setVisible(not is_profile and not self.canvas.figure_ratio)
        self.profile_note.setVisible(is_profile)
        if is_profile:
            self.profile_note.refresh()

    def _refresh(self) -> None:
        self._show_lanes_or_note()
        options = self._current_view.options(TimelineOptions)
        self.sort.setChecked(options.sort)
        self.arrows.setChecked(options.messages)
        self.critical_path.setChecked(options.critical_path)
        self.patterns.setChecked(options.colour == "waits")
        self.gradient.setChecked(options.colour == "metric")
        self.follow.setEnabled(self._stepper.marked_wait is not None)
        self._follow_button.setVisible(self.follow.isEnabled())
        if self.find_rows.text() != options.find:
            self.find_rows.setText(options.find)
        calls = self._selector.selection.calls if self._selector.selection else None
        searched = calls.names[0] if calls and calls.is_search else ""
        if self.search.text() != searched:
            self.search.setText(searched)
        self._refresh_stepping()

    def _refresh_stepping(self) -> None:
        """Says which instance is marked, and enables the steps that lead to another."""
        state = self._history.state
        can_step = state is not None and state.selection.points_at_something
        mark = state.mark if state else None
        if mark is None or mark.rank is None:
            self.position.setText(self._matches_text())
            self.previous.setEnabled(False)
            self.next.setEnabled(can_step)
        else:
            self.position.setText(f"Instance {mark.rank + 1:,} of {mark.count:,}, worst first")
            self.previous.setEnabled(can_step and mark.rank > 0)
            self.next.setEnabled(can_step and mark.rank + 1 < mark.count)

    def _matches_text(self) -> str:
        results = self._results.latest
        calls = results.selection.calls if results else None
        if results is None or calls is None or not calls.is_search:
            return ""
        trace = results.profile.trace
        matches = groups.one_group(trace, calls.paths(trace))
        visits = results.profile.values(metrics_of(trace)["visits"], matches)[0]
        if visits > 0:
            return f"{counted(int(visits), 'call')}; Enter steps"
        return "Only samples match" if results.profile.occurs(matches)[0] else "No match"
