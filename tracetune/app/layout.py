"""Where the panes go: a column at the side, and rows beside it."""

import itertools
from collections.abc import Collection, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMainWindow

from tracetune.views.pane import Pane

PROFILE_PANES = ("efficiency", "metrics", "calls", "system", "timeline")
_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_WIDTHS = {"metrics": 1.15, "system": 0.95}  # relative to 2 for any other


class Layout:
    def __init__(
        self, window: QMainWindow, side: Sequence[Pane], top: Pane, middle: Sequence[Pane], bottom: Pane
    ) -> None:
        self._window, self._side, self._top, self._middle, self._bottom = window, side, top, middle, bottom
        self.main_panes = [top, *middle, bottom]
        self.panes = [*side, *self.main_panes]

    def shown(self) -> list[str]:
        return [pane.key for pane in self.main_panes if not pane.isHidden()]

    def dock(self) -> None:
        window = self._window
        for pane in self.panes:
            window.removeDockWidget(pane)
            pane.setFloating(False)
        window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, self._side[0])
        window.splitDockWidget(self._side[0], self._top, _ACROSS)
        for panes, orientation in [
            (self._side, _DOWN),
            ([self._top, self._middle[0], self._bottom], _DOWN),
            (self._middle, _ACROSS),
        ]:
            for first, second in itertools.pairwise(panes):
                window.splitDockWidget(first, second, orientation)

    def reset(self, top_height: int, runs_height: int, keys: Collection[str] = PROFILE_PANES) -> None:
        self.dock()
        for pane in self._side:
            pane.show()
        self.show_only(keys, top_height, side_width=max(round(self._window.width() * 0.165), 250))
        rest = sum(pane.height() for pane in self._side) - runs_height
        self._window.resizeDocks(list(self._side), [runs_height, round(rest * 0.45), round(rest * 0.55)], _DOWN)

    def show_only(self, keys: Collection[str], top_height: int, side_width: int | None = None) -> None:
        """The side column stays as it is."""
        window = self._window
        side = [pane for pane in self._side if not pane.isHidden() and not pane.isFloating()][:1]
        side_width = side_width or sum(pane.width() for pane in side)
        for pane in sorted(self.main_panes, key=lambda each: each.key in keys):
            pane.setVisible(pane.key in keys)
        self.activate()
        middle = [pane for pane in self._middle if pane.key in keys]
        rows = [pane for pane in (self._top, *middle[:1], self._bottom) if pane.key in keys]
        rest, weights = window.width() - side_width, [_WIDTHS.get(pane.key, 2) for pane in middle]
        if side and rows:
            window.resizeDocks([side[0], rows[0 if rows[0] is self._top else -1]], [side_width, rest], _ACROSS)
        if middle:
            window.resizeDocks(list(middle), [round(rest * weight / sum(weights)) for weight in weights], _ACROSS)
        below = sum(pane.height() for pane in rows) - top_height * (self._top in rows)
        share = 1.0 if self._bottom not in rows else 0.0 if not middle else 0.5 if self._top in rows else 0.58
        heights = {self._top: top_height, self._bottom: round(below * (1 - share))}
        if rows:
            window.resizeDocks(list(rows), [heights.get(pane, round(below * share)) for pane in rows], _DOWN)
        self.activate()

    def activate(self) -> None:
        if layout := self._window.layout():
            layout.activate()
