"""What the pages of the panel share: a task with its controls, a headline, and the approval of commands."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMessageBox, QProgressBar, QPushButton, QVBoxLayout, QWidget

from tracetune.basics.errors import TracetuneError
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.views.style.text import plain_label
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.parts import button, paragraph
from tracetune.views.tuning.task import Task
from tracetune.writers import sheets

_PROGRESS_STEPS = 1000


class Page(QFrame):
    """A subclass sets the three texts, implements `begin`, and fills the parts of this layout:

    | tools                      controls (status, Stop, Start) |
    | form | headline, explanation, problem                     |
    |      | offers: buttons that do something with the result  |
    |      | content                                            |
    """

    traces_wanted = Signal(object)  # a list of paths; if there are several, the others are compared with the first

    title = ""  # of its tab
    invitation = ""  # the headline while there is no result
    about = ""  # the explanation while there is no result

    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__()
        self.setProperty("role", "page")
        self.draft = draft
        self.task = Task(self)
        self.question: QMessageBox | None = None

        self.status = plain_label(role="muted")
        self.progress = _progress_bar()
        self.start = button("Start", self.guarding(self._start), "primary")
        self.stop = button("Stop", self.task.stop)
        self.headline = paragraph("verdict")
        self.explanation = paragraph("muted")
        self.problem = paragraph("problem")

        self.tools = _row(spacing=6)
        self.controls = _row(spacing=8)
        self._offers = _row(spacing=6)
        self._form_and_results = _row(spacing=0)
        self._results_column = QVBoxLayout()
        self._lay_out()

        self.problem.hide()
        self.task.changed.connect(self.refresh)
        self.task.failed.connect(self.show_problem)

    def begin(self, experiment: Experiment) -> None:
        """Starts the page's task, when the user has pressed Start and the experiment's commands may run."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Shows the state of the task. It is called at intervals while that runs."""
        task = self.task
        self.status.setText("Paused" if task.busy and task.is_paused else task.step)
        self.progress.setValue(round(task.share_done * _PROGRESS_STEPS))
        self.progress.setVisible(task.busy)
        self.stop.setVisible(task.busy)
        self.start.setVisible(not task.busy)

    def set_form(self, form: QWidget) -> None:
        line = QFrame()
        line.setProperty("role", "rule")
        line.setFixedWidth(1)
        self._form_and_results.insertWidget(0, form)
        self._form_and_results.insertWidget(1, line)

    def set_content(self, content: QWidget) -> None:
        self._results_column.addWidget(content, 1)
        self._results_column.addStretch()  # keeps the headline at the top while the content is hidden

    def offer(self, push_button: QPushButton) -> QPushButton:
        """Puts a button below the headline, and returns it."""
        before_the_stretch = self._offers.count() - 1
        self._offers.insertWidget(before_the_stretch, push_button)
        return push_button

    def show_headline(self, headline: str, explanation: str = "") -> None:
        self.headline.setText(headline)
        self.explanation.setText(explanation)

    def show_invitation(self) -> None:
        self.show_headline(self.invitation, self.about)

    def show_problem(self, text: str) -> None:
        """An empty text hides the problem."""
        self.problem.setText(text)
        self.problem.setVisible(bool(text))

    def guarding(self, action: Callable[..., object], *arguments: object) -> Callable[[], None]:
        """Returns a slot that calls the action, and shows its error on the page."""

        def slot() -> None:
            self.show_problem("")
            try:
                action(*arguments)
            except TracetuneError as error:
                self.show_problem(str(error))

        return slot

    def with_approval(self, action: Callable[[Experiment], None]) -> None:
        """Calls the action with the draft's experiment: at once, or when the user has approved its commands."""
        experiment = self.draft.experiment()
        if self.draft.may_run(experiment):
            action(experiment)
            return
        lines = [f"This experiment will run, on the files in {experiment.folder}:\n"]
        lines += [sheets.printable(command) for command in experiment.commands()]
        question = QMessageBox(QMessageBox.Icon.Question, "Run these commands?", "", parent=self)
        question.setTextFormat(Qt.TextFormat.PlainText)
        question.setText("\n".join(lines))
        approve = question.addButton("Run them", QMessageBox.ButtonRole.AcceptRole)
        approve.clicked.connect(self.guarding(self._approve, experiment, action))
        question.setDefaultButton(question.addButton(QMessageBox.StandardButton.Cancel))
        self.question = question
        question.open()

    def _approve(self, experiment: Experiment, action: Callable[[Experiment], None]) -> None:
        self.draft.approve(experiment)
        self.with_approval(action)

    def _start(self) -> None:
        self.with_approval(self.begin)

    def _lay_out(self) -> None:
        title_bar = QFrame()
        title_bar.setProperty("role", "titlebar")
        title_row = QHBoxLayout(title_bar)
        title_row.setContentsMargins(10, 6, 10, 6)
        title_row.addLayout(self.tools)
        title_row.addStretch(1)
        title_row.addLayout(self.controls)
        for widget in (self.status, self.progress, self.stop, self.start):
            self.controls.addWidget(widget)

        heading = QVBoxLayout()
        heading.setContentsMargins(14, 10, 14, 8)
        heading.setSpacing(4)
        for label in (self.headline, self.explanation, self.problem):
            heading.addWidget(label)
        heading.addLayout(self._offers)
        self._offers.addStretch()

        self._results_column.setSpacing(0)
        self._results_column.addLayout(heading)
        self._form_and_results.addLayout(self._results_column, 1)

        page = QVBoxLayout(self)
        page.setContentsMargins(0, 0, 0, 0)
        page.setSpacing(0)
        page.addWidget(title_bar)
        page.addLayout(self._form_and_results, 1)


def _row(spacing: int) -> QHBoxLayout:
    row = QHBoxLayout()
    row.setSpacing(spacing)
    return row


def _progress_bar() -> QProgressBar:
    bar = QProgressBar()
    bar.setRange(0, _PROGRESS_STEPS)
    bar.setTextVisible(False)
    bar.setFixedWidth(140)
    return bar
