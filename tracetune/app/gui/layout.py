"""Where the panes go: a column at the side, and rows beside it."""

import itertools
from collections.abc import Collection, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMainWindow

from tracetune.saved_views.view import PROFILE_PANES
from tracetune.views.widgets.pane import Pane

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_WIDTHS = {"metrics": 1.15, "system": 0.95, "scaling": 4, "messages": 3}  # relative to 2 for any other
_UNIT_PIXELS = 310  # of the window's width


class Layout:
    def __init__(self, window: QMainWindow, side: Sequence[Pane], rows: Sequence[Sequence[Pane]]) -> None:
        """Of the three rows, the first has a fixed height."""
        self._window, self._side, self._rows = window, side, rows
        self.main_panes = [pane for row in rows for pane in row]
        self.panes = [*side, *self.main_panes]

    def shown(self) -> list[str]:
        return [pane.key for pane in self.main_panes if not pane.isHidden()]

    def with_pane(self, key: str) -> list[str]:
        """The panes to show with one more. In a crowded row, the others make room, the call tree last."""
        keys = list(dict.fromkeys([*self.shown(), key]))
        crowd = [pane.key for pane in self._rows[1] if pane.key in keys and pane.key != key]
        crowd.sort(key=lambda each: (each == "calls", _WIDTHS.get(each, 2) >= 2))
        while crowd and any(pane.key == key for pane in self._rows[1]):
            if sum(_WIDTHS.get(each, 2) for each in (*crowd, key)) * _UNIT_PIXELS <= self._window.width():
                break
            keys.remove(crowd.pop(0))
        return keys

    def dock(self) -> None:
        window = self._window
        for pane in self.panes:
            window.removeDockWidget(pane)
            pane.setFloating(False)
        window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, self._side[0])
        window.splitDockWidget(self._side[0], self.main_panes[0], _ACROSS)
        columns = [(self._side, _DOWN), ([row[0] for row in self._rows], _DOWN)]
        for panes, orientation in [*columns, *((row, _ACROSS) for row in self._rows)]:
            for first, second in itertools.pairwise(panes):
                window.splitDockWidget(first, second, orientation)

    def reset(self, top_height: int, runs_height: int) -> None:
        self.dock()
        for pane in self._side:
            pane.show()
        self.show_only(PROFILE_PANES, top_height, side_width=max(round(self._window.width() * 0.165), 250))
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
        top, middle, bottom = rows = [[pane for pane in row if pane.key in keys] for row in self._rows]
        if not (leaders := [row[0] for row in rows if row]):
            return
        rest = window.width() - side_width
        if side:
            window.resizeDocks([side[0], min(filter(None, rows), key=len)[0]], [side_width, rest], _ACROSS)
        for row in (row for row in rows if len(row) > 1):
            weights = [_WIDTHS.get(pane.key, 2) for pane in row]
            window.resizeDocks(list(row), [round(rest * weight / sum(weights)) for weight in weights], _ACROSS)
        below = sum(pane.height() for pane in leaders) - top_height * bool(top)
        share = 1.0 if not bottom else 0.0 if not middle else 0.5 if top else 0.58
        heights = [top_height, round(below * share), round(below * (1 - share))]
        window.resizeDocks(list(leaders), [height for height, row in zip(heights, rows, strict=True) if row], _DOWN)
        self.activate()

    def activate(self) -> None:
        if layout := self._window.layout():
            layout.activate()
