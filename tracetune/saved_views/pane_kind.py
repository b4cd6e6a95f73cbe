"""What a row of the table of panes says. The table itself is `PANES`, in panes.py."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from tracetune.basics.sheet import Sheet
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.view import PaneOptions


class Area(Enum):
    """The parts of the window: a column at the left, and three rows beside it."""

    SIDE = auto()  # views neither show nor hide these panes
    TOP = auto()
    MIDDLE = auto()
    BOTTOM = auto()


@dataclass(frozen=True)
class Table:
    """A table that `extract` writes for each trace, if the view shows the pane."""

    name: str  # the file's name, without its ending
    make: Callable[[BoundView], Sheet]
    in_report: bool = True  # whether the HTML report prints it too


@dataclass(frozen=True)
class PaneKind:
    title: str
    # The class that draws the pane, as a dotted path, so that only the window imports it and Qt with it.
    # `Workspace.create` says what its constructor can ask for.
    widget: str
    area: Area = Area.MIDDLE
    width: float = 2  # relative to the other panes of its row
    is_tall: bool = False  # it gets more of the height that its row shares with the timeline
    needs_time_axis: bool = False  # a profile leaves it empty
    options: type[PaneOptions] | None = None
    tables: tuple[Table, ...] = ()

    @property
    def key(self) -> str:
        """The pane's name in view files, in remote control, and in the names of exported files."""
        return self.title.lower().replace(" ", "_")
