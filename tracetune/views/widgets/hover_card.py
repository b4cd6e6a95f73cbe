"""A card of details that follows the pointer. Unlike a tooltip it shows at once, and never catches a click."""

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
        """Shows the sections beside `pointer`, which is in screen coordinates. Without sections, the card hides."""
        if not sections:
            self.hide()
            return
        window = self._owner.window()
        if self.parent() is not window:  # the owner's pane may have been floated or docked
            self.setParent(window)
        width = self._width_for(sections)
        self.setText(sections_html(sections))
        self.resize(width, self.heightForWidth(width))
        in_window = window.mapFromGlobal(pointer)
        x = _beside(in_window.x(), width, window.width())
        y = _beside(in_window.y(), self.height(), window.height())
        self.move(x, y)
        self.show()
        self.raise_()

    def _width_for(self, sections: list[Section]) -> int:
        lines = []
        for section in sections:
            lines.append(f"{section.title}mm")  # two more letters, since a title is bold
            lines += section.notes
            lines += [f"{label}    {value}" for label, value in section.facts]
        widest = max(self.fontMetrics().horizontalAdvance(line) for line in lines)
        return min(widest + _PADDING, _WIDEST)


def _beside(pointer: int, card_size: int, window_size: int) -> int:
    """Where the card starts on one axis: after the pointer if it fits there, and otherwise before it."""
    start = pointer + _OFFSET
    if start + card_size >= window_size:
        start = pointer - _OFFSET - card_size
    return max(start, 0)
