"""An experiment: its form, its trials as they arrive, and its verdict."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QMessageBox, QSplitter

from tracetune.basics.folders import replacing
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import counted
from tracetune.tuning import session
from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, load_experiment, save_experiment, validate
from tracetune.tuning.reporting import reports, snippets
from tracetune.tuning.reporting import reproduce as replay
from tracetune.tuning.results.database import Results, stored_ids
from tracetune.tuning.results.trials import BASELINE, MEASURED, RUNNING, Trial
from tracetune.views.style.text import button_text
from tracetune.views.tuning.form import ExperimentForm
from tracetune.views.tuning.page import Page, button, text_box
from tracetune.views.tuning.plots import TrialPlots
from tracetune.views.tuning.table import SheetTable
from tracetune.views.widgets.pane import ask_where_to_save
from tracetune.writers import sheets

_KINDS = "tracetune experiment (*.toml)"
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
_MOST_LISTED = 20


class ExperimentPage(Page):
    title, invitation = "Experiment", "Find a faster build"
    about = (
        "Name a program's sources, or choose an example, and press Start. Its versions are built in a folder of their "
        "own, checked against the baseline's output, and timed in turn with it. A win counts only on fresh runs."
    )

    def __init__(self) -> None:
        super().__init__()
        self.results: Results | None = None
        self.question: QMessageBox | None = None
        self._is_trusted, self._approved, self._drawn = True, set[tuple[str, ...]](), object()
        self.form, self.table, self.plots, self.log = (
            ExperimentForm(),
            SheetTable(_COLUMNS),
            TrialPlots(),
            text_box(),
        )
        self.set_form(self.form)
        splitter = QSplitter(Qt.Orientation.Vertical)
        for widget in (self.plots, self.table, self.log):
            splitter.addWidget(widget)
        splitter.setSizes([330, 220, 70])
        self.set_content(splitter)

        self.examples, self.stored, exports = QMenu(self), QMenu(self), QMenu(self)
        for file in sorted(EXAMPLES.glob("*.toml")):
            about = file.read_text().partition("\n")[0].removeprefix("# ")
            self.examples.addAction(f"{file.stem}\t{about}", partial(self.guarded, partial(self.open_file, file)))
        self.stored.aboutToShow.connect(self._list_stored)
        exports.addAction("For make…", partial(self._export, "tuned.mk", snippets.make_snippet))
        exports.addAction("For CMake…", partial(self._export, "tuned.cmake", snippets.cmake_snippet))
        exports.addAction(
            "The table of trials…",
            partial(self._export, "trials.csv", lambda own, _: sheets.as_csv(reports.trials_sheet(own))),
        )
        self.menu_buttons = [button(text, lambda: None) for text in ("Examples ▾", "Results ▾", "Export ▾")]
        for made, menu in zip(self.menu_buttons, (self.examples, self.stored, exports), strict=True):
            made.setMenu(menu)
        self._openers = [
            self.menu_buttons[0],
            button("Open…", self._ask_for_file),
            button("Save…", lambda: self.guarded(self._save)),
            self.menu_buttons[1],
        ]
        for made in self._openers:
            self.tools.addWidget(made)
        self.pause, self.finish = (
            button("Pause", self.task.toggle_pause),
            button("Finish now", lambda: self.task.control.hurried.set()),
        )
        self.finish.setToolTip("End the search, and confirm the best so far")
        self.resume = button("Resume", self._resume)
        for at, made in enumerate((self.pause, self.finish, self.resume), start=2):
            self.controls.insertWidget(at, made)
        self.compare = self.offer(button("Compare the traces", self._compare, "primary"))
        self.copy = self.offer(button("Copy the flags", self._copy))
        self.offer(self.menu_buttons[2])
        self.table.chosen.connect(self.refresh)
        self.table.doubleClicked.connect(self._compare)
        self.plots.trial_chosen.connect(self.table.select_row)
        self.refresh()

    @property
    def trial(self) -> Trial | None:
        """The selected one, or else the winner."""
        if self.results is None or (self.table.row is None and self.results.verdict is None):
            return None
        return self.results.trials[self.table.row if self.table.row is not None else self.results.verdict.winner]  # type: ignore[union-attr]

    def show_experiment(self, experiment: Experiment, is_trusted: bool = True) -> None:
        if self.task.busy:
            self.complain("An experiment is running; stop it first.")
            return
        self.form.show_experiment(experiment)
        self._is_trusted = is_trusted
        self._show(None)

    def open_file(self, file: Path) -> None:
        self.show_experiment(load_experiment(file), is_trusted=file.parent == EXAMPLES)

    def open_results(self, name: str) -> None:
        results = Results.find(name)
        self.show_experiment(results.experiment)
        self._show(results)

    def with_approval(self, then: Callable[[Experiment], None]) -> None:
        """A file's commands are shown before they first run."""
        validate(experiment := self.form.experiment())
        if self._is_trusted or (commands := tuple(experiment.commands())) in self._approved:
            then(experiment)
            return
        box = self.question = QMessageBox(QMessageBox.Icon.Question, "Run these commands?", "", parent=self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setText(
            "\n".join(
                [f"This experiment will run, on the files in {experiment.folder}:\n", *map(sheets.printable, commands)]
            )
        )
        box.addButton("Run them", QMessageBox.ButtonRole.AcceptRole).clicked.connect(
            lambda: self._approve(commands, then)
        )
        box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
        box.open()

    def begin(self) -> None:
        def prepare(experiment: Experiment) -> None:
            self._show(None)
            self.task.start(
                "Looking at the compiler", partial(session.prepare, experiment, resume=False), self._carry_out
            )

        self.with_approval(prepare)

    def refresh(self) -> None:
        super().refresh()
        results, busy, trial = self.results, self.task.busy, self.trial
        if (state := (results, results and (results.facts["spent_s"], results.verdict))) != self._drawn:
            self._drawn = state
            self._draw(results)
        for widget in (self.form, *self._openers):
            widget.setEnabled(not busy)
        self.pause.setVisible(busy)
        self.pause.setText("Resume" if self.task.control.paused.is_set() else "Pause")
        self.finish.setVisible(busy and self.task.step == "Searching")
        self.resume.setVisible(not busy and bool(results and results.trials))
        self.resume.setText("Search longer" if results and results.verdict else "Resume")
        for made in (self.compare, self.copy, self.menu_buttons[2]):
            made.setVisible(trial is not None)
        self.compare.setEnabled(not busy and not (trial and trial.status == "compile error"))
        if results and trial:
            self.compare.setText(
                f"Compare trial {trial.number} with the baseline" if trial.number else "Open the baseline's trace"
            )
            same = f"The same binary as trial {trial.same_as}." * (trial.same_as is not None)
            text = "\n".join(
                filter(None, [f"{results.id}/{trial.number}: {reports.flags_text(trial)}", same, trial.log])
            )
            if results.verdict and trial.number == results.verdict.winner:
                text += f"\n{sheets.as_table(reports.datasets_sheet(results)).rstrip()}"
            if text != self.log.toPlainText():
                self.log.setPlainText(text)
        self.log.setVisible(trial is not None)

    def _draw(self, results: Results | None) -> None:
        sheet = reports.trials_sheet(results) if results else Sheet()
        sheet.add("trial", list(range(len(sheet))))
        tones = {"winner": "accent", MEASURED: "text", RUNNING: "text", "dropped": "muted", "same binary": "muted"}
        self.table.show_sheet(sheet, [tones.get(status, "warning") for status in sheet.columns.get("status", [])])
        self.table.setVisible(len(sheet) > 0)
        self.plots.show_results(results)
        if results and results.verdict:
            self.say(reports.headline(results), " ".join([reports.explanation(results), *results.facts["notes"]]))
        elif results:
            lead = (
                f"The search's best is {reports.times(points[-1][2])}, which is not yet confirmed. "
                if (points := reports.best_so_far(results))
                else ""
            )
            self.say(
                f"{results.experiment.name}: {counted(len(sheet), 'trial')}", lead + " ".join(results.facts["notes"])
            )
        else:
            self.say()

    def _show(self, results: Results | None) -> None:
        self.results = results
        self.table.show_sheet(Sheet())
        self._drawn = object()
        self.refresh()

    def _approve(self, commands: tuple[str, ...], then: Callable[[Experiment], None]) -> None:
        self._approved.add(commands)
        self.guarded(lambda: self.with_approval(then))

    def _carry_out(self, results: Results) -> None:
        def done(_: None) -> None:
            self._drawn = object()
            self.refresh()
            if results.verdict:
                self.table.select_row(results.verdict.winner)

        self._show(results)
        self.task.start("", lambda: session.carry_out(results, self.task.control, self.task.listen), done)

    def _resume(self) -> None:
        def go_on(results: Results) -> None:
            if results.verdict:
                search = replace(
                    results.experiment.search,
                    trials=0,
                    budget=results.facts["spent_s"] + self.form.experiment().search.budget,
                )
                results.revise(replace(results.experiment, search=search))
            self._carry_out(results)

        if results := self.results:
            self.guarded(lambda: go_on(results))

    def _compare(self) -> None:
        if (results := self.results) and (trial := self.trial) and not self.task.busy:
            numbers = dict.fromkeys([BASELINE, trial.number])
            self.complain("")
            self.task.start(
                "Recording",
                lambda: [replay.trace_of(results, each, self.task.control) for each in numbers],
                self.traces_wanted.emit,
            )

    def _copy(self) -> None:
        if self.trial:
            QApplication.clipboard().setText(reports.flags_text(self.trial))
            self.status.setText("Copied the flags")

    def _export(self, name: str, text_of: Callable[[Results, Trial], str]) -> None:
        def write() -> None:
            if (
                self.results
                and self.trial
                and (target := ask_where_to_save(self, name, f"Text (*{Path(name).suffix})"))
            ):
                with replacing(target) as partial_file:
                    partial_file.write_text(text_of(self.results, self.trial))
                self.status.setText(f"Saved {target.name}")

        self.guarded(write)

    def _list_stored(self) -> None:
        self.stored.clear()
        for name in stored_ids()[:_MOST_LISTED]:
            self.stored.addAction(button_text(name), partial(self.guarded, partial(self.open_results, name)))
        if self.stored.isEmpty():
            self.stored.addAction("Nothing yet").setEnabled(False)

    def _ask_for_file(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Open an experiment", "", f"{_KINDS};;All files (*)")[0]:
            self.guarded(lambda: self.open_file(Path(name)))

    def _save(self) -> None:
        validate(experiment := self.form.experiment())
        if target := ask_where_to_save(self, f"{experiment.name}.toml", _KINDS):
            save_experiment(experiment, target)
            self.status.setText(f"Saved {target.name}")
