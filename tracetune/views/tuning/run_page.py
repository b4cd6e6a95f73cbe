"""What the Multiversion and Live pages share. Both improve a program within one run, and show their decisions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QSplitter

from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.views.style.text import plain_label
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.page import Page
from tracetune.views.tuning.parts import button, text_box, titled
from tracetune.views.tuning.table import SheetTable

# Widths of the fields, in digits.
NARROW = 20
WIDE = 52

_CHECKS = {"rejected": "Left out, as their results may differ", "unchecked": "Tried without a check of their results"}


class RunPage(Page):
    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__(draft)
        self.summary: dict[str, Any] = {}  # of the latest run that ended, as the command prints it in JSON
        self._fields: list[QLineEdit] = []
        self.example = button("Example", self.guarding(self._try_example))
        self.tools.addWidget(self.example)

        self.decisions = SheetTable({"at_s": "At", "text": "Decision"})
        self.output = text_box()
        self.splitter = QSplitter(Qt.Orientation.Vertical)
        self.splitter.addWidget(self.decisions)
        self.splitter.addWidget(titled("The program's output", self.output))
        self.splitter.setSizes([400, 100])
        self.splitter.hide()
        self.set_content(self.splitter)

        self.open_trace = self.offer(button("Open the trace", self._open_trace, "primary"))
        self.show_invitation()

    def load_example(self) -> Experiment:
        """Puts the page's example into its own fields, and returns the experiment. The shared form stays as it is."""
        raise NotImplementedError

    def add_field(self, label: str, hint: str, digits: int) -> QLineEdit:
        field = QLineEdit()
        field.setPlaceholderText(hint)
        field.setToolTip(hint)
        field.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * digits))
        self.tools.addWidget(plain_label(f"  {label}", "muted"))
        self.tools.addWidget(field)
        self._fields.append(field)
        return field

    def refresh(self) -> None:
        super().refresh()
        self.open_trace.setVisible(bool(self.summary))
        for widget in (self.example, *self._fields):
            widget.setEnabled(not self.task.busy)

    def show_decisions(self, decisions: list[tuple[float, str]]) -> None:
        sheet = Sheet({"text": [text for _, text in decisions]})
        sheet.add("at_s", [moment for moment, _ in decisions], "{:.3f} s".format)
        self.decisions.show_sheet(sheet)
        self.splitter.show()

    def show_run(self, summary: dict[str, Any], headline: str, doubts: Sequence[str] = ()) -> None:
        self.summary = summary
        self.show_decisions([(decision["at_s"], decision["text"]) for decision in summary["decisions"]])
        self.output.setPlainText(summary["output"])
        duration = show(summary["seconds"], Unit.SECONDS)
        lines = [f"The program ran for {duration}, and exited with {summary['status']}."]
        for key, caption in _CHECKS.items():
            if summary[key]:
                lines.append(f"{caption}: {' | '.join(summary[key])}")
        lines += [f"{doubt[0].upper()}{doubt[1:]}." for doubt in doubts]
        self.show_headline(headline, "\n".join(lines))

    def _try_example(self) -> None:
        self.begin(self.load_example())

    def _open_trace(self) -> None:
        self.traces_wanted.emit([Path(self.summary["trace"])])
