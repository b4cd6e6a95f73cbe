"""The page that learns a dispatcher from the draft's experiment."""

from functools import partial
from typing import NamedTuple

from PySide6.QtWidgets import QApplication, QDoubleSpinBox, QSplitter

from tracetune.overwriting import writing_output
from tracetune.tuning.dispatch import survey, writing
from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, load_experiment
from tracetune.tuning.results.database import Results
from tracetune.views.style.text import plain_label
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.page import Page
from tracetune.views.tuning.parts import button, text_box, titled
from tracetune.views.widgets.pane import ask_where_to_save

_USUAL_LOSS_PERCENT = 2


class _Texts(NamedTuple):
    """What the page shows of a dispatcher."""

    headline: str
    explanation: str
    tree: str
    code: str


class DispatchPage(Page):
    title = "Dispatcher"
    invitation = "Choose the version by the input"
    about = (
        "Give the experiment some versions and at least four sizes. Each version is timed on each size, and a decision "
        "tree learns which to use, from the size and its prime factors."
    )

    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__(draft)
        self._results: Results | None = None
        self.start.setText("Measure and learn")

        self.example = button("Example", self.guarding(self._try_example))
        self.loss_percent = QDoubleSpinBox()
        self.loss_percent.setSuffix(" %")
        self.loss_percent.setDecimals(1)
        self.loss_percent.setValue(_USUAL_LOSS_PERCENT)
        for widget in (self.example, plain_label("  Fewer versions may cost", "muted"), self.loss_percent):
            self.tools.addWidget(widget)

        self._offer_buttons = [
            self.offer(button("Copy the C", self._copy_code)),
            self.offer(button("Save it…", self.guarding(self._save_code))),
            self.offer(button("Learn again from these runs", self._learn_again)),
        ]
        self.tree = text_box()
        self.code = text_box()
        self._tree_and_code = QSplitter()
        self._tree_and_code.addWidget(titled("The tree", self.tree))
        self._tree_and_code.addWidget(titled("As C", self.code))
        self._tree_and_code.setSizes([400, 700])
        self.set_content(self._tree_and_code)
        self.show_invitation()
        self.refresh()

    def begin(self, experiment: Experiment) -> None:
        def measure() -> Results:
            results = survey.begin_survey(experiment)
            survey.measure(results, self.task.control, self.task.report_progress)
            return results

        self.task.start("Preparing", measure, self._learn)

    def refresh(self) -> None:
        super().refresh()
        has_dispatcher = bool(self.code.toPlainText())
        for widget in (*self._offer_buttons, self._tree_and_code):
            widget.setVisible(has_dispatcher)
        for widget in (*self._offer_buttons, self.example):
            widget.setEnabled(not self.task.busy)

    def _learn(self, results: Results) -> None:
        self._results = results
        allowed_loss = self.loss_percent.value() / 100
        self.task.start("Learning", partial(_learn_and_describe, results, allowed_loss), self._show_dispatcher)

    def _learn_again(self) -> None:
        if self._results:
            self._learn(self._results)

    def _show_dispatcher(self, texts: _Texts) -> None:
        self.show_headline(texts.headline, texts.explanation)
        self.tree.setPlainText(texts.tree)
        self.code.setPlainText(texts.code)

    def _try_example(self) -> None:
        self.begin(load_experiment(EXAMPLES / "dft.toml"))

    def _copy_code(self) -> None:
        QApplication.clipboard().setText(self.code.toPlainText())

    def _save_code(self) -> None:
        if target := ask_where_to_save(self, "dispatch.h", "C (*.h)"):
            with writing_output(target) as partial_file:
                partial_file.write_text(self.code.toPlainText())


def _learn_and_describe(results: Results, allowed_loss: float) -> _Texts:
    from tracetune.tuning.dispatch.decision_tree import learn  # scikit-learn takes a second to import

    dispatcher = learn(survey.survey_of(results), allowed_loss)
    summary = writing.summary(dispatcher, results)
    explanation = " ".join([writing.explanation(dispatcher), *summary["notes"]])
    return _Texts(writing.headline(dispatcher), explanation, summary["tree"], summary["c"])
