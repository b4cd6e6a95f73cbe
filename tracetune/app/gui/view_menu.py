"""The View menu: ready views, view files, the panes, formulas, colours and the theme."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QColorDialog, QFileDialog, QMenu, QWidget

from tracetune.app.gui.layout import Layout
from tracetune.app.gui.opener import Opener
from tracetune.basics.errors import TracetuneError
from tracetune.saved_views.binding import selection_as_text
from tracetune.saved_views.files import READY_VIEWS, load_view, save_view
from tracetune.saved_views.pane_kind import Area
from tracetune.saved_views.panes import PANES, ScalingOptions, TimelineOptions
from tracetune.saved_views.view import SelectionOptions, View
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.view_editor import mark_as_text
from tracetune.views.style.theme import DARK, LIGHT, apply_theme, theme
from tracetune.views.trees.base import TreePane
from tracetune.views.widgets.pane import ask_where_to_save, make_action, menu_button

_VIEW_FILTER = "tracetune view (*.toml)"


class ViewMenu(QMenu):
    formulas_wanted = Signal()
    theme_chosen = Signal(str)  # "dark" or "light"
    failed = Signal(str)
    notice = Signal(str)

    def __init__(
        self,
        parent: QWidget,
        history: History,
        runs: OpenRuns,
        current_view: CurrentView,
        opener: Opener,
        layout: Layout,
    ) -> None:
        super().__init__("&View", parent)
        self._parent = parent
        self._history = history
        self._runs = runs
        self._current_view = current_view
        self._opener = opener
        self._layout = layout
        self._ready_views = [load_view(name) for name in READY_VIEWS]

        self.views = self._make_views_menu()
        self.panes = self._make_panes_menu()
        self.formulas = make_action(self, "&Formulas…", self.formulas_wanted.emit, "Ctrl+E")
        self.colour = make_action(self, "Choose the selected region's c&olour…", self._choose_colour)
        self.dark = make_action(self, "&Dark theme", self._switch_theme, "Ctrl+D", "theme")
        self.dark.setCheckable(True)
        self.dark.setChecked(theme() is DARK)
        self.reset_layout = make_action(self, "&Reset the layout", layout.reset)
        self.addMenu(self.views)
        self.addMenu(self.panes)
        self.addActions([self.formulas, self.colour])
        self.addSeparator()
        self.addAction(self.dark)
        self.addSeparator()
        self.maximise = make_action(self, "&Maximise the pane, or restore it", self._maximise_pane, "Ctrl+M")
        self.addActions([self.maximise, self.reset_layout])

        self._panes_button = menu_button("Panes ▾", self.panes)
        self._formulas_button = menu_button("Formulas")
        self._formulas_button.clicked.connect(self.formulas.trigger)
        self.toolbar_buttons = [menu_button("Views ▾", self.views), self._panes_button, self._formulas_button]

        history.changed.connect(self._refresh)
        self._refresh()

    def view_to_save(self, *, with_runs: bool) -> View:
        """Return what the window shows. Without `with_runs`, leave out all that would not apply to another trace."""
        panes = tuple(self._layout.shown())
        view = replace(self._current_view.view, title="", about="", runs=(), shown_run=0, panes=panes)
        view = replace(view, sizes=self._layout.sizes(), trees={})
        state = self._history.state
        if state is None:
            return view
        view = replace(view, align_clocks=state.run.has_aligned_clocks, columns=state.run.trace.header.columns)
        selection = selection_as_text(state.run.trace, view, state.selection, state.zoom)
        if with_runs:
            sources = tuple(str(trace.source.absolute()) for trace in self._runs.traces)
            selection = replace(selection, mark=mark_as_text(state.run.trace, state.mark))
            trees = {key: pane.arrangement() for key, pane in self._layout.panes.items() if isinstance(pane, TreePane)}
            shown_run = list(self._runs).index(state.run) + 1
            return replace(view, selection=selection, runs=sources, shown_run=shown_run, trees=trees)
        is_range_of_seconds = ":" in selection.window
        window = "" if is_range_of_seconds else selection.window
        selection = SelectionOptions(selection.metric, window=window, locations=selection.locations)
        return replace(view, selection=selection, bookmarks=())

    def save(self, target: Path, *, with_runs: bool) -> None:
        save_view(self.view_to_save(with_runs=with_runs), target)
        self.notice.emit(f"Saved {target}")

    def _refresh(self) -> None:
        is_open = self._history.state is not None
        for action in (self._save, self._save_with_runs, self.formulas, self.panes.menuAction(), self.reset_layout):
            action.setEnabled(is_open)
        self._panes_button.setEnabled(is_open)
        self._formulas_button.setEnabled(is_open)
        self.colour.setEnabled(self._selected_region() is not None)

    # Views

    def _make_views_menu(self) -> QMenu:
        menu = QMenu("&Views", self._parent)
        menu.setToolTipsVisible(True)
        for view in self._ready_views:
            action = menu.addAction(view.title, partial(self._use_ready_view, view))
            action.setToolTip(view.about)
        menu.addSeparator()
        self._save = make_action(self, "&Save this view…", partial(self._ask_and_save, with_runs=False), "Ctrl+S")
        self._save_with_runs = make_action(
            self,
            "Save it with the &runs and the selection…",
            partial(self._ask_and_save, with_runs=True),
            "Ctrl+Shift+S",
        )
        menu.addActions([make_action(self, "&Open a view…", self._ask_for_view), self._save, self._save_with_runs])
        return menu

    def _use_ready_view(self, ready: View) -> None:
        """Switch to a ready view, but keep the user's formulas, colours, rows, bookmarks, scaling, filter and zoom."""
        present = self._current_view.view
        tracked = {track.value for track in present.options(TimelineOptions).tracks} - ready.formulas.keys()
        formulas = {}
        for name, text in present.formulas.items():
            if name not in tracked and any(view.formulas.get(name) == text for view in self._ready_views):
                continue  # an earlier ready view brought it
            new_name = f"{name} (mine)" if name in ready.formulas else name
            formulas[new_name] = text
        view = replace(
            ready, formulas=formulas | ready.formulas, colours=present.colours, source_paths=present.source_paths
        )
        # A ready view says how to colour the rows, and the user says which there are.
        theirs = ready.options(TimelineOptions)
        timeline = replace(
            present.options(TimelineOptions),
            colour=theirs.colour,
            messages=theirs.messages,
            critical_path=theirs.critical_path,
            sort=theirs.sort,
            stacks=theirs.stacks,
        )
        view = replace(view, bookmarks=present.bookmarks).with_options(present.options(ScalingOptions), timeline)
        if self._history.state:
            self._opener.apply_view(view, keep_filter=True)
        else:
            self._opener.open_view(view)

    def _ask_for_view(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self._parent, "Open a view", "", f"{_VIEW_FILTER};;All files (*)")
        if name:
            self._opener.open_view_file(Path(name))

    def _ask_and_save(self, *, with_runs: bool) -> None:
        name = "analysis.toml" if with_runs else "view.toml"
        try:
            if target := ask_where_to_save(self._parent, name, _VIEW_FILTER):
                self.save(target, with_runs=with_runs)
        except TracetuneError as error:
            self.failed.emit(str(error))

    # Panes

    def _make_panes_menu(self) -> QMenu:
        menu = QMenu("&Panes", self._parent)
        self._pane_actions: dict[str, QAction] = {}
        for key, kind in PANES.items():
            self._pane_actions[key] = menu.addAction(kind.title, partial(self._layout.toggle, key))
        first_beside_side = next(key for key, kind in PANES.items() if kind.area is not Area.SIDE)
        menu.insertSeparator(self._pane_actions[first_beside_side])
        menu.aboutToShow.connect(self._check_shown_panes)
        return menu

    def _maximise_pane(self) -> None:
        """It is the one under the pointer, or else the one with the focus, or else the timeline."""
        panes = [pane for pane in self._layout.panes.values() if pane.isVisible()]
        focus = QApplication.focusWidget()
        meant = [pane for pane in panes if pane.underMouse()] + [
            pane for pane in panes if focus and pane.isAncestorOf(focus)
        ]
        self._layout.maximise(meant[0] if meant else self._layout.panes["timeline"])

    def _check_shown_panes(self) -> None:
        for key, action in self._pane_actions.items():
            action.setCheckable(True)
            action.setChecked(not self._layout.panes[key].isHidden())

    # Colours

    def _selected_region(self) -> str | None:
        state = self._history.state
        if state is None or state.selection.calls is None or not state.selection.calls.names:
            return None
        region = state.selection.calls.names[-1]
        return region if region in state.run.trace.name_ids else None

    def _choose_colour(self) -> None:
        region = self._selected_region()
        if region is None:
            return
        colour = QColorDialog.getColor(f"#{self._current_view.colours.of(region):06x}", self._parent)
        if colour.isValid():
            self._current_view.set_colour(region, colour.name())

    def _switch_theme(self) -> None:
        is_dark = self.dark.isChecked()
        apply_theme(DARK if is_dark else LIGHT)
        self.theme_chosen.emit("dark" if is_dark else "light")
