"""Opens traces one after another in the background, with a progress bar and a way to cancel."""

import threading
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QWidget

from tracetune.basics.errors import Cancelled, TracetuneError
from tracetune.basics.kernels import load_kernels
from tracetune.readers.opening import open_trace
from tracetune.views.jobs import LatestJob
from tracetune.views.run import Run
from tracetune.views.text import plain_label

_STEPS = 1000


class Loader(QWidget):
    opened = Signal(object)  # a Run
    failed = Signal(str)
    _progressed = Signal(str, float)

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[Path] = deque()
        self._cancelled = threading.Event()
        self._job = LatestJob(self)
        self.label, self.bar, self.cancel_button = plain_label(), QProgressBar(), QPushButton("Cancel")
        self.bar.setRange(0, _STEPS)
        self.bar.setTextVisible(False)
        self.bar.setFixedWidth(200)
        self.cancel_button.setProperty("role", "link")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.label, self.bar, self.cancel_button):
            layout.addWidget(widget)
        self.cancel_button.clicked.connect(self.cancel)
        self._progressed.connect(self._show_progress)

    @property
    def busy(self) -> bool:
        return self._job.busy

    def open(self, paths: Iterable[Path]) -> None:
        self._waiting.extend(paths)
        if not self.busy:
            self._next()

    def cancel(self) -> None:
        self._waiting.clear()
        self._cancelled.set()

    def _next(self) -> None:
        self.setVisible(bool(self._waiting))
        if self._waiting:
            path = self._waiting.popleft()
            self._cancelled.clear()
            self._show_progress(f"Opening {path.name}", 0.0)
            self._job.submit(lambda: self._load(path), self._finish)

    def _load(self, path: Path) -> Run | TracetuneError:
        def progress(step: str, fraction: float) -> None:
            if self._cancelled.is_set():
                raise Cancelled
            self._progressed.emit(f"{path.name}: {step}", fraction)

        try:
            trace = open_trace(path, progress, meanwhile=lambda: load_kernels(progress))
            load_kernels(progress)
            return Run(trace)
        except TracetuneError as error:
            return error
        except Exception as error:  # one bad trace must not strand the others, or the progress bar
            return TracetuneError(f"{path}: could not be opened ({type(error).__name__}: {error})")

    def _finish(self, result: Run | TracetuneError) -> None:
        if not self._cancelled.is_set():
            if isinstance(result, Run):
                self.opened.emit(result)
            else:
                self.failed.emit(str(result))
        self._next()

    def _show_progress(self, text: str, fraction: float) -> None:
        self.label.setText(text)
        self.bar.setValue(round(fraction * _STEPS))
