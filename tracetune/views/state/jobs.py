"""Work that is too long for the GUI thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

R = TypeVar("R")


class LatestJob(QObject):
    """Runs one job at a time. A new one cancels any that is waiting, and a stale result is dropped."""

    _finished = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._executor = ThreadPoolExecutor(1, "tracetune")
        self._latest: tuple[Future[Any], Callable[[Any], None]] | None = None
        self._is_shut_down = False
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._latest is not None

    def submit(self, work: Callable[[], R], then: Callable[[R], None]) -> None:
        """`then` runs on the GUI thread."""
        self.cancel()
        if self._is_shut_down:  # a closed window still hears of a change of theme
            return
        future = self._executor.submit(work)
        self._latest = (future, then)
        future.add_done_callback(lambda _: self._finished.emit())

    def wait(self, seconds: float | None = None) -> None:
        """Deliver the result now, if it comes in time."""
        if self._latest:
            wait([self._latest[0]], seconds)
            self._deliver()

    def cancel(self) -> None:
        latest, self._latest = self._latest, None
        if latest:
            latest[0].cancel()

    def shut_down(self) -> None:
        self.cancel()
        self._is_shut_down = True
        self._executor.shutdown()

    def _deliver(self) -> None:
        if self._latest and self._latest[0].done():
            (future, then), self._latest = self._latest, None
            then(future.result())
