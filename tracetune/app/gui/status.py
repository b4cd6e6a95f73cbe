"""Progress and short notices, in the menu bar's spare room: a status bar would cost the panes a line."""

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QWidget

from tracetune.views.style.text import plain_label

_NOTICE_MS = 5000
_WIDTH = 680


class Status(QWidget):
    def __init__(self, progress: QWidget) -> None:
        super().__init__()
        self.notice = plain_label(role="muted")
        self.notice.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.notice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 6, 0)
        layout.addWidget(self.notice, 1)
        layout.addWidget(progress)
        progress.hide()
        self._expiry = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self._expiry.timeout.connect(self.notice.clear)

    def sizeHint(self) -> QSize:
        return QSize(_WIDTH, self.fontMetrics().height() + 8)

    def show_notice(self, text: str) -> None:
        self.notice.setText(self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, _WIDTH - 20))
        self._expiry.start()
