"""What tuning has found so far, and what that suggests for the experiment's program."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFileDialog

from tracetune.basics.sheet import Sheet
from tracetune.basics.units import counted
from tracetune.tuning.knowledge import files, neighbours
from tracetune.views.tuning.experiment_page import ExperimentPage
from tracetune.views.tuning.page import Page, button
from tracetune.views.tuning.table import SheetTable
from tracetune.views.widgets.pane import ask_where_to_save

_KINDS = "tracetune knowledge (*.jsonl)"
_COLUMNS = {
    "name": "Program",
    "distance": "Distance",
    "speedup": "Speed-up",
    "compiler": "Compiler",
    "machine": "Machine",
    "flags": "Flags",
}


class KnowledgePage(Page):
    title, invitation = "Knowledge", "Start from what worked before"
    about = (
        "Each experiment on flags leaves a few numbers that describe its program, and the flags that won. Export them "
        "to share with a team: the file holds no source and no paths."
    )

    def __init__(self, source: ExperimentPage) -> None:
        super().__init__()
        self._source, self.table = source, SheetTable(_COLUMNS)
        self.tools.addWidget(button("Import…", self._ask_for_file))
        self.tools.addWidget(button("Export…", lambda: self.guarded(self._export)))
        self.start.setText("Suggest flags")
        self.use = self.offer(button("Start the experiment's search from these", self._use))
        self.set_content(self.table)
        self.refresh()

    def begin(self) -> None:
        def show(sheet: Sheet) -> None:
            self._show(sheet, is_suggestion=True)
            if len(sheet):
                self.say("The programs most like this one", "A small distance means similar code and behaviour.")
            else:
                self.say("Nothing is known for this compiler yet", "")

        self._source.with_approval(
            lambda experiment: self.task.start(
                "Describing the program", lambda: neighbours.suggest(experiment, self.task.control), show
            )
        )

    def import_file(self, file: Path) -> None:
        def done(refused: list[str]) -> None:
            self._list()
            self.complain("\n".join(refused[:5] + [f"and {len(refused) - 5} more"] * (len(refused) > 5)))

        self.task.start("Checking the flags", partial(files.merge, [file], files.own_file()), done)

    def showEvent(self, event: QShowEvent) -> None:
        self.guarded(self._list)

    def _list(self) -> None:
        self._show(sheet := files.entries_sheet(files.own_entries()), is_suggestion=False)
        self.say(f"{counted(len(sheet), 'program')} known" * bool(len(sheet)), self.about)

    def _show(self, sheet: Sheet, is_suggestion: bool) -> None:
        self.table.setColumnHidden(1, not is_suggestion)
        self.table.show_sheet(Sheet({"distance": [None] * len(sheet)} | sheet.columns, sheet.shown_as))
        self.table.setVisible(len(sheet) > 0)
        self.use.setVisible(is_suggestion and len(sheet) > 0)

    def _use(self) -> None:
        self._source.form.fields["search.warm_start"].setChecked(True)
        self._source.wanted.emit()

    def _ask_for_file(self) -> None:
        if not self.task.busy and (
            name := QFileDialog.getOpenFileName(self, "Import knowledge", "", f"{_KINDS};;All files (*)")[0]
        ):
            self.import_file(Path(name))

    def _export(self) -> None:
        if target := ask_where_to_save(self, "knowledge.jsonl", _KINDS):
            files.add_entries(target, files.own_entries())
            self.status.setText(f"Saved {target.name}")
