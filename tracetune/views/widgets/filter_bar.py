"""A chip for each filter and highlight. A click on one clears it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QToolButton, QWidget

from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.code.choice import code_label
from tracetune.analyses.contents.roles import working_locations
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.sheets.details import calls_name, locations_text, path_text
from tracetune.basics.units import Unit, show, show_interval
from tracetune.traces.trace import Trace
from tracetune.views.state.history import History
from tracetune.views.state.selector import Selector
from tracetune.views.style.icons import icon
from tracetune.views.style.text import button_text, plain_label, tooltip

# For each chip, the selection that is left when it is cleared.
_WITHOUT: dict[str, Callable[[Selection], Selection]] = {
    "window": lambda selection: replace(selection, scope=replace(selection.scope, window=None)),
    "locations": lambda selection: replace(selection, scope=replace(selection.scope, locations=None)),
    "metric": lambda selection: replace(selection, metric="time"),
    "calls": lambda selection: replace(selection, calls=None),
    "focus": lambda selection: replace(selection, focus=None),
    "code": lambda selection: replace(selection, code=None),
}
_LEFT_TO_RIGHT = "\u202a"
_END_OF_DIRECTION = "\u202c"


class _ChipText(NamedTuple):
    label: str
    about: str


class FilterBar(QWidget):
    def __init__(self, history: History, selector: Selector) -> None:
        super().__init__()
        self._history = history
        self._selector = selector
        self._shown_selection: Selection | None = None
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.chips = {name: self._make_chip(name) for name in _WITHOUT}
        self._filter_label = plain_label("Filter", "muted")
        self._highlight_label = plain_label("Highlight", "muted")
        self._hint = plain_label(
            "Click a row to find it in the timeline; drag across the timeline to filter the tables.", "muted"
        )
        window, locations, *highlights = self.chips.values()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(2, 0, 0, 0)
        layout.setSizeConstraint(QHBoxLayout.SizeConstraint.SetNoConstraint)
        for widget in (self._hint, self._filter_label, window, locations, self._highlight_label, *highlights):
            layout.addWidget(widget)
        layout.addStretch()
        self._history.changed.connect(self._follow_state)
        self._show_chips()

    def sizeHint(self) -> QSize:
        """The bar asks for little room, or the toolbar would fold away the buttons that follow it."""
        return QSize(200, self.fontMetrics().height() + 12)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def _make_chip(self, name: str) -> QToolButton:
        chip = QToolButton()
        chip.setProperty("role", "chip")
        chip.setIcon(icon("close"))
        chip.setIconSize(QSize(12, 12))
        chip.setLayoutDirection(Qt.LayoutDirection.RightToLeft)  # puts the cross after the text
        chip.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        chip.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        chip.clicked.connect(lambda: self._clear(name))
        return chip

    def _clear(self, name: str) -> None:
        if selection := self._selector.selection:
            self._selector.select(_WITHOUT[name](selection))

    def _follow_state(self) -> None:
        state = self._history.state
        selection = state.selection if state else None
        if selection is not self._shown_selection:  # a change of zoom leaves the chips as they are
            self._show_chips()

    def _show_chips(self) -> None:
        state = self._history.state
        self._shown_selection = state.selection if state else None
        texts = _chip_texts(state.run.trace, state.selection) if state else {}
        for name, chip in self.chips.items():
            chip.setVisible(name in texts)
            if name in texts:
                label, about = texts[name]
                # The marks keep the chip's right-to-left layout from reordering its text.
                chip.setText(_LEFT_TO_RIGHT + button_text(label) + _END_OF_DIRECTION)
                chip.setToolTip(tooltip(f"{about}\nClick to clear.".strip()))
        self._filter_label.setVisible("window" in texts or "locations" in texts)
        self._highlight_label.setVisible(bool(texts.keys() - {"window", "locations"}))
        self._hint.setVisible(state is not None and not texts)


def _chip_texts(trace: Trace, selection: Selection) -> dict[str, _ChipText]:
    """The texts of those chips whose part of the selection is set."""
    texts = {}
    if window := selection.scope.window:
        interval = show_interval(trace.seconds(window.start), trace.seconds(window.end))
        length = show(trace.seconds(window.length), Unit.SECONDS)
        texts["window"] = _ChipText(f"{interval} ({length})", "The tables sum this range.")
    if selection.scope.locations not in (None, working_locations(trace)):
        texts["locations"] = _ChipText(locations_text(trace, selection.scope.locations), "The tables sum these rows.")
    if selection.metric != "time":
        metric = find_metric(trace, selection.metric)
        texts["metric"] = _ChipText(metric.label, metric.about)
    if calls := selection.calls:
        label = calls_name(trace, calls)
        if calls.inclusive:
            label += " and its callees"
        texts["calls"] = _ChipText(label, path_text(calls.names))
    if selection.focus is not None:
        texts["focus"] = _ChipText(f"on {locations_text(trace, selection.focus)}", "Instances are sought only here.")
    if selection.code:
        texts["code"] = _ChipText(code_label(selection.code), "The timeline lights its samples.")
    return texts
