"""Where the panes go: a column at the left, and three rows beside it. A pane's row in `PANES` names its area."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QMainWindow

from tracetune.analyses.contents.roles import is_serial
from tracetune.saved_views.pane_kind import Area
from tracetune.saved_views.view import PROFILE_PANES
from tracetune.traces.trace import Trace
from tracetune.views.widgets.pane import Pane

_ACROSS = Qt.Orientation.Horizontal
_DOWN = Qt.Orientation.Vertical
_PIXELS_PER_WIDTH = 310  # of the window, that a pane needs for each unit of its `PaneKind.width`
_USUAL_WIDTH = 2
_SIDE_SHARE = 0.165  # of the window's width
_NARROWEST_SIDE = 250
_OF_PARALLEL_RUNS = ("efficiency", "system")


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
        self._before_maximising: QByteArray | None = None
        self._fitted_panes: Collection[str] = PROFILE_PANES  # those that suit the open runs
        self.tell: Callable[[str], None] = lambda _text: None

    def shown(self) -> list[str]:
        """Return the keys of the panes that are shown, apart from those of the side column."""
        return [pane.key for pane in self._main_panes if not pane.isHidden()]

    def show_only(self, keys: Collection[str]) -> None:
        """Show these panes and hide the others. The side column stays as it is."""
        self._end_maximising()
        if set(keys) == set(PROFILE_PANES):
            keys = self._fitted_panes
        if set(keys) != set(self.shown()):
            self._arrange(keys)

    def show_profile(self) -> None:
        """Make sure that the user can see a selection, in the call tree and in the timeline."""
        if not {"calls", "timeline"} <= set(self.shown()):
            self.show_only(PROFILE_PANES)

    def add_pane(self, key: str) -> None:
        """Show one more pane. If the middle row has no room for it, others are hidden."""
        self._end_maximising()
        keys = {*self.shown(), key}
        added = self.panes[key]
        if added in self._middle:
            others = [pane for pane in self._middle if pane.key in keys and pane is not added]
            others.sort(key=_claim_to_stay)
            while others and not self._fit_in_a_row([*others, added]):
                keys.remove(others.pop(0).key)
        hidden = [self.panes[each].kind.title for each in self.shown() if each not in keys]
        if set(keys) != set(self.shown()):
            self._arrange(keys)
        if hidden:
            self.tell(f"{' and '.join(hidden)} made room for {added.kind.title}; the Panes menu brings it back.")

    def maximise(self, pane: Pane) -> None:
        """Give one pane the whole window, or if one has it, go back to how it was."""
        if self._before_maximising is not None:
            self._end_maximising()
            return
        self._before_maximising = self._window.saveState()
        for other in self.panes.values():
            other.setVisible(other is pane)

    def fit_to(self, traces: Sequence[Trace]) -> None:
        """One thread has no efficiency and no system to show, so those panes give up their room."""
        was_usual = set(self.shown()) == set(self._fitted_panes)
        are_serial = all(is_serial(trace) and len(trace.counters) == 0 for trace in traces)
        self._fitted_panes = [key for key in PROFILE_PANES if not (are_serial and key in _OF_PARALLEL_RUNS)]
        if was_usual or set(self.shown()) == set(PROFILE_PANES) - set(_OF_PARALLEL_RUNS):
            self.show_only(PROFILE_PANES)

    def sizes(self) -> dict[str, tuple[float, ...]]:
        """Return each docked pane's share of the window's width and of its height."""
        size = self._window.size()
        docked = [pane for pane in self.panes.values() if not pane.isHidden() and not pane.isFloating()]
        return {
            pane.key: (round(pane.width() / size.width(), 3), round(pane.height() / size.height(), 3))
            for pane in docked
        }

    def set_sizes(self, sizes: Mapping[str, tuple[float, ...]]) -> None:
        panes = [pane for key, pane in self.panes.items() if key in sizes and not pane.isHidden()]
        size = self._window.size()
        if not panes:
            return
        # Nested rows and columns take their sizes from each other, and have settled after a second round.
        for _ in range(2):
            self._resize(panes, [round(sizes[pane.key][0] * size.width()) for pane in panes], _ACROSS)
            self._resize(panes, [round(sizes[pane.key][1] * size.height()) for pane in panes], _DOWN)
            self._apply_now()

    def _end_maximising(self) -> None:
        if self._before_maximising is not None:
            self._window.restoreState(self._before_maximising)
            self._before_maximising = None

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
        self._before_maximising = None
        self.dock()
        for pane in self._side:
            pane.show()
        side_width = max(round(self._window.width() * _SIDE_SHARE), _NARROWEST_SIDE)
        self._arrange(self._fitted_panes, side_width)
        self._share_side()

    def _share_side(self) -> None:
        runs_height = self._runs_height()
        rest = sum(pane.height() for pane in self._side) - runs_height
        side = [self.panes[key] for key in ("runs", "findings", "details")]
        self._resize(side, [runs_height, round(rest * 0.45), round(rest * 0.55)], _DOWN)

    def make_room_for_runs(self) -> None:
        """Let the efficiency table grow to show a new run, at the cost of the two rows below it."""
        if not any(pane.isHidden() or pane.isFloating() for pane in self._side):
            self._share_side()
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
            middle_share = 0.46
        else:
            middle_share = 0.52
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
