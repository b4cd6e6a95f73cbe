"""The main window. It creates the models, the panes and the menus, and connects them."""

import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow

from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.gui.banner import Banner
from tracetune.app.gui.figures import save_figure
from tracetune.app.gui.file_menu import FileMenu
from tracetune.app.gui.layout import Layout
from tracetune.app.gui.loading import Loader
from tracetune.app.gui.menus import Menus
from tracetune.app.gui.opener import Opener
from tracetune.app.gui.selection_menu import SelectionMenu
from tracetune.app.gui.settings import Settings
from tracetune.app.gui.status import Status
from tracetune.app.gui.tuning_link import TuningLink
from tracetune.app.gui.view_menu import ViewMenu
from tracetune.app.gui.welcome import Welcome
from tracetune.basics.errors import ColumnsNeeded, TracetuneError
from tracetune.saved_views.figure_style import FigureStyle
from tracetune.saved_views.panes import PANES
from tracetune.traces.trace import Trace
from tracetune.views.dialogs.columns_dialog import ColumnsDialog
from tracetune.views.dialogs.figure_dialog import FIGURE_FILTER, FigureDialog
from tracetune.views.dialogs.formula_dialog import FormulaDialog
from tracetune.views.dialogs.record_dialog import RecordDialog
from tracetune.views.panes.efficiency_pane import EfficiencyPane
from tracetune.views.panes.runs_pane import RunsPane
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.run import Run
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.colours import RegionColours
from tracetune.views.style.icons import logo
from tracetune.views.timeline.pane import TimelinePane
from tracetune.views.trees.pane import CallPane
from tracetune.views.widgets.filter_bar import FilterBar
from tracetune.views.widgets.pane import Pane, ask_where_to_save

_LAYOUT_VERSION = 3  # Qt ignores a saved layout of another version
_USUAL_SIZE = QSize(1680, 1000)

SomePane = TypeVar("SomePane", bound=Pane)


class MainWindow(QMainWindow):
    def __init__(self, settings: Settings | None = None) -> None:
        """Without settings, the window remembers nothing from earlier starts, and leaves nothing for later ones."""
        super().__init__()
        self._settings = settings
        self._saved_layout = settings.blob("layout") if settings else QByteArray()
        self._shown_trace: Trace | None = None
        self.workspace = Workspace(self)

        self._create_panes()
        self._create_opener()
        self._create_menus()
        self._lay_out()
        self._jobs = self.findChildren(LatestJob)

        self._connect_messages()
        self._connect_welcome()
        self._connect_requests()
        self.workspace.history.changed.connect(self._follow_run)
        if settings:
            self._keep_source_paths_in(settings)
        self._restore_size()

    def is_busy(self) -> bool:
        return any(job.busy for job in self._jobs)

    def settle(self, findings: bool = True) -> None:
        """Wait until everything on screen is up to date. Without `findings`, they are left to start after a pause."""
        while True:
            if findings:
                self.workspace.diagnosis.hurry()
            for job in self._jobs:
                job.wait()
            if self.timeline.canvas.isVisible():
                self.timeline.canvas.refresh_scene(patience=None)
            QApplication.processEvents()
            if findings and self.timeline.legend.isVisible():
                self.timeline.legend.compute_shares()
            if not self.is_busy():
                return

    def recent_paths(self) -> list[Path]:
        return self._settings.recent() if self._settings else []

    # Qt's interface

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        self.opener.open_paths([path for path in paths if path.suffix != ".toml"])
        for path in paths:
            if path.suffix == ".toml":
                self.opener.open_view_file(path)
        event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._settings:
            if self._shown_trace:  # otherwise the welcome page is shown, and all panes are hidden
                self._saved_layout = self.saveState(_LAYOUT_VERSION)
            self._settings.put("geometry", self.saveGeometry())
            self._settings.put("layout", self._saved_layout)
        self.record_dialog.reject()
        self.tuning.shut_down()
        self.loader.cancel()
        self.workspace.diagnosis.stop()
        for job in self._jobs:
            job.shut_down()
        super().closeEvent(event)

    # Putting the window together

    def _create_panes(self) -> None:
        self.panes: dict[str, Pane] = {}
        for key, kind in PANES.items():
            self.panes[key] = self.workspace.create(pkgutil.resolve_name(kind.widget), kind)
        # The menus and the layout refer to these four by name.
        self.runs = self._pane("runs", RunsPane)
        self.efficiency = self._pane("efficiency", EfficiencyPane)
        self.calls = self._pane("calls", CallPane)
        self.timeline = self._pane("timeline", TimelinePane)
        self.docks = Layout(self, self.panes, self.efficiency.preferred_height, self.runs.preferred_height)

    def _pane(self, key: str, pane_class: type[SomePane]) -> SomePane:
        pane = self.panes[key]
        assert isinstance(pane, pane_class)
        return pane

    def _create_opener(self) -> None:
        self.banner = Banner()
        self.loader = Loader()
        self.status = Status(self.loader)
        self.welcome = Welcome()
        self.record_dialog = RecordDialog(self)
        self.opener = self.workspace.create(Opener, self.loader, self.banner, self.docks)
        self.tuning = self.workspace.create(TuningLink, self, self.opener)

        self.opener.run_added.connect(self._remember_run)
        self.loader.columns_needed.connect(self._ask_for_columns)
        self.record_dialog.recorded.connect(lambda path: self.opener.open_paths([path]))

    def _create_menus(self) -> None:
        workspace = self.workspace
        file_menu = FileMenu(
            self, workspace.history, self.opener, self.loader, self.runs.close_action, self.recent_paths
        )
        file_menu.record_wanted.connect(self.record_dialog.show)
        file_menu.figure_wanted.connect(self.timeline.figure_wanted)
        file_menu.tuning_wanted.connect(self.tuning.show)
        selection_menu = workspace.create(SelectionMenu, self, self.calls, self.timeline)
        view_menu = workspace.create(ViewMenu, self, self.opener, self.docks)
        view_menu.formulas_wanted.connect(self._edit_formulas)
        view_menu.theme_chosen.connect(self._remember_theme)
        filters = workspace.create(FilterBar)
        self.menus = Menus(self, file_menu, selection_menu, view_menu, self.panes.values(), filters)

    def _lay_out(self) -> None:
        self.setWindowIcon(logo())
        self.setWindowTitle("tracetune")
        self.setAcceptDrops(True)
        self.setDockOptions(QMainWindow.DockOption.AllowNestedDocks | QMainWindow.DockOption.AllowTabbedDocks)
        self.addToolBarBreak()
        self.addToolBar(self.banner)
        self.banner.hide()
        self.menuBar().setNativeMenuBar(False)
        self.menuBar().setCornerWidget(self.status)
        self.docks.dock()
        self._show_welcome()

    def _connect_messages(self) -> None:
        """Errors go to the banner, and notices to the menu bar."""
        for source in (*self.panes.values(), self.loader, self.menus.file, self.menus.view):
            source.failed.connect(self.banner.show_error)
            source.notice.connect(self.status.show_notice)
        self.docks.tell = self.status.show_notice
        self.tuning.failed.connect(self.banner.show_error)
        self.workspace.stepper.notice.connect(self.status.show_notice)

    def _connect_welcome(self) -> None:
        self.welcome.open_wanted.connect(self.menus.file.ask_for_traces)
        self.welcome.record_wanted.connect(self.record_dialog.show)
        self.welcome.tuning_wanted.connect(self.tuning.show)
        self.welcome.demo_wanted.connect(lambda: self.opener.open_paths(DEMO_RUNS))
        self.welcome.recent_chosen.connect(lambda path: self.opener.open_paths([path]))
        arrival = self.welcome.arrival
        arrival.cancel_wanted.connect(self.loader.cancel)
        self.loader.began.connect(arrival.begin)
        self.loader.progressed.connect(arrival.show_progress)
        self.loader.previewed.connect(arrival.show_preview)
        self.loader.began.connect(lambda: self._show_arrival(self._shown_trace is None))
        self.loader.idle.connect(lambda: self._show_arrival(False))

    def _connect_requests(self) -> None:
        requests = self.workspace.requests
        requests.pane_wanted.connect(self.docks.add_pane)
        requests.only_panes_wanted.connect(self.docks.show_only)
        requests.profile_wanted.connect(self.docks.show_profile)
        requests.reading_wanted.connect(self.opener.read_again)
        for pane in self.panes.values():
            pane.figure_wanted.connect(partial(self._ask_for_figure, pane))
            pane.maximising_wanted.connect(partial(self.docks.maximise, pane))
        requests.experiment_wanted.connect(self.tuning.set_up_experiment)
        requests.probes_wanted.connect(lambda names: self.record_dialog.repeat(self.workspace.history.trace, names))

    # The settings

    def _keep_source_paths_in(self, settings: Settings) -> None:
        current_view = self.workspace.current_view
        current_view.add_source_paths(settings.source_paths())
        current_view.changed.connect(lambda: settings.remember_source_paths(current_view.view.source_paths))

    def _restore_size(self) -> None:
        if self._settings and self.restoreGeometry(self._settings.blob("geometry")):
            return
        self.resize(_USUAL_SIZE.boundedTo(self.screen().availableSize()))
        if self._settings and self.size() != _USUAL_SIZE:  # the screen is small, so use all of it
            self.setWindowState(Qt.WindowState.WindowMaximized)

    def _remember_run(self, run: Run) -> None:
        if self._settings and run.trace.source not in DEMO_RUNS:
            self._settings.add_recent(run.trace.source)

    def _remember_theme(self, name: str) -> None:
        if self._settings:
            self._settings.put("theme", name)

    # Dialogs

    def _edit_formulas(self) -> None:
        dialog = self.workspace.create(FormulaDialog, self)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _ask_for_figure(self, pane: Pane) -> None:
        trace = self.workspace.history.trace
        if trace is None:
            return
        dialog = FigureDialog(f"{trace.name}: {pane.kind.title}", self)
        dialog.accepted.connect(lambda: self._export_figure(pane, dialog.chosen_style()))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _export_figure(self, pane: Pane, style: FigureStyle) -> None:
        """A second window, which nobody sees, shows the same and takes the figure's size."""
        try:
            target = ask_where_to_save(self, f"{pane.key}.svg", FIGURE_FILTER)
            if target is None:
                return
            with unseen_window(list(self.workspace.runs), self.size(), self.workspace.current_view.colours) as twin:
                twin.opener.apply_view(self.menus.view.view_to_save(with_runs=True))
                twin.settle()
                twin.timeline.canvas.verticalScrollBar().setValue(self.timeline.canvas.verticalScrollBar().value())
                save_figure(twin, pane.key, target, style)
            self.status.show_notice(f"Saved {target}")
        except TracetuneError as error:
            self.banner.show_error(str(error))

    def _ask_for_columns(self, question: ColumnsNeeded) -> None:
        dialog = ColumnsDialog(question, self)
        dialog.accepted.connect(lambda: self.opener.open_paths([Path(question.path)], dialog.columns()))
        dialog.rejected.connect(lambda: self.banner.show_error(f"{question.path}: {question.choices['doubt']}"))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    # The welcome page, and the title

    def _follow_run(self) -> None:
        previous = self._shown_trace
        trace = self.workspace.history.trace
        if trace is previous:
            return
        self._shown_trace = trace
        if trace is None:
            self._saved_layout = self.saveState(_LAYOUT_VERSION)
            self._show_welcome()
            self.setWindowTitle("tracetune")
        else:
            if previous is None:
                self._leave_welcome()
            name = trace.name.replace("[*]", "[*][*]")  # Qt takes a single "[*]" for its marker of unsaved changes
            self.setWindowTitle(f"{name} – tracetune")
        self.opener.report_on_run()

    def _show_arrival(self, is_shown: bool) -> None:
        """Beside an open run, the menu bar shows the progress instead."""
        self.welcome.show_arrival(is_shown)
        if is_shown:
            self.loader.hide()

    def _show_welcome(self) -> None:
        for pane in self.panes.values():
            pane.hide()
        self.welcome.show_recent(self.recent_paths())
        self.setCentralWidget(self.welcome)
        self.welcome.show()

    def _leave_welcome(self) -> None:
        self.takeCentralWidget()
        self.welcome.setParent(self)
        self.welcome.hide()
        # The banner is a toolbar, so the saved layout also says whether it was shown.
        has_message = not self.banner.isHidden()
        if not self.restoreState(self._saved_layout, _LAYOUT_VERSION):
            self.docks.reset()
        self.banner.setVisible(has_message)
        self.timeline.canvas.setFocus()


@contextmanager
def unseen_window(runs: Sequence[Run], size: QSize, colours: RegionColours | None = None) -> Iterator[MainWindow]:
    """Yield a window with these runs open that is on no screen."""
    window = MainWindow()
    try:
        window.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        window.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, on=False)
        window.resize(size)
        window.show()
        if colours:
            window.workspace.current_view.colours.take_over(colours)
        for run in runs:
            window.opener.add_run(run)
        window.docks.reset()
        yield window
    finally:
        window.close()
        window.deleteLater()
