"""The page that lists what tuning has found so far, and what that suggests for the draft's program."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFileDialog

from tracetune.basics.sheet import Sheet
from tracetune.basics.units import counted
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.knowledge import files, neighbours
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.page import Page
from tracetune.views.tuning.parts import button
from tracetune.views.tuning.table import SheetTable
from tracetune.views.widgets.pane import ask_where_to_save

_FILE_TYPE = "tracetune knowledge (*.jsonl)"
_COLUMNS = {
    "name": "Program",
    "distance": "Distance",
    "speedup": "Speed-up",
    "compiler": "Compiler",
    "machine": "Machine",
    "flags": "Flags",
}
_DISTANCE_COLUMN = list(_COLUMNS).index("distance")
_MOST_REFUSALS_SHOWN = 5


class KnowledgePage(Page):
    title = "Knowledge"
    invitation = "Start from what worked before"
    about = (
        "Each experiment on flags leaves a few numbers that describe its program, and the flags that won. Export them "
        "to share with a team: the file holds no source and no paths."
    )

    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__(draft)
        self.tools.addWidget(button("Import…", self._ask_for_file))
        self.tools.addWidget(button("Export…", self.guarding(self._export)))
        self.start.setText("Suggest flags")
        self.use = self.offer(button("Start the experiment's search from these", draft.warm_start_wanted.emit))
        self.table = SheetTable(_COLUMNS)
        self.set_content(self.table)
        self.refresh()

    def begin(self, experiment: Experiment) -> None:
        def suggest() -> Sheet:
            return neighbours.suggest(experiment, self.task.control)

        self.task.start("Describing the program", suggest, self._show_suggestions)

    def import_file(self, file: Path) -> None:
        self.task.start("Checking the flags", partial(files.merge, [file], files.own_file()), self._show_import)

    def showEvent(self, event: QShowEvent) -> None:
        """An experiment on another page may have added an entry."""
        show_entries = self.guarding(self._show_entries)
        show_entries()

    def _show_entries(self) -> None:
        sheet = files.entries_sheet(files.own_entries())
        self._fill_table(sheet, are_suggestions=False)
        if len(sheet) > 0:
            self.show_headline(f"{counted(len(sheet), 'program')} known", self.about)
        else:
            self.show_invitation()

    def _show_suggestions(self, sheet: Sheet) -> None:
        self._fill_table(sheet, are_suggestions=True)
        if len(sheet) > 0:
            explanation = "A small distance means similar code and behaviour."
            if features := sheet.columns["alike_in"][0]:
                explanation += f" The features that tell most about the winning flags are {', '.join(features)}."
            self.show_headline("The programs most like this one", explanation)
        else:
            self.show_headline("Nothing is known for this compiler yet")

    def _show_import(self, refusals: list[str]) -> None:
        self._show_entries()
        lines = refusals[:_MOST_REFUSALS_SHOWN]
        if len(refusals) > len(lines):
            lines.append(f"and {len(refusals) - len(lines)} more")
        self.show_problem("\n".join(lines))

    def _fill_table(self, sheet: Sheet, *, are_suggestions: bool) -> None:
        """Only suggestions have distances, but the table needs all its columns, even a hidden one."""
        columns = {"distance": [None] * len(sheet)} | sheet.columns
        self.table.setColumnHidden(_DISTANCE_COLUMN, not are_suggestions)
        self.table.show_sheet(Sheet(columns, sheet.shown_as))
        self.table.setVisible(len(sheet) > 0)
        self.use.setVisible(are_suggestions and len(sheet) > 0)

    def _ask_for_file(self) -> None:
        if self.task.busy:
            return
        name, _ = QFileDialog.getOpenFileName(self, "Import knowledge", "", f"{_FILE_TYPE};;All files (*)")
        if name:
            self.import_file(Path(name))

    def _export(self) -> None:
        if target := ask_where_to_save(self, "knowledge.jsonl", _FILE_TYPE):
            files.add_entries(target, files.own_entries())
            self.status.setText(f"Saved {target.name}")
