"""The base of the panes that draw one result, which is computed in the background while the pane is shown."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QSizePolicy, QStackedLayout, QVBoxLayout, QWidget

from tracetune.analyses.contents.records import NO_TIME_AXIS
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.jobs import LatestJob
from tracetune.views.style.text import plain_label
from tracetune.views.widgets.formula_edit import FormulaBox
from tracetune.views.widgets.pane import Pane

BURST_VALUES = ("duration", "ipc", "l1_miss_ratio", "l2_miss_ratio", "l3_miss_ratio", "branch_miss_ratio", "visits")
_NOTE_PAGE = 0
_CHART_PAGE = 1


class ChartPane(Pane):
    """A row of controls above a chart. While there is nothing to draw, a note takes the chart's place.

    A subclass adds its controls, calls `set_chart`, and implements `depends_on`, `make_job`, `show_result` and
    `forget`. `activity_pane.py` is a short example.
    """

    def __init__(self, kind: PaneKind, inputs: ChartInputs, hint: str) -> None:
        super().__init__(kind)
        self.inputs = inputs
        self._job = LatestJob(self)
        self._last_dependencies: object = None
        self._control_updates: list[Callable[[], None]] = []

        hint_label = plain_label(hint, "muted")
        hint_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.tools.addWidget(hint_label, 1)
        self.note = plain_label(role="muted")
        self.note.setWordWrap(True)
        self.note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.note.setMargin(16)
        self.controls = QHBoxLayout()
        self.controls.setContentsMargins(9, 4, 6, 2)
        self.controls.setSpacing(6)
        self._pages = QStackedLayout()
        self._pages.addWidget(self.note)
        self._lay_out_content()

        inputs.on_change(self._follow_inputs)
        self.visibilityChanged.connect(self._follow_inputs)

    # What a subclass implements

    def depends_on(self, bound: BoundView) -> object:
        """Return all that the result depends on, apart from the trace and the formulas. A change starts a new job."""
        raise NotImplementedError

    def make_job(self, bound: BoundView) -> Callable[[], Any]:
        """Return the function that computes the result. That runs on another thread, and must not touch Qt."""
        raise NotImplementedError

    def show_result(self, result: Any) -> str:
        """Draw the result and return "", or return the reason why there is nothing to draw."""
        raise NotImplementedError

    def forget(self) -> None:
        """Drop the result, so that it does not keep a closed trace alive."""
        raise NotImplementedError

    def follow_selection(self) -> None:
        """Update what needs no new result, such as an outline around the selected cells."""

    def prepare_figure(self, ratio: float) -> None:
        self._control_row.setVisible(not ratio)

    # What a subclass calls

    def set_chart(self, chart: QWidget) -> None:
        """Call this after adding the controls."""
        self.controls.addStretch()
        self._pages.addWidget(chart)

    def add_control(self, label: str, control: QWidget, stretch: int = 0) -> None:
        self.controls.addWidget(plain_label(label, "muted"))
        self.controls.addWidget(control, stretch)

    def add_formula_box(self, label: str, option: str, usual: tuple[str, ...], empty: str = "") -> FormulaBox:
        """Add a box that edits one of the pane's options. `FormulaBox` explains `usual` and `empty`."""
        box = FormulaBox(self.inputs.history, self.inputs.current_view, usual, empty)
        box.chosen.connect(lambda text: self._set_option(option, text))
        self._control_updates.append(lambda: box.show_formula(self._option(option)))
        self.add_control(label, box, stretch=20)
        return box

    def add_choice(self, label: str, option: str, choices: dict[str, str]) -> QComboBox:
        """Add a list that sets one of the pane's options. `choices` has the text for each value."""
        box = QComboBox()
        for value, text in choices.items():
            box.addItem(text, value)
        box.activated.connect(lambda: self._set_option(option, box.currentData()))
        self._control_updates.append(lambda: box.setCurrentIndex(box.findData(self._option(option))))
        self.add_control(label, box)
        return box

    def add_check_box(self, label: str, option: str, about: str) -> QCheckBox:
        """Add a check box that switches one of the pane's options."""
        box = QCheckBox(label)
        box.setToolTip(about)
        box.clicked.connect(lambda checked: self._set_option(option, checked))
        self._control_updates.append(lambda: box.setChecked(self._option(option)))
        self.controls.addWidget(box)
        return box

    def _option(self, name: str) -> Any:
        assert self.kind.options
        return getattr(self.inputs.current_view.view.options(self.kind.options), name)

    def _set_option(self, name: str, value: object) -> None:
        assert self.kind.options
        self.inputs.current_view.set_options(self.kind.options, **{name: value})

    def _lay_out_content(self) -> None:
        content = QWidget()
        content.setProperty("role", "page")
        layout = QVBoxLayout(content)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        self._control_row = QWidget()
        self._control_row.setLayout(self.controls)
        layout.addWidget(self._control_row)
        layout.addLayout(self._pages, 1)
        self.set_content(content)

    def _follow_inputs(self) -> None:
        bound = self.inputs.shown_run()
        lacks_time = bound is not None and self.kind.needs_time_axis and not bound.trace.header.has_time_axis
        if bound is None or self.isHidden() or lacks_time:
            self._job.cancel()
            self._last_dependencies = None
            self.forget()
            self._show_note(f"{NO_TIME_AXIS.capitalize()}, which this pane needs." if lacks_time else "Computing…")
            return
        for update_control in self._control_updates:
            update_control()
        dependencies = (bound.trace, bound.view.formulas, self.depends_on(bound))
        if dependencies != self._last_dependencies:
            self._last_dependencies = dependencies
            self._job.submit(self.make_job(bound), self._take_result)
        elif not self._job.busy and self._pages.currentIndex() == _CHART_PAGE:
            self.follow_selection()

    def _take_result(self, result: object) -> None:
        reason = self.show_result(result)
        if reason:
            self._show_note(f"{reason[0].upper()}{reason[1:]}.")
        else:
            self.note.clear()
            self._pages.setCurrentIndex(_CHART_PAGE)
            self.follow_selection()

    def _show_note(self, text: str) -> None:
        self.note.setText(text)
        self._pages.setCurrentIndex(_NOTE_PAGE)
