"""A pyqtgraph plot in the window's theme. The library is loaded when a plot is first drawn."""

import html
from typing import Any

from PySide6.QtCore import QEvent, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from tracetune.views.theme import smaller, theme

LINE_COLOURS = ("#4c8fe0", "#e5484d", "#3db58a", "#e9a23c", "#9a7be0", "#45b8d6", "#d6409f", "#8d8d86")


def graphics() -> Any:
    import pyqtgraph

    return pyqtgraph


class Plot(QWidget):
    theme_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._widget: Any = None
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self.setMinimumSize(160, 100)

    def cleared(self, across: str, up: str) -> Any:
        """The empty PlotItem, with these axis labels."""
        if self._widget is None:
            self._widget = graphics().PlotWidget(enableMenu=False)
            self._widget.hideButtons()
            self._widget.setMouseEnabled(False, False)
            self._widget.getPlotItem().layout.setContentsMargins(4, 8, 12, 2)
            self._layout.addWidget(self._widget)
        self._widget.setBackground(theme().surface)
        item = self._widget.getPlotItem()
        item.clear()
        for side, label in (("bottom", across), ("left", up)):
            axis = item.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(theme().border)
            axis.setTextPen(theme().muted)
            axis.setTicks(None)
            axis.setStyle(tickFont=smaller(self.font()))
            axis.setLabel(html.escape(label), color=theme().muted)
            axis.showLabel(bool(label))
        return item

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and getattr(self, "_widget", None) is not None:
            self.theme_changed.emit()


def legend_html(entries: list[tuple[str, str]]) -> str:
    """Of (colour, name) pairs. Names do not break across lines."""
    return " &nbsp; ".join(
        f'<span style="color: {colour}">■</span>&nbsp;{html.escape(name).replace(" ", "&nbsp;")}'
        for colour, name in entries
    )
