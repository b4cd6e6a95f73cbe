"""Ready views, view files, and the panes that can be added."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from PySide6.QtWidgets import QColorDialog, QFileDialog, QMenu, QToolButton

from tracetune.basics.errors import TracetuneError
from tracetune.saved_views.binding import described
from tracetune.saved_views.files import READY_VIEWS, ViewLike, load_view, save_view
from tracetune.saved_views.view import PaneKey, View
from tracetune.views.dialogs.formula_dialog import FormulaDialog
from tracetune.views.widgets.pane import ask_where_to_save, make_action

if TYPE_CHECKING:
    from tracetune.app.gui.window import MainWindow

_KINDS = "tracetune view (*.toml)"


class ViewMenus:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self.views, self.panes = QMenu("&Views", window), QMenu("&Panes", window)
        self.views.setToolTipsVisible(True)
        for name in READY_VIEWS:
            view = load_view(name)
            self.views.addAction(view.title, partial(self._use_ready, view)).setToolTip(view.about)
        self.views.addSeparator()
        self.open = make_action(window, "&Open a view…", self._ask_for_view)
        self._saving = [
            make_action(window, "&Save this view…", partial(self._ask_where, False), "Ctrl+S"),
            make_action(
                window, "Save it with the &runs and the selection…", partial(self._ask_where, True), "Ctrl+Shift+S"
            ),
        ]
        self.views.addActions([self.open, *self._saving])
        self._pane_actions = {
            pane: self.panes.addAction(pane.windowTitle(), partial(self._toggle, pane.key)) for pane in window.panes
        }
        self.panes.insertSeparator(self._pane_actions[window.efficiency])
        self.panes.aboutToShow.connect(self._check_panes)
        self.formulas = make_action(window, "&Formulas…", self._edit_formulas, "Ctrl+E")
        self.colour = make_action(window, "Choose the selected region's c&olour…", self._choose_colour)
        self.buttons = [_button("Views ▾", self.views), _button("Panes ▾", self.panes), _button("Formulas", None)]
        self.buttons[-1].clicked.connect(self.formulas.trigger)
        window.workspace.state_changed.connect(self._refresh)
        self._refresh()

    def current(self, exactly: bool) -> View:
        """Unless `exactly`, without what belongs to one trace."""
        window, state = self._window, self._window.workspace.state
        view = replace(
            window.workspace.view,
            title="",
            about="",
            runs=(),
            shown_run=0,
            panes=cast(tuple[PaneKey, ...], tuple(window.docks.shown())),
        )
        if state is None:
            return view
        runs, chosen = window.workspace.runs, described(state.run.trace, view, state.selection, state.zoom)
        view = replace(view, align_clocks=state.run.trace is not state.run.as_recorded)
        if exactly:
            sources = tuple(str(run.trace.source.absolute()) for run in runs)
            return replace(view, selection=chosen, runs=sources, shown_run=runs.index(state.run) + 1)
        named = chosen.window if ":" not in chosen.window else ""
        return replace(view, selection=type(chosen)(chosen.metric, window=named, locations=chosen.locations))

    def save(self, target: Path, exactly: bool) -> None:
        save_view(self.current(exactly), target)
        self._window.workspace.notice.emit(f"Saved {target}")

    def use(self, given: ViewLike) -> None:
        try:
            self._window.open_view(load_view(given))
        except TracetuneError as error:
            self._window.banner.show_error(str(error))

    def _use_ready(self, view: View) -> None:
        """The user's own formulas, colours and filter stay."""
        workspace = self._window.workspace
        own, ready = workspace.view, {pair for name in READY_VIEWS for pair in load_view(name).formulas.items()}
        formulas = {
            name + " (mine)" * (name in view.formulas): text
            for name, text in own.formulas.items()
            if (name, text) not in ready
        } | view.formulas
        view = replace(view, formulas=formulas, colours=own.colours, source_paths=own.source_paths, scaling=own.scaling)
        if workspace.state:
            self._window.apply_view(view, keep_filter=True)
        else:
            self._window.open_view(view)

    def _ask_for_view(self) -> None:
        if name := QFileDialog.getOpenFileName(self._window, "Open a view", "", f"{_KINDS};;All files (*)")[0]:
            self.use(Path(name))

    def _ask_where(self, exactly: bool) -> None:
        try:
            if target := ask_where_to_save(self._window, "analysis.toml" if exactly else "view.toml", _KINDS):
                self.save(target, exactly)
        except TracetuneError as error:
            self._window.banner.show_error(str(error))

    def _check_panes(self) -> None:
        for pane, action in self._pane_actions.items():
            action.setCheckable(True)
            action.setChecked(not pane.isHidden())

    def _toggle(self, key: str) -> None:
        window = self._window
        pane = next(each for each in window.panes if each.key == key)
        if pane.isHidden() and pane in window.docks.main_panes:
            window.add_pane(key)
        else:
            pane.setVisible(pane.isHidden())

    def _edit_formulas(self) -> None:
        dialog = FormulaDialog(self._window.workspace, self._window)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _selected_region(self) -> str | None:
        state = self._window.workspace.state
        names = state.selection.calls.names if state and state.selection.calls else ()
        return names[-1] if state and names and names[-1] in state.run.trace.name_ids else None

    def _choose_colour(self) -> None:
        workspace = self._window.workspace
        if (name := self._selected_region()) is not None:
            colour = QColorDialog.getColor(f"#{workspace.colours.of(name):06x}", self._window)
            if colour.isValid():
                workspace.configure(colours=workspace.view.colours | {name: colour.name()})

    def _refresh(self) -> None:
        is_open = self._window.workspace.state is not None
        for each in (*self._saving, self.formulas, self.panes.menuAction(), *self.buttons[1:]):
            each.setEnabled(is_open)
        self.colour.setEnabled(self._selected_region() is not None)


def _button(text: str, menu: QMenu | None) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    if menu:
        button.setMenu(menu)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return button
