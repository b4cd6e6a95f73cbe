"""Learns a dispatcher from the experiment on the first page."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QApplication, QDoubleSpinBox, QSplitter

from tracetune.basics.folders import replacing
from tracetune.tuning.dispatch import survey
from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment
from tracetune.tuning.results.database import Results
from tracetune.views.style.text import plain_label
from tracetune.views.tuning.experiment_page import ExperimentPage
from tracetune.views.tuning.page import Page, button, text_box, titled
from tracetune.views.widgets.pane import ask_where_to_save


class DispatchPage(Page):
    title, invitation = "Dispatcher", "Choose the version by the input"
    about = (
        "Give the experiment some versions and at least four sizes. Each version is timed on each size, and a decision "
        "tree learns which to use, from the size and its prime factors."
    )

    def __init__(self, source: ExperimentPage) -> None:
        super().__init__()
        self._source = source
        self._results: Results | None = None
        self.loss, self.tree, self.code = QDoubleSpinBox(), text_box(), text_box()
        self.loss.setSuffix(" %")
        self.loss.setDecimals(1)
        self.loss.setValue(2)
        self.example = button("Example", lambda: self.guarded(self._try_example))
        for widget in (self.example, plain_label("  Fewer versions may cost", "muted"), self.loss):
            self.tools.addWidget(widget)
        self.start.setText("Measure and learn")
        self._buttons = [
            self.offer(button("Copy the C", lambda: QApplication.clipboard().setText(self.code.toPlainText()))),
            self.offer(button("Save it…", lambda: self.guarded(self._save))),
            self.offer(
                button("Learn again from these runs", lambda: self._learn(self._results) if self._results else None)
            ),
        ]
        self._texts = QSplitter()
        self._texts.addWidget(titled("The tree", self.tree))
        self._texts.addWidget(titled("As C", self.code))
        self._texts.setSizes([400, 700])
        self.set_content(self._texts)
        self.say()
        self.refresh()

    def begin(self) -> None:
        def measure(experiment: Experiment) -> Results:
            survey.measure(results := survey.begin_survey(experiment), self.task.control, self.task.listen)
            return results

        self._source.with_approval(
            lambda experiment: self.task.start("Preparing", partial(measure, experiment), self._learn)
        )

    def refresh(self) -> None:
        super().refresh()
        for widget in (*self._buttons, self._texts):
            widget.setVisible(bool(self.code.toPlainText()))
        for widget in (*self._buttons, self.example):
            widget.setEnabled(not self.task.busy)

    def _learn(self, results: Results) -> None:
        def learn(loss: float) -> tuple[str, str, dict[str, Any]]:
            from tracetune.tuning.dispatch import decision_tree as tree  # scikit-learn takes a second to import
            from tracetune.tuning.dispatch import writing

            found = tree.learn(survey.survey_of(results), loss)
            return writing.headline(found), writing.explanation(found), writing.summary(found, results)

        def show(learned: tuple[str, str, dict[str, Any]]) -> None:
            headline, explanation, fields = learned
            self.say(headline, " ".join([explanation, *fields["notes"]]))
            self.tree.setPlainText(fields["tree"])
            self.code.setPlainText(fields["c"])

        self._results = results
        self.task.start("Learning", partial(learn, self.loss.value() / 100), show)

    def _try_example(self) -> None:
        self._source.open_file(EXAMPLES / "dft.toml")
        self.begin()

    def _save(self) -> None:
        if target := ask_where_to_save(self, "dispatch.h", "C (*.h)"):
            with replacing(target) as partial_file:
                partial_file.write_text(self.code.toPlainText())
