"""A page's long work. It runs on another thread, and can be paused and stopped."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from tracetune.basics.errors import Cancelled, TracetuneError
from tracetune.tuning.running.commands import Control
from tracetune.views.state.jobs import LatestJob

_REFRESH_MS = 500  # seldom, since painting takes a core from the timed runs


class Task(QObject):
    changed = Signal()  # when it starts, pauses or ends, and at intervals while it runs
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.control = Control()  # each start makes a new one, so the work must look it up when it runs
        self.step = ""  # what it is doing, in words
        self.share_done = 0.0
        self._job = LatestJob(self)
        self._timer = QTimer(self)
        self._timer.setInterval(_REFRESH_MS)
        self._timer.timeout.connect(self.changed)

    @property
    def busy(self) -> bool:
        return self._job.busy

    @property
    def is_paused(self) -> bool:
        return self.control.paused.is_set()

    def start(self, step: str, work: Callable[[], Any], then: Callable[[Any], None] | None = None) -> None:
        """If the work succeeds, `then` is called with its result on the window's thread. It may start further work."""
        self.control = Control()
        self.report_progress(step, 0.0)
        self._job.submit(partial(_result_or_error, step, work), partial(self._finish, then))
        self._timer.start()
        self.changed.emit()

    def report_progress(self, step: str, share_done: float) -> None:
        """The work calls this, from its own thread."""
        self.step = step
        self.share_done = share_done

    def toggle_pause(self) -> None:
        if self.is_paused:
            self.control.paused.clear()
        else:
            self.control.paused.set()
        self.changed.emit()

    def hurry(self) -> None:
        """Asks a search to end, and to confirm its best so far."""
        self.control.hurried.set()

    def stop(self) -> None:
        """Returns once the work's processes are gone."""
        self.control.stopped.set()
        self._job.wait()

    def shut_down(self) -> None:
        self.stop()
        self._job.shut_down()

    def _finish(self, then: Callable[[Any], None] | None, result: Any) -> None:
        self.step = ""
        if isinstance(result, Cancelled):
            self.step = "Stopped"
        elif isinstance(result, TracetuneError):
            self.failed.emit(str(result))
        elif then:
            then(result)
        if not self.busy:
            self._timer.stop()
        self.changed.emit()


def _result_or_error(step: str, work: Callable[[], Any]) -> Any:
    """Errors that the user can mend are returned, to be shown on the page. Any other is a fault, and is raised."""
    try:
        return work()
    except TracetuneError as error:
        return error
    except OSError as error:
        return TracetuneError(f"{error.filename or step}: {error.strerror}")
