"""Opens and exports traces one after another in the background, with a progress bar and a way to cancel."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QWidget

from tracetune.analyses.replay.clocks import aligned
from tracetune.app.gui.arrival import PROGRESS_STEPS
from tracetune.app.gui.forecast import ANALYSING, Forecast
from tracetune.basics.errors import Cancelled, ColumnsNeeded, TracetuneError
from tracetune.basics.kernels import load_kernels
from tracetune.basics.progress import Preview, Progress
from tracetune.readers.formats import runs_in
from tracetune.readers.opening import open_trace
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.run import Run
from tracetune.views.style.text import plain_label

Columns = str | dict[str, str] | None
_Result = Run | list[Path] | None  # the paths are those of the runs in a folder
Work = Callable[[Progress], _Result]

_REPORT_INTERVAL_S = 0.05


class _Task(NamedTuple):
    subject: str  # names the task beside the progress bar
    work: Work
    notice: str = ""
    more: Callable[[list[Path]], list["_Task"]] = lambda _: []  # for the paths that the work returns


class Loader(QWidget):
    opened = Signal(object)  # a Run
    notice = Signal(str)
    failed = Signal(str)
    idle = Signal()  # the last task has ended
    columns_needed = Signal(object)  # a ColumnsNeeded
    began = Signal(str)  # with the task's subject
    progressed = Signal(str, float, str)  # the step, how much of the task is done, and the time left
    previewed = Signal(object)  # a Preview
    _stepped = Signal(str, float)

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[_Task] = deque()
        self._cancelled = threading.Event()
        self._job = LatestJob(self)
        self._subject = ""
        self._forecast = Forecast()
        self.label = plain_label()
        self.bar = QProgressBar()
        self.bar.setRange(0, PROGRESS_STEPS)
        self.bar.setTextVisible(False)
        self.bar.setFixedWidth(200)
        self.cancel_button = QPushButton("Cancel")
        self.cancel_button.setProperty("role", "link")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.label, self.bar, self.cancel_button):
            layout.addWidget(widget)
        self.cancel_button.clicked.connect(self.cancel)
        self._stepped.connect(self._show_progress)

    @property
    def busy(self) -> bool:
        return self._job.busy

    def open(self, paths: Iterable[Path], columns: Columns = None, align_clocks: bool = False) -> None:
        self._waiting += self._tasks_for(paths, columns, align_clocks)
        if not self.busy:
            self._start_next()

    def _tasks_for(self, paths: Iterable[Path], columns: Columns, align_clocks: bool) -> list[_Task]:
        return [
            _Task(
                path.name,
                partial(_load, path, columns, align_clocks, self.previewed.emit),
                more=partial(self._tasks_for, columns=columns, align_clocks=align_clocks),
            )
            for path in paths
        ]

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
        self._subject = task.subject
        self._forecast = Forecast()
        self.began.emit(task.subject)
        self._show_progress("", 0.0)
        self._job.submit(partial(self._attempt, task.subject, task.work), partial(self._finish, task))

    def _attempt(self, subject: str, work: Work) -> _Result | TracetuneError:
        last_step = ""
        last_time = 0.0

        def progress(step: str, fraction: float) -> None:
            nonlocal last_step, last_time
            if self._cancelled.is_set():
                raise Cancelled
            if step != last_step or time.monotonic() - last_time > _REPORT_INTERVAL_S:
                last_step, last_time = step, time.monotonic()
                self._stepped.emit(step, fraction)

        try:
            return work(progress)
        except TracetuneError as error:
            return error
        except Exception as error:  # one bad trace must not strand the others, or the progress bar
            return TracetuneError(f"{subject}: failed ({type(error).__name__}: {error})")

    def _finish(self, task: _Task, result: _Result | TracetuneError) -> None:
        if result is None:
            self.notice.emit(task.notice)
        elif self._cancelled.is_set():
            pass
        elif isinstance(result, list):
            self._waiting.extendleft(reversed(task.more(result)))
        else:
            self._deliver(result)
        self._start_next()

    def _deliver(self, result: Run | TracetuneError) -> None:
        if isinstance(result, Run):
            self.opened.emit(result)
        elif isinstance(result, ColumnsNeeded):
            self.columns_needed.emit(result)
        else:
            self.failed.emit(str(result))

    def _show_progress(self, step: str, fraction: float) -> None:
        self._forecast.note(step, fraction)
        time_left = self._forecast.time_left()
        doing = ": ".join(filter(None, [self._subject, step]))
        self.label.setText(", ".join(filter(None, [doing, time_left])))
        self.bar.setValue(round(self._forecast.done * PROGRESS_STEPS))
        self.progressed.emit(step, self._forecast.done, time_left)


def _load(
    path: Path, columns: Columns, align_clocks: bool, on_preview: Callable[[Preview], None], progress: Progress
) -> Run | list[Path]:
    if (runs := runs_in([path])) != [path]:
        return runs
    # The kernels load while a child process converts the trace. A cached trace needs no child, hence the second call.
    trace = open_trace(path, progress, lambda: load_kernels(progress), columns, on_preview=on_preview)
    load_kernels(progress)
    shown = aligned(trace, progress) if align_clocks else trace
    progress(ANALYSING, 0.0)
    return Run(shown, trace)
