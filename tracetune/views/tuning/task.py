"""Long work beside the window, which can be paused and stopped."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from tracetune.basics.errors import Cancelled, TracetuneError
from tracetune.tuning.running.commands import Control
from tracetune.views.state.jobs import LatestJob

_REFRESH_MS = 500  # seldom, since painting takes a core from the timed runs


class Task(QObject):
    changed = Signal()  # also at intervals while it runs
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.control, self.step, self.share = Control(), "", 0.0
        self._job, self._timer = LatestJob(self), QTimer(self)
        self._timer.setInterval(_REFRESH_MS)
        self._timer.timeout.connect(self.changed)

    @property
    def busy(self) -> bool:
        return self._job.busy

    def listen(self, step: str, share: float) -> None:
        """For the work to call."""
        self.step, self.share = step, share

    def start(self, step: str, work: Callable[[], Any], then: Callable[[Any], None] = lambda _: None) -> None:
        def attempt() -> Any:
            try:
                return work()
            except TracetuneError as error:
                return error
            except OSError as error:
                return TracetuneError(f"{error.filename or step}: {error.strerror}")

        def finish(result: Any) -> None:
            self.step = "Stopped" * isinstance(result, Cancelled)
            if not isinstance(result, TracetuneError):
                then(result)
            elif not isinstance(result, Cancelled):
                self.failed.emit(str(result))
            if not self.busy:
                self._timer.stop()
            self.changed.emit()

        self.control, self.step, self.share = Control(), step, 0.0
        self._job.submit(attempt, finish)
        self._timer.start()
        self.changed.emit()

    def toggle_pause(self) -> None:
        paused = self.control.paused
        (paused.clear if paused.is_set() else paused.set)()
        self.changed.emit()

    def stop(self) -> None:
        """Returns once its processes are gone."""
        self.control.stopped.set()
        self._job.wait()

    def shut_down(self) -> None:
        self.stop()
        self._job.shut_down()
