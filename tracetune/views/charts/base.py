"""What these panes share: a row of controls, and a result that is computed in the background while they show."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QSizePolicy, QStackedLayout, QVBoxLayout, QWidget

from tracetune.saved_views.binding import Binding
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import plain_label
from tracetune.views.widgets.formula_edit import FormulaBox
from tracetune.views.widgets.pane import Pane

BURST_VALUES = ("duration", "ipc", "l1_miss_ratio", "l2_miss_ratio", "l3_miss_ratio", "branch_miss_ratio", "visits")


class ChartPane(Pane):
    def __init__(self, title: str, workspace: Workspace, hint: str) -> None:
        super().__init__(title, workspace)
        self._hint = plain_label(hint, "muted")
        self._hint.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.tools.addWidget(self._hint, 1)
        self.note = plain_label(role="muted")
        self.note.setWordWrap(True)
        self.note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.note.setMargin(16)
        self.controls, self._stack = QHBoxLayout(), QStackedLayout()
        self.controls.setContentsMargins(9, 4, 6, 2)
        self.controls.setSpacing(6)
        self._stack.addWidget(self.note)
        page = QWidget()
        page.setProperty("role", "page")
        layout = QVBoxLayout(page)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(self.controls)
        layout.addLayout(self._stack, 1)
        self.set_content(page)
        self._job, self._asked = LatestJob(self), object()
        self._followers: list[Callable[[], None]] = []
        for signal in (workspace.state_changed, workspace.runs_changed, workspace.view_changed, self.visibilityChanged):
            signal.connect(self._follow)

    def question(self, shown: Binding) -> object:
        """All that the result depends on, apart from the trace and the formulas."""
        raise NotImplementedError

    def work(self, shown: Binding) -> Callable[[], Any]:
        raise NotImplementedError

    def show_result(self, result: Any) -> str:
        """Returns why there is nothing to show, if so."""
        raise NotImplementedError

    def forget(self) -> None:
        """Lets go of the result, and so of its trace."""
        raise NotImplementedError

    def follow_selection(self) -> None:
        """For what changes without a new result."""

    def set_chart(self, chart: QWidget) -> None:
        self.controls.addStretch()
        self._stack.addWidget(chart)

    def add_formula_box(self, label: str, option: str, usual: tuple[str, ...], empty: str = "") -> FormulaBox:
        box = FormulaBox(self.workspace, usual, empty)
        box.chosen.connect(lambda text: self.workspace.set_options(self.key, **{option: text}))
        self._followers.append(lambda: box.show_formula(getattr(getattr(self.workspace.view, self.key), option)))
        self.controls.addWidget(plain_label(label, "muted"))
        self.controls.addWidget(box, 20)
        return box

    def add_check_box(self, label: str, option: str, about: str) -> QCheckBox:
        box = QCheckBox(label)
        box.setToolTip(about)
        box.clicked.connect(lambda checked: self.workspace.set_options(self.key, **{option: checked}))
        self._followers.append(lambda: box.setChecked(getattr(getattr(self.workspace.view, self.key), option)))
        self.controls.addWidget(box)
        return box

    def _follow(self) -> None:
        if (shown := self.workspace.binding()) is None or self.isHidden():
            self._job.cancel()
            self._asked = None
            self.forget()
            self._stack.setCurrentIndex(0)
            self.note.setText("Computing…")
            return
        for follow in self._followers:
            follow()
        if (question := (shown.trace, shown.view.formulas, self.question(shown))) != self._asked:
            self._asked = question
            self._job.submit(self.work(shown), self._take)
        elif not self._job.busy and self._stack.currentIndex():
            self.follow_selection()

    def _take(self, result: object) -> None:
        reason = self.show_result(result)
        self.note.setText(reason[:1].upper() + reason[1:] + "." * bool(reason))
        self._stack.setCurrentIndex(int(not reason))
        if not reason:
            self.follow_selection()
