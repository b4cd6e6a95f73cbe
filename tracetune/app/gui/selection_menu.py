"""The Selection menu: Back and Forward, Escape, and the keys of the call tree."""

from PySide6.QtWidgets import QApplication, QLineEdit, QMenu, QWidget

from tracetune.analyses.selection.selection import Scope
from tracetune.views.state.history import History
from tracetune.views.state.selector import Selector
from tracetune.views.timeline.pane import TimelinePane
from tracetune.views.trees.pane import CallPane
from tracetune.views.widgets.pane import make_action


class SelectionMenu(QMenu):
    def __init__(
        self, parent: QWidget, history: History, selector: Selector, calls: CallPane, timeline: TimelinePane
    ) -> None:
        super().__init__("&Selection", parent)
        self._history = history
        self._selector = selector
        self._calls = calls
        self._canvas = timeline.canvas

        self.back = make_action(self, "&Back", history.back, "Alt+Left Ctrl+Z", "back")
        self.forward = make_action(self, "&Forward", history.forward, "Alt+Right Ctrl+Shift+Z", "forward")
        self.addActions([self.back, self.forward])
        self.addSeparator()
        self.addAction(make_action(self, "&Clear the highlight, then the filter", self._escape, "Esc"))
        self.addAction(make_action(self, "Expand the &hot path", calls.expand_hot_path, "H"))
        self.addAction(make_action(self, "&Search the calls", self._search, "Ctrl+F /"))

        history.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.back.setEnabled(self._history.can_go_back)
        self.forward.setEnabled(self._history.can_go_forward)

    def _escape(self) -> None:
        """Clear one thing for each press: a text field, a measurement, the highlight, and last the filter."""
        focused = QApplication.focusWidget()
        selection = self._selector.selection
        if isinstance(focused, QLineEdit):
            focused.clear()
            self._canvas.setFocus()
        elif self._canvas.measurement:
            self._canvas.measurement = None
            self._canvas.viewport().update()
        elif selection and (selection.points_at_something or selection.code):
            self._selector.clear_highlight()
        else:
            self._selector.filter(Scope())

    def _search(self) -> None:
        if self._history.state:
            self._calls.show()
            self._calls.raise_()
            self._calls.activateWindow()
            self._calls.search.setFocus()
