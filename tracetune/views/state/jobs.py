"""Runs work in the background that would take too long on the GUI thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

R = TypeVar("R")


class _Job(NamedTuple):
    future: Future[Any]
    on_result: Callable[[Any], None]


class LatestJob(QObject):
    """Runs one job at a time, and delivers only the result of the latest.

    A new job cancels one that is still waiting. One that has started runs to its end, but its result is dropped.
    """

    _finished = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="tracetune")
        self._latest: _Job | None = None
        self._is_shut_down = False
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._latest is not None

    def submit(self, work: Callable[[], R], then: Callable[[R], None]) -> None:
        """Call `work` on the background thread, and pass its result to `then` on the GUI thread."""
        self.cancel()
        if self._is_shut_down:  # the widgets of a closed window still react to a change of the theme
            return
        future = self._executor.submit(work)
        self._latest = _Job(future, then)
        future.add_done_callback(lambda _: self._finished.emit())

    def wait(self, seconds: float | None = None) -> None:
        """Wait for the result, for at most this long, and deliver it at once if it comes."""
        if self._latest:
            wait([self._latest.future], seconds)
            self._deliver()

    def cancel(self) -> None:
        job = self._latest
        self._latest = None
        if job:
            job.future.cancel()

    def shut_down(self) -> None:
        """Wait for a running job to end, and accept no more."""
        self.cancel()
        self._is_shut_down = True
        self._executor.shutdown()

    def _deliver(self) -> None:
        job = self._latest
        if job and job.future.done():
            self._latest = None
            job.on_result(job.future.result())
