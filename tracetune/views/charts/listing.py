"""Highlighted source code, with a number and a bar beside some of its lines."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from PySide6.QtCore import QRect, QSize, QStringListModel, Qt
from PySide6.QtGui import QColor, QFontDatabase, QPainter
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from tracetune.views.style.theme import DARK, theme, translucent
from tracetune.views.widgets.heat_table import Index

Tokens = tuple[tuple[tuple[Any, str], ...], ...]  # for each line, its pieces and their kinds
_LONGEST_LINE = 400
_VALUE_DIGITS = 10


@lru_cache(4)
def tokenised(name: str, text: str) -> Tokens:
    from pygments.lexers import TextLexer, get_lexer_for_filename
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_for_filename(name, stripnl=False)
    except ClassNotFound:
        lexer = TextLexer(stripnl=False)
    lines: list[list[tuple[Any, str]]] = [[]]
    for kind, piece in lexer.get_tokens("\n".join(line[:_LONGEST_LINE].expandtabs(4) for line in text.split("\n"))):
        for index, part in enumerate(piece.split("\n")):
            lines += [[]] * (index > 0)
            lines[-1] += [(kind, part)] * bool(part)
    return tuple(map(tuple, lines[:-1]))


@lru_cache(256)
def _colour(kind: Any, is_dark: bool) -> str:
    from pygments.styles import get_style_by_name

    style = get_style_by_name("github-dark" if is_dark else "friendly")
    while not style.styles_token(kind):
        kind = kind.parent
    return f"#{colour}" if (colour := style.style_for_token(kind)["color"]) else ""


class Listing(QListView):
    def __init__(self) -> None:
        super().__init__()
        self.text: Tokens = ()
        self.values: dict[int, float] = {}
        self.show_value: Callable[[float], str] = str
        self.largest, self.widest = 0.0, 0
        self._model = QStringListModel(self)
        self.setModel(self._model)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(max(self.font().pointSizeF(), 8))
        self.setFont(font)
        self.setUniformItemSizes(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setItemDelegate(_LineDelegate(self))

    def show_text(self, text: Tokens, values: dict[int, float], show: Callable[[float], str], line: int) -> None:
        self.values, self.show_value = {key: value for key, value in values.items() if math.isfinite(value)}, show
        self.largest = max(map(abs, self.values.values()), default=0.0)
        if text is not self.text:
            lines = ["".join(part for _, part in pieces) for pieces in text]
            self.text, self.widest = text, max(map(len, lines), default=0)
            self._model.setStringList(lines)
        if (index := self._model.index(line - 1)) != self.currentIndex():
            self.setCurrentIndex(index)
            self.scrollTo(index, QListView.ScrollHint.PositionAtCenter)
        self.viewport().update()


class _LineDelegate(QStyledItemDelegate):
    def __init__(self, listing: Listing) -> None:
        super().__init__(listing)
        self._listing = listing

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        metrics = self._listing.fontMetrics()
        return QSize(metrics.horizontalAdvance("0") * (self._listing.widest + _VALUE_DIGITS + 9), metrics.height() + 2)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        listing, rect, width_of = self._listing, option.rect, option.fontMetrics.horizontalAdvance
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(rect, QColor(theme().selected))
        box = QRect(rect.x() + 4, rect.y() + 1, width_of("0") * _VALUE_DIGITS, rect.height() - 2)
        if (value := listing.values.get(index.row() + 1)) is not None:
            bar = round(box.width() * abs(value) / (listing.largest or 1))
            painter.fillRect(QRect(box.x(), box.y(), bar, box.height()), translucent(theme().bar, 0.34))
            painter.setPen(QColor(theme().text if value else theme().faint))
            painter.drawText(box, right, listing.show_value(value))
        box = QRect(box.right(), rect.y(), width_of("0") * (len(str(len(listing.text))) + 2), rect.height())
        painter.setPen(QColor(theme().faint))
        painter.drawText(box, right, str(index.row() + 1))
        x = box.right() + 12
        for kind, part in listing.text[index.row()]:
            painter.setPen(QColor(_colour(kind, theme() is DARK) or theme().text))
            painter.drawText(x, rect.y() + 1 + option.fontMetrics.ascent(), part)
            x += width_of(part)
