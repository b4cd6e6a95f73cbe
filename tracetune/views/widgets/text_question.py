"""A small dialog that asks for a text, and stays open for as long as the answer is refused."""

from collections.abc import Callable

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QPlainTextEdit, QVBoxLayout, QWidget

from tracetune.basics.errors import TracetuneError
from tracetune.views.style.text import plain_label


class TextQuestion(QDialog):
    def __init__(
        self, parent: QWidget, title: str, hint: str, field: QLineEdit | QPlainTextEdit, take: Callable[[str], None]
    ) -> None:
        """It opens at once. `take` gets the answer, and refuses it by raising a TracetuneError."""
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(480)
        self.field = field
        self._take = take
        self.problem = plain_label(role="problem")
        self.problem.hide()
        explanation = plain_label(hint)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in (explanation, field, self.problem, buttons):
            layout.addWidget(widget)
        for label in (explanation, self.problem):
            label.setWordWrap(True)
        self.finished.connect(self.deleteLater)
        self.open()
        field.setFocus()
        if isinstance(field, QLineEdit):
            field.selectAll()

    def accept(self) -> None:
        try:
            self._take(self.field.text().strip() if isinstance(self.field, QLineEdit) else self.field.toPlainText())
        except TracetuneError as error:
            self.problem.setText(str(error))
            self.problem.show()
        else:
            super().accept()
