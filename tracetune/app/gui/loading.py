"""Opens and exports traces one after another in the background, with a progress bar and a way to cancel."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QWidget

from tracetune.analyses.replay.clocks import aligned
from tracetune.basics.errors import Cancelled, ColumnsNeeded, TracetuneError
from tracetune.basics.kernels import load_kernels
from tracetune.basics.progress import Progress
from tracetune.readers.opening import open_trace
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.run import Run
from tracetune.views.style.text import plain_label

Columns = str | dict[str, str] | None
Work = Callable[[Progress], Run | None]

_PROGRESS_STEPS = 1000


class _Task(NamedTuple):
    subject: str  # names the task beside the progress bar
    work: Work
    notice: str


class Loader(QWidget):
    opened = Signal(object)  # a Run
    notice = Signal(str)
    failed = Signal(str)
    idle = Signal()  # the last task has ended
    columns_needed = Signal(object)  # a ColumnsNeeded
    _progressed = Signal(str, float)

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[_Task] = deque()
        self._cancelled = threading.Event()
        self._job = LatestJob(self)
        self.label = plain_label()
        self.bar = QProgressBar()
        self.bar.setRange(0, _PROGRESS_STEPS)
        self.bar.setTextVisible(False)
        self.bar.setFixedWidth(200)
        self.cancel_button = QPushButton("Cancel")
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

    def open(self, paths: Iterable[Path], columns: Columns = None, align_clocks: bool = False) -> None:
        for path in paths:
            self.run(path.name, partial(_load, path, columns, align_clocks))

    def run(self, subject: str, work: Work, notice: str = "") -> None:
        """Queue a task. A run that it returns is opened; if it returns None, `notice` is shown."""
        self._waiting.append(_Task(subject, work, notice))
        if not self.busy:
            self._start_next()

    def cancel(self) -> None:
        self._waiting.clear()
        self._cancelled.set()

    def _start_next(self) -> None:
        self.setVisible(bool(self._waiting))
        if not self._waiting:
            self.idle.emit()
            return
        task = self._waiting.popleft()
        self._cancelled.clear()
        self._show_progress(task.subject, 0.0)
        self._job.submit(partial(self._attempt, task.subject, task.work), partial(self._finish, task.notice))

    def _attempt(self, subject: str, work: Work) -> Run | TracetuneError | None:
        def progress(step: str, fraction: float) -> None:
            if self._cancelled.is_set():
                raise Cancelled
            self._progressed.emit(f"{subject}: {step}", fraction)

        try:
            return work(progress)
        except TracetuneError as error:
            return error
        except Exception as error:  # one bad trace must not strand the others, or the progress bar
            return TracetuneError(f"{subject}: failed ({type(error).__name__}: {error})")

    def _finish(self, notice: str, result: Run | TracetuneError | None) -> None:
        if result is None:
            self.notice.emit(notice)
        elif not self._cancelled.is_set():
            self._deliver(result)
        self._start_next()

    def _deliver(self, result: Run | TracetuneError) -> None:
        if isinstance(result, Run):
            self.opened.emit(result)
        elif isinstance(result, ColumnsNeeded):
            self.columns_needed.emit(result)
        else:
            self.failed.emit(str(result))

    def _show_progress(self, text: str, fraction: float) -> None:
        self.label.setText(text)
        self.bar.setValue(round(fraction * _PROGRESS_STEPS))


def _load(path: Path, columns: Columns, align_clocks: bool, progress: Progress) -> Run:
    # The kernels load while a child process converts the trace. A cached trace needs no child, hence the second call.
    trace = open_trace(path, progress, lambda: load_kernels(progress), columns)
    load_kernels(progress)
    return Run(aligned(trace, progress), trace) if align_clocks else Run(trace)
