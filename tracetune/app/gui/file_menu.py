"""The File menu: opening traces, exporting them, and aligning their clocks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from tracetune.analyses.replay.clocks import aligned
from tracetune.analyses.selection.scopes import part_of
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.waits.as_trace import waits_as_trace
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.gui.loading import Loader
from tracetune.app.gui.opener import Opener
from tracetune.basics.errors import TracetuneError
from tracetune.basics.progress import Progress
from tracetune.readers.formats import file_patterns
from tracetune.readers.opening import event_types_of, files_of
from tracetune.views.dialogs.calls_dialog import CallsDialog
from tracetune.views.state.history import History
from tracetune.views.state.run import Run
from tracetune.views.style.text import button_text
from tracetune.views.widgets.pane import PICTURE_FILTER, ask_where_to_save, make_action, save_picture
from tracetune.writers.export import export
from tracetune.writers.formats import file_dialog_filter, format_for

_OPEN_FILTER = f"Traces and profiles ({file_patterns()});;All files (*)"


class FileMenu(QMenu):
    record_wanted = Signal()
    tuning_wanted = Signal()
    figure_wanted = Signal()
    failed = Signal(str)
    notice = Signal(str)

    def __init__(
        self,
        parent: QWidget,
        history: History,
        opener: Opener,
        loader: Loader,
        close_run: QAction,
        recent_paths: Callable[[], list[Path]],
    ) -> None:
        super().__init__("&File", parent)
        self._parent = parent
        self._history = history
        self._opener = opener
        self._loader = loader
        self._recent_paths = recent_paths

        self._add_opening()
        self.addSeparator()
        self._add_exports()
        self.addSeparator()
        self.align = make_action(self, "&Align the clocks", self._align)
        self.align.setCheckable(True)
        self.choose_calls = make_action(self, "Choose the e&vent types that are calls…", self._ask_for_calls)
        self.aboutToShow.connect(self._offer_calls)
        self.addActions([self.align, self.choose_calls, close_run, make_action(self, "&Quit", parent.close, "Ctrl+Q")])

        history.changed.connect(self._refresh)
        self._refresh()

    def ask_for_traces(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self._parent, "Open traces", self._last_folder(), _OPEN_FILTER)
        self._opener.open_paths(map(Path, names))

    def _add_opening(self) -> None:
        self.open = make_action(self, "&Open…", self.ask_for_traces, "Ctrl+O", "open")
        open_folder = make_action(self, "Open a &folder…", self._ask_for_folder, "Ctrl+Shift+O")
        self.record = make_action(self, "Re&cord a program…", self.record_wanted.emit, "Ctrl+R")
        self.tune = make_action(self, "T&une a program…", self.tuning_wanted.emit, "Ctrl+T")
        self.tune.setIconText("Tune")
        self.addActions([self.open, open_folder, self.record, self.tune])
        self.recent = self.addMenu("Open &recent")
        self.recent.aboutToShow.connect(self._fill_recent)
        self.addAction(make_action(self, "Open the &demo", partial(self._opener.open_paths, DEMO_RUNS)))

    def _add_exports(self) -> None:
        self.save = make_action(self, "Export the &trace…", self._export)
        self.save_part = make_action(self, "Export the f&iltered part…", partial(self._export, filtered=True))
        self.save_waits = make_action(
            self, "Export the &waits as a trace…", partial(self._export, filtered=True, waits=True)
        )
        picture = make_action(self, "&Export a picture of the window…", self._export_picture)
        figure = make_action(self, "Export the timeline as a fi&gure…", self.figure_wanted.emit)
        self.addActions([self.save, self.save_part, self.save_waits, figure, picture])

    def _refresh(self) -> None:
        state = self._history.state
        for action in (self.save, self.save_waits, self.align):
            action.setEnabled(state is not None)
        self.save_part.setEnabled(state is not None and state.selection.scope != Scope())
        self.align.setChecked(state is not None and state.run.has_aligned_clocks)

    def _ask_for_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self._parent, "Open an archive's folder", self._last_folder()):
            self._opener.open_paths([Path(name)])

    def _offer_calls(self) -> None:
        trace = self._history.trace
        self.choose_calls.setVisible(bool(trace and event_types_of(trace)))

    def _ask_for_calls(self) -> None:
        trace = self._history.trace
        if trace is None:
            return
        dialog = CallsDialog(event_types_of(trace), trace.header.about.get("Calls", ""), self._parent)
        dialog.accepted.connect(
            lambda: self._opener.open_paths([trace.source], trace.header.columns | dialog.columns())
        )
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _last_folder(self) -> str:
        paths = self._recent_paths()
        return str(paths[0].parent) if paths else ""

    def _fill_recent(self) -> None:
        self.recent.clear()
        for path in self._recent_paths():
            self.recent.addAction(button_text(str(path), 80), partial(self._opener.open_paths, [path]))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _align(self) -> None:
        """Replace the shown run by one with aligned clocks, or by the one that was recorded."""
        state = self._history.state
        if state is None:
            return
        run = state.run
        wants_aligned = self.align.isChecked()

        def make_run(progress: Progress) -> Run | None:
            trace = aligned(run.as_recorded, progress) if wants_aligned else run.as_recorded
            return None if trace is run.trace else Run(trace, run.as_recorded)

        if_unchanged = "Nothing arrives before it is sent, so the clocks stay as they are."
        self._loader.run(run.as_recorded.name, make_run, if_unchanged)
        self._refresh()  # the check mark changes only when the new run is there

    def _export(self, *, filtered: bool = False, waits: bool = False) -> None:
        state = self._history.state
        if state is None:
            return
        trace = state.run.trace
        name = f"{trace.name}-waits.h5" if waits else f"{trace.name}.h5"
        try:
            target = ask_where_to_save(self._parent, name, file_dialog_filter(), files_of(trace), _exported_files)
        except TracetuneError as error:
            self.failed.emit(str(error))
            return
        if target is None:
            return
        part = part_of(trace, state.selection.scope) if filtered else None
        derive = waits_as_trace if waits else None
        write = partial(export, trace, target, part=part, derive=derive, force=True)
        self._loader.run(target.name, write, f"Saved {target}")

    def _export_picture(self) -> None:
        picture = self._parent.grab()  # before the dialog covers it
        try:
            if target := ask_where_to_save(self._parent, "tracetune.png", PICTURE_FILTER):
                save_picture(picture, target)
                self.notice.emit(f"Saved {target}")
        except TracetuneError as error:
            self.failed.emit(str(error))


def _exported_files(target: Path) -> list[Path]:
    return format_for(target).files_of(target)
