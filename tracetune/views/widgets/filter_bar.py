"""A chip for each filter and highlight. A click on one clears it."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QToolButton, QWidget

from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.sheets.details import calls_name, locations_text, path_text
from tracetune.basics.units import Unit, show, show_interval
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.icons import icon
from tracetune.views.style.text import button_text, plain_label, tooltip

_CLEARED: dict[str, Callable[[Selection], Selection]] = {
    "window": lambda selection: replace(selection, scope=replace(selection.scope, window=None)),
    "locations": lambda selection: replace(selection, scope=replace(selection.scope, locations=None)),
    "metric": lambda selection: replace(selection, metric="time"),
    "calls": lambda selection: replace(selection, calls=None),
    "focus": lambda selection: replace(selection, focus=None),
}


class FilterBar(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._shown: object = self
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.chips = {name: self._chip(name) for name in _CLEARED}
        self._filter_label, self._highlight_label = (plain_label("Filter", "muted"), plain_label("Highlight", "muted"))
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
        workspace.state_changed.connect(self._refresh)
        self._refresh()

    def sizeHint(self) -> QSize:
        """Small, or the toolbar would fold away what follows."""
        return QSize(200, self.fontMetrics().height() + 12)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def _chip(self, name: str) -> QToolButton:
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
        if self._workspace.state:
            self._workspace.select(_CLEARED[name](self._workspace.state.selection))

    def _refresh(self) -> None:
        state = self._workspace.state
        if (state and state.selection) is self._shown:
            return
        self._shown = state and state.selection
        texts: dict[str, tuple[str, str]] = {}
        if state:
            trace, selection = state.run.trace, state.selection
            if window := selection.scope.window:
                interval = show_interval(trace.seconds(window.start), trace.seconds(window.end))
                texts["window"] = (
                    f"{interval} ({show(trace.seconds(window.length), Unit.SECONDS)})",
                    "The tables sum this range.",
                )
            if selection.scope.locations is not None:
                texts["locations"] = (locations_text(trace, selection.scope.locations), "The tables sum these rows.")
            if selection.metric != "time":
                metric = find_metric(trace, selection.metric)
                texts["metric"] = (metric.label, metric.about)
            if calls := selection.calls:
                texts["calls"] = (
                    calls_name(trace, calls) + " and its callees" * calls.inclusive,
                    path_text(calls.names),
                )
            if selection.focus is not None:
                texts["focus"] = (f"on {locations_text(trace, selection.focus)}", "Instances are sought only here.")
        for name, chip in self.chips.items():
            chip.setVisible(name in texts)
            if name in texts:
                # The marks keep the chip's right-to-left layout from reordering its text.
                chip.setText(f"\u202a{button_text(texts[name][0])}\u202c")
                chip.setToolTip(tooltip(f"{texts[name][1]}\nClick to clear.".strip()))
        self._filter_label.setVisible("window" in texts or "locations" in texts)
        self._highlight_label.setVisible(state is not None and state.selection.points_at_something)
        self._hint.setVisible(state is not None and not texts)
