"""The list of open runs."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from tracetune.analyses.sheets.details import about_lines
from tracetune.analyses.sheets.reports import run_names
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.views.state.history import History
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.style.icons import icon
from tracetune.views.style.text import tooltip
from tracetune.views.widgets.pane import Pane, make_action, tool_button

_MOST_ROWS_IN_SIGHT = 6


class RunsPane(Pane):
    def __init__(self, kind: PaneKind, runs: OpenRuns, history: History) -> None:
        super().__init__(kind)
        self._runs = runs
        self._history = history
        self.list = QTreeWidget()
        self.list.setMinimumHeight(self._row_height())
        self.list.setColumnCount(2)
        self.list.setHeaderHidden(True)
        self.list.setRootIsDecorated(False)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.list.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.set_content(self.list)
        self.close_action = make_action(self, "&Close run", self._close_run, "Ctrl+W", "close")
        self.tools.addStretch()
        self.tools.addWidget(tool_button(self.close_action))
        self.menu.insertAction(self.menu.actions()[0], self.close_action)
        self.list.itemSelectionChanged.connect(self._choose)
        runs.changed.connect(self._fill)
        history.changed.connect(self._select_shown_run)
        self._select_shown_run()

    def sheet(self) -> Sheet:
        traces = self._runs.traces
        return Sheet(
            {
                "run": run_names(traces),
                "trace": [str(trace.source) for trace in traces],
                "locations": [len(trace.locations) for trace in traces],
                "duration_s": [trace.seconds(trace.duration) for trace in traces],
            }
        )

    def preferred_height(self) -> int:
        rows = min(max(len(self._runs), 1), _MOST_ROWS_IN_SIGHT)
        return self.titleBarWidget().sizeHint().height() + rows * self._row_height() + 10

    def _row_height(self) -> int:
        return self.fontMetrics().height() + 6

    def _fill(self) -> None:
        traces = self._runs.traces
        self.list.blockSignals(True)
        self.list.clear()
        for name, trace in zip(run_names(traces), traces, strict=True):
            item = QTreeWidgetItem(self.list, [name, show(trace.seconds(trace.duration), Unit.SECONDS)])
            item.setSizeHint(0, QSize(0, self._row_height()))
            item.setToolTip(0, tooltip("\n".join([str(trace.source), *about_lines(trace), *trace.header.warnings])))
            item.setToolTip(1, "From the first event to the last")
            item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            if trace.header.warnings:
                item.setIcon(0, icon("warning", "#d79a1e"))
        self.list.blockSignals(False)
        self._select_shown_run()

    def _select_shown_run(self) -> None:
        self.close_action.setEnabled(self._history.state is not None)
        row = self._runs.shown_index
        item = None if row is None else self.list.topLevelItem(row)
        if item:
            self.list.blockSignals(True)
            self.list.setCurrentItem(item)
            self.list.blockSignals(False)

    def _choose(self) -> None:
        for item in self.list.selectedItems():
            self._runs.show(self._runs[self.list.indexOfTopLevelItem(item)])

    def _close_run(self) -> None:
        if state := self._history.state:
            self._runs.close(state.run)
