"""The dialog in which the user defines formulas, and picks the pane that is to show one."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QDialog, QGridLayout, QHBoxLayout, QLineEdit, QListWidget, QPushButton, QWidget

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.formulas.rewriting import with_definitions
from tracetune.saved_views.bound_view import metric_in
from tracetune.saved_views.panes import ActivityOptions, HistogramOptions, TimelineOptions
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.requests import WindowRequests
from tracetune.views.state.selector import Selector
from tracetune.views.state.view_editor import ViewEditor
from tracetune.views.style.text import plain_label
from tracetune.views.widgets.formula_edit import FormulaEdit

_EXAMPLES = (
    "For example:\n    PAPI_L2_DCM / PAPI_L1_DCM\n    ipc where useful and duration > 1ms\n"
    '    (mpi_wait where inside("solve")) / time'
)
_USES = {"column": "Tree column", "timeline": "Timeline colour", "activity": "Line plot", "histogram": "Histogram axis"}


class FormulaDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        history: History,
        current_view: CurrentView,
        view_editor: ViewEditor,
        selector: Selector,
        requests: WindowRequests,
    ) -> None:
        super().__init__(parent)
        self._history = history
        self._current_view = current_view
        self._view_editor = view_editor
        self._selector = selector
        self._requests = requests
        self.setWindowTitle("Formulas")
        self.resize(780, 300)

        self.list = QListWidget()
        self.list.setFixedWidth(180)
        self.list.addItems(list(self._current_view.view.formulas))
        self.name = QLineEdit()
        self.name.setPlaceholderText("Optional")
        self.formula = FormulaEdit(history, current_view)
        self.verdict = plain_label(role="muted")
        self.verdict.setWordWrap(True)
        self.remove = QPushButton("Remove")
        self._close = QPushButton("Close")
        self.uses = {use: QPushButton(label) for use, label in _USES.items()}
        self.uses["column"].setProperty("role", "primary")
        self.uses["column"].setDefault(True)
        self._lay_out()

        self.list.currentTextChanged.connect(self._edit)
        self.formula.textChanged.connect(self._check)
        self.name.textChanged.connect(self._check)
        self.remove.clicked.connect(self._remove)
        self._close.clicked.connect(self.reject)
        for use, button in self.uses.items():
            button.clicked.connect(partial(self._define_and_show, use))
        self._check()
        self.formula.setFocus()

    def _lay_out(self) -> None:
        buttons = QHBoxLayout()
        for button in self.uses.values():
            buttons.addWidget(button)
        buttons.addStretch()
        buttons.addWidget(self._close)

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

    def _typed_formula(self) -> str:
        return self.formula.text().strip()

    def _typed_name(self) -> str:
        """A formula without a name is named by its text. A name holds no backticks, since they quote names."""
        name = self.name.text().strip() or self._typed_formula()
        return name.replace("`", "'")

    def _formulas_with_typed(self) -> dict[str, str]:
        return self._current_view.view.formulas | {self._typed_name(): self._typed_formula()}

    def _typed_metric(self) -> Metric | None:
        trace = self._history.trace
        if trace is None or self.formula.error or not self._typed_formula():
            return None
        view = replace(self._current_view.view, formulas=self._formulas_with_typed())
        return metric_in(trace, view, self._typed_name())

    def _check(self) -> None:
        """Says what is wrong with the formula, and enables the uses that it is fit for."""
        metric = self._typed_metric()
        problem = metric.unavailable if metric else ""
        if error := self.formula.error:
            problem = f"Column {error.position + 1}: {error.problem}"
        self.verdict.setText(problem or _EXAMPLES)
        self.verdict.setProperty("role", "problem" if problem else "muted")
        self.style().polish(self.verdict)
        for use, button in self.uses.items():
            if metric is None or problem:
                button.setEnabled(False)
            else:
                button.setEnabled(use == "column" or metric.varies_in_time)
        self.remove.setEnabled(self.list.currentRow() >= 0)

    def _edit(self, name: str) -> None:
        self.name.setText(name)
        self.formula.setText(self._current_view.view.formulas.get(name, ""))

    def _remove(self) -> None:
        removed_name = self.list.takeItem(self.list.currentRow()).text()
        remaining = {name: text for name, text in self._current_view.view.formulas.items() if name != removed_name}
        self._view_editor.define_formulas(remaining)
        self._check()

    def _define_and_show(self, use: str, _checked: bool = False) -> None:
        name = self._typed_name()
        formulas = self._formulas_with_typed()
        self._view_editor.define_formulas(formulas)
        if use == "activity":
            self._current_view.set_options(ActivityOptions, value=name)
        elif use == "histogram":
            self._current_view.set_options(HistogramOptions, value=name)
        else:
            self._selector.change(metric=with_definitions(name, formulas))
        if use == "timeline":
            self._current_view.set_options(TimelineOptions, colour="metric")
        self._requests.pane_wanted.emit("calls" if use == "column" else use)
        self.accept()
