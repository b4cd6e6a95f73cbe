"""Highlighted source code, with a number and a bar beside some of its lines."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from PySide6.QtCore import QRect, QSize, QStringListModel, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPainter
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from tracetune.views.style.theme import DARK, theme, translucent
from tracetune.views.widgets.heat_table import Index

Token = tuple[Any, str]  # its kind, as Pygments names it, and its text
Tokens = tuple[tuple[Token, ...], ...]  # by line
LONGEST_LINE = 400
_VALUE_DIGITS = 10
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@lru_cache(4)
def tokenised(name: str, text: str) -> Tokens:
    """Splits source code into tokens, in the language that the file's name suggests. Very long lines are cut."""
    from pygments.lexers import TextLexer, get_lexer_for_filename
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_for_filename(name, stripnl=False)
    except ClassNotFound:
        lexer = TextLexer(stripnl=False)
    shortened = "\n".join(line[:LONGEST_LINE].expandtabs(4) for line in text.split("\n"))
    lines = []
    line: list[Token] = []
    for kind, token_text in lexer.get_tokens(shortened):
        # A token, such as a comment, may span several lines. The lexer ends the last line with a newline too.
        for index, part in enumerate(token_text.split("\n")):
            if index > 0:
                lines.append(tuple(line))
                line = []
            if part:
                line.append((kind, part))
    return tuple(lines)


@lru_cache(256)
def token_colour(kind: Any, is_dark: bool) -> str:
    """Returns "" for a kind of token that has no colour of its own."""
    from pygments.styles import get_style_by_name

    style = get_style_by_name("github-dark" if is_dark else "friendly")
    while not style.styles_token(kind):
        kind = kind.parent
    colour = style.style_for_token(kind)["color"]
    return f"#{colour}" if colour else ""


def fixed_font(usual: QFont) -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(max(usual.pointSizeF(), 8))
    return font


class Listing(QListView):
    def __init__(self) -> None:
        super().__init__()
        self.text: Tokens = ()
        self.values: dict[int, float] = {}  # by line number, which starts at 1
        self.show_value: Callable[[float], str] = str
        self.largest_value = 0.0
        self.longest_line = 0
        self._model = QStringListModel(self)
        self.setModel(self._model)
        self.setFont(fixed_font(self.font()))
        self.setUniformItemSizes(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setItemDelegate(_LineDelegate(self))

    def show_text(self, text: Tokens, values: dict[int, float], show: Callable[[float], str], line: int) -> None:
        """Shows the code with `line` selected. `values` are by line number, and `show` turns one into text."""
        self.values = {number: value for number, value in values.items() if math.isfinite(value)}
        self.show_value = show
        self.largest_value = max(map(abs, self.values.values()), default=0.0)
        if text is not self.text:
            self.text = text
            plain_lines = ["".join(part for _, part in tokens) for tokens in text]
            self.longest_line = max(map(len, plain_lines), default=0)
            self._model.setStringList(plain_lines)
        index = self._model.index(line - 1)
        if index != self.currentIndex():
            self.setCurrentIndex(index)
            self.scrollTo(index, QListView.ScrollHint.PositionAtCenter)
        self.viewport().update()


class _LineDelegate(QStyledItemDelegate):
    def __init__(self, listing: Listing) -> None:
        super().__init__(listing)
        self._listing = listing

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        metrics = self._listing.fontMetrics()
        characters = self._listing.longest_line + _VALUE_DIGITS + 9
        return QSize(metrics.horizontalAdvance("0") * characters, metrics.height() + 2)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        """Paints, from left to right, the line's value, its number and its code."""
        rect = option.rect
        metrics = option.fontMetrics
        digit_width = metrics.horizontalAdvance("0")
        line_number = index.row() + 1
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(rect, QColor(theme().selected))

        value_area = QRect(rect.x() + 4, rect.y() + 1, digit_width * _VALUE_DIGITS, rect.height() - 2)
        if line_number in self._listing.values:
            self._paint_value(painter, value_area, self._listing.values[line_number])

        number_digits = len(str(len(self._listing.text))) + 2
        number_area = QRect(value_area.right(), rect.y(), digit_width * number_digits, rect.height())
        painter.setPen(QColor(theme().faint))
        painter.drawText(number_area, _RIGHT, str(line_number))

        x = number_area.right() + 12
        baseline = rect.y() + 1 + metrics.ascent()
        for kind, part in self._listing.text[index.row()]:
            painter.setPen(QColor(token_colour(kind, is_dark=theme() is DARK) or theme().text))
            painter.drawText(x, baseline, part)
            x += metrics.horizontalAdvance(part)

    def _paint_value(self, painter: QPainter, area: QRect, value: float) -> None:
        bar_width = round(area.width() * abs(value) / (self._listing.largest_value or 1))
        painter.fillRect(QRect(area.x(), area.y(), bar_width, area.height()), translucent(theme().bar, 0.34))
        painter.setPen(QColor(theme().text if value else theme().faint))
        painter.drawText(area, _RIGHT, self._listing.show_value(value))
