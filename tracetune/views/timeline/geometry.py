"""Converts between the canvas's pixels and the trace's ticks and lanes."""

from dataclasses import dataclass

from PySide6.QtCore import QRect

from tracetune.analyses.selection.selection import Window
from tracetune.views.timeline.lanes import Lanes

TEXT_MARGIN = 9  # between the left edge of the pane and any text
_OFF_SCREEN_MARGIN = 50.0


@dataclass(frozen=True)
class Geometry:
    area: QRect  # of the lanes; the ruler is above it and the labels to its left
    zoom: Window
    lanes: Lanes
    scroll: int  # how many pixels of the lanes are scrolled out at the top

    def x_of(self, ticks: float) -> float:
        """Where a time lies. One far outside the zoom is kept near the area, or it would overflow the painter."""
        x = (ticks - self.zoom.start) / self.zoom.length * self.area.width()
        return self.area.left() + min(max(x, -_OFF_SCREEN_MARGIN), self.area.width() + _OFF_SCREEN_MARGIN)

    def ticks_at(self, x: float) -> float:
        return self.zoom.start + (x - self.area.left()) / self.area.width() * self.zoom.length

    def y_of(self, lane_y: int) -> int:
        """Converts a distance from the top of the first lane into the widget's y."""
        return self.area.top() + lane_y - self.scroll

    def lane_y_at(self, y: float) -> float:
        """Converts the widget's y into a distance from the top of the first lane."""
        return y - self.area.top() + self.scroll

    def lane_at(self, y: float) -> int | None:
        if y < self.area.top():
            return None
        return self.lanes.at(self.lane_y_at(y))

    @property
    def visible(self) -> range:
        """The lanes that are on screen, wholly or in part."""
        return self.lanes.between(self.scroll, self.scroll + self.area.height())
