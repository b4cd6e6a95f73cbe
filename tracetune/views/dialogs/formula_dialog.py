"""Defines the view's formulas, and shows one where the user wants it."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QDialog, QGridLayout, QHBoxLayout, QLineEdit, QListWidget, QPushButton, QWidget

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.formulas.syntax import with_definitions
from tracetune.saved_views.binding import metric_in
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import plain_label
from tracetune.views.widgets.formula_edit import FormulaEdit

_EXAMPLES = (
    "For example:\n    PAPI_L2_DCM / PAPI_L1_DCM\n    ipc where useful and duration > 1ms\n"
    '    (mpi_wait where inside("solve")) / time'
)
_USES = {"column": "Tree column", "timeline": "Timeline colour", "activity": "Line plot", "histogram": "Histogram axis"}


class FormulaDialog(QDialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self.setWindowTitle("Formulas")
        self.resize(780, 300)
        self.list, self.name, self.formula = QListWidget(), QLineEdit(), FormulaEdit(workspace)
        self.list.setFixedWidth(180)
        self.name.setPlaceholderText("Optional")
        self.verdict = plain_label(role="muted")
        self.verdict.setWordWrap(True)
        self.remove, close = QPushButton("Remove"), QPushButton("Close")
        self.uses = {use: QPushButton(label) for use, label in _USES.items()}
        self.uses["column"].setProperty("role", "primary")
        self.uses["column"].setDefault(True)
        buttons = QHBoxLayout()
        for use, button in self.uses.items():
            button.clicked.connect(partial(self._use, use))
            buttons.addWidget(button)
        buttons.addStretch()
        buttons.addWidget(close)

        grid = QGridLayout(self)
        grid.setContentsMargins(16, 16, 16, 14)
        grid.setSpacing(9)
        grid.addWidget(self.list, 0, 0, 4, 1)
        for row, (label, field) in enumerate([("Formula", self.formula), ("Name", self.name)]):
            field.setMinimumHeight(self.fontMetrics().height() + 12)
            grid.addWidget(plain_label(label), row, 1)
            grid.addWidget(field, row, 2)
        grid.addWidget(self.verdict, 2, 2)
        grid.setRowStretch(3, 1)
        grid.addWidget(self.remove, 4, 0)
        grid.addWidget(plain_label("Show as"), 4, 1)
        grid.addLayout(buttons, 4, 2)

        self.list.addItems(list(workspace.view.formulas))
        self.list.currentTextChanged.connect(self._edit)
        self.formula.textChanged.connect(self._judge)
        self.name.textChanged.connect(self._judge)
        self.remove.clicked.connect(self._remove)
        close.clicked.connect(self.reject)
        self._judge()
        self.formula.setFocus()

    def _definition(self) -> tuple[str, dict[str, str]]:
        text = self.formula.text().strip()
        name = (self.name.text().strip() or text).replace("`", "'")
        return name, self._workspace.view.formulas | {name: text}

    def _metric(self) -> Metric | None:
        trace, (name, formulas) = self._workspace.trace, self._definition()
        if trace is None or self.formula.error or not self.formula.text().strip():
            return None
        return metric_in(trace, replace(self._workspace.view, formulas=formulas), name)

    def _judge(self) -> None:
        error, metric = self.formula.error, self._metric()
        problem = f"Column {error.position + 1}: {error.problem}" if error else metric.unavailable if metric else ""
        self.verdict.setText(problem or _EXAMPLES)
        self.verdict.setProperty("role", "problem" if problem else "muted")
        self.style().polish(self.verdict)
        for use, button in self.uses.items():
            button.setEnabled(bool(metric and not problem and (use == "column" or metric.varies_in_time)))
        self.remove.setEnabled(self.list.currentRow() >= 0)

    def _edit(self, name: str) -> None:
        self.name.setText(name)
        self.formula.setText(self._workspace.view.formulas.get(name, ""))

    def _remove(self) -> None:
        name = self.list.takeItem(self.list.currentRow()).text()
        self._workspace.define_formulas(
            {key: text for key, text in self._workspace.view.formulas.items() if key != name}
        )
        self._judge()

    def _use(self, use: str, _checked: bool = False) -> None:
        workspace, (name, formulas) = self._workspace, self._definition()
        workspace.define_formulas(formulas)
        if use in ("activity", "histogram"):
            workspace.set_options(use, value=name)
        elif workspace.state:
            workspace.select(replace(workspace.state.selection, metric=with_definitions(name, formulas)))
        if use == "timeline":
            workspace.set_options("timeline", colour="metric")
        workspace.pane_wanted.emit("calls" if use == "column" else use)
        self.accept()
