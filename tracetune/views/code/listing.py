"""A list of source lines or instructions, with their times, the brackets of their loops, and remarks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, QSize, QStringListModel, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QListView, QScrollBar, QStyledItemDelegate, QStyleOptionViewItem, QToolTip

from tracetune.analyses.selection.selection import Code
from tracetune.basics.units import Unit, show
from tracetune.views.charts.listing import fixed_font, token_colour
from tracetune.views.code.rows import Bracket, Row
from tracetune.views.style.text import tooltip
from tracetune.views.style.theme import DARK, smaller, theme, translucent
from tracetune.views.widgets.heat_table import Index

_TIME_DIGITS = 8
_SHARE_DIGITS = 6
_BRACKET_WIDTH = 8
_MOST_BRACKETS = 8  # of a deeper nest, the innermost are drawn
_BADGE_GAP = 12
_BADGE_PADDING = 6
_VECTORISED = {False: "#1d7a3d", True: "#7fd79a"}  # by whether the theme is dark
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True)
class _Columns:
    """Where the parts of a row end, from the left. They stay in place while the text scrolls sideways."""

    time: int = 0
    share: int = 0
    label: int = 0
    brackets: int = 0


class CodeListing(QListView):
    chosen = Signal(object)  # a Code

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self.total = 0.0
        self.largest = 0.0
        self.longest = 0  # in characters
        self.columns = _Columns()
        self._subject: object = None
        self._wanted_row: int | None = None  # to scroll to, once the listing has its size
        self._model = QStringListModel(self)
        self.setModel(self._model)
        self.setFont(fixed_font(self.font()))
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setSelectionMode(QListView.SelectionMode.NoSelection)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setAutoScroll(False)
        self.setItemDelegate(_RowDelegate(self))
        self.setVerticalScrollBar(_HeatBar(self))

    def show_rows(self, subject: object, rows: Sequence[Row], total: float, first_sight: int | None) -> None:
        """Scrolls to what is marked, unless some of it is in sight. If nothing is, it scrolls to `first_sight`."""
        self.rows = rows
        self.total = total
        self.largest = max((row.time.own for row in rows), default=0.0) or total
        self.columns = self._fitted_columns()
        is_new = subject != self._subject
        self._subject = subject
        texts = [row.text for row in rows]
        self.longest = max((len(text) + len(row.badge) for text, row in zip(texts, rows, strict=True)), default=0)
        if texts != self._model.stringList():
            position = self.verticalScrollBar().value()
            self._model.setStringList(texts)
            self.doItemsLayout()
            self.verticalScrollBar().setValue(position)

        marked = [index for index, row in enumerate(rows) if row.is_marked]
        if rows and not marked and first_sight is not None:
            in_question = [first_sight]
        else:
            in_question = marked
        if in_question and (is_new or not any(self.is_in_sight(index) for index in in_question)):
            hottest = max(in_question, key=lambda index: rows[index].time.with_inlined)
            self._wanted_row = hottest
            self.setCurrentIndex(self._model.index(hottest))
            self.horizontalScrollBar().setValue(0)
        self.viewport().update()
        self.verticalScrollBar().update()

    def is_in_sight(self, row: int) -> bool:
        return self.viewport().rect().contains(QPoint(1, self.row_rect(row).center().y()))

    def row_rect(self, row: int) -> QRect:
        return self.visualRect(self._model.index(row))

    def bracket_x(self, column: int) -> int:
        return self.columns.label + _BRACKET_WIDTH * (column + 1)

    def badge_rect(self, row: Row, area: QRect) -> QRect:
        left = area.left() + self.columns.brackets + self.fontMetrics().horizontalAdvance(row.text) + _BADGE_GAP
        width = QFontMetrics(self.badge_font).horizontalAdvance(row.badge) + 2 * _BADGE_PADDING
        # After a long line it would be out of sight, so it covers the line's end until that is scrolled to.
        left = min(left, self.viewport().width() - width - 2)
        return QRect(left, area.top() + 1, width, area.height() - 2)

    @property
    def badge_font(self) -> QFont:
        return smaller(QApplication.font())

    # Qt's interface

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._wanted_row is not None:
            index = self._model.index(self._wanted_row)
            self._wanted_row = None
            self.scrollTo(index, QListView.ScrollHint.PositionAtCenter)
        super().paintEvent(event)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        if dx:
            self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        target = self._target_at(event.position().toPoint())
        if target and event.button() == Qt.MouseButton.LeftButton:
            self.chosen.emit(target[0])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        target = self._target_at(event.position().toPoint())
        is_loop = target is not None and target[0].is_loop
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if is_loop else Qt.CursorShape.ArrowCursor)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex()
        if event.text().isprintable() and event.text():
            event.ignore()  # a list would search for the letter, which is one of the window's shortcuts
            return
        super().keyPressEvent(event)
        if self.currentIndex() != before:
            self.scrollTo(self.currentIndex())
            self.chosen.emit(self.rows[self.currentIndex().row()].code)

    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent) or event.type() != QEvent.Type.ToolTip:
            return super().viewportEvent(event)
        target = self._target_at(event.pos())
        QToolTip.showText(event.globalPos(), tooltip(target[1]) if target and target[1] else "", self)
        return True

    def _target_at(self, point: QPoint) -> tuple[Code, str] | None:
        """What a click here would choose, and its tooltip."""
        index = self.indexAt(point)
        if not index.isValid():
            return None
        row = self.rows[index.row()]
        for column, bracket in enumerate(row.brackets[-_MOST_BRACKETS:]):
            if bracket and -_BRACKET_WIDTH // 2 < point.x() - self.bracket_x(column) <= _BRACKET_WIDTH // 2:
                return bracket.code, bracket.about
        if row.badge_code and self.badge_rect(row, self.visualRect(index)).contains(point):
            return row.badge_code, ""
        return row.code, row.about

    def _fitted_columns(self) -> _Columns:
        digit = self.fontMetrics().horizontalAdvance("0")
        time = 4 + digit * _TIME_DIGITS
        share = time + digit * _SHARE_DIGITS + 4
        label = share + digit * max((len(row.label) for row in self.rows), default=0) + 10
        depth = min(max((len(row.brackets) for row in self.rows), default=0), _MOST_BRACKETS)
        return _Columns(time, share, label, label + _BRACKET_WIDTH * (depth + 1) + 4)


class _RowDelegate(QStyledItemDelegate):
    def __init__(self, listing: CodeListing) -> None:
        super().__init__(listing)
        self._listing = listing

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        """All rows have one size, so Qt asks only for one."""
        listing = self._listing
        metrics = listing.fontMetrics()
        width = listing.columns.brackets + metrics.horizontalAdvance("0") * (listing.longest + 2)
        return QSize(width, metrics.height() + 3)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        listing = self._listing
        if index.row() >= len(listing.rows):
            return
        row = listing.rows[index.row()]
        line = QRect(0, option.rect.top(), listing.viewport().width(), option.rect.height())
        painter.save()
        painter.fillRect(line, _background(row))
        self._paint_time(painter, row, line)
        painter.setPen(QColor(theme().muted if row.is_marked or row.time.with_inlined else theme().faint))
        self._paint_number(painter, row.label, listing.columns.label, line)
        for column, bracket in enumerate(row.brackets[-_MOST_BRACKETS:]):
            if bracket:
                _paint_bracket(painter, bracket, listing.bracket_x(column), line)

        painter.setClipRect(line.adjusted(listing.columns.brackets - 2, 0, 0, 0))
        if row.remark:
            self._paint_remark(painter, row, option.rect, row.remark.vectorised)
        else:
            self._paint_text(painter, row, option.rect)
        painter.setFont(listing.badge_font)
        end_of_text = listing.badge_rect(row, option.rect).right()
        if row.badge:
            self._paint_badge(painter, row, listing.badge_rect(row, option.rect))
        if row.aside:
            self._paint_aside(painter, row, line, end_of_text)
        painter.restore()

    def _paint_time(self, painter: QPainter, row: Row, line: QRect) -> None:
        """The bar is paler for the time of the functions that were inlined at a line."""
        listing = self._listing
        columns = listing.columns
        if not row.time.with_inlined:
            return
        for seconds, opacity in ((row.time.with_inlined, 0.16), (row.time.own, 0.28)):
            width = math.ceil((columns.share + 1) * min(seconds / listing.largest, 1))
            painter.fillRect(QRect(3, line.top() + 1, width, line.height() - 2), translucent(theme().bar, opacity))
        seconds = row.time.with_inlined
        painter.setPen(QColor(theme().text if row.time.own else theme().muted))
        self._paint_number(painter, show(seconds, Unit.SECONDS), columns.time, line)
        share = seconds / listing.total
        painter.setPen(QColor(theme().muted))
        text = f"{share:.0%}" if share >= 0.9995 else show(share, Unit.FRACTION)
        self._paint_number(painter, text, columns.share, line)

    def _paint_number(self, painter: QPainter, text: str, right: int, line: QRect) -> None:
        painter.drawText(right - self._listing.fontMetrics().horizontalAdvance(text), self._baseline(line), text)

    def _baseline(self, line: QRect) -> int:
        metrics = self._listing.fontMetrics()
        return line.top() + (line.height() - metrics.height() + 1) // 2 + metrics.ascent()

    def _paint_text(self, painter: QPainter, row: Row, area: QRect) -> None:
        metrics = self._listing.fontMetrics()
        x = area.left() + self._listing.columns.brackets
        for kind, part in row.tokens:
            colour = theme().faint if row.is_faint else token_colour(kind, is_dark=theme() is DARK)
            painter.setPen(QColor(colour or theme().text))
            painter.drawText(x, self._baseline(area), part)
            x += metrics.horizontalAdvance(part)

    def _paint_remark(self, painter: QPainter, row: Row, area: QRect, is_vectorised: bool) -> None:
        colour = _VECTORISED[theme() is DARK] if is_vectorised else theme().warning
        text = row.text.lstrip()
        indent = self._listing.fontMetrics().horizontalAdvance(row.text.removesuffix(text))
        painter.setFont(self._listing.badge_font)
        left = area.left() + self._listing.columns.brackets + indent
        box = QRect(left, area.top() + 1, painter.fontMetrics().horizontalAdvance(text) + 14, area.height() - 2)
        painter.fillRect(box, translucent(colour, 0.11))
        painter.fillRect(QRect(box.left(), box.top(), 2, box.height()), QColor(colour))
        painter.setPen(QColor(colour))
        painter.drawText(box.adjusted(8, 0, 0, 0), _LEFT, text)

    def _paint_badge(self, painter: QPainter, row: Row, box: QRect) -> None:
        colour = theme().accent if row.badge_code else theme().muted
        painter.fillRect(box.adjusted(-_BADGE_PADDING, -1, 2, 1), _background(row))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(translucent(colour, 0.14))
        painter.drawRoundedRect(QRectF(box), box.height() / 2, box.height() / 2)
        painter.setPen(QColor(colour))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, row.badge)

    def _paint_aside(self, painter: QPainter, row: Row, line: QRect, end_of_text: int) -> None:
        """It gives way to the text."""
        room = QRect(end_of_text + 4, line.top(), line.right() - 8 - end_of_text, line.height())
        if painter.fontMetrics().horizontalAdvance(row.aside) <= room.width():
            painter.setPen(QColor(theme().muted if row.is_marked else theme().faint))
            painter.drawText(room, _RIGHT, row.aside)


def _background(row: Row) -> QColor:
    return QColor(theme().selected if row.is_marked else theme().surface)


def _paint_bracket(painter: QPainter, bracket: Bracket, x: int, line: QRect) -> None:
    if bracket.is_chosen:
        colour = QColor(theme().accent)
    elif bracket.is_hot:
        colour = translucent(theme().bar, 0.75)
    else:
        colour = translucent(theme().faint, 0.7)
    thickness = 2 if bracket.is_chosen or bracket.is_hot else 1
    top = line.top() + (3 if bracket.begins else 0)
    bottom = line.bottom() + 1 - (3 if bracket.ends else 0)
    painter.fillRect(QRect(x - 1, top, thickness, bottom - top), colour)
    arm = _BRACKET_WIDTH - 3 - thickness
    if bracket.begins:
        painter.fillRect(QRect(x - 1 + thickness, top, arm, thickness), colour)
    if bracket.ends:
        painter.fillRect(QRect(x - 1 + thickness, bottom - thickness, arm, thickness), colour)


class _HeatBar(QScrollBar):
    """A scroll bar that shows where the hot and the marked rows are."""

    def __init__(self, listing: CodeListing) -> None:
        super().__init__(Qt.Orientation.Vertical, listing)
        self._listing = listing

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        listing = self._listing
        with QPainter(self) as painter:
            for index, row in enumerate(listing.rows):
                if not row.time.with_inlined and not row.is_marked:
                    continue
                y = round(index / len(listing.rows) * (self.height() - 2))
                if row.time.with_inlined:
                    heat = round(0.25 + 0.75 * row.time.own / listing.largest, 1)
                    painter.fillRect(QRect(self.width() - 5, y, 5, 2), translucent(theme().bar, heat))
                if row.is_marked:
                    painter.fillRect(QRect(0, y, 2, 2), QColor(theme().muted))
