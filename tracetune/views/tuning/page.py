"""What the pages of the panel share: a task with its controls, and a headline."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from tracetune.basics.errors import TracetuneError
from tracetune.views.style.text import plain_label
from tracetune.views.tuning.task import Task

_STEPS = 1000


def button(text: str, slot: Callable[[], object], role: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("role", role)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: slot())
    return made


def paragraph(role: str = "") -> QLabel:
    label = plain_label(role=role)
    label.setWordWrap(True)
    label.setMinimumWidth(1)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def text_box() -> QPlainTextEdit:
    box = QPlainTextEdit()
    box.setReadOnly(True)
    box.setFrameShape(QFrame.Shape.NoFrame)
    box.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    return box


def titled(title: str, content: QWidget) -> QWidget:
    whole = QWidget()
    layout = QVBoxLayout(whole)
    layout.setContentsMargins(12, 6, 0, 0)
    layout.setSpacing(2)
    layout.addWidget(plain_label(title, "title"))
    layout.addWidget(content)
    return whole


class Page(QFrame):
    wanted = Signal()  # in front
    traces_wanted = Signal(object)  # paths; several are compared with the first
    title, invitation, about = "", "", ""

    def __init__(self) -> None:
        """A page puts its tools into `tools`, its form into `sides`, and its results below the headline."""
        super().__init__()
        self.setProperty("role", "page")
        self.task = Task(self)
        self.headline, self.explanation, self.problem = paragraph("verdict"), paragraph("muted"), paragraph("problem")
        self.status, self.progress = plain_label(role="muted"), QProgressBar()
        self.progress.setRange(0, _STEPS)
        self.progress.setTextVisible(False)
        self.progress.setFixedWidth(140)
        self.start, self.stop = (
            button("Start", lambda: self.guarded(self.begin), "primary"),
            button("Stop", self.task.stop),
        )

        bar = QFrame()
        bar.setProperty("role", "titlebar")
        self.tools, self.controls, self.offers, row = QHBoxLayout(), QHBoxLayout(), QHBoxLayout(), QHBoxLayout(bar)
        row.setContentsMargins(10, 6, 10, 6)
        row.addLayout(self.tools)
        row.addStretch(1)
        row.addLayout(self.controls)
        for widget in (self.status, self.progress, self.stop, self.start):
            self.controls.addWidget(widget)
        head = QVBoxLayout()
        head.setContentsMargins(14, 10, 14, 8)
        head.setSpacing(4)
        for label in (self.headline, self.explanation, self.problem):
            head.addWidget(label)
        head.addLayout(self.offers)
        self.offers.addStretch()
        self.body, self.sides, whole = QVBoxLayout(), QHBoxLayout(), QVBoxLayout(self)
        self.body.addLayout(head)
        self.sides.addLayout(self.body, 1)
        whole.addWidget(bar)
        whole.addLayout(self.sides, 1)
        whole.setContentsMargins(0, 0, 0, 0)
        for layout, spacing in (
            (whole, 0),
            (self.sides, 0),
            (self.body, 0),
            (self.tools, 6),
            (self.controls, 8),
            (self.offers, 6),
        ):
            layout.setSpacing(spacing)
        self.problem.hide()
        self.task.changed.connect(self.refresh)
        self.task.failed.connect(self.complain)

    def begin(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        task = self.task
        self.status.setText("Paused" if task.busy and task.control.paused.is_set() else task.step)
        self.progress.setValue(round(task.share * _STEPS))
        self.progress.setVisible(task.busy)
        self.stop.setVisible(task.busy)
        self.start.setVisible(not task.busy)

    def set_form(self, form: QWidget) -> None:
        line = QFrame()
        line.setProperty("role", "rule")
        line.setFixedWidth(1)
        self.sides.insertWidget(0, form)
        self.sides.insertWidget(1, line)

    def set_content(self, content: QWidget) -> None:
        self.body.addWidget(content, 1)
        self.body.addStretch()  # for while it is hidden

    def offer(self, made: QPushButton) -> QPushButton:
        self.offers.insertWidget(self.offers.count() - 1, made)
        return made

    def say(self, headline: str = "", explanation: str = "") -> None:
        self.headline.setText(headline or self.invitation)
        self.explanation.setText(explanation if headline else self.about)

    def complain(self, text: str) -> None:
        self.problem.setText(text)
        self.problem.setVisible(bool(text))

    def guarded(self, action: Callable[[], object]) -> None:
        self.complain("")
        try:
            action()
        except TracetuneError as error:
            self.complain(str(error))
