"""The kinds of field in the experiment's form. Each makes its widget, and converts between it and a value."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QPlainTextEdit, QWidget

from tracetune.tuning.experiments.experiment import Dataset, Values

_LINES_SHOWN = 2
_FRAME_HEIGHT = 14


class Editor(Protocol):
    def create(self, label: str, example: str, font: QFontMetrics) -> QWidget: ...

    def show(self, widget: Any, value: Any) -> None: ...

    def content(self, widget: Any) -> Any:
        """Returns what the widget holds, as the user typed it."""

    def parse(self, content: Any) -> Any:
        """Returns the value that the content stands for, or raises a ValueError."""
        return content


class Switch(Editor):
    def create(self, label: str, example: str, font: QFontMetrics) -> QWidget:
        return QCheckBox(label)

    def show(self, widget: QCheckBox, value: bool) -> None:
        widget.setChecked(value)

    def content(self, widget: QCheckBox) -> bool:
        return widget.isChecked()


@dataclass(frozen=True)
class Menu(Editor):
    choices: Sequence[str]

    def create(self, label: str, example: str, font: QFontMetrics) -> QWidget:
        widget = QComboBox()
        widget.addItems(self.choices)
        return widget

    def show(self, widget: QComboBox, value: str) -> None:
        widget.setCurrentText(value)

    def content(self, widget: QComboBox) -> str:
        return widget.currentText()


@dataclass(frozen=True)
class _Text(Editor):
    to_text: Callable[[Any], str]
    from_text: Callable[[str], Any]

    def parse(self, content: str) -> Any:
        return self.from_text(content)


class _OneLine(_Text):
    def create(self, label: str, example: str, font: QFontMetrics) -> QWidget:
        widget = QLineEdit()
        widget.setPlaceholderText(example)
        return widget

    def show(self, widget: QLineEdit, value: Any) -> None:
        widget.setText(self.to_text(value))

    def content(self, widget: QLineEdit) -> str:
        return widget.text()


class _SeveralLines(_Text):
    def create(self, label: str, example: str, font: QFontMetrics) -> QWidget:
        widget = QPlainTextEdit()
        widget.setPlaceholderText(example)
        widget.setTabChangesFocus(True)
        widget.setProperty("role", "field")
        widget.setFixedHeight(_LINES_SHOWN * font.lineSpacing() + _FRAME_HEIGHT)
        return widget

    def show(self, widget: QPlainTextEdit, value: Any) -> None:
        widget.setPlainText(self.to_text(value))

    def content(self, widget: QPlainTextEdit) -> str:
        return widget.toPlainText()


def _read_words(text: str) -> tuple[str, ...]:
    return tuple(shlex.split(text))


def _read_lines(text: str) -> tuple[str, ...]:
    return tuple(line for line in text.splitlines() if line.strip())


def _read_integers(text: str) -> tuple[int, ...]:
    return tuple(int(word) for word in text.replace(",", " ").split())


def _read_assignments(text: str) -> dict[str, str]:
    assignments = {}
    for line in _read_lines(text):
        name, equals_sign, value = line.partition("=")
        if not equals_sign:
            raise ValueError("each line must be NAME = VALUES")
        assignments[name.strip()] = value.strip()
    return assignments


def _read_values(text: str) -> Values:
    return {name: _read_words(values) for name, values in _read_assignments(text).items()}


def _show_values(table: Values) -> str:
    return "\n".join(f"{name} = {shlex.join(values)}" for name, values in table.items())


def _show_assignments(datasets: Mapping[str, Dataset | str]) -> str:
    lines = []
    for name, dataset in datasets.items():
        args = dataset if isinstance(dataset, str) else dataset.args
        lines.append(f"{name} = {args}")
    return "\n".join(lines)


SWITCH = Switch()
TEXT = _OneLine(str, str.strip)
# A number that is 0 is shown as an empty field, whose placeholder then says what 0 means.
NUMBER = _OneLine(lambda value: f"{value:g}" if value else "", lambda text: float(text or 0))
INTEGER = _OneLine(lambda value: str(value) if value else "", lambda text: int(text or 0))
INTEGERS = _OneLine(lambda values: " ".join(map(str, values)), _read_integers)
WORDS = _OneLine(shlex.join, _read_words)
LINES = _SeveralLines("\n".join, _read_lines)
VALUES = _SeveralLines(_show_values, _read_values)
DATASETS = _SeveralLines(_show_assignments, _read_assignments)
ASSIGNMENTS = _SeveralLines(_show_assignments, _read_assignments)
GROUPS = _SeveralLines(
    lambda groups: "\n".join(map(" ".join, groups)),
    lambda text: tuple(tuple(line.split()) for line in _read_lines(text)),
)
