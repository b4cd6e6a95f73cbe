"""Where the panes go: a column at the left, and three rows beside it. A pane's row in `PANES` names its area."""

import itertools
from collections.abc import Callable, Collection

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMainWindow

from tracetune.saved_views.pane_kind import Area
from tracetune.saved_views.view import PROFILE_PANES
from tracetune.views.widgets.pane import Pane

_ACROSS = Qt.Orientation.Horizontal
_DOWN = Qt.Orientation.Vertical
_PIXELS_PER_WIDTH = 310  # of the window, that a pane needs for each unit of its `PaneKind.width`
_USUAL_WIDTH = 2
_SIDE_SHARE = 0.165  # of the window's width
_NARROWEST_SIDE = 250


class Layout:
    def __init__(
        self,
        window: QMainWindow,
        panes: dict[str, Pane],
        top_height: Callable[[], int],
        runs_height: Callable[[], int],
    ) -> None:
        """The two functions return the heights that the top row and the list of runs would like to have."""
        self._window = window
        self.panes = panes
        self._top_height = top_height
        self._runs_height = runs_height
        self._side = self._panes_in(Area.SIDE)
        self._middle = self._panes_in(Area.MIDDLE)
        self._rows = [self._panes_in(Area.TOP), self._middle, self._panes_in(Area.BOTTOM)]
        self._main_panes = list(itertools.chain(*self._rows))

    def shown(self) -> list[str]:
        """Return the keys of the panes that are shown, apart from those of the side column."""
        return [pane.key for pane in self._main_panes if not pane.isHidden()]

    def show_only(self, keys: Collection[str]) -> None:
        """Show these panes and hide the others. The side column stays as it is."""
        if set(keys) != set(self.shown()):
            self._arrange(keys)

    def show_profile(self) -> None:
        """Make sure that the user can see a selection, in the call tree and in the timeline."""
        if not {"calls", "timeline"} <= set(self.shown()):
            self.show_only(PROFILE_PANES)

    def add_pane(self, key: str) -> None:
        """Show one more pane. If the middle row has no room for it, others are hidden."""
        keys = {*self.shown(), key}
        added = self.panes[key]
        if added in self._middle:
            others = [pane for pane in self._middle if pane.key in keys and pane is not added]
            others.sort(key=_claim_to_stay)
            while others and not self._fit_in_a_row([*others, added]):
                keys.remove(others.pop(0).key)
        self.show_only(keys)

    def toggle(self, key: str) -> None:
        pane = self.panes[key]
        if pane.isHidden() and pane in self._main_panes:
            self.add_pane(key)
        else:
            pane.setVisible(pane.isHidden())

    def dock(self) -> None:
        """Put every pane in its place, also those that the user has moved or floated."""
        window = self._window
        for pane in self.panes.values():
            window.removeDockWidget(pane)
            pane.setFloating(False)
        window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, self._side[0])
        self._split([self._side[0], self._main_panes[0]], _ACROSS)
        self._split(self._side, _DOWN)
        self._split([row[0] for row in self._rows], _DOWN)
        for row in self._rows:
            self._split(row, _ACROSS)

    def reset(self) -> None:
        """Go back to the panes and the sizes of a first start."""
        self.dock()
        for pane in self._side:
            pane.show()
        side_width = max(round(self._window.width() * _SIDE_SHARE), _NARROWEST_SIDE)
        self._arrange(PROFILE_PANES, side_width)
        runs_height = self._runs_height()
        rest = sum(pane.height() for pane in self._side) - runs_height
        side = [self.panes[key] for key in ("runs", "findings", "details")]
        self._resize(side, [runs_height, round(rest * 0.45), round(rest * 0.55)], _DOWN)

    def make_room_for_runs(self) -> None:
        """Let the efficiency table grow to show a new run, at the cost of the two rows below it."""
        efficiency, calls, timeline = (self.panes[key] for key in ("efficiency", "calls", "timeline"))
        if efficiency.isFloating() or efficiency.isHidden():
            return
        wanted_height = self._top_height()
        growth = wanted_height - efficiency.height()
        if growth > 0:
            heights = [wanted_height, calls.height() - growth // 2, timeline.height() - (growth + 1) // 2]
            self._resize([efficiency, calls, timeline], heights, _DOWN)
            self._apply_now()

    def _panes_in(self, area: Area) -> list[Pane]:
        return [pane for pane in self.panes.values() if pane.kind.area is area]

    def _fit_in_a_row(self, panes: list[Pane]) -> bool:
        return sum(pane.kind.width for pane in panes) * _PIXELS_PER_WIDTH <= self._window.width()

    def _arrange(self, keys: Collection[str], side_width: int = 0) -> None:
        """Show just these of the main panes, and size them. Without `side_width`, the side column keeps its width."""
        side_pane = next((pane for pane in self._side if not pane.isHidden() and not pane.isFloating()), None)
        if side_pane and not side_width:
            side_width = side_pane.width()

        # Hide before showing, or the window would grow to hold the old panes and the new ones together.
        for pane in self._main_panes:
            if pane.key not in keys:
                pane.hide()
        for pane in self._main_panes:
            if pane.key in keys:
                pane.show()
        self._apply_now()

        rows = [[pane for pane in row if pane.key in keys] for row in self._rows]
        if any(rows):
            self._share_width([row for row in rows if row], side_pane, side_width)
            self._share_height(rows)
            self._apply_now()

    def _share_width(self, rows: list[list[Pane]], side_pane: Pane | None, side_width: int) -> None:
        rows_width = self._window.width() - side_width
        if side_pane:
            shortest_row = min(rows, key=len)
            self._resize([side_pane, shortest_row[0]], [side_width, rows_width], _ACROSS)
        for row in rows:
            if len(row) > 1:
                total = sum(pane.kind.width for pane in row)
                self._resize(row, [round(rows_width * pane.kind.width / total) for pane in row], _ACROSS)

    def _share_height(self, rows: list[list[Pane]]) -> None:
        """The top row gets the height that it asks for, and the other two share the rest."""
        top, middle, bottom = rows
        first_panes = [row[0] for row in rows if row]
        top_height = self._top_height() if top else 0
        rest = sum(pane.height() for pane in first_panes) - top_height
        if not bottom:
            middle_share = 1.0
        elif not middle:
            middle_share = 0.0
        elif any(pane.kind.is_tall for pane in middle):
            middle_share = 0.72
        elif top:
            middle_share = 0.5
        else:
            middle_share = 0.58
        heights = [top_height, round(rest * middle_share), round(rest * (1 - middle_share))]
        self._resize(first_panes, [height for height, row in zip(heights, rows, strict=True) if row], _DOWN)

    def _split(self, panes: list[Pane], orientation: Qt.Orientation) -> None:
        for first, second in itertools.pairwise(panes):
            self._window.splitDockWidget(first, second, orientation)

    def _resize(self, panes: list[Pane], sizes: list[int], orientation: Qt.Orientation) -> None:
        self._window.resizeDocks(list(panes), sizes, orientation)

    def _apply_now(self) -> None:
        """Qt would lay the panes out later, but the next step reads their sizes."""
        if layout := self._window.layout():
            layout.activate()


def _claim_to_stay(pane: Pane) -> int:
    """In a crowded row, narrow panes are hidden first, and the call tree last."""
    if pane.key == "calls":
        return 2
    return 1 if pane.kind.width >= _USUAL_WIDTH else 0
