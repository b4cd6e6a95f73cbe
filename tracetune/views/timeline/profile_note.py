"""What stands in the timeline's place while a profile is shown."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QVBoxLayout, QWidget

from tracetune.analyses.sheets.details import calls_name
from tracetune.views.state.stepper import Stepper
from tracetune.views.style.text import plain_label

_WHY = "This is a profile. It has sums for each call path but no time axis, so there is no timeline to draw."
_HOW = "Open a trace of the same program beside it, and a row of the call tree leads to its instances there."
_LONGEST_NAME = 50


class ProfileNote(QWidget):
    def __init__(self, stepper: Stepper) -> None:
        super().__init__()
        self._stepper = stepper
        self.setProperty("role", "page")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.text = plain_label(role="muted")
        self.text.setWordWrap(True)
        self.text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.button = QPushButton()
        self.button.clicked.connect(lambda: stepper.step(1))
        layout = QVBoxLayout(self)
        layout.addStretch()
        layout.addWidget(self.text)
        layout.addWidget(self.button, alignment=Qt.AlignmentFlag.AlignCenter)
        layout.addStretch()

    def refresh(self) -> None:
        there = self._stepper.state_in_a_trace()
        self.text.setText(_WHY if there else f"{_WHY}\n{_HOW}")
        self.button.setVisible(there is not None)
        if there and there.selection.calls:
            name = calls_name(there.run.trace, there.selection.calls)[:_LONGEST_NAME]
            self.button.setText(f"Show the instances of {name} in {there.run.trace.name}".replace("&", "&&"))
