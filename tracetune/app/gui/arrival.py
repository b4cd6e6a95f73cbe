"""What the window shows while its first run is being opened: the progress, and what is known of the trace so far."""

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QVBoxLayout, QWidget

from tracetune.basics.names import shortened
from tracetune.basics.progress import Preview
from tracetune.traces.codes import Activity
from tracetune.views.style.colours import activity_colour, red_green_blue
from tracetune.views.style.text import plain_label
from tracetune.views.style.theme import theme

PROGRESS_STEPS = 1000
_WIDTH = 620
_NAME_WIDTH = 250
_SHARE_WIDTH = 56
_ROW_HEIGHT = 24
_ROWS = 8


class Arrival(QWidget):
    cancel_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.title = plain_label(role="headline")
        self.facts = plain_label(role="muted")
        self.step = plain_label()
        self.time_left = plain_label(role="muted")
        self.bar = QProgressBar()
        self.bar.setRange(0, PROGRESS_STEPS)
        self.bar.setTextVisible(False)
        self.cancel_button = QPushButton("Cancel")
        self.cancel_button.clicked.connect(self.cancel_wanted)
        self.caption = plain_label(role="muted")
        self.regions = _RegionBars()

        below_bar = QHBoxLayout()
        below_bar.addWidget(self.step)
        below_bar.addWidget(self.time_left, 1)
        below_bar.addWidget(self.cancel_button)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        for widget in (self.title, self.facts, self.bar):
            layout.addWidget(widget)
        layout.addLayout(below_bar)
        layout.addSpacing(14)
        layout.addWidget(self.caption)
        layout.addWidget(self.regions)
        self.setFixedWidth(_WIDTH)

    def begin(self, subject: str) -> None:
        self.title.setText(self.title.fontMetrics().elidedText(subject, Qt.TextElideMode.ElideMiddle, _WIDTH - 30))
        self.show_preview(Preview({}, []))

    def show_progress(self, step: str, done: float, time_left: str) -> None:
        self.step.setText(step)
        self.bar.setValue(round(done * PROGRESS_STEPS))
        self.time_left.setText(time_left)

    def show_preview(self, preview: Preview) -> None:
        self.facts.setText("  ·  ".join(f"{label}: {text}" for label, text in preview.facts.items()))
        self.caption.setText("Own time by region, in the part that has been read" if preview.regions else "")
        self.regions.shares = preview.regions
        self.regions.update()


class _RegionBars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.shares: list[tuple[str, int, float]] = []

    def sizeHint(self) -> QSize:
        return QSize(_WIDTH, _ROWS * _ROW_HEIGHT)

    def paintEvent(self, _: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(theme().text))
        longest_bar = self.width() - _NAME_WIDTH - _SHARE_WIDTH - 16
        for row, (name, activity, share) in enumerate(self.shares):
            top = row * _ROW_HEIGHT
            label = self.fontMetrics().elidedText(shortened(name), Qt.TextElideMode.ElideRight, _NAME_WIDTH)
            painter.drawText(QRectF(0, top, _NAME_WIDTH, _ROW_HEIGHT), Qt.AlignmentFlag.AlignVCenter, label)
            to_the_right = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight
            painter.drawText(QRectF(_NAME_WIDTH, top, _SHARE_WIDTH, _ROW_HEIGHT), to_the_right, f"{share:.1%}")
            bar = QRectF(self.width() - longest_bar, top + 5, max(share * longest_bar, 1), _ROW_HEIGHT - 10)
            painter.fillRect(bar, QColor(*red_green_blue(activity_colour(Activity(activity)))))
