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
from tracetune.views.timeline.ruler import round_step
from tracetune.views.widgets.hover_card import HoverCard

LINE_COLOURS = ("#4c8fe0", "#e5484d", "#3db58a", "#e9a23c", "#9a7be0", "#45b8d6", "#d6409f", "#8d8d86")
_SHORTEST_DRAG = 4  # pixels; anything less is a click
_VERTICAL_AXIS_ROOM = 90
_MOST_HORIZONTAL_TICKS = 8
_MOST_VERTICAL_TICKS = 5
_LONGEST_LABEL = 34


def graphics() -> Any:
    """The pyqtgraph module, which is slow to import."""
    import pyqtgraph

    return pyqtgraph


@dataclass(frozen=True)
class Axis:
    """The range and the labels of an axis.

    A place is where a value lies on the axis: the value itself, or on a logarithmic axis its logarithm. `low` and
    `high` are places.
    """

    low: float
    high: float
    label: str
    show: Callable[[float], str]  # turns a value into text
    is_log: bool = False
    unit: float = 1.0  # the ticks lie at round multiples of this

    @classmethod
    def around(cls, values: Array, label: str, show: Callable[[float], str], scale: str) -> "Axis":
        """An axis that holds all the values, with a margin at each end."""
        low, high = values.min(), values.max()
        is_log = is_logarithmic(low, high, scale)
        if is_log:
            low, high = np.log10([low, high])
        margin = (high - low) * 0.05
        if margin == 0:  # all values are the same
            margin = abs(high) * 0.1 or 1.0
        return cls(float(low - margin), float(high + margin), label, show, is_log=is_log)

    @classmethod
    def of_time(cls, start: float, end: float) -> "Axis":
        """An axis of seconds, whose ticks have as many digits as it takes to tell them apart."""
        end = max(end, start + 1e-9)
        resolution = round_step((end - start) / 12)
        show = partial(show_moment, resolution=resolution, largest=max(abs(start), abs(end)))
        return cls(start, end, "", show)

    def in_bytes(self, is_wanted: bool) -> "Axis":
        """If wanted, the same axis with its ticks at round numbers of KiB, MiB or GiB."""
        if not is_wanted:
            return self
        power_of_1024 = int(np.log2(max(self.high, 1)) / 10)
        return replace(self, unit=1024.0**power_of_1024)

    def place(self, values: Array) -> Array:
        return np.log10(values) if self.is_log else values

    def value(self, place: float) -> float:
        return 10**place if self.is_log else place

    def share(self, place: Any) -> Any:
        """How far along the axis a place lies, from 0 to 1. It also takes an array of places."""
        return (place - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """The places and texts of about `most` ticks or fewer, at round values."""
        intervals = min(max(most, 2), 12)
        step = round_step((self.high - self.low) / self.unit / intervals) * self.unit
        if self.is_log:
            step = float(math.ceil(step))  # whole powers of ten
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        places = [count * step for count in counts]
        return [(place, self.show(self.value(place))) for place in places]


class Plot(QWidget):
    theme_changed = Signal()
    clicked = Signal(float, float)  # x, y; these and the following are places on the axes
    dragged = Signal(float, float, float, float)  # left, right, bottom, top

    def __init__(
        self, describe: Callable[[float, float], list[Section]] | None = None, drags_range: bool = False
    ) -> None:
        """`describe` gives the text of the hover card for a point. Without it, the plot ignores the mouse.

        With `drags_range`, a drag marks a horizontal range over the whole height, and not a rectangle.
        """
        super().__init__()
        self._describe = describe
        self._drags_range = drags_range
        self.widget: Any = None  # pyqtgraph's PlotWidget, once something has been drawn
        self._shading: Any = None
        self._horizontal_axis: Axis | None = None
        self._press: QPoint | None = None
        self._card = HoverCard(self)
        self._rubber_band = QRubberBand(QRubberBand.Shape.Rectangle, self)
        self.legend = QLabel()
        self.legend.setWordWrap(True)
        self.legend.setContentsMargins(10, 0, 6, 4)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)
        self._layout.addWidget(self.legend)
        self.setMinimumSize(160, 100)

    def cleared(self, across: str, up: str) -> Any:
        """Empties the plot and labels its axes. Returns pyqtgraph's PlotItem, to draw on."""
        if self.widget is None:
            self._make_widget()
        self.widget.setBackground(theme().surface)
        item = self.widget.getPlotItem()
        item.clear()
        self._shading = None
        self._horizontal_axis = None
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
        """Like `cleared`, but also sets the ranges and the ticks of the axes."""
        item = self.cleared(across.label, up.label)
        item.setRange(xRange=(across.low, across.high), yRange=(up.low, up.high), padding=0)
        self._horizontal_axis = across
        self._fit_horizontal_ticks()
        ticks = up.ticks(_MOST_VERTICAL_TICKS)
        item.getAxis("left").setTicks([ticks])
        item.getAxis("left").setWidth(self._widest_text(ticks) + self.fontMetrics().height() + 10)
        return item

    def show_legend(self, entries: list[tuple[str, str]]) -> None:
        """Shows a legend of (colour, name) pairs below the plot. A name never breaks across lines."""
        parts = []
        for colour, name in entries:
            unbreakable_name = html.escape(name).replace(" ", "&nbsp;")
            parts.append(f'<span style="color: {colour}">■</span>&nbsp;{unbreakable_name}')
        self.legend.setText(" &nbsp; ".join(parts))
        self.legend.show()

    def shade(self, span: tuple[float, float] | None) -> None:
        """Tints a horizontal range, in place of any earlier one."""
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
        pointer = event.position().toPoint()
        if event.type() == QEvent.Type.MouseButtonPress and event.button() == Qt.MouseButton.LeftButton:
            self._press = pointer
            self._card.hide()
        elif self._press is None:
            self._card.show_at(event.globalPosition().toPoint(), self._describe(*self._place_of(pointer)))
        elif event.type() == QEvent.Type.MouseMove:
            self._show_rubber_band(self._press, pointer)
        elif event.type() == QEvent.Type.MouseButtonRelease:
            self._release(self._press, pointer)
        return True

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        has_drawn = getattr(self, "widget", None) is not None  # Qt may call this before __init__ has set `widget`
        if event.type() == QEvent.Type.PaletteChange and has_drawn:
            self.theme_changed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_horizontal_ticks()

    def _make_widget(self) -> None:
        self.widget = graphics().PlotWidget(enableMenu=False)
        self.widget.hideButtons()
        self.widget.setMouseEnabled(x=False, y=False)
        self.widget.getPlotItem().layout.setContentsMargins(4, 10, 16, 2)
        self.widget.viewport().installEventFilter(self)
        self._layout.insertWidget(0, self.widget, 1)

    def _show_rubber_band(self, press: QPoint, pointer: QPoint) -> None:
        area = QRect(press, pointer).normalized()
        if self._drags_range:
            area = QRect(area.x(), 0, area.width(), self.widget.height())
        self._rubber_band.setGeometry(area)
        self._rubber_band.show()
        self._rubber_band.raise_()

    def _release(self, press: QPoint, pointer: QPoint) -> None:
        self._press = None
        self._rubber_band.hide()
        press_x, press_y = self._place_of(press)
        x, y = self._place_of(pointer)
        left, right = sorted([press_x, x])
        bottom, top = sorted([press_y, y])
        if (pointer - press).manhattanLength() < _SHORTEST_DRAG:
            self.clicked.emit(x, y)
        elif left < right:
            self.dragged.emit(left, right, bottom, top)

    def _widest_text(self, ticks: list[tuple[float, str]]) -> int:
        return max((self.fontMetrics().horizontalAdvance(text) for _, text in ticks), default=0)

    def _fit_horizontal_ticks(self) -> None:
        """Gives the horizontal axis as many ticks as have room for their texts."""
        axis = self._horizontal_axis
        if axis is None:
            return
        room_per_tick = self._widest_text(axis.ticks(_MOST_HORIZONTAL_TICKS)) + 12
        most = min((self.width() - _VERTICAL_AXIS_ROOM) // room_per_tick, _MOST_HORIZONTAL_TICKS)
        self.widget.getPlotItem().getAxis("bottom").setTicks([axis.ticks(most)])

    def _place_of(self, point: QPoint) -> tuple[float, float]:
        """The places on the two axes of a point of the widget, kept within the axes' ranges."""
        view_box = self.widget.getPlotItem().getViewBox()
        place = view_box.mapSceneToView(self.widget.mapToScene(point))
        (left, right), (bottom, top) = view_box.viewRange()
        return min(max(place.x(), left), right), min(max(place.y(), bottom), top)
