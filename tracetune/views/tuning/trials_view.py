"""An experiment's trials: their plots, their table, and the details of one."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter

from tracetune.basics.sheet import Sheet
from tracetune.tuning.experiments.status import TrialStatus
from tracetune.tuning.reporting import reports, verdicts
from tracetune.tuning.reporting.objectives import times
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import Trial
from tracetune.views.tuning.parts import text_box
from tracetune.views.tuning.plots import TrialPlots
from tracetune.views.tuning.table import SheetTable
from tracetune.writers import sheets

_COLUMNS = {
    "trial": "Trial",
    "status": "Status",
    "gain": "Gain",
    "time_s": "Time",
    "size_bytes": "Code",
    "runs": "Runs",
    "strategy": "Found by",
    "settings": "Settings",
}
# The theme's colour for each text in the column Status. Any other text names a failure.
_COLOURS = {
    "winner": "accent",
    TrialStatus.MEASURED: "text",
    TrialStatus.RUNNING: "text",
    TrialStatus.DROPPED: "muted",
    TrialStatus.SAME_BINARY: "muted",
    TrialStatus.SAME_HOT_CODE: "muted",
    TrialStatus.PREDICTED_SLOWER: "muted",
}
_FAILURE_COLOUR = "warning"


class TrialsView(QSplitter):
    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self.plots = TrialPlots()
        self.table = SheetTable(_COLUMNS)
        self.details = text_box()
        for widget in (self.plots, self.table, self.details):
            self.addWidget(widget)
        self.setSizes([280, 190, 150])
        self.plots.trial_chosen.connect(self.table.select_row)

    def clear(self) -> None:
        """Empties the table, which also drops its selection."""
        self.table.show_sheet(Sheet())

    def show_results(self, results: Results | None) -> None:
        sheet = reports.trials_sheet(results) if results else Sheet()
        sheet.add("trial", list(range(len(sheet))))
        colours = [_COLOURS.get(status, _FAILURE_COLOUR) for status in sheet.columns.get("status", [])]
        self.table.show_sheet(sheet, colours)
        self.table.setVisible(len(sheet) > 0)
        self.plots.show_results(results)

    def show_details(self, results: Results | None, trial: Trial | None) -> None:
        if results and trial:
            text = _details_of(results, trial)
            if text != self.details.toPlainText():  # setting it again would drop the user's selection
                self.details.setPlainText(text)
        self.details.setVisible(trial is not None)


def _details_of(results: Results, trial: Trial) -> str:
    others = [label for label in trial.labels if not label.startswith("-")]
    lines = [" ".join([f"{results.trial_id(trial.number)}:", reports.flags_text(trial), *others])]
    if trial.predicted and trial.parent is not None:
        lines.append(f"Predicted: {times(trial.predicted)} the speed of trial {trial.parent}.")
    if trial.same_as is not None:
        lines.append(f"The same binary as trial {trial.same_as}.")
    if trial.log:
        lines.append(trial.log)
    if results.verdict and trial.number == results.verdict.winner:
        lines += [f"{label:<10}{sheets.printable(text)}" for label, text in verdicts.details(results, most=20)]
        if results.verdict.datasets:
            lines.append("")
            lines.append(sheets.as_table(reports.datasets_sheet(results)).rstrip())
    return "\n".join(lines)
