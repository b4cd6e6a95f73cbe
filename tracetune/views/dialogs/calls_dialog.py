"""Asks which of a Paraver trace's own event types stand for calls."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from tracetune.views.style.text import plain_label

_EXPLANATION = "Each value of a chosen type is a call, which lasts until the type's next value. The value 0 is no call."


class CallsDialog(QDialog):
    def __init__(self, types: Mapping[int, str], chosen_labels: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Which event types are calls?")
        self.setMinimumWidth(460)
        self.types = QListWidget()
        for event_type, label in types.items():
            item = QListWidgetItem(f"{label} ({event_type})", self.types)
            item.setData(Qt.ItemDataRole.UserRole, str(event_type))
            is_chosen = label in chosen_labels.split(", ")
            item.setCheckState(Qt.CheckState.Checked if is_chosen else Qt.CheckState.Unchecked)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Open | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        explanation = plain_label(_EXPLANATION)
        explanation.setWordWrap(True)
        layout = QVBoxLayout(self)
        for widget in (explanation, self.types, buttons):
            layout.addWidget(widget)

    def columns(self) -> dict[str, str]:
        """The user's answer, as `--columns` takes it."""
        items = map(self.types.item, range(self.types.count()))
        chosen = [item for item in items if item.checkState() == Qt.CheckState.Checked]
        return {"calls": "+".join(item.data(Qt.ItemDataRole.UserRole) for item in chosen)}
