"""What the window shows while no run is open."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal, SignalInstance
from PySide6.QtWidgets import QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from tracetune.app.gui.arrival import Arrival
from tracetune.views.style.icons import logo
from tracetune.views.style.text import button_text, plain_label, tooltip

_MOST_RECENT = 5


class Welcome(QWidget):
    open_wanted = Signal()
    record_wanted = Signal()
    tuning_wanted = Signal()
    demo_wanted = Signal()
    recent_chosen = Signal(object)  # a Path

    def __init__(self) -> None:
        super().__init__()
        picture = QLabel()
        picture.setPixmap(logo().pixmap(72))
        open_button = _button("Open a trace…", self.open_wanted)
        open_button.setProperty("role", "primary")
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(open_button)
        buttons.addWidget(_button("Record a program…", self.record_wanted))
        buttons.addWidget(_button("Tune a program…", self.tuning_wanted))
        buttons.addWidget(_button("Try the demo", self.demo_wanted))
        buttons.addStretch()
        self._recent = QVBoxLayout()
        self._recent.setSpacing(0)

        self.arrival = Arrival()
        self.arrival.hide()
        self._start = QWidget()
        outer = QVBoxLayout(self)
        outer.addStretch(3)
        outer.addWidget(self._start)
        outer.addWidget(self.arrival, alignment=Qt.AlignmentFlag.AlignHCenter)
        outer.addStretch(4)

        layout = QVBoxLayout(self._start)
        layout.setSpacing(10)
        hint = plain_label(
            "Drop a trace or its folder anywhere in this window: OTF2, Paraver, Chrome JSON or HDF5.", "muted"
        )
        for widget in (picture, plain_label("tracetune", "headline"), hint):
            layout.addWidget(widget, alignment=Qt.AlignmentFlag.AlignHCenter)
        layout.addSpacing(8)
        layout.addLayout(buttons)
        layout.addSpacing(18)
        layout.addLayout(self._recent)

    def show_arrival(self, is_shown: bool) -> None:
        self._start.setVisible(not is_shown)
        self.arrival.setVisible(is_shown)

    def show_recent(self, paths: list[Path]) -> None:
        while item := self._recent.takeAt(0):
            if widget := item.widget():
                widget.deleteLater()
        if paths:
            self._recent.addWidget(plain_label("Recent", "muted"), alignment=Qt.AlignmentFlag.AlignHCenter)
        for path in paths[:_MOST_RECENT]:
            link = QPushButton(button_text(str(path), 80))
            link.setProperty("role", "link")
            link.setToolTip(tooltip(str(path)))
            link.clicked.connect(lambda _=False, path=path: self.recent_chosen.emit(path))
            self._recent.addWidget(link, alignment=Qt.AlignmentFlag.AlignHCenter)


def _button(text: str, signal: SignalInstance) -> QPushButton:
    button = QPushButton(text)
    button.clicked.connect(signal)
    return button
