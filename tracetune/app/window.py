"""The main window: the panes, their layout, and opening traces."""

from collections.abc import Iterable
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QMainWindow

from tracetune.analyses.selection import Scope
from tracetune.app.banner import Banner
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.loading import Columns, Loader
from tracetune.app.menus import Menus
from tracetune.app.settings import Settings
from tracetune.app.status import Status
from tracetune.app.welcome import Welcome
from tracetune.basics.errors import ColumnsNeeded
from tracetune.traces.trace import Trace
from tracetune.views.columns_dialog import ColumnsDialog
from tracetune.views.details_pane import DetailsPane
from tracetune.views.efficiency_pane import EfficiencyPane
from tracetune.views.icons import logo
from tracetune.views.jobs import LatestJob
from tracetune.views.run import Run
from tracetune.views.runs_pane import RunsPane
from tracetune.views.theme import DARK, LIGHT, apply_theme, theme
from tracetune.views.timeline.pane import TimelinePane
from tracetune.views.trees.pane import CallPane, MetricPane, SystemPane
from tracetune.views.workspace import Workspace

_LAYOUT_VERSION = 1
_USUAL_SIZE = QSize(1680, 1000)
_MOST_RUN_ROWS = 5
_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class MainWindow(QMainWindow):
    def __init__(self, settings: Settings | None = None) -> None:
        """Without settings, it neither reads nor leaves any."""
        super().__init__()
        self._settings = settings
        self._layout = settings.blob("layout") if settings else QByteArray()
        self._shown_trace: Trace | None = None
        self.workspace = workspace = Workspace(self)
        self.runs, self.details = RunsPane(workspace), DetailsPane(workspace)
        self.efficiency, self.timeline = EfficiencyPane(workspace), TimelinePane(workspace)
        self.metrics, self.calls, self.system = (MetricPane(workspace), CallPane(workspace), SystemPane(workspace))
        self.panes = [self.runs, self.efficiency, self.metrics, self.calls, self.system, self.timeline, self.details]
        self.banner, self.loader, self.welcome = Banner(), Loader(), Welcome()
        self.menus = Menus(self)

        self.setWindowIcon(logo())
        self.setWindowTitle("tracetune")
        self.setAcceptDrops(True)
        self.setDockOptions(QMainWindow.DockOption.AllowNestedDocks | QMainWindow.DockOption.AllowTabbedDocks)
        self.addToolBarBreak()
        self.addToolBar(self.banner)
        self.banner.hide()
        self.status = Status(self.loader)
        self.menuBar().setNativeMenuBar(False)
        self.menuBar().setCornerWidget(self.status)
        self._dock_panes()
        self._show_welcome()
        self._jobs = self.findChildren(LatestJob)

        self.loader.opened.connect(self.add_run)
        self.loader.columns_needed.connect(self._ask_for_columns)
        for source in (self.loader, *self.panes):
            source.failed.connect(self.banner.show_error)  # type: ignore[attr-defined]
        self.welcome.open_wanted.connect(self.menus.ask_for_traces)
        self.welcome.demo_wanted.connect(lambda: self.open_paths(DEMO_RUNS))
        self.welcome.recent_chosen.connect(lambda path: self.open_paths([path]))
        self.loader.finished.connect(self.status.show_notice)
        workspace.notice.connect(self.status.show_notice)
        workspace.state_changed.connect(self._follow_run)
        self.menus.dark.setChecked(theme() is DARK)
        if not (settings and self.restoreGeometry(settings.blob("geometry"))):
            room = self.screen().availableSize()
            self.resize(_USUAL_SIZE.boundedTo(room))
            if settings and self.size() != _USUAL_SIZE:
                self.setWindowState(Qt.WindowState.WindowMaximized)

    def open_paths(self, paths: Iterable[Path], columns: Columns = None) -> None:
        if paths := list(paths):
            self.banner.dismiss()
            self.loader.open(paths, columns)

    def add_run(self, run: Run) -> None:
        self.workspace.add_run(run)
        if self._settings and run.trace.source not in DEMO_RUNS:
            self._settings.add_recent(run.trace.source)
        if not self.efficiency.isFloating():
            wanted = self.efficiency.preferred_height(min(len(self.workspace.runs), _MOST_RUN_ROWS))
            if (more := wanted - self.efficiency.height()) > 0:
                heights = [wanted, self.calls.height() - more // 2, self.timeline.height() - (more + 1) // 2]
                self.resizeDocks([self.efficiency, self.calls, self.timeline], heights, _DOWN)
                self._activate_layout()

    def recent_paths(self) -> list[Path]:
        return self._settings.recent() if self._settings else []

    def set_dark(self, dark: bool) -> None:
        apply_theme(DARK if dark else LIGHT)
        if self._settings:
            self._settings.put("theme", "dark" if dark else "light")

    def clear_selection(self) -> None:
        """One layer at a time, as Escape does elsewhere."""
        state, focused, canvas = self.workspace.state, QApplication.focusWidget(), self.timeline.canvas
        if isinstance(focused, QLineEdit):
            focused.clear()
            canvas.setFocus()
        elif canvas.measurement:
            canvas.measurement = None
            canvas.viewport().update()
        elif state and state.selection.points_at_something:
            self.workspace.clear_highlight()
        else:
            self.workspace.filter(Scope())

    def reset_layout(self) -> None:
        self._dock_panes()
        for pane in self.panes:
            pane.show()
        self._activate_layout()
        side = max(round(self.width() * 0.15), 215)
        rest, top = (
            self.width() - side,
            self.efficiency.preferred_height(min(len(self.workspace.runs), _MOST_RUN_ROWS)),
        )
        below = sum(pane.height() for pane in (self.efficiency, self.calls, self.timeline)) - top
        self.resizeDocks([self.runs, self.efficiency], [side, rest], _ACROSS)
        self.resizeDocks(
            [self.metrics, self.calls, self.system], [round(rest * share) for share in (0.25, 0.5, 0.25)], _ACROSS
        )
        self.resizeDocks(
            [self.efficiency, self.calls, self.timeline], [top, round(below * 0.48), below - round(below * 0.48)], _DOWN
        )
        runs = self.efficiency.preferred_height(4)
        self.resizeDocks([self.runs, self.details], [runs, top + below - runs], _DOWN)

    def settle(self) -> None:
        """Wait until everything on screen is up to date."""
        while True:
            for job in self._jobs:
                job.wait()
            if self.timeline.canvas.isVisible():
                self.timeline.canvas.refresh_scene(patience=None)
            QApplication.processEvents()
            if not any(job.busy for job in self._jobs):
                return

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_paths(Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile())
        event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._settings:
            self._settings.put("geometry", self.saveGeometry())
            self._settings.put("layout", self.saveState(_LAYOUT_VERSION) if self._shown_trace else self._layout)
        self.loader.cancel()
        for job in self._jobs:
            job.shut_down()
        super().closeEvent(event)

    def _ask_for_columns(self, question: ColumnsNeeded) -> None:
        dialog = ColumnsDialog(question, self)
        dialog.accepted.connect(lambda: self.open_paths([Path(question.path)], dialog.columns()))
        dialog.rejected.connect(lambda: self.banner.show_error(f"{question.path}: {question.choices['doubt']}"))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _dock_panes(self) -> None:
        for pane in self.panes:
            self.removeDockWidget(pane)
            pane.setFloating(False)
        self.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, self.runs)
        for first, second, orientation in [
            (self.runs, self.efficiency, _ACROSS),
            (self.runs, self.details, _DOWN),
            (self.efficiency, self.metrics, _DOWN),
            (self.metrics, self.timeline, _DOWN),
            (self.metrics, self.calls, _ACROSS),
            (self.calls, self.system, _ACROSS),
        ]:
            self.splitDockWidget(first, second, orientation)

    def _activate_layout(self) -> None:
        if layout := self.layout():
            layout.activate()

    def _show_welcome(self) -> None:
        for pane in self.panes:
            pane.hide()
        self.welcome.show_recent(self.recent_paths())
        self.setCentralWidget(self.welcome)
        self.welcome.show()

    def _show_panes(self) -> None:
        self.takeCentralWidget()
        self.welcome.setParent(self)
        self.welcome.hide()
        has_message = not self.banner.isHidden()
        if not self.restoreState(self._layout, _LAYOUT_VERSION):
            self.reset_layout()
        self.banner.setVisible(has_message)
        self.timeline.canvas.setFocus()

    def _follow_run(self) -> None:
        before, trace = self._shown_trace, self.workspace.trace
        if trace is before:
            return
        self._shown_trace = trace
        if trace is None:
            self._layout = self.saveState(_LAYOUT_VERSION)
            self._show_welcome()
        elif before is None:
            self._show_panes()
        # Qt would take "[*]" in a title for its own marker.
        self.setWindowTitle(f"{trace.name.replace('[*]', '[*][*]')} – tracetune" if trace else "tracetune")
        self.banner.show_warnings(*((trace.name, trace.header.warnings) if trace else ("", ())))
