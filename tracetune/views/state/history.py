"""The present state of the window, and the steps that Back and Forward go through."""

import time
from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from tracetune.traces.trace import Trace
from tracetune.views.state.run import Run
from tracetune.views.state.state import State

_MOST_STEPS = 500
_GESTURE_PAUSE_S = 0.6  # moves that follow each other faster than this are one gesture
_NO_GESTURE = float("-inf")


class History(QObject):
    """Widgets read `state` and listen to `changed`. They change it through `Selector`, `Zoomer` and `OpenRuns`."""

    # A change emits these in this order.
    moved = Signal(object)  # with the previous state; for the models that must be up to date before any widget is told
    changed = Signal()
    run_changed = Signal()  # only if another run is shown now, or none

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.state: State | None = None  # None while no run is open
        self._past: list[State] = []
        self._future: list[State] = []
        self._last_gesture_time = _NO_GESTURE

    @property
    def trace(self) -> Trace | None:
        """The trace of the run that is shown."""
        return self.state.run.trace if self.state else None

    @property
    def can_go_back(self) -> bool:
        return bool(self._past)

    @property
    def can_go_forward(self) -> bool:
        return bool(self._future)

    def push(self, state: State) -> bool:
        """Go to a state as a new step. Return False, and do nothing, if it is the present state already."""
        if state == self.state:
            return False
        if self.state:
            self._past = [*self._past[-_MOST_STEPS:], self.state]
        self._future.clear()
        self._last_gesture_time = _NO_GESTURE
        self._enter(state)
        return True

    def amend(self, state: State) -> None:
        """Go to a state as part of the present step, so that Back undoes both at once."""
        self._enter(state)

    def push_gesture(self, state: State) -> None:
        """Go to a state as one move of a gesture, such as a turn of the wheel. A whole gesture is one step."""
        if state == self.state:
            return
        now = time.monotonic()
        if now - self._last_gesture_time < _GESTURE_PAUSE_S:
            self.amend(state)
        else:
            self.push(state)
        self._last_gesture_time = now

    def back(self) -> None:
        self._travel(source=self._past, target=self._future)

    def forward(self) -> None:
        self._travel(source=self._future, target=self._past)

    def forget(self, run: Run, fallback: Callable[[], State | None]) -> None:
        """Drop all steps in a run. If it is shown, go back a step, or to `fallback()` if there is none."""
        self._past = [state for state in self._past if state.run is not run]
        self._future = [state for state in self._future if state.run is not run]
        if self.state and self.state.run is run:
            self._enter(self._past.pop() if self._past else fallback())

    def _travel(self, source: list[State], target: list[State]) -> None:
        if source and self.state:
            target.append(self.state)
            self._last_gesture_time = _NO_GESTURE
            self._enter(source.pop())

    def _enter(self, state: State | None) -> None:
        previous = self.state
        self.state = state
        self.moved.emit(previous)
        self.changed.emit()
        if previous is None or state is None or previous.run is not state.run:
            self.run_changed.emit()
