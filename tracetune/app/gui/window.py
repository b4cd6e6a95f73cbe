"""The main window: the panes, their layout, and opening traces."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QMainWindow

from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.sheets.reports import run_names
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.gui.banner import Banner
from tracetune.app.gui.layout import Layout
from tracetune.app.gui.loading import Columns, Loader
from tracetune.app.gui.menus import Menus
from tracetune.app.gui.settings import Settings
from tracetune.app.gui.status import Status
from tracetune.app.gui.tuning_link import TuningLink
from tracetune.app.gui.view_menu import ViewMenus
from tracetune.app.gui.welcome import Welcome
from tracetune.basics.errors import ColumnsNeeded
from tracetune.saved_views.binding import baseline_notes, bind
from tracetune.saved_views.view import PROFILE_PANES, View
from tracetune.traces.trace import Trace
from tracetune.views.dialogs.columns_dialog import ColumnsDialog
from tracetune.views.dialogs.record_dialog import RecordDialog
from tracetune.views.panes.details_pane import DetailsPane
from tracetune.views.panes.efficiency_pane import EfficiencyPane
from tracetune.views.panes.findings_pane import FindingsPane
from tracetune.views.panes.runs_pane import RunsPane
from tracetune.views.panes.scaling_pane import ScalingPane
from tracetune.views.panes.table import CHART_PANES
from tracetune.views.state.diagnosis import Diagnosis
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.run import Run
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.icons import logo
from tracetune.views.style.theme import DARK, LIGHT, apply_theme, theme
from tracetune.views.timeline.pane import TimelinePane
from tracetune.views.trees.pane import CallPane, MetricPane, SystemPane

_LAYOUT_VERSION = 3
_USUAL_SIZE = QSize(1680, 1000)
_MOST_RUN_ROWS = 5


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
        self.diagnosis = Diagnosis(workspace)
        self.findings, self.scaling = FindingsPane(workspace, self.diagnosis), ScalingPane(workspace, self.diagnosis)
        self.charts = {pane.key: pane for pane in (kind(workspace) for kind in CHART_PANES)}
        *charts, timelines = self.charts.values()
        rows = [
            [self.efficiency],
            [self.metrics, self.calls, self.system, self.scaling, *charts],
            [self.timeline, timelines],
        ]
        self.docks = Layout(self, [self.runs, self.findings, self.details], rows)
        self._pending_view: View | None = None  # until its runs are open
        self._awaits_runs = False
        self.view_notes: tuple[str, ...] = ()
        self.panes = self.docks.panes
        self.banner, self.loader, self.welcome = Banner(), Loader(), Welcome()
        self.record_dialog = RecordDialog(self)
        self.tuning = TuningLink(self)
        self.views = ViewMenus(self)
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
        self.docks.dock()
        self._show_welcome()
        self._jobs = self.findChildren(LatestJob)

        self.loader.opened.connect(self.add_run)
        self.loader.columns_needed.connect(self._ask_for_columns)
        for source in (self.loader, *self.panes):
            source.failed.connect(self.banner.show_error)
        self.welcome.open_wanted.connect(self.menus.ask_for_traces)
        self.welcome.record_wanted.connect(self.record_dialog.show)
        self.record_dialog.recorded.connect(lambda path: self.open_paths([path]))
        self.welcome.tuning_wanted.connect(self.tuning.show)
        self.welcome.demo_wanted.connect(lambda: self.open_paths(DEMO_RUNS))
        self.welcome.recent_chosen.connect(lambda path: self.open_paths([path]))
        self.loader.finished.connect(self.status.show_notice)
        workspace.notice.connect(self.status.show_notice)
        workspace.state_changed.connect(self._follow_run)
        workspace.trees_wanted.connect(self._show_trees)
        workspace.panes_wanted.connect(self.show_panes)
        workspace.pane_wanted.connect(self.add_pane)
        self.loader.idle.connect(self._apply_pending_view)
        if settings:
            workspace.configure(source_paths=settings.source_paths())
            workspace.view_changed.connect(lambda: settings.remember_source_paths(workspace.view.source_paths))
        self.menus.dark.setChecked(theme() is DARK)
        if not (settings and self.restoreGeometry(settings.blob("geometry"))):
            room = self.screen().availableSize()
            self.resize(_USUAL_SIZE.boundedTo(room))
            if settings and self.size() != _USUAL_SIZE:
                self.setWindowState(Qt.WindowState.WindowMaximized)

    def open_paths(self, paths: Iterable[Path], columns: Columns = None, align_clocks: bool = False) -> None:
        if paths := list(paths):
            self.banner.dismiss()
            self.loader.open(paths, columns, align_clocks)

    def open_view(self, view: View) -> None:
        """A view that names its runs opens them in place of the open ones, which stay if none of its own opens."""
        self._awaits_runs = bool(view.runs)
        if view.runs:
            self.open_paths(map(Path, view.runs), align_clocks=view.align_clocks)
        elif view.align_clocks and not self.loader.busy:
            sources = [run.trace.source for run in self.workspace.runs if run.trace is run.as_recorded]
            self.open_paths(sources, align_clocks=True)
        self._pending_view = view
        self._apply_pending_view()

    def apply_view(self, view: View, keep_filter: bool = False) -> None:
        workspace = self.workspace
        if view.shown_run:
            wanted = Path(view.runs[view.shown_run - 1])
            for run in (run for run in workspace.runs if run.trace.source.absolute() == wanted):
                workspace.show_run(run)
        workspace.apply_view(replace(view, source_paths=workspace.view.source_paths | view.source_paths), keep_filter)
        self.show_panes(view.panes)
        self._report_on_run()

    def add_pane(self, key: str) -> None:
        self.show_panes(self.docks.with_pane(key))

    def is_busy(self) -> bool:
        return any(job.busy for job in self._jobs)

    def add_run(self, run: Run) -> None:
        for earlier in list(self.workspace.runs) if self._awaits_runs else ():
            self.workspace.close_run(earlier)
        self._awaits_runs = False
        self.workspace.add_run(run)
        if self._settings and run.trace.source not in DEMO_RUNS:
            self._settings.add_recent(run.trace.source)
        if not (self.efficiency.isFloating() or self.efficiency.isHidden()):
            wanted = self._efficiency_height()
            if (more := wanted - self.efficiency.height()) > 0:
                heights = [wanted, self.calls.height() - more // 2, self.timeline.height() - (more + 1) // 2]
                self.resizeDocks([self.efficiency, self.calls, self.timeline], heights, Qt.Orientation.Vertical)
                self.docks.activate()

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
        self.docks.reset(self._efficiency_height(), self.runs.preferred_height(4))

    def show_panes(self, keys: Collection[str]) -> None:
        if set(keys) != set(self.docks.shown()):
            self.docks.show_only(keys, self._efficiency_height())

    def settle(self, findings: bool = True) -> None:
        """Wait until everything on screen is up to date. The findings are otherwise sought after a pause."""
        while True:
            if findings:
                self.diagnosis.hurry()
            for job in self._jobs:
                job.wait()
            if self.timeline.canvas.isVisible():
                self.timeline.canvas.refresh_scene(patience=None)
            QApplication.processEvents()
            if not self.is_busy():
                return

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        self.open_paths(path for path in paths if path.suffix != ".toml")
        for path in (path for path in paths if path.suffix == ".toml"):
            self.views.use(path)
        event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._settings:
            self._settings.put("geometry", self.saveGeometry())
            self._settings.put("layout", self.saveState(_LAYOUT_VERSION) if self._shown_trace else self._layout)
        self.record_dialog.reject()
        self.tuning.shut_down()
        self.loader.cancel()
        self.diagnosis.stop()
        for job in self._jobs:
            job.shut_down()
        super().closeEvent(event)

    def _ask_for_columns(self, question: ColumnsNeeded) -> None:
        dialog = ColumnsDialog(question, self)
        dialog.accepted.connect(lambda: self.open_paths([Path(question.path)], dialog.columns()))
        dialog.rejected.connect(lambda: self.banner.show_error(f"{question.path}: {question.choices['doubt']}"))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _efficiency_height(self) -> int:
        return self.efficiency.preferred_height(min(len(self.workspace.runs), _MOST_RUN_ROWS))

    def _show_trees(self) -> None:
        if not {"calls", "timeline"} <= set(self.docks.shown()):
            self.show_panes(PROFILE_PANES)

    def _show_welcome(self) -> None:
        for pane in self.panes:
            pane.hide()
        self.welcome.show_recent(self.recent_paths())
        self.setCentralWidget(self.welcome)
        self.welcome.show()

    def _leave_welcome(self) -> None:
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
            self._leave_welcome()
        # Qt would take "[*]" in a title for its own marker.
        self.setWindowTitle(f"{trace.name.replace('[*]', '[*][*]')} – tracetune" if trace else "tracetune")
        self._report_on_run()

    def _report_on_run(self) -> None:
        trace = self.workspace.trace
        self.view_notes = bind(self.workspace.view, trace).notes if trace else ()
        names = run_names([run.trace for run in self.workspace.runs])
        self.view_notes += baseline_notes(names, self.workspace.view)
        if trace and self.view_notes:
            self.banner.show_warnings(trace.name, ("; ".join(self.view_notes[:3]), *trace.header.warnings))
        else:
            self.banner.show_warnings(*((trace.name, trace.header.warnings) if trace else ("", ())))

    def _apply_pending_view(self) -> None:
        if self._awaits_runs and not self.loader.busy:
            self._awaits_runs, self._pending_view = False, None
        if self._pending_view and self.workspace.state and not self.loader.busy:
            view, self._pending_view = self._pending_view, None
            self.apply_view(view)
