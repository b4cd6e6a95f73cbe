"""The view that the window shows: its formulas, its colours and the options of its panes."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from tracetune.saved_views.view import Options, PaneOptions, View
from tracetune.views.style.colours import RegionColours


class CurrentView(QObject):
    """Changes to the view are not steps of the history.

    `view.selection` and `view.panes` stay as they were when a view was last applied. The present selection is in the
    `History`, and only the window's layout knows which panes are open.
    """

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.view = View()
        self.colours = RegionColours()

    def options(self, options_class: type[Options]) -> Options:
        return self.view.options(options_class)

    def set_view(self, view: View) -> None:
        """Replace the view, and leave the selection alone. `ViewEditor.apply` also selects what the view selects."""
        self.view = view
        self.colours.chosen = {region: int(colour.removeprefix("#"), 16) for region, colour in view.colours.items()}
        self.changed.emit()

    def set_options(self, options_class: type[PaneOptions], **changes: Any) -> None:
        """Change some options of one pane, as in `set_options(HistogramOptions, bins=12)`."""
        options = replace(self.view.options(options_class), **changes)
        self.set_view(self.view.with_options(options))

    def set_colour(self, region: str, colour: str) -> None:
        """Give a region a colour, such as "#4c8fe0"."""
        self.set_view(replace(self.view, colours=self.view.colours | {region: colour}))

    def add_source_paths(self, source_paths: dict[str, str]) -> None:
        """Say where sources are now. Each key is the start of a recorded path, and its value a folder here."""
        self.set_view(replace(self.view, source_paths=self.view.source_paths | source_paths))
