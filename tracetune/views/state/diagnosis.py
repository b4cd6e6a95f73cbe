"""The slow analyses of the open runs: the whole POP model, and the findings. They follow the filter after a pause."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from tracetune.analyses.findings import search
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.pop.factors import SCALING_KEYS
from tracetune.analyses.pop.pop_model import Model, scaled
from tracetune.analyses.selection.selection import Scope, whole
from tracetune.analyses.selection.windows import efficiency_window
from tracetune.saved_views.panes import ScalingOptions
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.run import Run

_PAUSE_MS = 250


class _Inputs(NamedTuple):
    """All that a diagnosis depends on."""

    open_runs: tuple[Run, ...]
    shown_run: Run
    scope: Scope
    options: ScalingOptions


class _Outcome(NamedTuple):
    runs: list[Run]
    model: Model
    findings: list[Finding]


class Diagnosis(QObject):
    changed = Signal()

    def __init__(
        self,
        history: History,
        open_runs: OpenRuns,
        current_view: CurrentView,
        should_wait: Callable[[], bool],
        parent: QObject,
    ) -> None:
        """No analysis starts while `should_wait()` is true, which lets the tables be computed first."""
        super().__init__(parent)
        self._history = history
        self._open_runs = open_runs
        self._current_view = current_view
        self._should_wait = should_wait

        self.runs: list[Run] = []  # in the order of the model, which has the run with the fewest threads first
        self.model: Model | None = None
        self.findings: list[Finding] | None = None  # None while the search is under way

        self._last_inputs: _Inputs | None = None
        self._job = LatestJob(self)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._end_pause)
        history.changed.connect(self._follow_inputs)
        open_runs.changed.connect(self._follow_inputs)
        current_view.changed.connect(self._follow_inputs)

    def hurry(self) -> None:
        """Start an analysis that is waiting for the end of its pause."""
        if self._pause.isActive():
            self._start()

    def stop(self) -> None:
        """Drop an analysis that is waiting for the end of its pause."""
        self._pause.stop()

    def _inputs(self) -> _Inputs | None:
        state = self._history.state
        if state is None or state.run not in self._open_runs:
            return None
        scope = state.selection.scope
        # The factors use this window by default, so filtering to it is the same as having no filter.
        if scope.window == efficiency_window(state.run.trace):
            scope = replace(scope, window=None)
        return _Inputs(tuple(self._open_runs), state.run, scope, self._current_view.view.options(ScalingOptions))

    def _follow_inputs(self) -> None:
        inputs = self._inputs()
        if inputs == self._last_inputs:
            return
        self._last_inputs = inputs
        self.findings = None
        # The old model stays on screen until the new one arrives, unless it would keep a closed run alive.
        if any(run not in self._open_runs for run in self.runs):
            self.runs = []
            self.model = None
        self._job.cancel()
        self._pause.start()
        self.changed.emit()

    def _end_pause(self) -> None:
        if self._should_wait():
            self._pause.start()
        else:
            self._start()

    def _start(self) -> None:
        self._pause.stop()
        if inputs := self._inputs():
            self._job.submit(partial(_diagnose, inputs), self._take)

    def _take(self, outcome: _Outcome) -> None:
        self.runs, self.model, self.findings = outcome
        self.changed.emit()


def _diagnose(inputs: _Inputs) -> _Outcome:
    runs = sorted(inputs.open_runs, key=lambda run: run.efficiency.threads)
    model = _pop_model(runs, inputs)
    scaling_findings = _scaling_findings(runs, inputs.shown_run, model.scaling or inputs.options.kind)
    findings = search.ranked([*inputs.shown_run.findings(inputs.scope), *scaling_findings])
    return _Outcome(runs, model, findings)


def _pop_model(runs: list[Run], inputs: _Inputs) -> Model:
    """Return the factors of all runs. The filter applies only to the shown run, which then has no scaling factors."""
    efficiencies = []
    for run in runs:
        window = whole(run.trace) if inputs.options.whole_runs else None
        efficiencies.append(run.replayed_efficiency(Scope(window)))
    model = scaled([run.trace for run in runs], efficiencies, inputs.options.kind)

    shown_run = inputs.shown_run
    if inputs.scope not in (Scope(), Scope(whole(shown_run.trace))):
        filtered = shown_run.replayed_efficiency(inputs.scope).copy()
        filtered.give_up("the other runs do not have this filter", *SCALING_KEYS)
        model.results[runs.index(shown_run)] = filtered
    return model


def _scaling_findings(runs: list[Run], shown_run: Run, scaling: str) -> list[Finding]:
    """Return what gets worse on the way from the smaller runs of the same series up to the shown run."""
    series = [runs[index] for index in search.series_in([run.trace for run in runs])]
    if shown_run not in series:
        return []
    series = series[: series.index(shown_run) + 1]
    thread_counts = {run.efficiency.threads for run in series}
    if len(thread_counts) < 2:
        return []
    return search.series_findings([(run.trace, Scope()) for run in series], scaling)
