"""A pyqtgraph plot in the window's theme. The library is loaded when a plot is first drawn."""

import html
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QLabel, QRubberBand, QVBoxLayout, QWidget

from tracetune.analyses.charts.histogram import is_logarithmic
from tracetune.analyses.sheets.details import Section
from tracetune.basics.arrays import Array
from tracetune.basics.units import show_moment
from tracetune.views.style.theme import smaller, theme, translucent
from tracetune.views.timeline.chrome import round_step
from tracetune.views.widgets.hover_card import HoverCard

LINE_COLOURS = ("#4c8fe0", "#e5484d", "#3db58a", "#e9a23c", "#9a7be0", "#45b8d6", "#d6409f", "#8d8d86")
_DRAG_FROM = 4
_AXIS_ROOM = 90
_LONGEST_LABEL = 34


def graphics() -> Any:
    import pyqtgraph

    return pyqtgraph


@dataclass(frozen=True)
class Axis:
    """Its ends are places: values, or on a logarithmic axis their logarithms."""

    low: float
    high: float
    label: str
    show: Callable[[float], str]
    is_log: bool = False
    unit: float = 1.0  # ticks are round numbers of these

    @classmethod
    def around(cls, values: Array, label: str, show: Callable[[float], str], scale: str) -> "Axis":
        is_log = is_logarithmic(values.min(), values.max(), scale)
        low, high = np.log10([values.min(), values.max()]) if is_log else (values.min(), values.max())
        margin = (high - low) * 0.05 or abs(high) * 0.1 or 1.0
        return cls(float(low - margin), float(high + margin), label, show, is_log)

    @classmethod
    def of_time(cls, start: float, end: float) -> "Axis":
        end = max(end, start + 1e-9)
        show = partial(show_moment, resolution=round_step((end - start) / 12), largest=max(abs(start), abs(end)))
        return cls(start, end, "", show)

    def in_bytes(self, is_wanted: bool) -> "Axis":
        return replace(self, unit=1024.0 ** int(np.log2(max(self.high, 1)) / 10)) if is_wanted else self

    def place(self, values: Array) -> Array:
        return np.log10(values) if self.is_log else values

    def value(self, place: float) -> float:
        return 10**place if self.is_log else place

    def share(self, place: Any) -> Any:
        return (place - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        step = round_step((self.high - self.low) / self.unit / min(max(most, 2), 12)) * self.unit
        step = float(math.ceil(step)) if self.is_log else step
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(count * step, self.show(self.value(count * step))) for count in counts]


class Plot(QWidget):
    theme_changed = Signal()
    clicked = Signal(float, float)
    dragged = Signal(float, float, float, float)  # left, right, bottom, top

    def __init__(
        self, describe: Callable[[float, float], list[Section]] | None = None, drags_range: bool = False
    ) -> None:
        """With `describe`, it has hover details and takes clicks and drags. `drags_range` ignores the height."""
        super().__init__()
        self._describe, self._drags_range = describe, drags_range
        self.widget: Any = None
        self._shading: Any = None
        self._across: Axis | None = None
        self._press: QPoint | None = None
        self._card, self._band, self.legend = HoverCard(self), QRubberBand(QRubberBand.Shape.Rectangle, self), QLabel()
        self.legend.setWordWrap(True)
        self.legend.setContentsMargins(10, 0, 6, 4)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)
        self._layout.addWidget(self.legend)
        self.setMinimumSize(160, 100)

    def cleared(self, across: str, up: str) -> Any:
        """The empty PlotItem, with these axis labels."""
        if self.widget is None:
            self.widget = graphics().PlotWidget(enableMenu=False)
            self.widget.hideButtons()
            self.widget.setMouseEnabled(False, False)
            self.widget.getPlotItem().layout.setContentsMargins(4, 10, 16, 2)
            self.widget.viewport().installEventFilter(self)
            self._layout.insertWidget(0, self.widget, 1)
        self.widget.setBackground(theme().surface)
        item = self.widget.getPlotItem()
        item.clear()
        self._shading = self._across = None
        self.legend.hide()
        for side, label in (("bottom", across), ("left", up)):
            axis = item.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(theme().border)
            axis.setTextPen(theme().muted)
            axis.setTicks(None)
            axis.setStyle(tickFont=smaller(self.font()))
            axis.setLabel(html.escape(label[:_LONGEST_LABEL]), color=theme().muted)
            axis.showLabel(bool(label))
        return item

    def with_axes(self, across: Axis, up: Axis) -> Any:
        item = self.cleared(across.label, up.label)
        item.setRange(xRange=(across.low, across.high), yRange=(up.low, up.high), padding=0)
        self._across = across
        self._fit_ticks()
        item.getAxis("left").setTicks([ticks := up.ticks(5)])
        widest = max((self.fontMetrics().horizontalAdvance(text) for _, text in ticks), default=0)
        item.getAxis("left").setWidth(widest + self.fontMetrics().height() + 10)
        return item

    def show_legend(self, entries: list[tuple[str, str]]) -> None:
        """Of (colour, name) pairs. Names do not break across lines."""
        names = (
            f'<span style="color: {colour}">■</span>&nbsp;{html.escape(name).replace(" ", "&nbsp;")}'
            for colour, name in entries
        )
        self.legend.setText(" &nbsp; ".join(names))
        self.legend.show()

    def shade(self, span: tuple[float, float] | None) -> None:
        if self._shading is not None:
            self.widget.removeItem(self._shading)
        self._shading = None
        if span:
            self._shading = graphics().LinearRegionItem(
                span, movable=False, brush=translucent(theme().accent, 0.12), pen=theme().accent
            )
            self.widget.addItem(self._shading, ignoreBounds=True)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._card.hide()
        if not isinstance(event, QMouseEvent) or self._describe is None:
            return False
        at = event.position().toPoint()
        if event.type() == QEvent.Type.MouseButtonPress and event.button() == Qt.MouseButton.LeftButton:
            self._press = at
            self._card.hide()
        elif self._press is None:
            self._card.show_at(event.globalPosition().toPoint(), self._describe(*self._place_of(at)))
        elif event.type() == QEvent.Type.MouseMove:
            area = QRect(self._press, at).normalized()
            self._band.setGeometry(
                QRect(area.x(), 0, area.width(), self.widget.height()) if self._drags_range else area
            )
            self._band.show()
            self._band.raise_()
        elif event.type() == QEvent.Type.MouseButtonRelease:
            press, self._press = self._press, None
            self._band.hide()
            across, up = (sorted(ends) for ends in zip(self._place_of(press), self._place_of(at), strict=True))
            if (at - press).manhattanLength() < _DRAG_FROM:
                self.clicked.emit(*self._place_of(at))
            elif across[0] < across[1]:
                self.dragged.emit(*across, *up)
        return True

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and getattr(self, "widget", None) is not None:
            self.theme_changed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_ticks()

    def _fit_ticks(self) -> None:
        if self._across:
            widest = max((self.fontMetrics().horizontalAdvance(text) for _, text in self._across.ticks(8)), default=0)
            most = min((self.width() - _AXIS_ROOM) // (widest + 12), 8)
            self.widget.getPlotItem().getAxis("bottom").setTicks([self._across.ticks(most)])

    def _place_of(self, point: QPoint) -> tuple[float, float]:
        box = self.widget.getPlotItem().getViewBox()
        place, (across, up) = box.mapSceneToView(self.widget.mapToScene(point)), box.viewRange()
        return min(max(place.x(), across[0]), across[1]), min(max(place.y(), up[0]), up[1])
