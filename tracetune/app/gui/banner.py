"""A strip for errors and for a trace's warnings, which unlike a dialog does not stop the work."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QSizePolicy, QToolBar

from tracetune.views.style.text import plain_label
from tracetune.views.widgets.pane import make_action, tool_button

_MOST_LINES = 4


class Banner(QToolBar):
    def __init__(self) -> None:
        super().__init__("Messages")
        self.setObjectName("Messages")
        self.setMovable(False)
        self.toggleViewAction().setVisible(False)
        self._errors: list[str] = []
        self.label = plain_label()
        self.label.setWordWrap(True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._frame = QFrame()
        self._frame.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        layout = QHBoxLayout(self._frame)
        layout.setContentsMargins(9, 2, 2, 2)
        layout.addWidget(self.label, 1)
        layout.addWidget(tool_button(make_action(self, "Dismiss", self.dismiss, icon_name="close")))
        self.addWidget(self._frame)

    def show_error(self, message: str) -> None:
        self._errors.append(message)
        self._show("\n".join(self._errors[-_MOST_LINES:]), "error")

    def show_warnings(self, name: str, warnings: tuple[str, ...]) -> None:
        """Show the first of a run's warnings, unless there is an error. That stays until `dismiss` is called."""
        if self._errors:
            return
        if warnings:
            more = f" ({len(warnings) - 1} more in Details)" if len(warnings) > 1 else ""
            self._show(f"{name}: {warnings[0]}{more}", "warning")
        else:
            self.hide()

    def dismiss(self) -> None:
        self._errors.clear()
        self.hide()

    def _show(self, text: str, role: str) -> None:
        self.label.setText(text)
        # A toolbar does not grow to fit wrapped text, so release the label's old height and fix the new one.
        self.label.setMinimumHeight(0)
        self.label.setMaximumHeight(2**20)
        self.label.setFixedHeight(self.label.heightForWidth(max(self.window().width() - 80, 200)))
        self._frame.setProperty("role", role)
        self._frame.style().polish(self._frame)
        self.show()
