"""Asks which columns of an HDF5 table make a trace."""

from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from tracetune.basics.columns import ROLES, TIME_UNITS
from tracetune.basics.errors import ColumnsNeeded
from tracetune.views.style.text import plain_label


class ColumnsDialog(QDialog):
    def __init__(self, question: ColumnsNeeded, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Which columns make the trace?")
        self.setMinimumWidth(600)
        self._tables = question.choices["tables"]
        doubt = plain_label(f"{question.path}: {question.choices['doubt']}.")
        doubt.setWordWrap(True)
        self.table, self.unit, self.names = QComboBox(), QComboBox(), QLineEdit()
        self.roles = {role: QComboBox() for role in ROLES}
        self.table.addItems(list(self._tables))
        for label, unit in [("As the file says", ""), *((unit, unit) for unit in TIME_UNITS)]:
            self.unit.addItem(label, unit)
        self.names.setPlaceholderText("Only if names are ids: the dataset of their strings")
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Open | QDialogButtonBox.StandardButton.Cancel)

        form = QFormLayout(self)
        form.setContentsMargins(18, 16, 18, 14)
        form.setVerticalSpacing(9)
        form.addRow(doubt)
        form.addRow("Table", self.table)
        for role, label in ROLES.items():
            form.addRow(label, self.roles[role])
            self.roles[role].currentIndexChanged.connect(self._check)
        form.addRow("Unit of the times", self.unit)
        form.addRow("Names", self.names)
        form.addRow(self.buttons)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self.table.currentTextChanged.connect(self._offer_columns)
        self._offer_columns(self.table.currentText())

    def columns(self) -> dict[str, str]:
        optional = {"unit": self.unit.currentData(), "names": self.names.text().strip()}
        chosen = {role: box.currentData() or "" for role, box in self.roles.items()}
        return {"table": self.table.currentText(), **chosen, **{key: value for key, value in optional.items() if value}}

    def _offer_columns(self, path: str) -> None:
        for role, box in self.roles.items():
            box.clear()
            box.addItem("–", "")
            for column in self._tables[path]["columns"]:
                box.addItem(column, column)
            box.setCurrentIndex(box.findData(self._tables[path]["roles"].get(role, "")))

    def _check(self) -> None:
        chosen = {role for role, box in self.roles.items() if box.currentData()}
        is_enough = {"name", "start"} <= chosen and len(chosen & {"end", "duration", "event"}) == 1
        self.buttons.button(QDialogButtonBox.StandardButton.Open).setEnabled(is_enough)
