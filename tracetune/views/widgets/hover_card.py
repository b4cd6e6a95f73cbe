"""Details that follow the pointer. Unlike a tooltip it shows at once, and never catches a click."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QLabel, QWidget

from tracetune.analyses.sheets.details import Section
from tracetune.views.style.text import sections_html

_OFFSET = 16
_PADDING = 26
_WIDEST = 440


class HoverCard(QLabel):
    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self._owner = owner
        self.setProperty("role", "card")
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setWordWrap(True)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()

    def show_at(self, pointer: QPoint, sections: list[Section]) -> None:
        """`pointer` is in screen coordinates."""
        if not sections:
            self.hide()
            return
        window = self._owner.window()
        if self.parent() is not window:  # the owner's pane may have been floated or docked
            self.setParent(window)
        lines = [line for each in sections for line in (f"{each.title}mm", *each.notes, *map("    ".join, each.facts))]
        width = min(max(map(self.fontMetrics().horizontalAdvance, lines)) + _PADDING, _WIDEST)
        self.setText(sections_html(sections))
        self.resize(width, self.heightForWidth(width))
        at = window.mapFromGlobal(pointer)
        x = at.x() + _OFFSET if at.x() + _OFFSET + width < window.width() else at.x() - _OFFSET - width
        y = at.y() + _OFFSET if at.y() + _OFFSET + self.height() < window.height() else at.y() - _OFFSET - self.height()
        self.move(max(x, 0), max(y, 0))
        self.show()
        self.raise_()
