"""The small widgets from which the tuning pages are made."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QFrame, QGridLayout, QLabel, QMenu, QPlainTextEdit, QPushButton, QVBoxLayout, QWidget

from tracetune.views.style.text import plain_label

_PLOT_COLUMNS = 2


def button(text: str, action: Callable[[], object], role: str = "") -> QPushButton:
    """`role` selects a look in the style sheet."""
    push_button = QPushButton(text)
    push_button.setProperty("role", role)
    push_button.setAutoDefault(False)
    push_button.clicked.connect(lambda: action())  # without the argument `checked`
    return push_button


def menu_button(text: str, menu: QMenu) -> QPushButton:
    push_button = QPushButton(f"{text} ▾")
    push_button.setAutoDefault(False)
    push_button.setMenu(menu)
    return push_button


def paragraph(role: str = "") -> QLabel:
    """Returns a label that wraps, and whose text can be selected."""
    label = plain_label(role=role)
    label.setWordWrap(True)
    label.setMinimumWidth(1)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def text_box() -> QPlainTextEdit:
    """Returns a box that shows code or a program's output."""
    box = QPlainTextEdit()
    box.setReadOnly(True)
    box.setFrameShape(QFrame.Shape.NoFrame)
    box.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    return box


def titled(title: str, content: QWidget) -> QWidget:
    container = QWidget()
    layout = QVBoxLayout(container)
    layout.setContentsMargins(12, 6, 0, 0)
    layout.setSpacing(2)
    layout.addWidget(plain_label(title, "title"))
    layout.addWidget(content)
    return container


class PlotGrid(QGridLayout):
    """Lays out plots of equal size in two columns, each below its title."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setContentsMargins(6, 6, 6, 4)
        self.setSpacing(0)
        self._plot_count = 0

    def add_plot(self, plot: QWidget, title: str = "") -> QLabel:
        """Returns the label of the title."""
        row, column = divmod(self._plot_count, _PLOT_COLUMNS)
        self._plot_count += 1
        label = plain_label(title, "title")
        label.setContentsMargins(6, 2, 0, 0)
        self.addWidget(label, 2 * row, column)
        self.addWidget(plot, 2 * row + 1, column)
        self.setRowStretch(2 * row + 1, 1)
        self.setColumnStretch(column, 1)
        return label
