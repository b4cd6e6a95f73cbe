"""The slow analyses of the open runs: the whole POP model, and the findings. They follow the filter after a pause."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from tracetune.analyses.findings import search
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.pop.factors import SCALING_KEYS
from tracetune.analyses.pop.pop_model import Model, scaled
from tracetune.analyses.selection.selection import Scope, whole
from tracetune.analyses.selection.windows import efficiency_window
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.run import Run
from tracetune.views.state.workspace import Workspace

_PAUSE_MS = 250


class Diagnosis(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self.runs: list[Run] = []  # the model's, smallest first
        self.model: Model | None = None
        self.findings: list[Finding] | None = None  # None while they are sought
        self._asked: object = None
        self._job = LatestJob(self)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._start_when_free)
        workspace.state_changed.connect(self._follow)
        workspace.runs_changed.connect(self._follow)
        workspace.view_changed.connect(self._follow)

    def hurry(self) -> None:
        if self._pause.isActive():
            self._start()

    def stop(self) -> None:
        self._pause.stop()

    def _question(self) -> tuple[tuple[Run, ...], Run, Scope, str, bool] | None:
        state = self._workspace.state
        if state is None or state.run not in self._workspace.runs:
            return None
        scope, options = state.selection.scope, self._workspace.view.scaling
        if scope.window == efficiency_window(state.run.trace):
            scope = replace(scope, window=None)
        return tuple(self._workspace.runs), state.run, scope, options.kind, options.whole_runs

    def _follow(self) -> None:
        if (question := self._question()) != self._asked:
            self._asked, self.findings = question, None
            if not set(self.runs) <= set(self._workspace.runs):
                self.runs, self.model = [], None
            self._job.cancel()
            self._pause.start()
            self.changed.emit()

    def _start_when_free(self) -> None:
        """The tables come first."""
        if self._workspace.is_computing:
            self._pause.start()
        else:
            self._start()

    def _start(self) -> None:
        self._pause.stop()
        if question := self._question():
            self._job.submit(partial(_answer, *question), self._take)

    def _take(self, answer: tuple[list[Run], Model, list[Finding]]) -> None:
        self.runs, self.model, self.findings = answer
        self.changed.emit()


def _answer(
    every: tuple[Run, ...], shown: Run, scope: Scope, scaling: str, over_whole_runs: bool
) -> tuple[list[Run], Model, list[Finding]]:
    runs = sorted(every, key=lambda run: run.efficiency.threads)
    traces = [run.trace for run in runs]
    model = scaled(
        traces, [run.replayed(Scope(whole(run.trace) if over_whole_runs else None)) for run in runs], scaling
    )
    if scope != Scope() and scope != Scope(whole(shown.trace)):
        filtered = model.results[runs.index(shown)] = shown.replayed(scope).copy()
        filtered.give_up("the other runs do not have this filter", *SCALING_KEYS)
    series = search.series_in(traces)
    series = series[: series.index(runs.index(shown)) + 1] if runs.index(shown) in series else []
    grows = len({runs[index].efficiency.threads for index in series}) > 1
    scaled_up = search.series_findings(
        [(traces[index], Scope()) for index in series if grows], model.scaling or scaling
    )
    return runs, model, search.ranked([*shown.findings(scope), *scaled_up])
