"""The first page: an experiment's form, its trials as they arrive, and its verdict."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QPushButton

from tracetune.basics.units import counted
from tracetune.overwriting import writing_output
from tracetune.tuning import session
from tracetune.tuning.codelets.offering import Offer
from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, save_experiment
from tracetune.tuning.experiments.status import TrialStatus
from tracetune.tuning.reporting import plot_data, reports, reproduce, snippets, verdicts
from tracetune.tuning.reporting.objectives import times
from tracetune.tuning.results.database import Results, stored_ids
from tracetune.tuning.results.trials import BASELINE, Trial
from tracetune.views.style.text import button_text
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.form import ExperimentForm
from tracetune.views.tuning.page import Page
from tracetune.views.tuning.parts import button, menu_button
from tracetune.views.tuning.trials_view import TrialsView
from tracetune.views.widgets.pane import ask_where_to_save
from tracetune.writers import sheets

_FILE_TYPE = "tracetune experiment (*.toml)"
_MOST_LISTED_RESULTS = 20
_FIRST_SEARCH_CONTROL = 2  # its place among the controls: after the status and the progress bar


def _trials_as_csv(results: Results, _: Trial) -> str:
    return sheets.as_csv(reports.trials_sheet(results))


# The Export menu: an entry's text, the file name that it proposes, and the function that gives the file's text.
_EXPORTS: tuple[tuple[str, str, Callable[[Results, Trial], str]], ...] = (
    ("For make…", "tuned.mk", snippets.make_snippet),
    ("For CMake…", "tuned.cmake", snippets.cmake_snippet),
    ("For a shell…", "tuned.sh", snippets.shell_snippet),
    ("The table of trials…", "trials.csv", _trials_as_csv),
)


class ExperimentPage(Page):
    title = "Experiment"
    invitation = "Find a faster build"
    about = (
        "Name a program's sources, or choose an example, and press Start. Its versions are built in a folder of their "
        "own, checked against the baseline's output, and timed in turn with it. A win counts only on fresh runs."
    )

    def __init__(self, draft: ExperimentDraft, form: ExperimentForm) -> None:
        """`form` is the one that the draft reads."""
        super().__init__(draft)
        self.results: Results | None = None
        self._drawn_state: object = None  # drawing is costly, so it is repeated only when this has changed
        self.form = form
        self.set_form(form)
        self.trials = TrialsView()
        self.set_content(self.trials)
        self._add_tools()
        self._add_search_controls()
        self.compare = self.offer(button("Compare the traces", self._compare, "primary"))
        self.copy = self.offer(button("Copy the flags", self._copy_flags))
        self.export = self.offer(menu_button("Export", self._export_menu()))
        self.codelet = self.offer(QPushButton("Tune it as a codelet"))

        self.trials.table.selection_changed.connect(self.refresh)
        self.trials.table.doubleClicked.connect(self._compare)
        draft.replaced.connect(self._show_experiment)
        draft.replacement_refused.connect(self.show_problem)
        draft.warm_start_wanted.connect(self._turn_on_warm_start)
        self.refresh()

    def _add_tools(self) -> None:
        self._stored_menu = QMenu(self)
        self._stored_menu.aboutToShow.connect(self._list_stored_results)
        self.examples = menu_button("Examples", self._examples_menu())
        self._tool_buttons = [
            self.examples,
            button("Open…", self.guarding(self._ask_for_file)),
            button("Save…", self.guarding(self._save)),
            menu_button("Results", self._stored_menu),
        ]
        for tool in self._tool_buttons:
            self.tools.addWidget(tool)

    def _add_search_controls(self) -> None:
        self.pause = button("Pause", self.task.toggle_pause)
        self.finish = button("Finish now", self.task.hurry)
        self.finish.setToolTip("End the search, and confirm the best so far")
        self.resume = button("Resume", self.guarding(self._resume))
        for place, control in enumerate((self.pause, self.finish, self.resume), start=_FIRST_SEARCH_CONTROL):
            self.controls.insertWidget(place, control)

    def _examples_menu(self) -> QMenu:
        menu = QMenu(self)
        for file in sorted(EXAMPLES.glob("*.toml")):
            first_line = file.read_text().partition("\n")[0]
            description = first_line.removeprefix("# ")
            menu.addAction(f"{file.stem}\t{description}", self.guarding(self.draft.open_file, file))
        return menu

    def _export_menu(self) -> QMenu:
        menu = QMenu(self)
        for text, file_name, text_of in _EXPORTS:
            menu.addAction(text, self.guarding(self._export, file_name, text_of))
        return menu

    # Showing the results

    @property
    def trial(self) -> Trial | None:
        """The selected trial, or else the winner."""
        if self.results is None:
            return None
        row = self.trials.table.selected_row
        if row is not None:
            return self.results.trials[row]
        if self.results.verdict:
            return self.results.trials[self.results.verdict.winner]
        return None

    def refresh(self) -> None:
        super().refresh()
        self.draft.is_locked = self.task.busy
        self._draw_if_changed()
        self._refresh_controls()
        trial = self.trial
        self._refresh_offers(trial)
        self.trials.show_details(self.results, trial)

    def offer_codelet(self, offer: Offer) -> None:
        """Until the next experiment, or the next results."""
        self.show_headline(self.invitation, f"Press Start to search the whole program's flags. {offer.text}")
        self.codelet.setVisible(bool(offer.symbol))

    def _draw_if_changed(self) -> None:
        results = self.results
        state = (results, results.facts["spent_s"], results.verdict) if results else ()
        if state == self._drawn_state:
            return
        self._drawn_state = state
        self.codelet.hide()
        self.trials.show_results(results)
        if results is None:
            self.show_invitation()
        elif results.verdict:
            explanation = " ".join([verdicts.explanation(results), *results.facts["notes"]])
            self.show_headline(verdicts.headline(results), explanation)
        else:
            headline = f"{results.experiment.name}: {counted(len(results.trials), 'trial')}"
            self.show_headline(headline, _best_so_far(results) + " ".join(results.facts["notes"]))

    def _refresh_controls(self) -> None:
        busy = self.task.busy
        results = self.results
        for widget in (self.form, *self._tool_buttons):
            widget.setEnabled(not busy)
        self.pause.setVisible(busy)
        self.pause.setText("Resume" if self.task.is_paused else "Pause")
        self.finish.setVisible(busy and self.task.step == "Searching")
        self.resume.setVisible(not busy and bool(results and results.trials))
        self.resume.setText("Search longer" if results and results.verdict else "Resume")

    def _refresh_offers(self, trial: Trial | None) -> None:
        for offer in (self.compare, self.copy, self.export):
            offer.setVisible(trial is not None)
        if trial is None:
            return
        self.copy.setText("Copy the flags" if trial.flags else "Copy the environment")
        self.compare.setEnabled(not self.task.busy and trial.status != TrialStatus.COMPILE_ERROR)
        if trial.number == BASELINE:
            self.compare.setText("Open the baseline's trace")
        else:
            self.compare.setText(f"Compare trial {trial.number} with the baseline")

    def _show_results(self, results: Results | None) -> None:
        self.results = results
        self.trials.clear()
        self._redraw()

    def _redraw(self) -> None:
        self._drawn_state = None
        self.refresh()

    def _show_experiment(self, experiment: Experiment) -> None:
        self.form.show_experiment(experiment)
        self._show_results(None)

    def _turn_on_warm_start(self) -> None:
        self.form.fields["search.warm_start"].setChecked(True)

    # Searching

    def begin(self, experiment: Experiment) -> None:
        self._show_results(None)
        self.task.start("Looking at the compiler", partial(session.prepare, experiment, resume=False), self._search)

    def _search(self, results: Results) -> None:
        def search() -> None:
            session.carry_out(results, self.task.control, self.task.report_progress)

        def show_verdict(_: None) -> None:
            self._redraw()
            if results.verdict:
                self.trials.table.select_row(results.verdict.winner)

        self._show_results(results)
        self.task.start("", search, show_verdict)

    def _resume(self) -> None:
        """An experiment that has ended gets the form's budget once more."""
        results = self.results
        if results is None:
            return
        if results.verdict:
            budget = results.facts["spent_s"] + self.form.experiment().search.budget
            search = replace(results.experiment.search, trials=0, budget=budget)
            results.revise(replace(results.experiment, search=search))
        self._search(results)

    # Using a trial

    def _compare(self) -> None:
        results = self.results
        trial = self.trial
        if results is None or trial is None or self.task.busy:
            return
        numbers = sorted({BASELINE, trial.number})

        def record() -> list[Path]:
            return [reproduce.trace_of(results, number, self.task.control) for number in numbers]

        self.show_problem("")
        self.task.start("Recording", record, self.traces_wanted.emit)

    def _copy_flags(self) -> None:
        if self.results and self.trial:
            text = reports.flags_text(self.trial) or reports.environment_text(self.results, self.trial)
            QApplication.clipboard().setText(text)
            self.status.setText("Copied")

    def _export(self, file_name: str, text_of: Callable[[Results, Trial], str]) -> None:
        if self.results is None or self.trial is None:
            return
        if target := ask_where_to_save(self, file_name, f"Text (*{Path(file_name).suffix})"):
            with writing_output(target) as partial_file:
                partial_file.write_text(text_of(self.results, self.trial))
            self.status.setText(f"Saved {target.name}")

    # Opening and saving

    def _list_stored_results(self) -> None:
        menu = self._stored_menu
        menu.clear()
        for name in stored_ids()[:_MOST_LISTED_RESULTS]:
            menu.addAction(button_text(name), self.guarding(self._open_results, name))
        if menu.isEmpty():
            menu.addAction("Nothing yet").setEnabled(False)

    def _open_results(self, name: str) -> None:
        results = Results.find(name)
        self.draft.replace(results.experiment)
        self._show_results(results)

    def _ask_for_file(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Open an experiment", "", f"{_FILE_TYPE};;All files (*)")
        if name:
            self.draft.open_file(Path(name))

    def _save(self) -> None:
        experiment = self.draft.experiment()
        if target := ask_where_to_save(self, f"{experiment.name}.toml", _FILE_TYPE, experiment.source_files):
            save_experiment(experiment, target)
            self.status.setText(f"Saved {target.name}")


def _best_so_far(results: Results) -> str:
    points = plot_data.best_so_far(results)
    if not points:
        return ""
    _, _, best_gain = points[-1]
    return f"The search's best is {times(best_gain)}, which is not yet confirmed. "
