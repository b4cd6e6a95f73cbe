"""Asks which columns of a table make a trace, and shows its first rows under the chosen roles."""

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from tracetune.basics.columns import RESTARTS, ROLES, TIME_UNITS
from tracetune.basics.errors import ColumnsNeeded
from tracetune.views.style.text import plain_label

_STARTING_ROLES = {"start", "delta"}
_ENDING_ROLES = {"end", "duration", "event"}  # exactly one of these must say when a call ends


class ColumnsDialog(QDialog):
    def __init__(self, question: ColumnsNeeded, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Which columns make the trace?")
        self.setMinimumWidth(720)
        self._tables = question.choices["tables"]

        self.table = QComboBox()
        self.table.addItems(list(self._tables))
        self.roles = {role: QComboBox() for role in ROLES}
        self.unit = QComboBox()
        self.unit.addItem("As the file says", "")
        for unit in TIME_UNITS:
            self.unit.addItem(unit, unit)
        self.names = QLineEdit()
        self.names.setPlaceholderText("Only if names are ids: the dataset of their strings")
        self.index = QLineEdit()
        self.index.setPlaceholderText("Only if rows are grouped: the dataset of the groups' offsets")
        self.restart = QComboBox()
        self.restart.addItem("As the file suggests", "")
        for restart, label in RESTARTS.items():
            self.restart.addItem(label, restart)
        self.preview = QTableWidget()
        self.preview.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.preview.verticalHeader().hide()
        self.preview.setMinimumHeight(200)
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Open | QDialogButtonBox.StandardButton.Cancel)
        self._lay_out(f"{question.path}: {question.choices['doubt']}.")

        for box in self.roles.values():
            box.currentIndexChanged.connect(self._enable_opening)
            box.currentIndexChanged.connect(self._show_preview)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self.table.currentTextChanged.connect(self._offer_columns)
        self._offer_columns(self.table.currentText())

    def columns(self) -> dict[str, str]:
        """The user's answer, with the same keys as `--columns`. A role without a column is ""."""
        answer = {"table": self.table.currentText()}
        for role, box in self.roles.items():
            answer[role] = box.currentData() or ""
        if unit := self.unit.currentData():
            answer["unit"] = unit
        if names := self.names.text().strip():
            answer["names"] = names
        if index := self.index.text().strip():
            answer["index"] = index
        if restart := self.restart.currentData():
            answer["restart"] = restart
        return answer

    def _lay_out(self, explanation: str) -> None:
        heading = plain_label(explanation)
        heading.setWordWrap(True)
        form = QFormLayout(self)
        form.setContentsMargins(18, 16, 18, 14)
        form.setVerticalSpacing(9)
        form.addRow(heading)
        form.addRow("Table", self.table)
        for role, label in ROLES.items():
            form.addRow(label, self.roles[role])
        form.addRow("Unit of the times", self.unit)
        form.addRow("Names", self.names)
        form.addRow("Index", self.index)
        form.addRow("Differences begin anew", self.restart)
        form.addRow(self.preview)
        form.addRow(self.buttons)

    def _offer_columns(self, table_path: str) -> None:
        """Offers the table's columns for each role, and picks the one that the reader guessed."""
        table = self._tables[table_path]
        for role, box in self.roles.items():
            box.clear()
            box.addItem("–", "")
            for column in table["columns"]:
                box.addItem(column, column)
            guess = table["roles"].get(role, "")
            box.setCurrentIndex(box.findData(guess))

    def _show_preview(self) -> None:
        table = self._tables[self.table.currentText()]
        role_of_column = {box.currentData(): role for role, box in self.roles.items()}
        rows = table["first_rows"]
        self.preview.setRowCount(len(rows))
        self.preview.setColumnCount(len(table["columns"]))
        self.preview.setHorizontalHeaderLabels(
            [
                f"{column}\n→ {role_of_column[column]}" if column in role_of_column else f"{column}\n"
                for column in table["columns"]
            ]
        )
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                self.preview.setItem(row, column, QTableWidgetItem(cell))
        self.preview.resizeColumnsToContents()

    def _enable_opening(self) -> None:
        filled_roles = {role for role, box in self.roles.items() if box.currentData()}
        is_complete = (
            "name" in filled_roles and len(filled_roles & _STARTING_ROLES) == len(filled_roles & _ENDING_ROLES) == 1
        )
        self.buttons.button(QDialogButtonBox.StandardButton.Open).setEnabled(is_complete)
