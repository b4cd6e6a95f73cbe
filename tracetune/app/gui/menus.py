"""The main window's menus and toolbar."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QToolBar

from tracetune.analyses.replay.clocks import aligned
from tracetune.analyses.selection.scopes import part_of
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.waits.as_trace import waits_as_trace
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.gui.keys import keys_dialog
from tracetune.basics.errors import TracetuneError
from tracetune.basics.progress import Progress
from tracetune.basics.version import __version__
from tracetune.views.state.run import Run
from tracetune.views.style.text import button_text
from tracetune.views.widgets.filter_bar import FilterBar
from tracetune.views.widgets.pane import PICTURE_FILTER, ask_where_to_save, make_action, save_picture, tool_button
from tracetune.writers.export import export

if TYPE_CHECKING:
    from tracetune.app.gui.window import MainWindow

_EXPORT_KINDS = "tracetune store (*.h5);;OTF2 (*.otf2);;Paraver (*.prv);;Chrome JSON, for Perfetto (*.json)"


class Menus:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        workspace, bar = window.workspace, window.menuBar()

        self.open = make_action(window, "&Open…", self.ask_for_traces, "Ctrl+O", "open")
        self.save = make_action(window, "Export the &trace…", partial(self._export, False))
        self.save_part = make_action(window, "Export the f&iltered part…", partial(self._export, True))
        self.save_waits = make_action(window, "Export the &waits as a trace…", partial(self._export, True, True))
        self.align = make_action(window, "&Align the clocks", self._align)
        self.align.setCheckable(True)
        file_menu = bar.addMenu("&File")
        file_menu.addActions([self.open, make_action(window, "Open a &folder…", self._ask_for_folder, "Ctrl+Shift+O")])
        self.record = make_action(window, "Re&cord a program…", window.record_dialog.show, "Ctrl+R")
        self.tune = make_action(window, "T&une a program…", window.tuning.show, "Ctrl+T")
        self.tune.setIconText("Tune")
        file_menu.addActions([self.record, self.tune])
        self.recent = file_menu.addMenu("Open &recent")
        self.recent.aboutToShow.connect(self._fill_recent)
        file_menu.addAction(make_action(window, "Open the &demo", lambda: window.open_paths(DEMO_RUNS)))
        file_menu.addSeparator()
        file_menu.addActions(
            [
                self.save,
                self.save_part,
                self.save_waits,
                make_action(window, "&Export a picture of the window…", self._save_picture),
            ]
        )
        file_menu.addSeparator()
        file_menu.addActions(
            [self.align, window.runs.close_action, make_action(window, "&Quit", window.close, "Ctrl+Q")]
        )

        self.back = make_action(window, "&Back", workspace.back, "Alt+Left Ctrl+Z", "back")
        self.forward = make_action(window, "&Forward", workspace.forward, "Alt+Right Ctrl+Shift+Z", "forward")
        selection_menu = bar.addMenu("&Selection")
        selection_menu.addActions([self.back, self.forward])
        selection_menu.addSeparator()
        selection_menu.addActions(
            [
                make_action(window, "&Clear the highlight, then the filter", window.clear_selection, "Esc"),
                make_action(window, "Expand the &hot path", window.calls.expand_hot_path, "H"),
                make_action(window, "&Search the calls", self._search, "Ctrl+F /"),
            ]
        )
        bar.addMenu("&Timeline").addActions(window.timeline.timeline_actions)

        self.dark = make_action(
            window, "&Dark theme", lambda: window.set_dark(self.dark.isChecked()), "Ctrl+D", "theme"
        )
        self.dark.setCheckable(True)
        self.view_menu = bar.addMenu("&View")
        self.view_menu.addMenu(window.views.views)
        self.view_menu.addMenu(window.views.panes)
        self.view_menu.addActions([window.views.formulas, window.views.colour])
        self.view_menu.addSeparator()
        self.view_menu.addAction(self.dark)
        self.view_menu.addSeparator()
        self.reset_layout = make_action(window, "&Reset the layout", window.reset_layout)
        self.view_menu.addAction(self.reset_layout)

        keys = make_action(window, "&Keys and mouse", self._show_keys, "? F1", "keys")
        bar.addMenu("&Help").addActions([keys, make_action(window, "&About", self._show_about)])
        self._general = [*file_menu.actions(), *selection_menu.actions(), window.views.formulas, self.dark, keys]

        self.filters = FilterBar(workspace)
        toolbar = QToolBar("Toolbar")
        toolbar.setObjectName("Toolbar")
        toolbar.setMovable(False)
        toolbar.setIconSize(QSize(16, 16))
        toolbar.toggleViewAction().setVisible(False)
        for action in (self.open, self.back, self.forward):
            toolbar.addWidget(tool_button(action))
        toolbar.addSeparator()
        toolbar.addWidget(self.filters)
        for button in window.views.buttons:
            toolbar.addWidget(button)
        self.tune_button = tool_button(self.tune)
        toolbar.addWidget(self.tune_button)
        toolbar.addSeparator()
        for action in (self.dark, keys):
            toolbar.addWidget(tool_button(action))
        window.addToolBar(toolbar)
        workspace.state_changed.connect(self._refresh)
        self._refresh()

    def ask_for_traces(self) -> None:
        kinds = "Traces (*.otf2 *.prv *.json *.gz *.h5 *.hdf5);;All files (*)"
        names, _ = QFileDialog.getOpenFileNames(self._window, "Open traces", self._last_folder(), kinds)
        self._window.open_paths(map(Path, names))

    def _ask_for_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self._window, "Open an archive's folder", self._last_folder()):
            self._window.open_paths([Path(name)])

    def _last_folder(self) -> str:
        return next((str(path.parent) for path in self._window.recent_paths()), "")

    def _fill_recent(self) -> None:
        self.recent.clear()
        for path in self._window.recent_paths():
            self.recent.addAction(button_text(str(path), 80), partial(self._window.open_paths, [path]))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _refresh(self) -> None:
        workspace = self._window.workspace
        self.back.setEnabled(workspace.can_go_back)
        self.forward.setEnabled(workspace.can_go_forward)
        run = workspace.state.run if workspace.state else None
        self.align.setChecked(run is not None and run.trace is not run.as_recorded)
        self.save_part.setEnabled(workspace.state is not None and workspace.state.selection.scope != Scope())
        for action in (
            self.save,
            self.save_waits,
            self.align,
            self.reset_layout,
        ):
            action.setEnabled(workspace.state is not None)

    def _align(self) -> None:
        if state := self._window.workspace.state:
            trace, wanted = state.run.as_recorded, self.align.isChecked()

            def work(progress: Progress) -> Run | None:
                shown = aligned(trace, progress) if wanted else trace
                return None if shown is state.run.trace else Run(shown, trace)

            self._window.loader.run(
                trace.name, work, "Nothing arrives before it is sent, so the clocks stay as they are."
            )
            self._refresh()

    def _export(self, filtered: bool, waits: bool = False) -> None:
        window, state = self._window, self._window.workspace.state
        name = f"{state.run.trace.name}{'-waits' * waits}.h5" if state else ""
        if state is None or not (target := ask_where_to_save(window, name, _EXPORT_KINDS)):
            return
        derive = waits_as_trace if waits else None
        part = part_of(state.run.trace, state.selection.scope) if filtered else None
        window.loader.run(
            target.name,
            lambda progress: export(state.run.trace, target, progress, part=part, derive=derive),
            f"Saved {target}",
        )

    def _search(self) -> None:
        pane = self._window.calls
        if self._window.workspace.state:
            pane.show()
            pane.raise_()
            pane.activateWindow()
            pane.search.setFocus()

    def _save_picture(self) -> None:
        picture = self._window.grab()
        try:
            if target := ask_where_to_save(self._window, "tracetune.png", PICTURE_FILTER):
                save_picture(picture, target)
                self._window.workspace.notice.emit(f"Saved {target}")
        except TracetuneError as error:
            self._window.banner.show_error(str(error))

    def _show_keys(self) -> None:
        dialog = keys_dialog(self._window, self._general, self._window.timeline.timeline_actions)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.open()

    def _show_about(self) -> None:
        text = f"<b>tracetune {__version__}</b><p>Profiles and a linked timeline for traces of parallel programs."
        QMessageBox.about(self._window, "About tracetune", text)
