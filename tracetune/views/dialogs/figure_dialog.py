"""Asks for the title, the size and the font of a figure."""

from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFontComboBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from tracetune.saved_views.figure_style import FONT_SIZES, LEAST_SIZE, LONGEST_SIDE, FigureStyle

FIGURE_FILTER = "SVG (*.svg);;PDF (*.pdf);;PNG (*.png)"
_FONT_SIZE_FOR_SLIDES = 12


class FigureDialog(QDialog):
    def __init__(self, title: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export a figure")
        self.setMinimumWidth(460)
        self.title = QLineEdit(title)
        self.lengths = [
            _number(least, LONGEST_SIDE, usual, " px")
            for least, usual in zip(LEAST_SIZE, FigureStyle().size, strict=True)
        ]
        self.family = QFontComboBox()
        self.family.setCurrentFont(self.font())
        self.font_size = _number(*FONT_SIZES, _FONT_SIZE_FOR_SLIDES, " pt")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow("Title", self.title)
        form.addRow("Width and height", _row(*self.lengths))
        form.addRow("Font", _row(self.family, self.font_size))
        form.addRow(buttons)

    def chosen_style(self) -> FigureStyle:
        width, height = (box.value() for box in self.lengths)
        return FigureStyle(
            (width, height), self.title.text(), self.family.currentFont().family(), self.font_size.value()
        )


def _number(least: int, most: int, usual: int, unit: str) -> QSpinBox:
    box = QSpinBox(minimum=least, maximum=most, suffix=unit)
    box.setValue(usual)
    return box


def _row(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
