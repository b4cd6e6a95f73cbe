"""The dialog that lists the keys and the mouse gestures."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QGridLayout, QLabel, QWidget

from tracetune.analyses.sheets.details import Section
from tracetune.views.style.text import sections_html

_MOUSE = [
    ("Zoom", "Wheel"),
    ("Pan", "Right or middle drag, Shift+wheel"),
    ("Scroll the rows", "Wheel over the labels"),
    ("Taller or thinner rows", "Ctrl+wheel"),
    ("Select a call path", "Click a box"),
    ("Zoom to a call", "Double-click a box"),
    ("Filter by time", "Drag"),
    ("Measure", "Shift+drag"),
    ("Filter by rows", "Click or drag the labels"),
    ("Add rows", "Ctrl+click, Shift+click"),
    ("Unfold a call stack or a group", "Click its arrow"),
    ("Widen the labels", "Drag their edge"),
    ("Pin, hide, move, add a track", "Right-click a label"),
]
_TABLES = [("Go to the worst instance", "Click a row"), ("Explain a factor", "Double-click it"), ("Copy", "Ctrl+C")]


def keys_dialog(parent: QWidget, actions_by_title: dict[str, list[QAction]]) -> QDialog:
    """Return a dialog with a section for the shortcuts of each group of actions, and with the mouse gestures."""
    dialog = QDialog(parent)
    dialog.setWindowTitle("Keys and mouse")
    layout = QGridLayout(dialog)
    layout.setContentsMargins(20, 18, 20, 14)
    layout.setHorizontalSpacing(40)
    columns = [
        [Section(title, facts=_shortcuts(actions)) for title, actions in actions_by_title.items()],
        [Section("Mouse in the timeline", facts=_MOUSE), Section("Tables", facts=_TABLES)],
    ]
    for column, sections in enumerate(columns):
        label = QLabel(sections_html(sections))
        label.setMinimumWidth(label.fontMetrics().horizontalAdvance("m") * 32)
        layout.addWidget(label, 0, column, Qt.AlignmentFlag.AlignTop)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
    buttons.rejected.connect(dialog.reject)
    layout.addWidget(buttons, 1, 0, 1, 2)
    return dialog


def _shortcuts(actions: Iterable[QAction]) -> list[tuple[str, str]]:
    """Return the name and the first two shortcuts of each action that has any."""
    facts = []
    for action in actions:
        keys = [shortcut.toString(QKeySequence.SequenceFormat.NativeText) for shortcut in action.shortcuts()]
        if keys:
            facts.append((action.iconText().rstrip("…"), "  or  ".join(keys[:2])))
    return facts
