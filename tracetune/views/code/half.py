"""One half of the Code pane: a list to choose from, a listing, and a note that stands above it or in its place."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLabel, QSizePolicy, QVBoxLayout, QWidget

from tracetune.analyses.selection.selection import Code
from tracetune.views.code.listing import CodeListing
from tracetune.views.code.rows import Row
from tracetune.views.style.text import plain_label, tooltip

_LONGEST_CHOICE = 90


class ElidedLabel(QLabel):
    """Takes whatever room there is, and ends with an ellipsis if its text needs more."""

    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, text)


class Chooser(QComboBox):
    """Lists loops, files or functions."""

    chosen = Signal(object)  # a Code

    def __init__(self, about: str, letters: int) -> None:
        super().__init__()
        self._codes: list[Code] = []
        self.setAccessibleName(about)
        self.setToolTip(about)
        self.setMaxVisibleItems(20)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(letters)
        self.activated.connect(lambda index: self.chosen.emit(self._codes[index]))

    def offer(self, choices: Sequence[tuple[str, Code]], current: int, placeholder: str) -> None:
        """`placeholder` is shown if `current` is -1."""
        texts = [text[:_LONGEST_CHOICE] for text, _ in choices]
        self._codes = [code for _, code in choices]
        self.clear()
        self.setPlaceholderText(placeholder)
        self.addItems(texts)
        self.setCurrentIndex(current)
        self.setEnabled(bool(choices))
        self.view().setMinimumWidth(max(map(self.fontMetrics().horizontalAdvance, texts), default=0) + 40)


class Half(QWidget):
    def __init__(self, title: str, about_choice: str) -> None:
        super().__init__()
        self.chooser = Chooser(about_choice, letters=10)
        self.chooser.setMaximumWidth(300)
        self.listing = CodeListing()
        self.detail = ElidedLabel()
        self.detail.setProperty("role", "muted")
        self.note = plain_label(role="muted")
        self.note.setWordWrap(True)
        self.note.setMinimumWidth(1)
        self.note.setContentsMargins(9, 4, 9, 6)

        self.header = QHBoxLayout()
        self.header.setContentsMargins(9, 3, 6, 3)
        self.header.setSpacing(6)
        self.header.addWidget(plain_label(title, "muted"))
        self.header.addWidget(self.chooser, 3)
        self.header.addWidget(self.detail, 2)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)
        self._layout.addLayout(self.header)
        self._layout.addWidget(self.note)
        self._layout.addWidget(self.listing, 1)

    def show_detail(self, text: str, about: str) -> None:
        self.detail.setText(text)
        self.detail.setToolTip(tooltip(about) if about else "")

    def show_rows(self, subject: object, rows: Sequence[Row], total: float, first_sight: int | None, note: str) -> None:
        self.note.setText(f"{note[:1].upper()}{note[1:]}.")
        self.note.setVisible(bool(note))
        self.note.setAlignment(Qt.AlignmentFlag.AlignLeft if rows else Qt.AlignmentFlag.AlignCenter)
        self._layout.setStretchFactor(self.note, 0 if rows else 1)
        self.listing.setVisible(bool(rows))
        self.listing.show_rows(subject, rows, total, first_sight)
